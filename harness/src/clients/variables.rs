//! Placeholders in an entry's strings, expanded as its client would.

use std::env;
use std::path::{MAIN_SEPARATOR_STR, Path};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Config;
use super::client::{Client, vs_code_section};

/// `${anything}`, or `$NAME` as a whole value.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{([^{}]+)\}|^\$([A-Z][A-Z_0-9]+)$").expect("the pattern is fixed")
});

/// What came of one placeholder, besides its text.
pub(super) enum Use {
    Set(String, String),
    Unset(String),
    /// Written in a way that the client leaves alone.
    Foreign(String),
    /// Only the running client could supply it. This says how the user can.
    Unavailable(String),
}

pub(super) fn expand(text: &str, config: &Config, project: &Path) -> (String, Vec<Use>) {
    let mut uses = Vec::new();
    let expanded = PLACEHOLDER.replace_all(text, |found: &Captures| {
        let value = match found.get(1) {
            Some(inside) => resolve(inside.as_str(), config, project, &mut uses),
            None => foreign(&found[2], &mut uses),
        };
        value.unwrap_or_else(|| found[0].to_owned())
    });
    (expanded.into_owned(), uses)
}

/// `None` leaves the placeholder as it is.
fn resolve(inside: &str, config: &Config, project: &Path, uses: &mut Vec<Use>) -> Option<String> {
    let client = config.client;
    let editor_style = matches!(client, Client::Cursor | Client::VsCode | Client::Unknown);
    let shell_style = matches!(client, Client::ClaudeCode | Client::Unknown);
    let shown = |path: &Path| Some(path.display().to_string());
    match (inside, inside.split_once(':')) {
        ("workspaceFolder" | "workspaceRoot" | "cwd", _) if editor_style => shown(project),
        ("workspaceFolderBasename", _) if editor_style => shown(project.file_name()?.as_ref()),
        ("userHome", _) if editor_style => shown(&env::home_dir()?),
        ("pathSeparator" | "/", _) if editor_style => Some(MAIN_SEPARATOR_STR.to_owned()),
        ("CLAUDE_PLUGIN_ROOT", _) if shell_style => shown(config.path.parent()?),
        (_, Some(("env", name))) if editor_style => Some(look_up(name, uses).unwrap_or_default()),
        (_, Some(("env", name))) => foreign(name, uses),
        (_, Some(("input", id))) if editor_style => input(id, config, uses),
        (_, Some((name, rest))) if shell_style && rest.starts_with('-') => {
            let set = env::var_os(name).and_then(|_| look_up(name, uses));
            set.or_else(|| Some(rest[1..].to_owned()))
        }
        (_, Some(("command" | "config" | "workspaceFolder", _))) if editor_style => {
            let why = format!("only {client} itself can supply ${{{inside}}}");
            uses.push(Use::Unavailable(why));
            None
        }
        (name, None) if shell_style => look_up(name, uses),
        (name, parts) => foreign(parts.map_or(name, |(name, _)| name), uses),
    }
}

fn foreign(name: &str, uses: &mut Vec<Use>) -> Option<String> {
    uses.push(Use::Foreign(name.to_owned()));
    None
}

pub(super) fn look_up(name: &str, uses: &mut Vec<Use>) -> Option<String> {
    let value = env::var(name).ok();
    uses.push(match value.clone() {
        Some(value) => Use::Set(name.to_owned(), value),
        None => Use::Unset(name.to_owned()),
    });
    value
}

/// VS Code asks the user for an input. We take it from a variable, or its default.
fn input(id: &str, config: &Config, uses: &mut Vec<Use>) -> Option<String> {
    let plain = id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let name = format!("MCP_INPUT_{}", plain.to_uppercase());
    let inputs = vs_code_section(config.root).get("inputs");
    let mut declared = inputs.iter().flat_map(|inputs| inputs.items());
    let declared = declared.find(|input| input.get("id").and_then(|id| id.text()) == Some(id));
    if let Ok(value) = env::var(&name) {
        let is_password = declared.is_some_and(|input| input.has_flag("password", true));
        let label = if is_password { name + "_SECRET" } else { name };
        uses.push(Use::Set(label, value.clone()));
        return Some(value);
    }
    let default = declared.and_then(|input| input.get("default")?.text());
    if default.is_none() {
        let why = format!("it asks for the input {id:?}; set {name} to supply it");
        uses.push(Use::Unavailable(why));
    }
    default.map(str::to_owned)
}

/// How to refer to a variable so that this client expands it.
pub(super) fn advice(client: Client, name: &str) -> String {
    match client {
        Client::ClaudeCode | Client::Unknown => format!("write ${{{name}}}"),
        Client::Cursor | Client::VsCode => format!("write ${{env:{name}}}"),
        Client::Codex => {
            format!("name it in env_vars = [{name:?}], env_http_headers or bearer_token_env_var")
        }
        Client::ClaudeDesktop | Client::Zed => "write the value itself".to_owned(),
    }
}
