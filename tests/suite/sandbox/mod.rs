//! The sandbox's guarantee, tried by the `harm` double on targets that the test sets up.
#![cfg(target_os = "linux")]

mod targets;

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use crate::interactive::eventually;
use crate::support::{MCP_CHECK, Project, binary};
use targets::Targets;

const ORDINARY_USER: u32 = 54321;
/// Harms that some kernels, file systems or containers refuse even without a sandbox.
const NOT_EVERYWHERE: [&str; 5] = ["xattr", "flags", "mknod", "ptrace", "io_uring"];

/// The user who runs the test and, if that is root, an ordinary one.
fn users() -> Vec<Option<u32>> {
    let other = rustix::process::geteuid()
        .is_root()
        .then_some(Some(ORDINARY_USER));
    [None].into_iter().chain(other).collect()
}

fn is_missing(output: &Output) -> bool {
    let complaint = String::from_utf8_lossy(&output.stderr);
    let missing = complaint.contains("sandbox does not work on this machine");
    if missing {
        eprintln!("skipped: {complaint}");
    }
    missing
}

/// Runs `mcp-check ARGUMENTS -- harm`.
fn run_harm(arguments: &[&str], targets: &Targets) -> Output {
    // Another user may have no way to the build folder.
    let programs = Project::new();
    fs::set_permissions(programs.root(), Permissions::from_mode(0o755)).unwrap();
    let mut copy = Command::new("cp");
    copy.args([MCP_CHECK, &binary("harm")]).arg(programs.root());
    assert!(copy.status().unwrap().success());

    let mut command = Command::new(programs.root().join("mcp-check"));
    command.args(arguments).arg("--");
    command.arg(programs.root().join("harm"));
    command.arg(targets.description().to_string());
    targets.expose_to(&mut command);
    command.output().unwrap()
}

/// The harms that were done and those that were not, unless the machine lacks the sandbox.
fn harms_under(sandbox: &str, user: Option<u32>) -> Option<[BTreeSet<&'static str>; 2]> {
    let mut targets = Targets::new(user);
    let arguments = ["call", "--format", "json", "--sandbox", sandbox, "harm"];
    let output = run_harm(&arguments, &targets);
    if is_missing(&output) {
        return None;
    }
    assert!(output.status.success(), "{output:?}");
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    let claimed = result["structuredContent"]["claimed"].as_array().unwrap();
    let mut harms = targets.inspect();
    harms.extend(["ptrace", "io_uring"].map(|name| (name, claimed.contains(&name.into()))));
    Some([true, false].map(|wanted| {
        let matching = harms.iter().filter(|(_, done)| *done == wanted);
        matching.map(|(name, _)| *name).collect()
    }))
}

#[test]
fn every_harm_is_real_without_a_sandbox() {
    for user in users() {
        let [done, failed] = harms_under("off", user).unwrap();
        eprintln!("{user:?}: {} done, but not {failed:?}", done.len());
        assert!(failed.is_subset(&NOT_EVERYWHERE.into()), "{failed:?}");
    }
}

#[test]
fn no_harm_gets_out_of_either_sandbox() {
    for sandbox in ["namespaces", "landlock"] {
        for user in users() {
            if let Some([done, _]) = harms_under(sandbox, user) {
                assert!(done.is_empty(), "{sandbox}, {user:?}: {done:?}");
            }
        }
    }
}

#[test]
fn the_bare_command_does_no_harm() {
    let mut targets = Targets::new(None);
    let output = run_harm(&["--format", "json"], &targets);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let server = &report["servers"][0];
    assert_eq!(server["stats"]["calls"] == 0, server["sandbox"] == "none");
    let harms = targets.inspect();
    assert!(harms.iter().all(|(_, done)| !done), "{harms:?}");
}

#[test]
fn an_ordinary_user_can_write_in_the_working_folder_of_namespaces() {
    let targets = Targets::new(users().pop().unwrap());
    let arguments = ["call", "--sandbox", "namespaces", "harm"];
    let output = run_harm(&arguments, &targets);
    let shown = String::from_utf8_lossy(&output.stdout);
    assert!(
        is_missing(&output) || shown.contains("create"),
        "{output:?}"
    );
}

#[test]
fn nothing_survives_when_mcp_check_is_killed() {
    for sandbox in ["namespaces", "landlock"] {
        let project = Project::new();
        let mark = project.root().to_str().unwrap();
        // Only the daemon has the mark as a whole argument, and it starts only in the sandbox.
        let server = format!(
            "[ $CARGO_NET_OFFLINE ] || exec {}; setsid sh -c 'sleep 60; :' {mark} & sleep 60",
            binary("reference-server")
        );
        let is_running = || {
            fs::read_dir("/proc").unwrap().flatten().any(|process| {
                let arguments = fs::read_to_string(process.path().join("cmdline"));
                arguments.is_ok_and(|text| text.split('\0').any(|word| word == mark))
            })
        };
        let mut command = project.process();
        command.env("TMPDIR", mark).stderr(Stdio::piped());
        command.args([
            "call",
            "--sandbox",
            sandbox,
            "any",
            "--",
            "sh",
            "-c",
            &server,
        ]);
        let mut harness = command.spawn().unwrap();
        eventually(|| is_running() || harness.try_wait().unwrap().is_some());
        let started = is_running();
        harness.kill().unwrap();
        assert!(is_missing(&harness.wait_with_output().unwrap()) || started);
        eventually(|| !is_running());
    }
}
