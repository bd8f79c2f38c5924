//! Whatever a server says stays text, in every format.

use serde_json::Value;

use super::{elements, render, sample_saying};

pub(super) const HOSTILE: &str = "\u{1b}[2J\u{9b}\0\u{7f}\u{202e}\u{200b}\u{ffff}\u{e0041}\r::error::a\n::stop-commands::b\n\
    ##[error]c ##vso[task.complete] %0A, </pre></td><script>alert(1)</script><img src=x>\"' ]]> &amp; \n\
    ```\n# Heading\n | \\| `` [link](https://a.invalid) @someone {0}`";

#[test]
fn no_format_can_steer_a_terminal_or_a_ci_log() {
    for format in [
        "terminal", "json", "junit", "sarif", "markdown", "github", "html",
    ] {
        let output = render(&sample_saying(HOSTILE), format);
        assert!(
            output.contains("202e"),
            "{format} hides the invisible character"
        );
        let raw = output.chars().find(|&c| {
            (c.is_control() && c != '\n') || "\u{202e}\u{200b}\u{ffff}\u{e0041}".contains(c)
        });
        assert_eq!(raw, None, "{format}");
        assert!(
            !output.contains("##[") && !output.contains("##vso["),
            "{format}"
        );
        let commands = output
            .lines()
            .filter(|line| line.trim_start().starts_with("::"));
        assert_eq!(
            commands.count(),
            if format == "github" { 4 } else { 0 },
            "{format}"
        );
    }
}

#[test]
fn json_gives_back_the_exact_text() {
    let report: Value = serde_json::from_str(&render(&sample_saying(HOSTILE), "json")).unwrap();
    assert_eq!(report["servers"][0]["name"], HOSTILE);
}

#[test]
fn markup_has_the_same_structure_as_with_harmless_text() {
    let both = |format| [HOSTILE, "harmless"].map(|text| render(&sample_saying(text), format));
    let [hostile, harmless] = both("junit");
    assert_eq!(elements(&hostile), elements(&harmless));
    let [hostile, harmless] = both("html");
    assert_eq!(
        hostile.matches(['<', '"']).count(),
        harmless.matches(['<', '"']).count()
    );
}

#[test]
fn markdown_keeps_it_inside_code() {
    let page = render(&sample_saying(HOSTILE), "markdown");
    let mut fenced = false;
    for line in page.lines() {
        if line.trim_start().starts_with("```") {
            assert_eq!(line, if fenced { "```" } else { "```text" });
            fenced = !fenced;
        } else if !fenced {
            // The longest run of backticks in the text is three, so spans are set in four.
            let outside: String = line.split("````").step_by(2).collect();
            assert!(
                !outside.contains("script") && !outside.contains('@'),
                "{line}"
            );
            assert!(
                !line.starts_with('|') || line.matches('|').count() == 5,
                "{line}"
            );
        }
    }
    assert!(!fenced);
}

#[test]
fn sarif_gets_no_link_or_placeholder_and_annotations_no_property() {
    let sarif: Value = serde_json::from_str(&render(&sample_saying(HOSTILE), "sarif")).unwrap();
    let message = sarif["runs"][0]["results"][0]["message"]["text"]
        .as_str()
        .unwrap();
    assert!(!message.contains("](") && message.contains("{{0}}"));

    for command in render(&sample_saying(HOSTILE), "github").lines() {
        let head = command.split("::").nth(1).unwrap();
        let properties = head.split_once(' ').unwrap().1.split(',');
        let names: Vec<_> = properties
            .map(|pair| pair.split('=').next().unwrap())
            .collect();
        assert!(
            names == ["title"] || names == ["file", "line", "title"],
            "{head}"
        );
        assert!(command.contains("%250A"));
    }
}
