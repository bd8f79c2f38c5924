//! `mcp-check explain`

use anstyle::Style;

use super::console;
use crate::error::{Error, Result};
use crate::registry::{Rule, find, rules};
use crate::text::did_you_mean;

const BOLD: Style = Style::new().bold();
const WIDTH: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A rule such as stdio/stray-output, or an area such as stdio [default: list every rule]
    #[arg(value_name = "RULE|AREA")]
    topic: Option<String>,
}

pub(crate) async fn run(args: Args) -> Result<u8> {
    let topic = args.topic.unwrap_or_default().to_lowercase();
    // It may be copied whole from a report: `error[stdio/stray-output]:`.
    let topic = topic.split(['[', ']']).nth(1).unwrap_or(&topic);
    let topic = topic.trim().trim_end_matches(['/', '*']);
    let matching = |test: &dyn Fn(&Rule) -> bool| {
        Vec::from_iter(rules().iter().copied().filter(|rule| test(rule)))
    };
    let area = matching(&|rule| topic.is_empty() || rule.area() == topic);
    // A rule is also found by its name alone, and by a requirement that it judges.
    let named = match find(topic) {
        Some(rule) => vec![rule],
        None => matching(&|rule| {
            rule.judges.contains(&topic) || rule.id.ends_with(&format!("/{topic}"))
        }),
    };
    let text = if !area.is_empty() {
        listing(&area)
    } else if !named.is_empty() {
        Vec::from_iter(named.into_iter().map(explanation)).join("\n")
    } else {
        return Err(unknown(topic));
    };
    console::print(&text).map(|()| 0)
}

fn unknown(topic: &str) -> Error {
    let mut hint = did_you_mean(
        topic,
        rules().iter().flat_map(|rule| [rule.id, rule.area()]),
    );
    if hint.is_empty() {
        hint = "; `mcp-check explain` lists them".to_owned();
    }
    Error::new(format!("no rule or area is named {topic:?}{hint}"))
}

fn listing(rules: &[&Rule]) -> String {
    let entry = |rule: &&Rule| format!("{}{}", heading(rule), wrapped("  ", rule.what));
    rules.iter().map(entry).collect()
}

fn heading(rule: &Rule) -> String {
    format!("{BOLD}{}[{}]{BOLD:#}\n", rule.severity, rule.id)
}

fn explanation(rule: &Rule) -> String {
    let mut text = format!(
        "{}{}\n{}\n{}{}",
        heading(rule),
        wrapped("  ", rule.what),
        wrapped("  ", rule.why),
        wrapped("  fix: ", rule.fix),
        wrapped("  revisions: ", &rule.span()),
    );
    for row in rule.requirements() {
        let requirement = wrapped(&format!("  {}: ", row.force()), row.text);
        text += &format!("\n{requirement}    {}\n", row.link());
    }
    text
}

/// A paragraph that begins with `lead`, and whose further lines are indented as far.
fn wrapped(lead: &str, text: &str) -> String {
    let (mut paragraph, mut column) = (lead.to_owned(), lead.len());
    for word in text.split_whitespace() {
        let length = word.chars().count();
        if column > lead.len() && column + length >= WIDTH {
            paragraph += &format!("\n{:1$}", "", lead.len());
            column = lead.len();
        } else if column > lead.len() {
            paragraph.push(' ');
            column += 1;
        }
        paragraph += word;
        column += length;
    }
    paragraph + "\n"
}
