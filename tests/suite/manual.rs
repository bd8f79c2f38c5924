//! The examples and links in the README and the manual.

use std::fs;
use std::path::PathBuf;

use crate::scenarios::assert_passed;
use crate::support::{Project, binary, repository};

fn pages() -> Vec<PathBuf> {
    let manual = fs::read_dir(repository().join("docs")).unwrap();
    let manual = manual.map(|entry| entry.unwrap().path());
    let manual = manual.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    manual.chain([repository().join("README.md")]).collect()
}

/// The fenced blocks of a page that are marked as this language.
fn blocks(page: impl Into<PathBuf>, language: &str) -> Vec<String> {
    let page = fs::read_to_string(repository().join(page.into())).unwrap();
    let blocks = page
        .split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.map(str::to_owned).collect()
}

#[test]
fn the_scenarios_run() {
    let project = Project::new();
    let examples = [
        blocks("README.md", "yaml"),
        blocks("docs/scenarios.md", "yaml"),
    ];
    for (number, example) in examples.concat().iter().enumerate() {
        project.write(&format!("scenarios/{number}.yaml"), example);
    }
    project.write(
        "scenarios/receipts.yaml",
        &blocks("docs/snapshots.md", "yaml")[0],
    );
    assert_passed(
        &project.check(["test", "--update", &binary("reference-server")]),
        4,
    );
    assert_eq!(
        project.read("snapshots/notes__receipts__read_note.snap"),
        blocks("docs/snapshots.md", "snap")[0]
    );
}

#[test]
fn the_config_runs() {
    let project = Project::new();
    let server = format!("[{:?}]", binary("reference-server"));
    let config =
        blocks("docs/configuration.md", "toml")[0].replace(r#"["python", "server.py"]"#, &server);
    project.write("mcp-check.toml", config);
    project.write("scenarios/list.yaml", "steps: [{call: list_notes}]");
    let checked = project.check(["test"]);
    assert_passed(&checked, 1);
    assert_eq!(checked.report["strict"], true);
}

#[test]
fn the_commands_use_only_options_that_exist() {
    let blocks = pages()
        .into_iter()
        .flat_map(|page| [blocks(&page, "sh"), blocks(&page, "console")].concat());
    let text = String::from_iter(blocks);
    let commands = text
        .lines()
        .filter_map(|line| line.trim_start_matches("$ ").strip_prefix("mcp-check "));
    for command in commands {
        let words = command.split_whitespace();
        let words: Vec<_> = words
            .take_while(|word| !["--", "|", "#"].contains(word))
            .collect();
        let help = |first: &[&str]| {
            let output = Project::new().command().args(first).arg("--help").output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        let subcommand = words
            .first()
            .filter(|word| help(&[]).contains(&format!("\n  {word} ")));
        let help = help(subcommand.copied().as_slice());
        for option in words.iter().filter(|word| word.starts_with("--")) {
            assert!(
                help.split_whitespace().any(|word| word == *option),
                "{command}"
            );
        }
    }
}

#[test]
fn the_links_lead_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-");
        kept.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == fragment)
            };
            let is_sound = target.exists() && (fragment.is_empty() || has_heading());
            assert!(is_sound, "{link} in {}", page.display());
        }
    }
}
