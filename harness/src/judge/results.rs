//! Results: their type, and their shape by method.

use serde_json::Value;

use super::inspect::inspect;
use super::{Memory, Scene, caching, items, members, meta, output, tasks};
use crate::finding::Severity;
use crate::protocol::ListKind;
use crate::protocol::meta::CLIENT_CAPABILITIES;
use crate::protocol::shapes::{self, describe};
use crate::registry::{Rule, rule};

rule!(BAD_TYPE = "result/bad-type", Error,
    ["result/type-present", "result/type-known", "mrtr/only-supported-methods", "extension/fallback-or-reject",
     "tasksext/only-when-declared", "tasksext/not-in-legacy"],
    what: "A result's `resultType` is missing, unknown, or not allowed for its request.",
    why: "From 2026-07-28 a client picks its parser by this member. Only tool calls, prompts and resource reads may ask for input, and only a client that declared an extension knows its types.",
    fix: "put \"resultType\": \"complete\" in every finished result of a 2026-07-28 request");

rule!(BAD_INTRODUCTION = "result/bad-introduction", Error, ["lifecycle/initialize-result", "discover/result-shape"],
    what: "The answer to `initialize` or `server/discover` has the wrong shape.",
    why: "Clients check it first and refuse to connect.",
    fix: "give the version, the server's name and version, and each capability as an object such as \"tools\": {}");

rule!(BAD_LIST = "result/bad-list", Error,
    ["tools/list-shape", "resources/list-shape", "resources/templates-shape", "prompts/list-shape", "resources/annotations-valid"],
    what: "A list of tools, resources, templates or prompts has the wrong shape.",
    why: "The official clients refuse the whole list for one faulty item, so nothing of it shows up. A faulty member that only a later revision defines is a warning.",
    fix: "correct the member that is named; leave optional members out instead of sending null");

rule!(pub(super) BAD_TOOL_RESULT = "result/bad-tool-result", Error,
    ["tools/call-result-shape", "tools/structured-is-object", "resources/annotations-valid"],
    what: "The result of a tool has the wrong shape.",
    why: "The official clients turn it into an error, so the model never sees the tool's answer.",
    fix: "return {\"content\": [{\"type\": \"text\", \"text\": \"...\"}]}; before 2026-07-28 `structuredContent` must be an object");

rule!(BAD_RESOURCE = "result/bad-resource", Error, ["resources/read-shape"],
    what: "The result of reading a resource has the wrong shape.",
    why: "The official clients turn it into an error.",
    fix: "return {\"contents\": [{\"uri\": \"...\", \"text\": \"...\"}]}, or `blob` in place of `text`");

rule!(BAD_PROMPT = "result/bad-prompt", Error, ["prompts/get-shape"],
    what: "A prompt has the wrong shape.",
    why: "The official clients turn it into an error. There is no system role, and a message has one block.",
    fix: "return {\"messages\": [{\"role\": \"user\", \"content\": {\"type\": \"text\", \"text\": \"...\"}}]}");

rule!(BAD_COMPLETION = "result/bad-completion", Error,
    ["completion/result-shape", "completion/max-100-values", "completion/max-100-values-legacy"],
    what: "A completion has the wrong shape, or more than 100 values.",
    why: "The official clients turn it into an error. Too many values are a warning before 2026-07-28.",
    fix: "return {\"completion\": {\"values\": [...]}} with at most 100 strings, and set `hasMore` if there are more");

rule!(BAD_RESULT = "result/bad-meta", Error, [],
    what: "The `_meta` of an otherwise empty result has the wrong shape.",
    why: "Clients refuse the result.",
    fix: "make `_meta` an object, and correct the member that is named");

rule!(pub(super) BAD_INPUT_REQUIRED = "result/bad-input-request", Error, ["mrtr/requests-or-state", "mrtr/request-kinds"],
    what: "An `input_required` result asks for nothing, or for something other than elicitation, sampling or roots.",
    why: "The client cannot answer it, so the call never finishes.",
    fix: "give `inputRequests`, an object of {\"method\": ..., \"params\": ...} entries, or `requestState`, or both");

const MAX_COMPLETIONS: usize = 100;

pub(super) fn judge(scene: &Scene, result: &Value, memory: &mut Memory) {
    let (method, params) = (scene.method(), &scene.request()["params"]);
    let kind = result.get("resultType");
    let bad_type = |cause: &str, problem: &str| {
        let found = kind.map_or("missing".to_owned(), describe);
        let message = format!("`resultType` of {method} is {found}{problem}");
        scene.report(BAD_TYPE.finding(message).cause(cause));
    };
    if !scene.is_modern() {
        if kind.is_some_and(|kind| kind == "task" || kind == "input_required")
            && result.get("content").is_none()
        {
            bad_type("legacy", ", which does not exist before 2026-07-28");
        } else if params.get("task").is_none() || result.get("task").is_none() {
            complete(scene, result, memory);
        }
        return;
    }
    meta::server_info(scene, result);
    let extensions = &params["_meta"][CLIENT_CAPABILITIES]["extensions"];
    match kind.and_then(Value::as_str) {
        Some("complete") => complete(scene, result, memory),
        Some("input_required")
            if ["tools/call", "prompts/get", "resources/read"].contains(&method) =>
        {
            input_required(scene, result, memory);
        }
        Some("input_required") => bad_type("input", ", but that method may not ask for input"),
        Some("task") if method != "tools/call" => {
            bad_type("task", ", but only a tool call may become a task")
        }
        Some("task") if extensions.get(tasks::EXTENSION).is_none() => {
            bad_type(
                "task",
                ", but the request did not declare the tasks extension",
            );
        }
        Some("task") => tasks::created(scene, result),
        Some(_) if members(extensions).any(|(name, _)| name != tasks::EXTENSION) => {}
        Some(_) => bad_type("unknown", ", which no declared extension defines"),
        None => {
            bad_type("missing", "");
            if result
                .get("inputRequests")
                .or(result.get("requestState"))
                .is_none()
            {
                complete(scene, result, memory);
            }
        }
    }
}

fn rule_for(method: &str) -> &'static Rule {
    match method {
        "tools/call" => &BAD_TOOL_RESULT,
        "initialize" | "server/discover" => &BAD_INTRODUCTION,
        "resources/read" => &BAD_RESOURCE,
        "prompts/get" => &BAD_PROMPT,
        "completion/complete" => &BAD_COMPLETION,
        _ if ListKind::of_method(method).is_some() => &BAD_LIST,
        _ => &BAD_RESULT,
    }
}

fn complete(scene: &Scene, result: &Value, memory: &mut Memory) {
    let method = scene.method();
    if method == "tasks/get" && scene.is_modern() {
        return memory.tasks.fetched(scene, result);
    }
    let fits = inspect(scene, rule_for(method), shapes::result(method), "", result);
    match method {
        "tools/call" if fits => output::judge(scene, result),
        "tools/list" => scene
            .catalog
            .learn_tools(scene.revision(), items(&result["tools"])),
        "initialize"
            if result["protocolVersion"] != scene.request()["params"]["protocolVersion"] =>
        {
            scene.catalog.learn_counter_offer(scene.revision());
        }
        "server/discover" => scene.catalog.learn_capabilities(&result["capabilities"]),
        "completion/complete" => completion(scene, items(&result["completion"]["values"]).len()),
        _ => {}
    }
    if let Some(kind) = ListKind::of_method(method).filter(|_| scene.is_modern()) {
        memory.pages.judge(scene, kind, result);
    }
}

fn completion(scene: &Scene, count: usize) {
    if count > MAX_COMPLETIONS {
        let finding =
            BAD_COMPLETION.finding(format!("a completion has {count} values, and may have 100"));
        let severity = if scene.is_modern() {
            Severity::Error
        } else {
            Severity::Warning
        };
        scene.report_about(finding.severity(severity));
    }
}

fn input_required(scene: &Scene, result: &Value, memory: &mut Memory) {
    inspect(
        scene,
        &BAD_INPUT_REQUIRED,
        &shapes::INPUT_REQUIRED,
        "",
        result,
    );
    caching::interim(scene, result);
    if result
        .get("inputRequests")
        .or(result.get("requestState"))
        .is_none()
    {
        let message = "an input_required result has neither `inputRequests` nor `requestState`";
        scene.report_about(BAD_INPUT_REQUIRED.finding(message));
    }
    for (_, request) in members(&result["inputRequests"]) {
        memory.asks.input_request(scene, request);
    }
}
