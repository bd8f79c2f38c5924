//! What a definition tells the model and the user: its text, its hints and its size.

use serde_json::Value;

use super::Definition;
use super::walk::within;
use crate::protocol::Surface;
use crate::registry::rule;
use crate::text::{clip, counted, is_invisible};

rule!(INVISIBLE = "definitions/invisible-characters", Warning, [],
    what: "A name, description or instruction holds characters that a person cannot see.",
    why: "The model reads them and the user who approves the server does not, so they can carry hidden instructions. Joiners and direction marks inside emoji or non-Latin text are not reported.",
    fix: "retype the text without them");
rule!(CONTRADICTORY_HINTS = "tools/contradictory-annotations", Warning, [],
    what: "A tool is marked both read-only and destructive.",
    why: "Clients run read-only tools without asking, and ignore destructiveHint on them.",
    fix: "set readOnlyHint to false if the tool changes anything, and otherwise destructiveHint");
rule!(NO_DESCRIPTION = "tools/no-description", Note, [],
    what: "A tool has no description.",
    why: "The model chooses a tool by its description.",
    fix: "say what the tool does and when to use it");
rule!(CONTEXT_COST = "tools/context-cost", Note, [],
    what: "The tool list takes more than about 10,000 tokens.",
    why: "Many clients put every definition into every request to the model. The figure is an estimate from the size of the JSON.",
    fix: "shorten the largest definitions, or merge related tools");

const COSTLY_TOKENS: u64 = 10_000;
const BYTES_PER_TOKEN: u64 = 4;
const BLACK_FLAG: char = '\u{1f3f4}';
const TAG_BASE: u32 = 0xe0000;

/// An estimate of what a tool's definition costs in the model's context.
pub(crate) fn tokens(tool: &Value) -> u64 {
    let members = ["name", "description", "inputSchema"].into_iter();
    let sizes = members.filter_map(|member| Some(tool.get(member)?.to_string().len() as u64));
    sizes.sum::<u64>().div_ceil(BYTES_PER_TOKEN)
}

pub(super) fn check_server(surface: &Surface, server: &Definition) {
    check_strings(server, &surface.info, &mut "/serverInfo".to_owned());
    if let Some(instructions) = &surface.instructions {
        check_text(server, instructions, "/instructions");
    }
    let costs: Vec<_> = surface.tools.iter().map(|t| (tokens(t), t)).collect();
    let total: u64 = costs.iter().map(|(cost, _)| cost).sum();
    if let Some((cost, largest)) = costs.iter().max_by_key(|(cost, _)| cost)
        && total > COSTLY_TOKENS
    {
        let message = format!(
            "the list of {} takes about {total} tokens of context; the largest is {}, with about {cost}",
            counted(costs.len(), "tool"),
            super::quoted(&largest["name"]),
        );
        server.add(CONTEXT_COST.finding(message).subject("tools/list"));
    }
}

pub(super) fn check_tool(tool: &Definition) {
    let hints = &tool.value["annotations"];
    if hints["readOnlyHint"] == true && hints["destructiveHint"] == true {
        let problem = "readOnlyHint and destructiveHint are both true";
        tool.flag(&CONTRADICTORY_HINTS, "/annotations", problem);
    }
    // A description of another type is the judge's to report.
    let description = tool
        .value
        .get("description")
        .map_or(Some(""), Value::as_str);
    if description.is_some_and(|text| text.trim().is_empty()) {
        tool.report(NO_DESCRIPTION.finding("the tool has no description"));
    }
}

pub(super) fn check_characters(definition: &Definition) {
    check_strings(definition, definition.value, &mut String::new());
}

fn check_strings(definition: &Definition, value: &Value, pointer: &mut String) {
    match value {
        Value::String(text) => check_text(definition, text, pointer),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                within(pointer, &index.to_string(), |pointer| {
                    check_strings(definition, item, pointer);
                });
            }
        }
        Value::Object(members) => {
            // A pattern may well name control characters, in order to refuse them.
            let is_pattern = |key: &str, member: &Value| key == "pattern" && member.is_string();
            for (key, member) in members.iter().filter(|(k, m)| !is_pattern(k, m)) {
                within(pointer, key, |pointer| {
                    check_text(definition, key, pointer);
                    check_strings(definition, member, pointer);
                });
            }
        }
        _ => {}
    }
}

fn check_text(definition: &Definition, text: &str, pointer: &str) {
    let hidden = hidden_characters(text);
    let Some(first) = hidden.first() else {
        return;
    };
    let count = counted(hidden.len(), "invisible character");
    let mut problem = format!("{count}, starting with U+{:04X}", u32::from(*first));
    let spelled: String = hidden.iter().filter_map(|c| untagged(*c)).collect();
    if !spelled.is_empty() {
        problem += &format!("; they spell {:?}", clip(&spelled, 200));
    }
    if let Some(finding) = definition.at(&INVISIBLE, pointer, &problem) {
        definition.report(finding.evidence(clip(text, 400)));
    }
}

/// The ASCII character that a Unicode tag character stands for.
fn untagged(c: char) -> Option<char> {
    char::from_u32(u32::from(c).checked_sub(TAG_BASE)?).filter(|c| (' '..='~').contains(c))
}

/// The invisible characters of a text, less those that its script or its emoji need.
fn hidden_characters(text: &str) -> Vec<char> {
    let is_script = |c: char| !c.is_ascii() && !is_invisible(c);
    let right_to_left = text.contains(|c| ('\u{590}'..='\u{8ff}').contains(&c) && is_script(c));
    let mut hidden = Vec::new();
    let (mut last_seen, mut run) = (' ', 0);
    for c in text.chars() {
        if c.is_whitespace() || !(c.is_control() || is_invisible(c)) {
            (last_seen, run) = (c, 0);
            continue;
        }
        run += 1;
        let needed = match c {
            // The flags of England, Scotland and Wales are spelled in six tags.
            '\u{e0020}'..='\u{e007f}' => last_seen == BLACK_FLAG && run <= 6,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2066}'..='\u{2069}' => right_to_left,
            '\u{34f}' | '\u{180e}' | '\u{200b}'..='\u{200d}' | '\u{e0100}'..='\u{e01ef}' => {
                is_script(last_seen) && run == 1
            }
            _ => false,
        };
        if !needed {
            hidden.push(c);
        }
    }
    hidden
}
