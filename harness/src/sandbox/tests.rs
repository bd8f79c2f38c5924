//! The sandboxes as the engine uses them. `tests/suite/sandbox` tries the harms.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use super::*;

/// A confined shell, in a folder that holds the scratch folder.
struct Shell {
    folder: TempDir,
    child: Child,
    output: BufReader<ChildStdout>,
    confinement: Confinement,
}

impl Shell {
    /// Nothing, where this machine lacks the sandbox.
    fn start(mode: Mode) -> Option<Self> {
        let sandbox = Sandbox::choose(mode).inspect_err(|why| eprintln!("skipped: {why}"));
        let sandbox = sandbox.ok()??;
        let folder = TempDir::new().unwrap();
        let scratch = folder.path().join("scratch");
        fs::create_dir(&scratch).unwrap();
        for name in ["kept", "changed", "deleted"] {
            fs::write(folder.path().join(name), "old").unwrap();
        }
        let mut command = Command::new("sh");
        command.current_dir(&folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let confinement = sandbox.confine(&mut command, &scratch).unwrap();
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Some(Self {
            folder,
            child,
            output,
            confinement,
        })
    }

    fn of_each_kind() -> impl Iterator<Item = Self> {
        let modes = [Mode::Namespaces, Mode::Landlock];
        modes.into_iter().filter_map(Self::start)
    }

    /// The first line that the script prints.
    fn run(&mut self, script: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{script}; echo").unwrap();
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim().to_owned()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }
}

#[test]
fn the_exit_status_comes_through() {
    for mut shell in Shell::of_each_kind() {
        assert_ne!(shell.run("printf $$"), "1");
        shell.run("exit 42");
        assert_eq!(shell.child.wait().unwrap().code(), Some(42));
    }
}

#[test]
fn a_fatal_signal_comes_through() {
    for (name, number) in [("SEGV", libc::SIGSEGV), ("KILL", libc::SIGKILL)] {
        for mut shell in Shell::of_each_kind() {
            shell.run(&format!("kill -{name} $$"));
            assert_eq!(shell.child.wait().unwrap().signal(), Some(number));
        }
    }
}

#[test]
fn term_to_the_group_is_the_servers_to_handle() {
    for mut shell in Shell::of_each_kind() {
        shell.run("trap 'exit 7' TERM; echo; while :; do sleep 1; done");
        kill_process_group(Pid::from_child(&shell.child), Signal::TERM).unwrap();
        assert_eq!(shell.child.wait().unwrap().code(), Some(7));
    }
}

#[test]
fn a_daemon_ends_with_the_server_however_that_ends() {
    for killed in [false, true] {
        for mut shell in Shell::of_each_kind() {
            shell.run("setsid sh -c 'echo; sleep 60; echo survived' & :");
            shell.output.read_line(&mut String::new()).unwrap();
            if killed {
                kill_process_group(Pid::from_child(&shell.child), Signal::KILL).unwrap();
            }
            assert_eq!(shell.child.wait().unwrap().success(), !killed);
            let mut rest = String::new();
            shell.output.read_to_string(&mut rest).unwrap();
            assert_eq!(rest, "");
        }
    }
}

#[test]
fn the_layer_tells_what_was_written() {
    let Some(mut shell) = Shell::start(Mode::Namespaces) else {
        return;
    };
    let before = shell.confinement.written();
    shell.run(": >>kept; echo new >changed; rm deleted; echo >made; echo >scratch/real");
    let after = shell.confinement.written();
    let expected = ["changed", "deleted", "made"].map(|name| shell.path(name));
    assert_eq!(after.since(&before), expected);
    assert!(shell.path("scratch/real").exists());

    shell.run("rm made; exit");
    shell.child.wait().unwrap();
    let removed = shell.confinement.written().since(&after);
    assert_eq!(removed, [shell.path("made")]);
}

#[test]
fn only_the_server_sees_a_planted_file() {
    let Some(mut shell) = Shell::start(Mode::Namespaces) else {
        return;
    };
    shell.run("ln -s \"$PWD\" absolute");
    let through_link = shell.path("absolute/marker");
    shell.confinement.plant(&through_link, "proof").unwrap();
    assert_eq!(shell.run("cat marker"), "proof");
    assert!(!shell.path("marker").exists());
}
