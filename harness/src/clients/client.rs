//! The clients, and where they differ.

use std::fmt;
use std::path::{Path, PathBuf};

use super::document::Node;
use crate::finding::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Zed,
    Codex,
    /// A file with `mcpServers` under a name that no client has. It is read most kindly.
    Unknown,
}

/// Where a client starts a server.
#[derive(Clone)]
pub(super) enum Folder {
    Project(PathBuf),
    /// In whichever project is open. Our own folder stands for that.
    Varies,
    /// Wherever the app was started, which on macOS is `/`.
    Undefined,
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::VsCode => "VS Code",
            Self::Zed => "Zed",
            Self::Codex => "Codex",
            Self::Unknown => "a client",
        })
    }
}

const BY_KEY: [Client; 4] = [Client::Unknown, Client::VsCode, Client::Zed, Client::Codex];

fn name(path: Option<&Path>) -> String {
    let name = path.and_then(Path::file_name).unwrap_or_default();
    name.to_string_lossy().to_lowercase()
}

impl Client {
    /// By the file's name and folder, else by the key of its servers.
    pub(super) fn of(path: &Path, root: &Node) -> Self {
        match (name(path.parent()).as_str(), name(Some(path)).as_str()) {
            (_, "claude_desktop_config.json") => Self::ClaudeDesktop,
            (_, ".mcp.json" | ".claude.json") => Self::ClaudeCode,
            (".cursor", _) => Self::Cursor,
            (".vscode", _) => Self::VsCode,
            (".zed" | "zed", "settings.json") => Self::Zed,
            (_, file) if file.ends_with(".toml") => Self::Codex,
            _ => BY_KEY
                .into_iter()
                .find(|client| client.own_servers(root).is_some())
                .unwrap_or(Self::Unknown),
        }
    }

    pub(super) fn servers_key(self) -> &'static str {
        match self {
            Self::VsCode => "servers",
            Self::Zed => "context_servers",
            Self::Codex => "mcp_servers",
            _ => "mcpServers",
        }
    }

    /// The list of servers and its key, which may be another client's.
    pub(super) fn servers(self, root: &Node) -> Option<(&'static str, &Node)> {
        let mut clients = [self].into_iter().chain(BY_KEY);
        clients.find_map(|client| Some((client.servers_key(), client.own_servers(root)?)))
    }

    fn own_servers(self, root: &Node) -> Option<&Node> {
        match self {
            Self::VsCode => vs_code_section(root).get(self.servers_key()),
            _ => root.get(self.servers_key()),
        }
    }

    pub(super) fn folder(self, path: &Path) -> Folder {
        let levels_up = match (self, name(path.parent()).as_str()) {
            (Self::ClaudeDesktop, _) => return Folder::Undefined,
            (Self::ClaudeCode, _) if name(Some(path)) == ".mcp.json" => 1,
            (_, ".cursor" | ".vscode" | ".zed" | ".codex") => 2,
            _ => return Folder::Varies,
        };
        let project = path.ancestors().nth(levels_up);
        let project = project.filter(|&folder| Some(folder) != std::env::home_dir().as_deref());
        project.map_or(Folder::Varies, |folder| Folder::Project(folder.into()))
    }

    pub(super) fn wants_plain_json(self) -> bool {
        matches!(self, Self::ClaudeDesktop | Self::ClaudeCode)
    }

    /// Whether `~/` opens a path in the home folder.
    pub(super) fn expands_tilde(self) -> bool {
        !matches!(self, Self::ClaudeDesktop | Self::ClaudeCode | Self::Codex)
    }

    /// Whether arguments in `command` may work, though no documentation promises it.
    pub(super) fn splits_command(self) -> bool {
        matches!(self, Self::Cursor | Self::Zed)
    }

    /// How much it matters that only a shell's `PATH` has the command. Editors ask a shell for
    /// it, which mostly works, and terminal programs inherit it.
    pub(super) fn shell_path_risk(self) -> Option<Severity> {
        match self {
            Self::ClaudeDesktop | Self::Unknown => Some(Severity::Warning),
            Self::Cursor | Self::VsCode | Self::Zed => Some(Severity::Note),
            Self::ClaudeCode | Self::Codex => None,
        }
    }
}

/// What holds `servers` and `inputs`: `mcp.json` itself, or a part of a settings or workspace file.
pub(super) fn vs_code_section(root: &Node) -> &Node {
    let settings = root.get("settings").unwrap_or(root);
    settings.get("mcp").unwrap_or(root)
}
