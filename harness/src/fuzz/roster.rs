//! Who gets called, and what the report says of those who were not, or not fully.

use std::path::Path;
use std::rc::Rc;

use serde_json::json;
use wildmatch::WildMatch;

use super::callee::{Callee, Reach, Verb};
use crate::protocol::{ListKind, Surface};
use crate::run::{Permission, Run};
use crate::text::{clip, counted};

const MAX_RESOURCES: usize = 3;

/// The callees in their listed order. With `globs`, only those that one of them names.
pub(super) fn callees(run: &Run, surface: &Surface, globs: &[String]) -> Vec<Rc<Callee>> {
    let confined = run.sandbox().is_some();
    let is_chosen = |name: &str| {
        globs.is_empty() || globs.iter().any(|glob| WildMatch::new(glob).matches(name))
    };
    let mut names = std::collections::HashSet::new();
    let mut callees = Vec::new();
    for tool in &surface.tools {
        let Some(name) = tool["name"]
            .as_str()
            .filter(|name| is_chosen(name) && names.insert(*name))
        else {
            continue;
        };
        let skip = |why: &str| run.skip(format!("tool {}", clip(name, 130)), why);
        let reach = match run.permission(tool) {
            Permission::Any if confined => Reach::Confined,
            Permission::Any => Reach::Harmless,
            Permission::OrdinaryOnly => Reach::Ordinary,
            Permission::Refused(why) => {
                skip(&why);
                continue;
            }
        };
        callees.extend(Callee::tool(tool, reach));
    }
    let reach = if confined {
        Reach::Confined
    } else {
        Reach::Ordinary
    };
    // A server that lists files may serve their neighbours without a template that says so.
    let listed_file = surface
        .keys(ListKind::Resources)
        .find(|uri| uri.starts_with("file:///") && !uri.contains('{'));
    let folder = listed_file
        .and_then(|uri| Path::new(uri).parent()?.to_str())
        .filter(|_| confined && surface.templates.is_empty());
    let implied = folder
        .filter(|folder| folder.len() > "file:///".len())
        .map(|folder| json!({"uriTemplate": format!("{folder}/{{+path}}")}));
    let prompts = surface
        .prompts
        .iter()
        .filter_map(|prompt| Callee::prompt(prompt, reach));
    // Reading what a tool has stored is part of a sequence.
    let stores = callees.iter().any(|tool| tool.verb == Verb::Create);
    let listed = surface
        .keys(ListKind::Resources)
        .filter(|uri| stores && !uri.contains('{'));
    let listed: Vec<_> = listed
        .take(MAX_RESOURCES)
        .map(|uri| json!({"uriTemplate": uri}))
        .collect();
    let templates = surface
        .templates
        .iter()
        .chain(&implied)
        .chain(&listed)
        .filter_map(|template| Callee::template(template, reach));
    callees.extend(
        prompts
            .chain(templates)
            .filter(|callee| is_chosen(&callee.name)),
    );
    callees.into_iter().map(Rc::new).collect()
}

/// `412 calls to 6 tools, 1 prompt`.
pub(super) fn summary(calls: u64, callees: &[Rc<Callee>]) -> String {
    let kinds = ["tool", "prompt", "template", "resource"]
        .into_iter()
        .filter_map(|noun| {
            let count = callees
                .iter()
                .filter(|callee| callee.noun() == noun)
                .count();
            (count > 0).then(|| counted(count, noun))
        });
    format!(
        "{} to {}",
        counted(calls as usize, "call"),
        kinds.collect::<Vec<_>>().join(", ")
    )
}

/// Names the callee in the report if its calls fell short of what they are meant to show.
pub(super) fn note_gaps(run: &Run, callee: &Callee, had_all_cases: bool) {
    let record = callee.record.borrow();
    let why = match () {
        () if record.base.is_none() => {
            "no arguments could be made for its schema; give some under [tools.NAME] examples in mcp-check.toml"
        }
        () if record.needs_outside && !record.has_worked => {
            "it needs the network or a write that the sandbox refuses, so only its error paths ran"
        }
        () if record.is_retired() => {
            "its remaining cases were left out, since it keeps ending or stalling the server"
        }
        () if !had_all_cases => {
            "the time or the --cases ran out before its boundary cases did; `mcp-check fuzz --tool NAME` gives it more"
        }
        () if !callee.is_tool() => return,
        () if !record.has_worked => {
            "no call succeeded, so only its error paths ran; give arguments that work under [tools.NAME] examples in mcp-check.toml"
        }
        () if callee.reach == Reach::Ordinary => {
            "there is no sandbox, so it got only ordinary values; --allow NAME fuzzes it for real"
        }
        () => return,
    };
    run.skip(callee.subject(), why);
}
