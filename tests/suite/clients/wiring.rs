use super::Setup;

const DESKTOP: &str = "claude_desktop_config.json";
const CODE: &str = ".mcp.json";

/// The members of an entry, of which the last is on line 3.
fn config(members: &[&str]) -> String {
    let (last, others) = members.split_last().unwrap();
    let others: String = others.iter().map(|member| format!("{member}, ")).collect();
    format!("{{\"mcpServers\": {{\n\"n\": {{{others}\n{last}}}}}}}")
}

#[test]
fn each_fault_is_named_once_at_its_line() {
    let notes = r#""command": "ROOT/bin/notes""#;
    #[rustfmt::skip]
    let cases: [(&str, &[&str], &str, &str); 21] = [
        (DESKTOP, &[r#""command": "./bin/notes""#], "config/relative-path", "error"),
        (DESKTOP, &[r#""command": "~/notes""#], "config/relative-path", "error"),
        (DESKTOP, &[r#""command": "sh""#, r#""args": ["server.sh"]"#], "config/relative-path", "error"),
        (DESKTOP, &[notes, r#""args": ["--db=./notes.db"]"#], "config/relative-path", "warning"),
        ("home/.cursor/mcp.json", &[r#""command": "bin/notes""#], "config/relative-path", "warning"),
        (DESKTOP, &[r#""command": "notes""#], "config/shell-path", "warning"),
        (DESKTOP, &[r#""command": "sh -c notes""#], "config/packed-arguments", "error"),
        (CODE, &[notes, r#""args": ["--port 80"]"#], "config/packed-arguments", "warning"),
        (CODE, &[r#""command": "notes\u00a0-x""#], "config/packed-arguments", "error"),
        (".cursor/mcp.json", &[r#""command": "notes -x""#], "config/packed-arguments", "warning"),
        (CODE, &[r#""command": "absent""#], "config/command-not-found", "error"),
        (CODE, &[r#""command": "./.mcp.json""#], "config/command-not-found", "error"),
        (CODE, &[r#""command": "${ABSENT}/notes""#], "config/unset-variable", "error"),
        (CODE, &[notes, r#""env": {"A": "${ABSENT}"}"#], "config/unset-variable", "warning"),
        (CODE, &[notes, r#""env": {"A": "${env:GIVEN}"}"#], "config/unexpanded-variable", "warning"),
        (DESKTOP, &[notes, r#""env": {"A": "$GIVEN"}"#], "config/unexpanded-variable", "warning"),
        (CODE, &[notes, r#""args": "a b""#], "config/invalid-entry", "error"),
        (CODE, &[r#""comand": "notes""#], "config/invalid-entry", "error"),
        (CODE, &[r#""type": "http""#, r#""url": "no-scheme/mcp""#], "config/invalid-entry", "error"),
        (CODE, &[notes, r#""args": [],"#], "config/ignored-file", "error"),
        (CODE, &[r#""command": "absent""#, r#""x": 0}, "n": {"command": "notes""#], "config/duplicate-entry", "warning"),
    ];
    for (file, members, rule, severity) in cases {
        let checked = Setup::new().check(file, &config(members));
        let finding = checked.only(rule);
        assert_eq!(finding["severity"], severity, "{finding}");
        assert_eq!(finding["location"]["line"], 3, "{finding}");
        assert_eq!(checked.status, i32::from(severity == "error"));
    }
}

#[test]
fn correct_wiring_is_not_accused() {
    let notes = r#""command": "ROOT/bin/notes""#;
    #[rustfmt::skip]
    let cases: [(&str, &[&str]); 6] = [
        (DESKTOP, &[r#""command": "ROOT/my bin/uv""#, r#""args": ["--directory", "ROOT", "run", "server.py"]"#]),
        (DESKTOP, &[r#""command": "sh""#, r#""args": ["-c", "cd ${HOME}; exec ROOT/bin/notes ./a.py"]"#]),
        (DESKTOP, &[notes, r#""args": ["Key:${A}", "@scope/a.js"]"#, r#""env": {"A": "pa$$word"}"#]),
        (DESKTOP, &[r#""command": "notes""#, r#""env": {"PATH": "ROOT/bin"}"#]),
        (CODE, &[r#""command": "notes""#, r#""args": [".", "--name=a b"]"#, r#""timeout": 5000"#]),
        (".cursor/mcp.json", &[notes, r#""autoApprove": []"#, r#""auth": {}"#, r#""description": """#]),
    ];
    for (file, members) in cases {
        let setup = Setup::new();
        let spaced = setup.0.root().join("my bin");
        std::fs::create_dir(&spaced).unwrap();
        std::os::unix::fs::symlink("../bin/notes", spaced.join("uv")).unwrap();
        setup.check(file, &config(members)).assert_clean();
    }
}

#[test]
fn servers_under_another_clients_key_are_named() {
    let checked = Setup::new().check(".vscode/mcp.json", &config(&[r#""command": "notes""#]));
    let finding = checked.only("config/ignored-file");
    assert_eq!(finding["help"], "rename it to \"servers\"");
}
