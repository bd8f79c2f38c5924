use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Setup, servers};
use crate::support::Checked;

/// Each server's findings, without what differs from run to run.
fn findings(report: &Value) -> BTreeMap<&str, Vec<[&Value; 4]>> {
    let rows = servers(report).iter().map(|server| {
        let findings = server["findings"].as_array().unwrap().iter();
        let findings =
            findings.map(|f| ["rule", "severity", "message", "location"].map(|key| &f[key]));
        (server["name"].as_str().unwrap(), findings.collect())
    });
    rows.collect()
}

#[test]
fn two_hundred_entries_get_a_row_each_and_shards_agree() {
    // An entry, the start of its first finding's rule, and how many there are.
    let kinds = [
        (json!({"command": "notes"}), "config/tool-collision", 8),
        (json!({"command": "sleep", "args": ["600"]}), "start/", 4),
        (json!({"command": "false"}), "start/", 18),
        (json!({"command": "absent"}), "config/command-not-found", 90),
        (
            json!({"command": "notes -x"}),
            "config/packed-arguments",
            40,
        ),
        (json!({"command": "notes", "disabled": true}), "", 40),
    ];
    let (mut entries, mut expected) = (serde_json::Map::new(), BTreeMap::new());
    for (kind, (entry, rule, count)) in kinds.into_iter().enumerate() {
        for number in 0..count {
            entries.insert(format!("s{number}-{kind}"), entry.clone());
            expected.insert(format!("s{number}-{kind}"), rule);
        }
    }
    let (setup, text) = (
        Setup::new(),
        format!("{:#}", json!({"mcpServers": entries})),
    );
    let command = || {
        let mut command = setup.command(".mcp.json", &text);
        command.args(["--start-timeout", "6s", "--jobs", "8"]);
        command
    };
    let mut commands: Vec<_> = (0..5).map(|_| command()).collect();
    for (shard, command) in commands.iter_mut().enumerate().skip(1) {
        command.args([
            "--shard",
            &format!("{shard}/4"),
            "--report",
            &format!("{shard}.json"),
        ]);
    }
    let runs = std::thread::scope(|scope| {
        let runs = commands
            .iter_mut()
            .map(|command| scope.spawn(|| Checked::of(command)));
        Vec::from_iter(
            Vec::from_iter(runs)
                .into_iter()
                .map(|run| run.join().unwrap()),
        )
    });

    let whole = findings(&runs[0].report);
    assert_eq!((runs[0].status, whole.len()), (1, 200));
    for (name, rule) in &expected {
        let first = whole[name.as_str()]
            .first()
            .and_then(|found| found[0].as_str());
        let first = first.unwrap_or_default();
        assert!(
            first.starts_with(rule) && first.is_empty() == rule.is_empty(),
            "{name}: {first}"
        );
    }
    let mut all = whole.values().flatten();
    assert!(all.any(|found| found[0] == "config/context-cost"));
    let merged = setup
        .0
        .check(["merge", "1.json", "2.json", "3.json", "4.json"]);
    assert_eq!(findings(&merged.report), whole);
}
