use std::env;
use std::process::Command;
use std::rc::Rc;

use futures_util::FutureExt;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::boundary::cases;
use super::callee::{Callee, Reach};
use super::memory::mentions;
use super::random::Inputs;
use super::shrink::{Shrinker, Test};
use super::slots::any_leaf;
use super::step::Step;
use crate::Server;
use crate::schema::{Dice, Role, names_host};

fn tool(properties: &Value, reach: Reach) -> Rc<Callee> {
    let definition =
        json!({"name": "act", "inputSchema": {"type": "object", "properties": properties}});
    Rc::new(Callee::tool(&definition, reach).unwrap())
}

fn all_cases(callee: &Rc<Callee>) -> Vec<Step> {
    cases(
        callee,
        &callee.shape.ordinary(callee.validator.as_ref()).unwrap(),
    )
}

#[test]
fn a_real_server_gets_no_host_no_command_and_no_wildcard() {
    let properties = json!({
        "url": {"type": "string", "default": "https://example.com/", "description": "Such as 'localhost'"},
        "host": {"type": "string"},
        "path": {"type": "string"},
        "command": {"type": "string"},
    });
    let cases = all_cases(&tool(&properties, Reach::Harmless));
    assert!(cases.len() > 40);
    for Step { arguments, .. } in cases {
        assert!(arguments.get("url").is_some(), "{arguments}");
        assert!(!names_host(&arguments, Role::Other), "{arguments}");
        assert!(!matches!(arguments["path"].as_str(), Some("" | "." | "*")));
        assert!(matches!(
            arguments["command"].as_str(),
            None | Some("" | "echo example")
        ));
    }
}

#[test]
fn each_bound_is_met_and_passed() {
    let properties = json!({"n": {"type": "integer", "minimum": 5, "exclusiveMaximum": 9}});
    let cases = all_cases(&tool(&properties, Reach::Confined));
    for (n, is_valid) in [(4, false), (5, true), (8, true), (9, false)] {
        let case = cases.iter().find(|case| case.arguments["n"] == n);
        assert_eq!(case.map(Step::is_valid), Some(is_valid), "{n}");
    }
}

#[test]
fn a_wide_schema_gets_a_bounded_number_of_cases() {
    let fields = (0..3000).map(|index| (format!("f{index}"), json!({"enum": [1, 2, 3]})));
    let cases = all_cases(&tool(&fields.collect(), Reach::Confined));
    assert!((200..1200).contains(&cases.len()), "{}", cases.len());
}

#[test]
fn a_seed_repeats_its_cases() {
    let callee = tool(
        &json!({"text": {"type": "string"}, "n": {"type": "number"}}),
        Reach::Confined,
    );
    let drawn = |seed| {
        let (inputs, mut dice) = (Inputs::new(&callee), Dice::new(seed));
        let steps = (0..50).filter_map(|_| inputs.draw(&json!({}), &mut dice));
        steps.map(|step| step.arguments).collect::<Vec<_>>()
    };
    assert_eq!(drawn(1), drawn(1));
    assert_ne!(drawn(1), drawn(2));
}

#[test]
fn descriptions_offer_values() {
    assert_eq!(
        mentions("The mode: fast, slow or auto"),
        ["fast", "slow", "auto"]
    );
    assert_eq!(
        mentions("A zone (e.g. 'Europe/Paris'), not 'example.com'"),
        ["Europe/Paris"]
    );
}

struct FailsIf<F>(F);

impl<F: Fn(&Value) -> bool> Test for FailsIf<F> {
    async fn fails(&mut self, steps: &[Step]) -> Option<bool> {
        Some(steps.iter().any(|step| self.0(&step.arguments)))
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn shrinking_finds_the_least_failing_number(seed: u64, least in 2..5000_i64, excess in 0..1_000_000_i64) {
        let text = json!({"type": "string"});
        let callee = tool(&json!({"n": {"type": "integer"}, "a": text, "b": {"items": text}}), Reach::Confined);
        let mut arguments = callee.shape.draw(&mut Dice::new(seed)).unwrap();
        arguments["n"] = (least + excess).into();
        let steps = [json!({}), arguments, json!({"a": "x"})].map(|arguments| Step::new(&callee, arguments));
        let mut test = FailsIf(|arguments: &Value| any_leaf(arguments, &mut |leaf| leaf.as_i64() >= Some(least)));
        let mut shrinker = Shrinker { steps: steps.to_vec(), test: &mut test };
        shrinker.drop_steps(false).now_or_never();
        shrinker.simplify(true).now_or_never();
        prop_assert_eq!(shrinker.steps.len(), 1);
        prop_assert_eq!(&shrinker.steps[0].arguments, &json!({"n": least}));
    }
}

/// The tools of a program in a row of `tests/servers/packages.txt`.
async fn published_tools(row: &str, program: &str, argument: Option<&str>) -> Vec<Value> {
    let installed = Command::new("tests/servers/install.sh").arg(row).status();
    assert!(installed.unwrap().success());
    let root = env::var("MCP_CHECK_SERVERS").unwrap_or("target/servers".to_owned());
    let server = Server::command(format!("{root}/{row}/node_modules/.bin/{program}"));
    let connection = server.args(argument).connect().await.unwrap();
    connection.surface().tools.clone()
}

#[tokio::test]
#[ignore = "needs npm"]
async fn published_schemas_get_valid_values() {
    let account = format!("AC{0}/SK{0}:placeholder", "0".repeat(32));
    let tools = [
        published_tools("twilio-0.7.0", "twilio-mcp-server", Some(&account)).await,
        published_tools("published", "mcp-server-everything", None).await,
        published_tools("published", "mcp-server-filesystem", Some("docs")).await,
        published_tools("published", "mcp-server-memory", None).await,
    ]
    .concat();
    assert!(tools.len() >= 150);
    let (mut dice, mut valid) = (Dice::new(1), 0);
    for definition in &tools {
        let callee = Callee::tool(definition, Reach::Confined).unwrap();
        let ordinary = callee.shape.ordinary(callee.validator.as_ref());
        assert!(
            ordinary.is_some_and(|arguments| callee.accepts(&arguments)),
            "{}",
            callee.name
        );
        let drawn = (0..100).filter_map(|_| callee.shape.draw(&mut dice));
        valid += drawn.filter(|arguments| callee.accepts(arguments)).count();
    }
    println!("{valid} of {} cases are valid", tools.len() * 100);
    assert!(valid >= tools.len() * 95);
}
