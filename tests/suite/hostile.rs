//! Servers that try to break the checker. Each run must end by itself, name the cause and leave nothing running.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Checked, Project, binary};

/// Far above what a run takes on a busy machine; it only keeps a regression from hanging the suite.
const WATCHDOG: Duration = Duration::from_secs(180);

fn processes_marked(mark: &str) -> usize {
    let command_lines = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    command_lines
        .filter(|line| String::from_utf8_lossy(line).contains(mark))
        .count()
}

fn survive(name: &str) -> Checked {
    let project = Project::new();
    let mark = project.root().display().to_string();
    let mut command = project.command();
    command.timeout(WATCHDOG).args([
        "--format",
        "json",
        "--timeout",
        "2s",
        "--start-timeout",
        "3s",
        "--allow",
        "*",
    ]);
    let checked = Checked::of(command.args([&binary("unruly"), name, &mark]));
    assert_eq!(processes_marked(&mark), 0);
    checked
}

macro_rules! cases {
    ($($test:ident: $name:literal => $rule:literal,)*) => {$(
        #[test]
        fn $test() {
            survive($name).only($rule);
        }
    )*};
}

cases! {
    an_endless_line: "endless-line" => "json/beyond-limits",
    json_nested_200_000_deep: "deep-json" => "json/beyond-limits",
    a_flood_of_notifications: "notification-flood" => "process/flood",
    a_server_that_never_reads: "never-reads" => "start/no-answer",
    a_server_that_freezes: "freezes" => "process/frozen",
    a_request_that_is_dropped: "ignores-list" => "process/unanswered",
    a_closed_stdout: "closes-stdout" => "process/crash",
    a_server_that_ignores_eof: "ignores-eof" => "process/no-exit-on-eof",
    a_server_that_ignores_term: "ignores-term" => "process/no-exit-on-eof",
    a_daemon_that_holds_our_pipe: "daemon" => "process/child-left-behind",
    endless_pages: "endless-pages" => "pagination/endless",
    endless_heavy_pages: "heavy-pages" => "pagination/endless",
    endless_rounds_of_input: "endless-rounds" => "process/endless-rounds",
}

#[test]
fn a_server_that_fails_at_eof() {
    let checked = survive("fails-at-eof");
    checked.assert_clean();
    checked.finding("process/fails-at-eof");
}

#[test]
fn schemas_that_would_exhaust_a_validator() {
    for (name, cause) in [
        ("reference-loop", "loop"),
        ("exponential-references", "subschemas"),
        ("catastrophic-pattern", "backtracks exponentially"),
        ("absurd-minimum", "minLength"),
    ] {
        let checked = survive(name);
        let message = checked.finding("schema/too-costly")["message"]
            .as_str()
            .unwrap();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_flood_of_stdout() {
    assert_eq!(
        survive("stdout-flood").problems(),
        ["stdio/stray-output", "process/flood"]
    );
}

#[test]
fn a_flood_of_stderr() {
    let checked = survive("stderr-flood");
    checked.only("process/frozen");
    checked.finding("process/stderr-flood");
}

#[test]
fn ctrl_c_leaves_no_process_and_no_scratch_folder() {
    let (project, temporary) = (Project::new(), Project::new());
    let mark = project.root().display().to_string();
    let mut command = project.process();
    let mut child = command
        .env("TMPDIR", temporary.root())
        .args([&binary("unruly"), "never-reads", &mark])
        .spawn()
        .unwrap();
    while processes_marked(&mark) < 3 {
        sleep(Duration::from_millis(10));
    }
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(processes_marked(&mark), 0);
    assert_eq!(fs::read_dir(temporary.root()).unwrap().count(), 0);
}

#[test]
fn a_closed_stdout_keeps_the_verdict_and_a_full_disk_exits_2() {
    let project = Project::new();
    let status = |stdout: Stdio| {
        project
            .process()
            .args([&binary("unruly"), "exits-0"])
            .stdout(stdout)
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .code()
    };
    assert_eq!(
        status(std::io::pipe().map(|(_, writer)| writer).unwrap().into()),
        Some(1)
    );
    assert_eq!(
        status(fs::File::create("/dev/full").unwrap().into()),
        Some(2)
    );
}
