//! `--client-config`: each client's format, the wiring faults, and many servers at once.

mod formats;
mod many;
mod wiring;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{Checked, Project, binary};

/// A project with a home folder, and a `bin/notes` on the `PATH` that writes down how it was
/// launched before it serves. In a config's text, `ROOT` stands for the project.
struct Setup(Project);

impl Setup {
    fn new() -> Self {
        let setup = Self(Project::new());
        let (root, server) = (setup.root(), binary("reference-server"));
        let launcher = format!(
            "#!/bin/sh\n[ -e {root}/launch ] || echo \"$(pwd -P)|$*|$A|$B\" >{root}/launch\nexec {server}\n"
        );
        let path = setup.0.write("launcher", launcher);
        // A copy by another process, since a file that a test thread has open cannot be run.
        fs::create_dir(setup.0.root().join("bin")).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        let mut copy = std::process::Command::new("cp");
        assert!(
            copy.arg(path)
                .arg(format!("{root}/bin/notes"))
                .status()
                .unwrap()
                .success()
        );
        setup
    }

    fn root(&self) -> String {
        self.0.root().canonicalize().unwrap().display().to_string()
    }

    fn command(&self, file: &str, text: &str) -> assert_cmd::Command {
        let root = self.root();
        self.0.write(file, text.replace("ROOT", &root));
        let mut command = self.0.command();
        command
            .env("HOME", format!("{root}/home"))
            .env("GIVEN", "given");
        command.env("PATH", format!("{root}/bin:/usr/bin:/bin"));
        // One era and no calls are enough to show how an entry is launched.
        command.args([
            "--revision",
            "2026-07-28",
            "--sandbox",
            "off",
            "--skip",
            "*",
        ]);
        command.args(["--format", "json"]);
        command.args(["--client-config", file]);
        command
    }

    fn check(&self, file: &str, text: &str) -> Checked {
        Checked::of(&mut self.command(file, text))
    }

    /// `folder|arguments|$A|$B` of the first launch.
    fn launch(&self) -> String {
        self.0
            .read("launch")
            .trim_end()
            .replace(&self.root(), "ROOT")
    }
}

fn servers(report: &Value) -> &[Value] {
    report["servers"].as_array().unwrap()
}
