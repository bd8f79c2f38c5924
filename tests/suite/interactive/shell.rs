use std::process::Child;

use predicates::str::contains;

use super::call::wrapped;
use super::eventually;
use super::terminal::Terminal;
use crate::support::{Project, binary};

const PROMPT: &str = "notes> ";

struct Shell {
    terminal: Terminal,
    process: Child,
}

impl Shell {
    fn start(project: &Project, arguments: &[&str], script: &str) -> Self {
        let terminal = Terminal::open();
        let mut command = project.process();
        command.env("XDG_STATE_HOME", project.root());
        command.arg("shell").args(arguments).args(wrapped(script));
        terminal.attach(&mut command);
        let process = command.spawn().unwrap();
        let mut shell = Self { terminal, process };
        shell.terminal.expect(PROMPT);
        shell
    }

    /// Types at the prompt, and waits for the text that should follow.
    #[track_caller]
    fn enter(&mut self, keys: &str, expected: &str) {
        eventually(|| self.terminal.is_raw());
        self.terminal.press(keys);
        self.terminal.expect(expected);
    }

    /// Also waits for the next prompt.
    #[track_caller]
    fn run(&mut self, keys: &str, expected: &str) {
        self.enter(&format!("{keys}\r"), expected);
        self.terminal.expect(PROMPT);
    }

    fn leave(mut self) -> Option<i32> {
        self.enter("\x04", "");
        eventually(|| {
            self.terminal.drain();
            self.process.try_wait().unwrap().is_some()
        });
        assert!(!self.terminal.is_raw());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn a_session_in_a_terminal_is_saved_and_replays() {
    let project = Project::new();
    let mut shell = Shell::start(&project, &[], "exec $0");
    shell.run("save_\tti\t'a list' b\tmilk", "Saved: a list");
    shell.run("word_count text='open", "error: cannot read the line");
    shell.run("word_cuont", "did you mean \"word_count\"");
    shell.run("word_count {\"text\": \"it's two\"}", "{\"words\":2}");
    shell.run("\x1b[A", "{\"words\":2}");
    shell.run("search_notes query=milk", "← progress 1");
    shell.run("delete_note title='a list'", "Kept: a list");
    shell.run("answer confirm=true", "\n");
    shell.run("delete_note title='a list'", "Deleted: a list");
    shell.run("read_note title='a list'", "tool error");
    shell.run("save my session", "saved 7 steps");
    assert_eq!(shell.leave(), Some(0));

    let replay = project.check(["test", "--", &binary("reference-server")]);
    replay.assert_clean();
    assert_eq!(replay.server()["scenarios"][0]["name"], "my session");
}

#[test]
fn history_is_kept_without_secrets() {
    let project = Project::new();
    let mut shell = Shell::start(&project, &["-e", "API_KEY=hunter2222"], "exec $0");
    shell.run("word_count text=one", "{\"words\":1}");
    shell.run("word_count text='a hunter2222'", "{\"words\":2}");
    shell.leave();
    assert!(!project.read("mcp-check/history").contains("hunter"));
    Shell::start(&project, &[], "exec $0").run("\x1b[A", "{\"words\":1}");
}

#[test]
fn a_notification_arrives_at_the_prompt() {
    let project = Project::new();
    let update = r#"{"jsonrpc":"2.0","method":"notifications/resources/list_changed"}"#;
    let script = format!("(until [ -e now ]; do sleep 0.05; done; echo '{update}') & exec $0");
    let mut shell = Shell::start(&project, &["--revision", "2025-11-25"], &script);
    shell.enter("word_count te", "te");
    project.write("now", "");
    shell.terminal.expect("← resources/list_changed");
    shell.run("xt=a", "{\"words\":1}");
}

#[test]
fn ctrl_c_cancels_a_call_and_a_crash_is_survived() {
    let project = Project::new();
    let filter =
        r#"case "$line" in *lost*) touch held;; *fatal*) exit;; *) printf '%s\n' "$line";; esac"#;
    let script = format!("while read -r line; do {filter}; done | $0");
    let mut shell = Shell::start(&project, &[], &script);
    shell.enter("word_count text=lost\r", "\n");
    eventually(|| project.root().join("held").exists());
    shell.terminal.press("\x03");
    shell.terminal.expect("cancelled");
    shell.terminal.expect(PROMPT);
    shell.run("word_count text=fatal", "process/crash");
    shell.run("word_count text=a", "restart starts it again");
    shell.run("restart", "6 tools");
    shell.run("word_count text=a", "{\"words\":1}");
    assert_eq!(shell.leave(), Some(1));
}

#[test]
fn piped_lines_run_and_a_bad_one_fails_at_the_end() {
    let project = Project::new();
    let mut command = project.command();
    command.args(["shell", &binary("reference-server")]);
    let lines =
        b"\xef\xbb\xbfsave_note title=a body=b\r\n\n# why\n\xff\nread\nread notes://notes/a\n";
    let ran = command.write_stdin(&lines[..]).assert();
    let ran = ran.code(2).stdout("Saved: a\nb\n");
    ran.stderr(contains("usage: read URI"));
}
