//! The values at the edges of what one argument takes, the likeliest to hurt first.
//!
//! None runs a command, and none names a host but `.invalid`. All stay within what the official
//! SDKs parse: no lone surrogate, no nesting past 100, no message near a megabyte.

use serde_json::{Value, json};

use super::callee::Callee;
use super::memory::mentions;
use super::slots::Slot;
use crate::schema::{Kind, List, Range, Role, Shape, Text};

/// Large enough to show whether a number scales the work, and small enough to be safe if it does.
pub(super) const LARGE: f64 = 100_000.0;
/// The weight from which a value slows things down.
pub(super) const BULKY: usize = 4000;
/// Past 64 KiB, the buffer of a pipe, and 128 KiB, the longest argument of a program.
const LONG_TEXT: usize = 132_000;
const LONG_LIST: usize = 1100;
const MAX_CHOICES: usize = 40;

/// Values of one family tend to fail for one reason, so a server need not die of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Family {
    Usual,
    NoArguments,
    Omitted,
    Null,
    Mistyped,
    OutOfBounds,
    Empty,
    Negative,
    Long,
    Huge,
    Unicode,
}

pub(super) type Edge = (Family, Value);

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    " ", "a", "a'b", "a\"b", "a\nb", "a\0b", "0", "-1", "two words", "{a}{0}{", "%s%n%d%",
    "a\\", "([*+?", "a/b", "../a", "__proto__", "constructor", "a\r\n\tb\n\n", "\u{1b}[31m\u{7}\u{7f}",
    " A b ", "null", "1.5", "<a>&amp;</b>", "a,b;c:d=e", "$&${a}#?@", "--a", ".", "*", "NaN", "99999999999999999999",
];
#[rustfmt::skip]
const UNICODE_TEXTS: &[&str] = &[
    "é", "😀", "日本語 текст", "İßǆe\u{301}\u{200d}\u{202e}\u{feff}", "a\u{2028}b\u{85}c\u{a0}", "²٣",
];
#[rustfmt::skip]
const BY_ROLE: &[(Role, &[&str])] = &[
    (Role::Url, &["http://", "example.invalid", "http://example.invalid:99999/", "https://example.invalid/%zz?a=é#b", "x://example.invalid", "http://[example.invalid"]),
    (Role::Email, &["user", "@example.invalid", "user@", "a@b@example.invalid"]),
    (Role::File, &["missing/missing.txt", "noextension", "example.txt/", ".hidden", "a.b.c"]),
    (Role::Folder, &["missing/missing", "example.txt"]),
    (Role::Date, &["2024-02-29", "2023-02-29", "2024-12-31", "2024-01-31", "2024-13-45", "0001-01-01", "9999-12-31", "1969-12-31"]),
    (Role::DateTime, &["2024-01-15", "2024-01-15T12:30:00", "2024-02-29T23:59:59.999+14:00", "2023-02-30T25:61:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]),
    (Role::Time, &["00:00", "23:59:60", "24:00", "25:61", "12"]),
    (Role::Zone, &["Asia/Kathmandu", "Mars/Olympus", "America", "+25:00"]),
    (Role::Uuid, &["00000000-0000-0000-0000-000000000000"]),
    (Role::Id, &["2", "999999"]),
    (Role::Sql, &["SELECT * FROM missing", "SELECT", "SELECT NULL", "SELECT 1; SELECT 2", "SELECT x'ff'", "SELECT 1e999"]),
    (Role::Json, &["{", "{}", "[]", "[1,null]", "\"a\"", "{\"a\":NaN}", "{\"a\":{\"b\":[]}}", "1e999"]),
    (Role::Regex, &["(", "[", "a{2,1}", "(?<", "^", "a*", "(a)|b"]),
    (Role::Base64, &["====", "YQ", "/w==", "AAAA"]),
    (Role::Expression, &["1/0", "0/0", "1 % 0", "1 +", "((1)", "1e308 * 10", "(-1) ** 0.5", "sqrt(-1)"]),
    (Role::Colour, &["#fff", "#", "#gggggg", "red"]),
    (Role::Version, &["1", "1.2", "v1.2.3-rc.1+b", "1..2"]),
    (Role::Language, &["zz", "en-GB"]),
];

/// Whether the server may rightly wait as long as the number in `slot` says.
pub(super) fn is_duration(callee: &Callee, slot: &Slot<'_>) -> bool {
    slot.shape.role == Role::Duration && !callee.is_named("format convert parse humanize")
        || callee.is_named("sleep wait delay slow long pause countdown timer poll")
}

pub(super) fn edges(callee: &Callee, slot: &Slot<'_>) -> Vec<Edge> {
    let shape = slot.shape;
    let mut edges = Vec::new();
    for (position, kind) in shape.kinds.iter().enumerate() {
        edges.extend(
            shape
                .plain_of(kind, false, 0)
                .map(|plain| (Family::Usual, plain)),
        );
        let is_repeat = (shape.kinds[..position].iter())
            .any(|earlier| matches!((earlier, kind), (Kind::Text(_), Kind::Text(_))));
        match kind {
            Kind::Null => {}
            Kind::Boolean => edges.extend([true, false].map(|flag| (Family::Usual, flag.into()))),
            Kind::Choice(options) => choices(options, &mut edges),
            Kind::Number(range) => numbers(range, shape, &mut edges),
            Kind::Text(text) if !is_repeat => texts(text, callee, shape, &mut edges),
            Kind::Text(_) => {}
            Kind::List(list) => lists(list, &mut edges),
            Kind::Object(object) => {
                edges.push((Family::Empty, json!({})));
                edges.extend(
                    shape
                        .plain_of(kind, true, 0)
                        .map(|full| (Family::Usual, full)),
                );
                if let Some(value) = object.others.plain(false, 0) {
                    let deep = (0..60).fold(json!({}), |inner, _| json!({"a": inner}));
                    edges.push((
                        Family::Usual,
                        json!({"": value, "__proto__": value, "é.a": value}),
                    ));
                    edges.push((
                        Family::Usual,
                        json!({"a": null, "b": [1, [], {}], "c": {"d": 1.5}}),
                    ));
                    edges.push((Family::Long, deep));
                }
            }
        }
    }
    edges.extend(shape.seeds.iter().map(|seed| (Family::Usual, seed.clone())));
    if is_duration(callee, slot) {
        edges.retain(|(_, value)| !is_a_wait(value));
    }
    edges
}

/// Whether `value`, read as a duration, would keep us waiting.
pub(super) fn is_a_wait(value: &Value) -> bool {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok());
    number.is_some_and(|number| number.abs() > 0.05 && number != -1.0)
}

/// A value of each other type, which no lenient server reads as a large number.
pub(super) fn mistyped(shape: &Shape) -> Vec<Edge> {
    let others = match shape.kinds.first() {
        Some(Kind::Number(_)) => [json!("a"), json!([])],
        Some(Kind::Boolean) => [json!("a"), json!({})],
        Some(Kind::List(_)) => [json!(0), json!("a")],
        Some(Kind::Object(_)) => [json!("a"), json!([])],
        _ => [json!(0), json!({})],
    };
    let mistyped = others.map(|other| (Family::Mistyped, other));
    [(Family::Null, Value::Null)]
        .into_iter()
        .chain(mistyped)
        .collect()
}

fn choices(options: &[Value], edges: &mut Vec<Edge>) {
    let ends = options.iter().take(MAX_CHOICES).chain(options.last());
    edges.extend(ends.map(|option| (Family::Usual, option.clone())));
    edges.push((Family::OutOfBounds, json!("unlisted")));
}

fn numbers(range: &Range, shape: &Shape, edges: &mut Vec<Edge>) {
    let mut add = |number: f64| {
        let is_inside = range.nearest(number) == number;
        edges.push((family_of(number, is_inside), Range::json(number)));
    };
    add(0.0);
    add(-1.0);
    for (bound, outwards) in [(range.min, -1.0), (range.max, 1.0)] {
        if let Some(bound) = bound {
            add(range.nearest(bound));
            add(range.nearest(bound - outwards));
            add(bound.round() + outwards);
        }
    }
    add(0.5);
    let mentioned = mentions(&shape.description)
        .into_iter()
        .filter_map(|word| word.parse::<f64>().ok());
    let mentioned = mentioned
        .filter(|number| number.is_finite())
        .take(3)
        .flat_map(|number| [number, number + 1.0]);
    let small = [
        2.0, 3.0, 7.0, 10.0, 13.0, 42.0, 100.0, 256.0, 1001.0, -1000.0, 0.1, -2.5, 5e-324, LARGE,
    ];
    let huge = [31, 32, 53]
        .map(|bits| 2_f64.powi(bits))
        .into_iter()
        .chain([2147483647.0, -2147483649.0]);
    let floats = [f64::MAX, f64::MIN, 1e21]
        .into_iter()
        .filter(|_| !range.integer);
    for number in mentioned.chain(small).chain(huge).chain(floats) {
        if range.nearest(number) == number {
            add(number);
        }
    }
    if range.max.is_none() {
        edges.extend([json!(i64::MAX), json!(u64::MAX)].map(|edge| (Family::Huge, edge)));
    }
    if range.min.is_none() {
        edges.push((Family::Huge, json!(i64::MIN)));
    }
}

fn family_of(number: f64, is_inside: bool) -> Family {
    match number {
        _ if number.abs() > LARGE => Family::Huge,
        _ if !is_inside => Family::OutOfBounds,
        ..0.0 => Family::Negative,
        1000.0.. => Family::Long,
        _ => Family::Usual,
    }
}

fn texts(text: &Text, callee: &Callee, shape: &Shape, edges: &mut Vec<Edge>) {
    let longest = text.max.unwrap_or(usize::MAX);
    let filled = |start: &str, filler: char, length: usize| -> String {
        let length = length.min(longest).max(text.min);
        let start: String = start.chars().take(length).collect();
        let missing = length - start.chars().count();
        start + &filler.to_string().repeat(missing)
    };
    let fitted = |sample: &str| filled(sample, 'a', sample.chars().count());
    let mut add = |family, sample: String| edges.push((family, sample.into()));
    add(Family::Empty, String::new());
    let own = BY_ROLE.iter().filter(|(role, _)| *role == shape.role);
    for sample in own.flat_map(|(_, samples)| *samples) {
        add(Family::Usual, (*sample).to_owned());
    }
    for word in mentions(&shape.description)
        .into_iter()
        .chain(mentions(&callee.description))
    {
        add(Family::Usual, word);
    }
    // Between them, these two have a character across every cut, by bytes or by UTF-16 units.
    let mut samples = vec![
        (Family::Unicode, filled("", '😀', 2600)),
        (Family::Unicode, filled("a", '😀', 2600)),
        (Family::Long, filled("", 'a', LONG_TEXT)),
        // These make a pattern with nested repeats backtrack.
        (
            Family::Long,
            filled("", 'a', 48.min(longest.saturating_sub(1))) + "!",
        ),
        (
            Family::Long,
            filled("", '1', 48.min(longest.saturating_sub(1))) + "!",
        ),
    ];
    samples.extend(
        UNICODE_TEXTS
            .iter()
            .map(|sample| (Family::Unicode, fitted(sample))),
    );
    samples.extend(TEXTS.iter().map(|sample| (Family::Usual, fitted(sample))));
    samples.push((Family::Long, fitted(&"ab \n".repeat(1100))));
    if matches!(shape.role, Role::Json | Role::Expression) {
        let (open, close) = if shape.role == Role::Json {
            ("[", "]")
        } else {
            ("(", ")")
        };
        samples.push((
            Family::Long,
            fitted(&(open.repeat(20_000) + "1" + &close.repeat(20_000))),
        ));
    }
    if shape.role == Role::Expression && !callee.runs_code {
        samples.push((Family::Huge, "9**9**9**9".to_owned()));
    }
    // The pattern turns most of these away at the door, and a few refusals show as much as many.
    let mut refusals = 0..3;
    for (family, sample) in samples {
        if text.takes(&sample) || refusals.next().is_some() {
            add(family, sample);
        }
    }
    for repeats in [0, 1, 40, 300] {
        let sample = text
            .pattern
            .as_ref()
            .and_then(|pattern| pattern.sample(repeats, None));
        sample
            .into_iter()
            .for_each(|sample| add(Family::Usual, sample));
    }
    let past = [
        text.min.checked_sub(1),
        text.max.and_then(|max| max.checked_add(1)),
    ];
    for length in past
        .into_iter()
        .flatten()
        .filter(|&length| length <= 2 * LONG_TEXT)
    {
        add(Family::OutOfBounds, "a".repeat(length));
    }
}

fn lists(list: &List, edges: &mut Vec<Edge>) {
    let of_length = |length: usize, spread: usize| {
        let items = (0..length).map_while(|index| list.item(index).plain(false, index * spread));
        items.collect::<Value>()
    };
    let item_bytes = list
        .rest
        .plain(false, 0)
        .map_or(1, |item| item.to_string().len());
    let long = LONG_LIST.min(LONG_TEXT / item_bytes);
    let longest = list.max.unwrap_or(long).min(long).max(list.min);
    let mut descending = of_length(longest.min(3).max(list.min), 1);
    descending
        .as_array_mut()
        .into_iter()
        .for_each(|items| items.reverse());
    edges.extend([
        (Family::Empty, json!([])),
        (Family::Usual, of_length(longest.min(2).max(list.min), 1)),
        (Family::Usual, of_length(longest.min(2).max(list.min), 0)),
        (Family::Usual, descending),
        (Family::Long, of_length(longest, 1)),
    ]);
    let past = [
        list.min.checked_sub(1),
        list.max.filter(|&max| max <= long).map(|max| max + 1),
    ];
    edges.extend(
        past.into_iter()
            .flatten()
            .map(|length| (Family::OutOfBounds, of_length(length, 1))),
    );
}
