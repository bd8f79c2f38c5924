//! The servers in an MCP client's own config file: how that client would launch each, what is
//! wrong with the wiring, and how the servers get on together.

mod client;
mod compare;
mod document;
mod entry;
mod program;
mod rules;
mod variables;

use std::collections::HashMap;
use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::finding::{Finding, Location};
use crate::target::Target;
use crate::text::did_you_mean;
use client::{Client, Folder};
pub(crate) use compare::compare;
use document::{Member, Node};

/// One server of a config.
pub(crate) struct Entry {
    pub(crate) name: String,
    /// Or why it is not launched. If that is a fault, `findings` has an error.
    pub(crate) target: Result<Target, String>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) location: Location,
    /// The variables whose values were put into the target. Some may be secrets.
    pub(crate) variables: Vec<(String, String)>,
}

/// What all entries of a file share.
struct Config<'a> {
    /// As the user gave it.
    file: String,
    path: &'a Path,
    client: Client,
    root: &'a Node,
    folder: Folder,
}

/// The entries of a config file in their order, or only the one named.
pub(crate) fn load(path: &Path, only: Option<&str>) -> Result<Vec<Entry>> {
    let file = path.display().to_string();
    let text = read_text(path)?;
    let is_toml = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let parse = if is_toml {
        Node::of_toml
    } else {
        Node::of_json
    };
    let root = parse(&text).context(format_args!("cannot read {file}"))?;
    let path = &std::path::absolute(path).context(&file)?;
    let client = Client::of(path, &root);
    let config = Config {
        file,
        path,
        client,
        root: &root,
        folder: client.folder(path),
    };

    let mut entries = config.entries();
    if entries.is_empty() {
        let (file, key) = (&config.file, client.servers_key());
        return Err(Error::new(format!("{file} lists no server under {key:?}")));
    }
    if let Some(only) = only {
        let hint = did_you_mean(only, entries.iter().map(|entry| entry.name.as_str()));
        entries.retain(|entry| entry.name == only);
        if entries.is_empty() {
            let file = &config.file;
            return Err(Error::new(format!("{file} has no server {only:?}{hint}")));
        }
    }
    entries[0].findings.extend(config.file_faults(&text));
    Ok(entries)
}

impl Config<'_> {
    /// Its cause is its message, since a line would change with every edit above it.
    fn place(&self, finding: Finding, line: usize) -> Finding {
        let cause = finding.message.clone();
        finding.cause(cause).at(&self.file, line)
    }

    fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut positions = HashMap::new();
        let servers = self.client.servers(self.root);
        for member in servers.iter().flat_map(|(_, list)| list.members()) {
            let mut entry = entry::read(self, member, &self.folder);
            let position = *positions.entry(&member.name).or_insert(entries.len());
            if let Some(hidden) = entries.get_mut(position) {
                let message = format!("it hides the entry of line {}", hidden.location.line);
                let finding = rules::DUPLICATE_ENTRY.finding(message);
                entry.findings.push(finding.at(&self.file, member.line));
                *hidden = entry;
            } else {
                entries.push(entry);
            }
        }
        if self.client == Client::ClaudeCode {
            let projects = self.root.get("projects").map(Node::members);
            for project in projects.unwrap_or_default() {
                self.add_project(project, &mut entries);
            }
        }
        entries
    }

    /// Claude Code keeps each project's private servers in the user's file.
    fn add_project(&self, project: &Member, entries: &mut Vec<Entry>) {
        let is_current = std::env::current_dir().is_ok_and(|here| here == Path::new(&project.name));
        let folder = Folder::Project(project.name.clone().into());
        let servers = project.value.get("mcpServers").map(Node::members);
        for member in servers.unwrap_or_default() {
            let mut entry = entry::read(self, member, &folder);
            if !is_current {
                entry.name = format!("{} ({})", member.name, project.name);
                entry.target = Err("it belongs to another project; run mcp-check there".into());
                entry.findings.clear();
            }
            entries.retain(|other| other.name != entry.name);
            entries.push(entry);
        }
        let disabled = project.value.get("disabledMcpServers");
        for name in disabled.filter(|_| is_current).map_or(&[][..], Node::items) {
            for entry in entries.iter_mut() {
                if name.text() == Some(&entry.name) {
                    entry.target = Err(entry::DISABLED.into());
                    entry.findings.clear();
                }
            }
        }
    }

    /// What keeps the client from reading the file as we did.
    fn file_faults(&self, text: &str) -> Vec<Finding> {
        let (client, wanted) = (self.client, self.client.servers_key());
        let mut faults = Vec::new();
        if client.wants_plain_json()
            && let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text)
        {
            let message = format!("{client} reads no comments or trailing commas: {error}");
            faults.push((message, "remove it".to_owned(), error.line()));
        }
        if let Some((key, list)) = client.servers(self.root)
            && key != wanted
            && client != Client::Unknown
        {
            let message = format!("{client} does not look for servers under {key:?}");
            faults.push((message, format!("rename it to {wanted:?}"), list.line));
        }
        let findings = faults.into_iter().map(|(message, help, line)| {
            let finding = rules::IGNORED_FILE.finding(message).cause(&help).help(help);
            finding.subject("config").at(&self.file, line)
        });
        findings.collect()
    }
}
