//! The report formats, merging and the baseline. `mcp-check merge` turns a JSON report into any
//! format, so most of these tests need no server.

mod baseline;
mod browser;
mod formats;
mod hostile;
mod merge;

use serde_json::{Value, json};

use crate::support::Project;

/// A report with an error, a warning, a note, a skip and two scenarios.
fn sample() -> Value {
    serde_json::from_str(include_str!("sample.json")).unwrap()
}

/// The sample, with `text` for every string that a server or a user's file has a say in.
fn sample_saying(text: &str) -> Value {
    fn fill(value: &mut Value, text: &str) {
        match value {
            Value::String(string) => text.clone_into(string),
            Value::Array(items) => items.iter_mut().for_each(|item| fill(item, text)),
            Value::Object(members) => (members.iter_mut())
                .filter(|(key, _)| !["severity", "revisions"].contains(&key.as_str()))
                .for_each(|(_, member)| fill(member, text)),
            _ => {}
        }
    }
    let mut report = sample();
    fill(&mut report, text);
    let unchecked = json!({"name": text, "failure": text});
    report["servers"].as_array_mut().unwrap().push(unchecked);
    report
}

fn render_in(project: &Project, report: &Value, format: &str) -> String {
    project.write("report.json", report.to_string());
    let arguments = ["merge", "--format", format, "report.json"];
    let output = project.command().args(arguments).output().unwrap();
    assert!(!output.stdout.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn render(report: &Value, format: &str) -> String {
    render_in(&Project::new(), report, format)
}

/// The names of the elements, in order. It panics on XML that is not well-formed.
fn elements(xml: &str) -> Vec<String> {
    use quick_xml::events::Event;
    let (mut reader, mut names) = (quick_xml::Reader::from_str(xml), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                assert!(tag.attributes().all(|attribute| attribute.is_ok()));
                names.push(tag.name().as_ref().to_owned());
            }
            Event::Eof => return names,
            _ => {}
        }
    }
}
