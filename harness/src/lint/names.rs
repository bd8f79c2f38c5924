//! Tool names, and names that occur twice.

use std::collections::HashSet;

use serde_json::Value;

use super::Definition;
use crate::protocol::{ListKind, Revision, Surface};
use crate::registry::{Rule, rule};
use crate::text::clip;

rule!(BAD_NAME = "tools/bad-name", Warning, ["tools/name-length", "tools/name-characters"],
    what: "A tool name is empty, longer than 128 characters, or uses others than A-Z a-z 0-9 _ - and dot.",
    why: "Clients pass the name on to a model API, which refuses the whole request.",
    fix: "name the tool with at most 64 letters, digits, _ and -, and put the readable name in `title`");
rule!(UNPORTABLE_NAME = "portability/tool-name", Warning, [],
    what: "A tool name is legal in MCP, but a model API refuses it.",
    why: "OpenAI takes at most 64 letters, digits, _ and -. Anthropic takes the same characters. Gemini wants a letter or _ first.",
    fix: "name the tool with at most 64 letters, digits, _ and -, starting with a letter");
rule!(LONG_WITH_PREFIX = "portability/prefixed-name", Note, [],
    what: "A tool name becomes too long once a client puts the server's name before it.",
    why: "Users report that Cursor filters out tools past 60 characters in all. Claude Code drops those past 128. The prefix is the name in the user's config; the server's own name stands in for it here.",
    fix: "shorten the tool's name or the server's");
rule!(DUPLICATE_TOOL = "tools/duplicate-name", Warning, ["tools/name-unique", "tools/name-unique-legacy"],
    what: "Two tools have the same name.",
    why: "Only one of them can ever be called.",
    fix: "rename one of them; if the list has pages, check that they do not overlap");
rule!(DUPLICATE_RESOURCE = "resources/duplicate-uri", Warning, ["resources/uri-unique"],
    what: "Two resources have the same URI, or two templates the same pattern.",
    why: "Only one of them can ever be read.",
    fix: "give each its own URI; if the list has pages, check that they do not overlap");
rule!(DUPLICATE_PROMPT = "prompts/duplicate-name", Warning, ["prompts/name-unique"],
    what: "Two prompts, or two arguments of one prompt, have the same name.",
    why: "Only one of them can ever be used.",
    fix: "rename one of them; if the list has pages, check that they do not overlap");
rule!(TOO_MANY_ITEMS = "portability/list-too-long", Warning, [],
    what: "A list has more than 1,024 items.",
    why: "Codex reads at most 1,024 items of a list.",
    fix: "offer a search tool or a resource template instead of listing everything, or split the server");
rule!(MANY_TOOLS = "portability/many-tools", Note, [],
    what: "The server has more than 128 tools.",
    why: "Users reported in 2025 that VS Code refuses a request with more than 128 tools. Whether it still does is unconfirmed.",
    fix: "merge related tools, or let users choose groups of them");

const CODEX_ITEMS: usize = 1024;
const VS_CODE_TOOLS: usize = 128;
const CURSOR_PREFIXED_NAME: usize = 60;

pub(super) fn check_tool(name: &str, surface: &Surface, tool: &Definition) {
    let length = name.chars().count();
    let foreign = |allowed: &str| {
        name.chars()
            .find(|c| !c.is_ascii_alphanumeric() && !allowed.contains(*c))
    };
    let illegal = match foreign("_-.") {
        Some(c) => Some(format!("contains {c:?}")),
        None if length == 0 => Some("is empty".to_owned()),
        None => (length > 128).then(|| format!("has {length} characters, and the limit is 128")),
    };
    let refused = match foreign("_-") {
        Some(c) => Some(format!(
            "contains {c:?}, which the OpenAI and Anthropic APIs refuse"
        )),
        None if !(1..=64).contains(&length) => Some(format!(
            "has {length} characters, and the OpenAI API takes 1 to 64"
        )),
        None => name
            .starts_with(|c: char| c.is_ascii_digit() || c == '-')
            .then(|| "does not start with a letter or _, which the Gemini API requires".to_owned()),
    };
    let prefixed = length + surface.info["name"].as_str().map_or(0, str::len);
    let flag = |rule, problem| tool.flag(rule, "/name", &format!("the name {problem}"));
    match (illegal, refused) {
        (Some(problem), _) if tool.revision >= Revision::V2025_11_25 => flag(&BAD_NAME, problem),
        (_, Some(problem)) => flag(&UNPORTABLE_NAME, problem),
        _ if prefixed > CURSOR_PREFIXED_NAME => flag(
            &LONG_WITH_PREFIX,
            format!("and the server's have {prefixed} characters together; Cursor takes 60"),
        ),
        _ => {}
    }
}

pub(super) fn check_lists(surface: &Surface, server: &Definition) {
    for kind in ListKind::ALL {
        let (noun, method) = (kind.noun(), kind.method());
        for key in repeated(surface.keys(kind)) {
            let key = clip(key, 130);
            let message = format!("{method} has more than one {noun} {key:?}");
            let finding = duplicate_rule(kind).finding(message);
            server.add(finding.subject(format!("{noun} {key}")));
        }
        let count = surface.items(kind).len();
        let limit = match kind {
            _ if count > CODEX_ITEMS => Some((&TOO_MANY_ITEMS, "Codex reads 1,024")),
            ListKind::Tools if count > VS_CODE_TOOLS => Some((&MANY_TOOLS, "VS Code may take 128")),
            _ => None,
        };
        if let Some((rule, limit)) = limit {
            let finding = rule.finding(format!("the server lists {count} {noun}s; {limit}"));
            server.add(finding.subject(method));
        }
    }
}

pub(super) fn check_prompt_arguments(prompt: &Definition) {
    let arguments = prompt.value["arguments"].as_array().into_iter().flatten();
    for name in repeated(arguments.filter_map(|argument| argument["name"].as_str())) {
        let problem = format!("{} occurs twice", super::quoted(&Value::from(name)));
        prompt.flag(&DUPLICATE_PROMPT, "/arguments", &problem);
    }
}

fn duplicate_rule(kind: ListKind) -> &'static Rule {
    match kind {
        ListKind::Tools => &DUPLICATE_TOOL,
        ListKind::Resources | ListKind::Templates => &DUPLICATE_RESOURCE,
        ListKind::Prompts => &DUPLICATE_PROMPT,
    }
}

fn repeated<'a>(keys: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let mut seen = HashSet::new();
    keys.filter(move |key| !seen.insert(*key))
}
