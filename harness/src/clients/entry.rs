//! Reading one entry into a target.

use std::collections::BTreeMap;
use std::path::PathBuf;

use url::Url;

use super::client::{Client, Folder};
use super::document::{Kind, Member, Node};
use super::program::{Program, Word};
use super::rules::{COMMAND_NOT_FOUND, INVALID_ENTRY, UNEXPANDED_VARIABLE, UNSET_VARIABLE};
use super::variables::{self, Use};
use super::{Config, Entry};
use crate::config::env_file;
use crate::finding::{Finding, Location, Severity};
use crate::target::{Endpoint, Target};
use crate::text::closest;

pub(super) const DISABLED: &str = "it is disabled";
const BROKEN: &str = "its entry has an error";
/// Keys that people write from memory, and the real ones.
const MISNOMERS: [(&str, &str); 3] = [
    ("arguments", "args"),
    ("environment", "env"),
    ("cmd", "command"),
];
const SHELLS: [&str; 6] = ["sh", "bash", "zsh", "dash", "fish", "nu"];

/// What a string is for, which decides how bad a missing variable in it is.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Address,
    Argument,
    Setting,
}

struct Reader<'a> {
    config: &'a Config<'a>,
    entry: &'a Node,
    project: PathBuf,
    findings: Vec<Finding>,
    variables: Vec<(String, String)>,
    unavailable: Option<String>,
}

pub(super) fn read(config: &Config, member: &Member, folder: &Folder) -> Entry {
    let project = match folder {
        Folder::Project(project) => project.clone(),
        _ => std::env::current_dir().unwrap_or_default(),
    };
    let mut reader = Reader {
        config,
        entry: &member.value,
        project,
        findings: Vec::new(),
        variables: Vec::new(),
        unavailable: None,
    };
    let mut target = reader.target(member.line, folder);
    if let Some(why) = reader.unavailable {
        target = Err(why);
    }
    if has_error(&reader.findings) {
        target = Err(BROKEN.into());
    }
    Entry {
        name: member.name.clone(),
        target,
        findings: reader.findings,
        location: Location {
            file: config.file.clone(),
            line: member.line,
        },
        variables: reader.variables,
    }
}

fn has_error(findings: &[Finding]) -> bool {
    let mut severities = findings.iter().map(|finding| finding.severity);
    severities.any(|severity| severity == Severity::Error)
}

impl<'a> Reader<'a> {
    fn target(&mut self, line: usize, folder: &Folder) -> Result<Target, String> {
        let entry = self.entry;
        if entry.has_flag("disabled", true) || entry.has_flag("enabled", false) {
            return Err(DISABLED.into());
        }
        self.check_keys();
        if let Some(command) = entry.get("command") {
            return self.command(command, folder).ok_or(BROKEN.into());
        }
        if let Some(url) = entry.get("url").or(entry.get("serverUrl")) {
            return self.endpoint(url);
        }
        if self.config.client == Client::Zed && matches!(entry.kind, Kind::Table(_)) {
            return Err("a Zed extension supplies its command".into());
        }
        if self.findings.is_empty() {
            self.invalid(line, "the entry has neither \"command\" nor \"url\"");
        }
        self.findings[0].severity = Severity::Error;
        Err(BROKEN.into())
    }

    fn check_keys(&mut self) {
        for Member { name, line, .. } in self.entry.members() {
            let misnomer = MISNOMERS.iter().find(|(wrong, _)| wrong == name);
            let meant = misnomer.map(|(_, right)| *right);
            let meant = meant.or_else(|| closest(name, ["command", "args", "env", "url"]));
            if let Some(meant) = meant.filter(|meant| self.entry.get(meant).is_none()) {
                let finding = INVALID_ENTRY.finding(format!("clients ignore the key {name:?}"));
                let finding = finding.help(format!("rename it to {meant:?}"));
                self.report(finding.severity(Severity::Warning), *line);
            }
        }
    }

    fn command(&mut self, command: &'a Node, folder: &Folder) -> Option<Target> {
        // Zed used to nest the three in `command`.
        let (path, holder) = match command.get("path") {
            Some(path) if self.config.client == Client::Zed => (path, command),
            _ => (command, self.entry),
        };
        let command = self.word(path, "\"command\"", Role::Address);
        let args = self.list(holder, "args").iter();
        let args = args.filter_map(|item| self.word(item, "an argument", Role::Argument));
        let args = args.collect();
        let mut env = self.env_file();
        for name in self.list(holder, "env_vars") {
            let name = name.get("name").unwrap_or(name);
            env.extend(
                self.forwarded(name)
                    .map(|(name, text)| (name, Word { text, line: 0 })),
            );
        }
        env.extend(self.table(holder, "env"));
        let folder = self.working_folder().unwrap_or_else(|| folder.clone());
        if self.unavailable.is_some() || has_error(&self.findings) {
            return None;
        }
        let program = Program::new(self.config, command?, args, env, folder);
        let (command, findings) = program.checked();
        self.findings.extend(findings);
        Some(Target::Command(command))
    }

    fn working_folder(&mut self) -> Option<Folder> {
        let node = self.entry.get("cwd")?;
        let client = self.config.client;
        if matches!(
            client,
            Client::ClaudeDesktop | Client::ClaudeCode | Client::Zed
        ) {
            let finding = INVALID_ENTRY.finding(format!("{client} has no \"cwd\" setting"));
            let finding = finding.help("use absolute paths, or a script that changes folder");
            self.report(finding.severity(Severity::Warning), node.line);
            return None;
        }
        let Word { text, line } = self.word(node, "\"cwd\"", Role::Address)?;
        let folder = self.project.join(text);
        if !folder.is_dir() {
            let message = format!("there is no folder {}", folder.display());
            let finding = COMMAND_NOT_FOUND.finding(message);
            self.report(finding.help("correct \"cwd\""), line);
        }
        Some(Folder::Project(folder))
    }

    fn env_file(&mut self) -> BTreeMap<String, Word> {
        let node = self.entry.get("envFile");
        let word = node.and_then(|node| self.word(node, "\"envFile\"", Role::Address));
        let Some(Word { text, line }) = word else {
            return BTreeMap::new();
        };
        let pairs = env_file::read(&self.project.join(text)).unwrap_or_else(|cause| {
            let finding = INVALID_ENTRY.finding(cause.to_string());
            self.report(finding.help("correct \"envFile\" or its file"), line);
            BTreeMap::new()
        });
        let pairs = pairs.into_iter();
        pairs
            .map(|(name, text)| (name, Word { text, line }))
            .collect()
    }

    fn endpoint(&mut self, node: &Node) -> Result<Target, String> {
        let address = self.word(node, "\"url\"", Role::Address).ok_or(BROKEN)?;
        let mut headers = self.table(self.entry, "headers");
        headers.extend(self.table(self.entry, "http_headers"));
        let mut headers: Vec<_> = headers.into_iter().map(|(k, v)| (k, v.text)).collect();
        let by_variable = self.entry.get("env_http_headers").map(Node::members);
        for Member { name, value, .. } in by_variable.unwrap_or_default() {
            headers.extend(self.forwarded(value).map(|(_, text)| (name.clone(), text)));
        }
        let token = self.entry.get("bearer_token_env_var");
        if let Some((_, token)) = token.and_then(|name| self.forwarded(name)) {
            headers.push(("Authorization".into(), format!("Bearer {token}")));
        }
        if self.unavailable.is_some() || has_error(&self.findings) {
            return Err(BROKEN.into());
        }
        self.check_remote_support(node.line);
        match Url::parse(&address.text) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(Target::Url(Endpoint {
                url,
                headers,
                ca_cert: None,
                command: None,
            })),
            Ok(url) if ["ws", "wss", "unix", "pipe"].contains(&url.scheme()) => {
                Err(format!("mcp-check cannot reach {}: URLs", url.scheme()))
            }
            _ => {
                self.invalid(node.line, "\"url\" is not an http:// or https:// URL");
                Err(BROKEN.into())
            }
        }
    }

    fn check_remote_support(&mut self, line: usize) {
        let (message, help) = match self.config.client {
            Client::ClaudeDesktop => (
                "Claude Desktop's config file is for local commands only",
                "add the URL as a connector in its settings",
            ),
            Client::ClaudeCode if self.entry.get("type").is_none() => (
                "Claude Code takes an entry without \"type\" for a command",
                "add \"type\": \"http\"",
            ),
            _ => return,
        };
        let finding = INVALID_ENTRY.finding(message).help(help);
        self.report(finding.severity(Severity::Warning), line);
    }

    fn list(&mut self, holder: &'a Node, key: &str) -> &'a [Node] {
        let Some(node) = holder.get(key) else {
            return &[];
        };
        if !matches!(node.kind, Kind::List(_) | Kind::Null) {
            self.invalid(node.line, &format!("{key:?} is not a list"));
        }
        node.items()
    }

    fn table(&mut self, holder: &Node, key: &str) -> BTreeMap<String, Word> {
        let Some(node) = holder.get(key) else {
            return BTreeMap::new();
        };
        if !matches!(node.kind, Kind::Table(_) | Kind::Null) {
            self.invalid(
                node.line,
                &format!("{key:?} is not a set of names and values"),
            );
        }
        let members = node.members().iter();
        let set = members.filter(|member| !matches!(member.value.kind, Kind::Null));
        set.filter_map(|Member { name, value, .. }| {
            Some((name.clone(), self.word(value, name, Role::Setting)?))
        })
        .collect()
    }

    /// A string of the entry, with its placeholders expanded.
    fn word(&mut self, node: &Node, what: &str, role: Role) -> Option<Word> {
        let (line, client) = (node.line, self.config.client);
        let complaint = format!("{what} is not a string");
        let unquoted = match &node.kind {
            Kind::Text(text) => return Some(self.expanded(text, line, role)),
            Kind::Number(number) if role != Role::Address => number.clone(),
            Kind::Flag(flag) if role != Role::Address => flag.to_string(),
            _ => {
                self.invalid(line, &complaint);
                return None;
            }
        };
        if (client, role) != (Client::VsCode, Role::Setting) {
            let finding = INVALID_ENTRY.finding(complaint).help("put it in quotes");
            self.report(finding.severity(Severity::Warning), line);
        }
        let text = unquoted;
        Some(Word { text, line })
    }

    fn expanded(&mut self, text: &str, line: usize, role: Role) -> Word {
        let (mut text, uses) = variables::expand(text, self.config, &self.project);
        self.note(uses, line, role);
        if role != Role::Setting
            && self.config.client.expands_tilde()
            && let (Some(rest), Some(home)) = (text.strip_prefix("~/"), std::env::home_dir())
        {
            text = home.join(rest).display().to_string();
        }
        Word { text, line }
    }

    /// The name and value of the variable that a node names.
    fn forwarded(&mut self, name: &Node) -> Option<(String, String)> {
        let mut uses = Vec::new();
        let value = variables::look_up(name.text()?, &mut uses);
        self.note(uses, name.line, Role::Setting);
        Some((name.text()?.to_owned(), value?))
    }

    fn note(&mut self, uses: Vec<Use>, line: usize, role: Role) {
        let client = self.config.client;
        for usage in uses {
            match usage {
                Use::Set(name, value) => self.variables.push((name, value)),
                Use::Unavailable(why) => self.unavailable = Some(why),
                Use::Unset(name) => {
                    let mut finding = UNSET_VARIABLE.finding(format!("{name} is not set"));
                    if role != Role::Address {
                        finding.severity = Severity::Warning;
                    }
                    self.report(finding, line);
                }
                Use::Foreign(name) if role == Role::Argument && self.expands_itself(&name) => {}
                Use::Foreign(name) => {
                    let message = format!("{client} does not expand this placeholder for {name}");
                    let finding = UNEXPANDED_VARIABLE.finding(message);
                    self.report(finding.help(variables::advice(client, &name)), line);
                }
            }
        }
    }

    /// Shells expand their arguments, and so do proxies such as mcp-remote from the entry's `env`.
    fn expands_itself(&self, name: &str) -> bool {
        let command = self.entry.get("command").and_then(Node::text);
        let program = command.and_then(|command| command.rsplit('/').next());
        program.is_some_and(|program| SHELLS.contains(&program))
            || self
                .entry
                .get("env")
                .and_then(|env| env.get(name))
                .is_some()
    }

    fn invalid(&mut self, line: usize, message: &str) {
        self.report(INVALID_ENTRY.finding(message), line);
    }

    fn report(&mut self, finding: Finding, line: usize) {
        self.findings.push(self.config.place(finding, line));
    }
}
