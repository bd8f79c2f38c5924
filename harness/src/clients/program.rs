//! Whether the client would find an entry's program, and the files that it names.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Config;
use super::client::{Client, Folder};
use super::rules::{COMMAND_NOT_FOUND, PACKED_ARGUMENTS, RELATIVE_PATH, SHELL_PATH};
use crate::finding::{Finding, Severity};
use crate::target::Command;

/// The `PATH` that a desktop app can count on.
const SYSTEM_PATH: &str =
    "/usr/local/bin /usr/local/sbin /opt/homebrew/bin /usr/bin /usr/sbin /bin /sbin /snap/bin";
const INTERPRETERS: &str = "python node bun deno uv tsx ruby php java dotnet sh bash";
const SCRIPT_EXTENSIONS: &str = "py js mjs cjs ts mts rb php jar dll sh";
/// The paths among their arguments are on another machine.
const REMOTE_LAUNCHERS: &str = "docker podman kubectl ssh wsl";
/// The paths after these are relative to the folder that they name.
const FOLDER_OPTIONS: &str = "--directory --cwd --dir --prefix -C";

fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// An expanded string of the config.
pub(super) struct Word {
    pub(super) text: String,
    pub(super) line: usize,
}

pub(super) struct Program<'a> {
    config: &'a Config<'a>,
    command: Word,
    args: Vec<Word>,
    env: BTreeMap<String, Word>,
    folder: Folder,
    findings: Vec<Finding>,
}

impl<'a> Program<'a> {
    pub(super) fn new(
        config: &'a Config,
        command: Word,
        args: Vec<Word>,
        env: BTreeMap<String, Word>,
        folder: Folder,
    ) -> Self {
        Self {
            config,
            command,
            args,
            env,
            folder,
            findings: Vec::new(),
        }
    }

    pub(super) fn checked(mut self) -> (Command, Vec<Finding>) {
        if self.unpack_command() {
            self.check_command();
        }
        self.check_packed_options();
        self.check_paths();
        (self.launch(), self.findings)
    }

    fn launch(&self) -> Command {
        let mut command = Command::of(self.words().map(|word| &word.text));
        let env = self.env.iter();
        command.env = env.map(|(k, v)| (k.clone(), v.text.clone())).collect();
        command.cwd = match &self.folder {
            Folder::Project(folder) => Some(folder.clone()),
            Folder::Undefined => Some("/".into()),
            Folder::Varies if self.config.client == Client::Unknown => self.likely_folder(),
            Folder::Varies => None,
        };
        if let (Client::ClaudeCode, Some(project)) = (self.config.client, &command.cwd) {
            let project = project.display().to_string();
            command.env.insert("CLAUDE_PROJECT_DIR".into(), project);
        }
        command
    }

    fn words(&self) -> impl Iterator<Item = &Word> {
        [&self.command].into_iter().chain(&self.args)
    }

    /// The config's folder, if the entry names a file in it.
    fn likely_folder(&self) -> Option<PathBuf> {
        let folder = self.config.path.parent()?;
        let mut paths = self.words().map(|word| Path::new(&word.text));
        let is_there = paths.any(|path| path.is_relative() && folder.join(path).is_file());
        is_there.then(|| folder.into())
    }

    fn locate(&self, program: &str) -> Option<PathBuf> {
        let mut command = self.launch();
        let path = match &command.cwd {
            Some(folder) if program.contains('/') => Some(folder.join(program)),
            _ => {
                command.program = program.to_owned();
                command.locate()
            }
        };
        path.filter(|path| path.is_file())
    }

    /// Whether the command is now a single program.
    fn unpack_command(&mut self) -> bool {
        let Word { text, line } = &self.command;
        let line = *line;
        // Text copied from a web page may have no-break spaces.
        let spaced = text.replace(char::is_whitespace, " ");
        let mut words = shell_words::split(&spaced).unwrap_or_default();
        let is_packed = words.len() > 1
            && self.locate(text).is_none()
            && (!words[0].contains('/') || self.locate(&words[0]).is_some());
        if !is_packed {
            return true;
        }
        let program = words.remove(0);
        let message = format!("\"command\" holds {program:?} together with its arguments");
        let mut finding = PACKED_ARGUMENTS.finding(message);
        let splits = self.config.client.splits_command();
        if splits {
            finding.severity = Severity::Warning;
        }
        self.report(finding, line);
        self.command.text = program;
        let unpacked = words.into_iter().map(|text| Word { text, line });
        self.args.splice(..0, unpacked);
        splits
    }

    fn check_command(&mut self) {
        let (program, line) = (self.command.text.clone(), self.command.line);
        let is_path = program.contains('/');
        let found = self.locate(&program);
        // Options packed behind a missing path may hold a secret.
        let shown = program.split(" -").next().unwrap_or_default();
        if is_path && self.is_adrift(&program) {
            self.report_relative(shown, line, found.is_none());
        } else if let Some(path) = &found {
            if path.metadata().is_ok_and(|file| file.mode() & 0o111 == 0) {
                let finding = COMMAND_NOT_FOUND.finding(format!("{program} is not executable"));
                self.report(
                    finding.help("run chmod +x on it, or name its interpreter"),
                    line,
                );
            } else if !is_path {
                self.check_search_path(&program, path);
            }
        } else {
            let place = if is_path { "" } else { " on the PATH" };
            let message = format!("there is no program {shown:?}{place}");
            self.report(COMMAND_NOT_FOUND.finding(message), line);
        }
    }

    fn check_search_path(&mut self, program: &str, found: &Path) {
        let client = self.config.client;
        let mut system = SYSTEM_PATH.split(' ').map(Path::new);
        let is_sure =
            self.env.contains_key("PATH") || system.any(|folder| folder.join(program).is_file());
        if let Some(severity) = client.shell_path_risk().filter(|_| !is_sure) {
            let message =
                format!("{program} is only on your shell's PATH, which {client} may lack");
            let finding = SHELL_PATH.finding(message).severity(severity);
            let help = format!("write \"command\": {found:?}");
            self.report(finding.help(help), self.command.line);
        }
    }

    fn check_packed_options(&mut self) {
        let packed = self.args.iter().find_map(|word| {
            let (option, _) = word.text.split_once(' ')?;
            let is_option = option.len() > 1 && option.starts_with('-') && !option.contains('=');
            is_option.then(|| (option.to_owned(), word.line))
        });
        if let Some((option, line)) = packed {
            let message = format!("{option} and what follows it are passed as one argument");
            let finding = PACKED_ARGUMENTS.finding(message);
            self.report(finding.severity(Severity::Warning), line);
        }
    }

    fn check_paths(&mut self) {
        let program = self.command.text.rsplit('/').next().unwrap_or_default();
        let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if among(REMOTE_LAUNCHERS, program) {
            return;
        }
        let names_folder = |word: &Word| {
            among(
                FOLDER_OPTIONS,
                word.text.split('=').next().unwrap_or_default(),
            )
        };
        let anchor = self.args.iter().position(names_folder);
        let args = &self.args[..anchor.map_or(self.args.len(), |at| self.args.len().min(at + 2))];
        let script = args.iter().find(|word| {
            let extension = word.text.rsplit_once('.').unwrap_or_default().1;
            among(INTERPRETERS, program)
                && among(SCRIPT_EXTENSIONS, extension)
                && !word.text.contains([' ', ':', '='])
        });
        let settings = self.env.values().filter(|_| anchor.is_none());
        let dotted = args.iter().chain(settings).filter_map(|word| {
            let value = word.text.rsplit('=').next()?;
            let is_dotted = among(". ..", value.split('/').next()?);
            let is_script = script.is_some_and(|script| script.text == value);
            (is_dotted && !is_script).then_some((value, word.line, false))
        });
        let folder = self.launch().cwd.unwrap_or_default();
        let script =
            script.map(|Word { text, line }| (&**text, *line, !folder.join(text).exists()));
        let adrift = script.into_iter().chain(dotted);
        let adrift = adrift.filter(|(path, ..)| self.is_adrift(path));
        let adrift: Vec<_> = adrift
            .map(|(p, line, lost)| (p.to_owned(), line, lost))
            .collect();
        for (path, line, is_lost) in adrift {
            self.report_relative(&path, line, is_lost);
        }
    }

    fn is_adrift(&self, path: &str) -> bool {
        let is_anchored = matches!(self.folder, Folder::Project(_)) && !path.starts_with("~/");
        Path::new(path).is_relative() && !is_anchored
    }

    fn report_relative(&mut self, path: &str, line: usize, is_lost: bool) {
        let client = self.config.client;
        let message = if path.starts_with("~/") {
            format!("{client} does not expand the ~ of {path}")
        } else {
            format!("{path} is relative, but {client} starts servers in no fixed folder")
        };
        let mut finding = RELATIVE_PATH.finding(message);
        if !is_lost {
            finding.severity = Severity::Warning;
        }
        let beside = self.config.path.with_file_name(path);
        let mut meant = [Path::new(path), &beside].into_iter();
        if let Some(meant) =
            meant.find_map(|path| std::path::absolute(path).ok().filter(|p| p.exists()))
        {
            finding = finding.help(format!("write {meant:?}"));
        }
        self.report(finding, line);
    }

    fn report(&mut self, finding: Finding, line: usize) {
        self.findings.push(self.config.place(finding, line));
    }
}
