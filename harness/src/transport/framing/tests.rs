use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

const PONG: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;

#[derive(Debug, Default, PartialEq)]
struct Seen {
    messages: Vec<Value>,
    faults: Vec<Fault>,
}

impl Sink for Seen {
    fn message(&mut self, message: Value, _: &[u8]) {
        self.messages.push(message);
    }

    fn fault(&mut self, fault: Fault, _: &[u8]) {
        self.faults.push(fault);
    }
}

fn decode(bytes: &[u8], chunk_size: usize) -> Seen {
    let (mut decoder, mut seen) = (Decoder::default(), Seen::default());
    bytes
        .chunks(chunk_size)
        .for_each(|chunk| decoder.push(chunk, &mut seen));
    decoder.finish(false, &mut seen);
    seen
}

#[test]
fn each_fault_is_told_apart_and_the_message_is_recovered() {
    let cases = [
        (format!("ready\n{PONG}\n"), Fault::Text),
        (format!("{{\n{PONG}\n"), Fault::Text),
        (format!("{{'id': 1}}\n{PONG}\n"), Fault::Text),
        (
            format!("{{\"level\":\"info\",\"id\":1,\"method\":\"ping\"}}\n{PONG}\n"),
            Fault::JsonLog,
        ),
        (format!("{{\n  \"level\": 30\n}}\n{PONG}\n"), Fault::JsonLog),
        (format!("working {{...{PONG}\n"), Fault::Glued),
        (format!("{PONG}done\n"), Fault::Glued),
        (format!("\n{PONG}\n"), Fault::Blank),
        (format!("\u{feff}{PONG}\n"), Fault::Bom),
        (
            PONG.replace("{}", "{\"a\":[\"NaN\",-Infinity]}") + "\n",
            Fault::NonFinite("-Infinity".into()),
        ),
        (PONG.replace(',', ",\n  ") + "\n", Fault::Multiline),
        (
            PONG.replace("{}", "{\"a\":\"b\nc\"}") + "\n",
            Fault::Multiline,
        ),
        (
            format!(
                "Content-Length: {}\r\nContent-Type: x\r\n\r\n{PONG}",
                PONG.len()
            ),
            Fault::ContentLength,
        ),
        (PONG.to_owned(), Fault::Unterminated),
    ];
    for (output, fault) in cases {
        let seen = decode(output.as_bytes(), 7);
        assert_eq!(
            (seen.faults, seen.messages.len()),
            (vec![fault], 1),
            "{output}"
        );
    }
}

#[test]
fn legal_json_that_serde_refuses_is_no_fault() {
    let seen = decode(
        (PONG.replace("{}", r#"{"a":"\ud800 \\ud800 \ud83d\ude00","b":1e400}"#) + "\r\n")
            .as_bytes(),
        99,
    );
    assert_eq!(seen.faults, []);
    assert_eq!(seen.messages[0]["result"]["a"], "\u{fffd} \\ud800 😀");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn clean_output_is_read_whole_however_it_is_cut(texts in prop::collection::vec("(?s).*", 1..5), size in 1..60_usize) {
        let messages: Vec<Value> = texts.iter().map(|text| json!({"jsonrpc": "2.0", "id": 1, "result": {"text": text}})).collect();
        let output: String = messages.iter().map(|message| format!("{message}\n")).collect();
        prop_assert_eq!(decode(output.as_bytes(), size), Seen { messages, faults: vec![] });
    }

    #[test]
    fn no_junk_hides_the_next_message(junk in r#"([{}\[\]",:\\\n a1é]|NaN|"id"|"jsonrpc"){0,30}"#, size in 1..60_usize) {
        let seen = decode(format!("{junk}\n{PONG}\n").as_bytes(), size);
        prop_assert_eq!(seen.messages.last(), Some(&serde_json::from_str(PONG).unwrap()));
    }
}
