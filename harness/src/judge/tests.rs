//! Exchanges that a planted fault cannot stage: races, SDK habits, long runs and random messages.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{Catalog, Intent, Judge};
use crate::finding::{Findings, Severity};
use crate::protocol::Id;
use crate::secrets::Secrets;

struct Talk(Judge, Findings);

impl Talk {
    /// A legacy session that has listed the tool `add`.
    fn new(capabilities: Value) -> Self {
        let findings = Findings::default();
        let judge = Judge::new(
            findings.clone(),
            Catalog::default(),
            Secrets::default(),
            true,
        );
        let mut talk = Self(judge, findings);
        talk.ask(
            -2,
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}}),
        );
        let info = json!({"name": "s", "version": "1"});
        talk.answer(-2, json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info}));
        talk.notify("notifications/initialized", json!({}));
        talk.ask(-1, "tools/list", json!({}));
        let output =
            json!({"type": "object", "properties": {"result": {"type": ["number", "array"]}}});
        talk.answer(
            -1,
            json!({"tools": [{"name": "add", "inputSchema": {}, "outputSchema": output}]}),
        );
        talk
    }

    fn ask(&mut self, id: i64, method: &str, params: Value) {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.0.sent(&Arc::new(request), Intent::Proper);
    }

    fn add(&mut self, id: i64, a: f64) {
        let params = json!({"name": "add", "arguments": {"a": a}, "_meta": {"progressToken": id}});
        self.ask(id, "tools/call", params);
    }

    fn notify(&mut self, method: &str, params: Value) {
        let notification = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.0.sent(&Arc::new(notification), Intent::Proper);
    }

    fn hear(&mut self, mut message: Value) -> Option<Id> {
        message["jsonrpc"] = "2.0".into();
        self.0.received(&message, message.to_string().as_bytes())
    }

    fn answer(&mut self, id: i64, result: Value) -> Option<Id> {
        self.hear(json!({"id": id, "result": result}))
    }

    fn sum(&mut self, id: i64, sum: Value) -> Option<Id> {
        let content = json!([{"type": "text", "text": sum.to_string()}]);
        self.answer(
            id,
            json!({"content": content, "structuredContent": {"result": sum}}),
        )
    }

    fn fail(&mut self, id: Value, code: i64) -> Option<Id> {
        self.hear(json!({"id": id, "error": {"code": code, "message": "No"}}))
    }

    /// The rules of the errors and warnings since the last look.
    fn problems(&mut self) -> Vec<String> {
        let findings = self.1.take().into_iter();
        findings
            .filter(|found| found.severity > Severity::Note)
            .map(|found| found.rule)
            .collect()
    }
}

#[test]
fn late_messages_of_a_request_that_we_gave_up_are_legal() {
    let mut talk = Talk::new(json!({}));
    talk.add(1, 1.0);
    talk.add(2, 1.0);
    talk.notify("notifications/cancelled", json!({"requestId": 1}));
    talk.0.abandoned(&Id::Number(2));
    for id in [2, 1] {
        talk.hear(json!({"method": "notifications/progress", "params": {"progressToken": id, "progress": 0}}));
        assert_eq!(talk.sum(id, json!(1)), Some(Id::Number(id)));
    }
    // Python SDK 1 also answers a cancellation that crossed with the result.
    talk.fail(json!(1), 0);
    assert_eq!(talk.problems(), [""; 0]);
}

#[test]
fn an_error_needs_no_id_if_the_request_was_unreadable() {
    let mut talk = Talk::new(json!({}));
    talk.add(1, 1.0);
    assert_eq!(talk.fail(Value::Null, -32700), Some(Id::Number(1)));
    talk.0.sent_raw(br#"{"id": "abc", "method"#);
    talk.add(2, 1.0);
    assert_eq!(talk.fail(Value::Null, -32700), None);
    assert_eq!(talk.fail(json!("abc"), -32700), None);
    assert_eq!(talk.sum(2, json!(1)), Some(Id::Number(2)));
    assert_eq!(talk.problems(), [""; 0]);
}

#[test]
fn the_answer_to_a_notification_is_not_taken_for_that_of_a_request() {
    let mut talk = Talk::new(json!({}));
    talk.notify("notifications/unknown", json!({}));
    talk.add(1, 1.0);
    assert_eq!(talk.fail(Value::Null, -32601), None);
    assert_eq!(talk.sum(1, json!(1)), Some(Id::Number(1)));
    assert_eq!(talk.problems(), ["jsonrpc/notification-answered"]);
}

#[test]
fn extreme_arguments_excuse_overflow_and_large_integers() {
    let mut talk = Talk::new(json!({}));
    for (a, expected) in [
        (1.0, &["output/schema-mismatch", "json/unsafe-integer"][..]),
        (1e308, &[]),
    ] {
        for sum in [Value::Null, json!(u64::MAX)] {
            talk.add(1, a);
            talk.sum(1, sum);
        }
        assert_eq!(talk.problems(), expected);
    }
}

#[test]
fn habits_of_the_python_sdks_are_no_problem() {
    let mut talk = Talk::new(json!({"experimental": {}, "tools": {"listChanged": false}}));
    talk.add(1, 1.0);
    talk.hear(json!({"method": "notifications/message", "params": {"level": "info", "data": "a"}}));
    talk.hear(json!({"method": "notifications/tools/list_changed"}));
    talk.answer(
        1,
        json!({"content": [], "structuredContent": {"result": []}, "_meta": {"_fastmcp": {}}}),
    );
    assert_eq!(talk.problems(), [""; 0]);
}

#[test]
fn one_update_may_cross_with_the_end_of_a_subscription() {
    let mut talk = Talk::new(json!({"resources": {"subscribe": true}}));
    let update = |uri| json!({"method": "notifications/resources/updated", "params": {"uri": uri}});
    talk.ask(1, "resources/subscribe", json!({"uri": "a://b"}));
    talk.hear(update("a://b/part"));
    talk.ask(2, "resources/unsubscribe", json!({"uri": "a://b"}));
    talk.hear(update("a://b"));
    talk.answer(2, json!({}));
    talk.hear(update("a://b"));
    assert_eq!(talk.problems(), [""; 0]);
    talk.hear(update("a://b"));
    assert_eq!(talk.problems(), ["subscriptions/unrequested"]);
}

#[test]
fn memory_does_not_grow_with_the_number_of_calls() {
    let mut talk = Talk::new(json!({}));
    for id in 0..10_000 {
        talk.add(id, 1.0);
        match id % 2 {
            0 => drop(talk.sum(id, json!(1))),
            _ => talk.notify("notifications/cancelled", json!({"requestId": id})),
        }
    }
    let ledger = &talk.0.context.ledger;
    assert_eq!(
        (ledger.exchanges().count(), ledger.closed().count()),
        (1024, 1024)
    );
    assert!(ledger.by_token(&Id::Number(1)).is_none());
    talk.sum(1, json!(1));
    assert_eq!(talk.problems(), [""; 0]);
}

/// JSON made of the protocol's own words, so that it gets deep into the rules.
fn protocol_soup() -> impl Strategy<Value = Value> {
    let words = |text: &'static str| select(Vec::from_iter(text.split(' ')));
    let keys = words(
        "id result error method params code message data _meta content type text mimeType uri blob contents \
         messages role tools name outputSchema resultType inputRequests progressToken progress level isError \
         structuredContent requestedSchema properties mode url notifications resourceTemplates uriTemplate",
    );
    let texts = words(
        "image resource url complete input_required task info image/png é=é QQ==  {é} é:é tools/call \
         notifications/progress notifications/message notifications/resources/updated elicitation/create",
    );
    let scalar = prop_oneof![
        Just(Value::Null),
        (0..3).prop_map(Value::from),
        texts.prop_map(Value::from)
    ];
    scalar.prop_recursive(4, 60, 10, move |inner| {
        prop_oneof![
            1 => proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => proptest::collection::vec((keys.clone(), inner), 0..10).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn any_message_is_judged_and_settles_at_most_its_own_request() {
    let methods = select(vec![
        "tools/call",
        "tools/list",
        "resources/read",
        "prompts/get",
        "initialize",
    ]);
    let cases = (methods, protocol_soup(), r#"[\\"ud8{}:0-9é]{0,20}"#);
    let check = |(method, soup, raw): (&str, Value, String)| {
        let mut talk = Talk::new(json!({}));
        talk.ask(1, method, json!({"name": "add"}));
        prop_assert_eq!(talk.answer(1, soup.clone()), Some(Id::Number(1)));
        prop_assert_eq!(talk.0.received(&soup, raw.as_bytes()), None);
        Ok(())
    };
    TestRunner::deterministic().run(&cases, check).unwrap();
}
