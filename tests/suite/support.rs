//! Running mcp-check in a scratch project, and reading its JSON report.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

pub const MCP_CHECK: &str = env!("CARGO_BIN_EXE_mcp-check");

/// A binary of the workspace: `reference-server`, or one of the doubles.
pub fn binary(name: &str) -> String {
    let path = Path::new(MCP_CHECK).with_file_name(name);
    assert!(
        path.exists(),
        "{name} is not built: run the tests from the workspace root, without -p"
    );
    path.display().to_string()
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// An empty folder that stands for a user's project.
pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root().join(name)).unwrap()
    }

    /// mcp-check in this folder, as on a developer's machine even when the tests run in CI.
    pub fn process(&self) -> std::process::Command {
        let mut command = std::process::Command::new(MCP_CHECK);
        command.current_dir(self.root());
        for name in [
            "CI",
            "GITHUB_ACTIONS",
            "GITHUB_STEP_SUMMARY",
            "INSTA_UPDATE",
            "NO_COLOR",
        ] {
            command.env_remove(name);
        }
        command
    }

    pub fn command(&self) -> Command {
        Command::from_std(self.process())
    }

    /// Runs `mcp-check ARGUMENTS` with a JSON report. A subcommand may lead the arguments.
    pub fn check<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Checked {
        let mut arguments = arguments.into_iter().peekable();
        let subcommand = arguments.next_if(|first| {
            ["test", "fuzz", "demo", "merge"]
                .iter()
                .any(|name| first.as_ref() == *name)
        });
        let mut command = self.command();
        Checked::of(
            command
                .args(subcommand)
                .args(["--format", "json"])
                .args(arguments),
        )
    }
}

/// [`Project::check`] in an empty folder.
pub fn check<S: AsRef<OsStr>>(arguments: impl IntoIterator<Item = S>) -> Checked {
    Project::new().check(arguments)
}

pub struct Checked {
    pub status: i32,
    pub report: Value,
}

impl Checked {
    /// Runs a command that prints a JSON report.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
            panic!(
                "no report; stderr:\n{}",
                String::from_utf8_lossy(&output.stderr)
            )
        });
        Self {
            status: output.status.code().unwrap(),
            report,
        }
    }

    pub fn server(&self) -> &Value {
        &self.report["servers"][0]
    }

    pub fn findings(&self) -> &[Value] {
        self.server()["findings"].as_array().unwrap()
    }

    /// The rules of the errors and warnings.
    pub fn problems(&self) -> Vec<&str> {
        let problems = self
            .findings()
            .iter()
            .filter(|finding| finding["severity"] != "note");
        problems
            .map(|finding| finding["rule"].as_str().unwrap())
            .collect()
    }

    /// The first finding of this rule.
    #[track_caller]
    pub fn finding(&self, rule: &str) -> &Value {
        let found = self
            .findings()
            .iter()
            .find(|finding| finding["rule"] == rule);
        found.unwrap_or_else(|| panic!("no {rule} in {:#}", self.server()["findings"]))
    }

    /// The finding of this rule, which must be the only error or warning: one cause, one finding.
    #[track_caller]
    pub fn only(&self, rule: &str) -> &Value {
        assert_eq!(self.problems(), [rule], "{:#}", self.server()["findings"]);
        self.finding(rule)
    }

    /// No error and no warning.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(
            self.status == 0 && self.problems().is_empty(),
            "{:#}",
            self.report
        );
    }
}
