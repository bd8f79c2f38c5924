//! Server-sent events, parsed as the HTML standard says from chunks that may split anywhere.

use std::mem::take;
use std::time::Duration;

const BOM: &[u8] = b"\xef\xbb\xbf";

/// The fields between two blank lines. Nothing is inherited from earlier events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Event {
    pub(crate) name: String,
    /// Left as bytes, so that the judge sees bad UTF-8.
    pub(crate) data: Vec<u8>,
    pub(crate) id: Option<String>,
    pub(crate) retry: Option<Duration>,
}

impl Event {
    /// Whether clients hand its data to their JSON-RPC layer.
    pub(crate) fn is_message(&self) -> bool {
        matches!(self.name.as_str(), "" | "message") && !self.data.trim_ascii().is_empty()
    }
}

/// Holds only the unfinished event, whose size the caller bounds through [`Parser::pending`].
#[derive(Default)]
pub(super) struct Parser {
    line: Vec<u8>,
    event: Event,
    has_data: bool,
    after_cr: bool,
    past_first_line: bool,
}

impl Parser {
    /// Consumes `input` up to the end of the next event, or all of it.
    pub(super) fn next(&mut self, input: &mut &[u8]) -> Option<Event> {
        while !input.is_empty() {
            if take(&mut self.after_cr) && input[0] == b'\n' {
                *input = &input[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', input) else {
                self.line.extend_from_slice(take(input));
                break;
            };
            self.line.extend_from_slice(&input[..end]);
            self.after_cr = input[end] == b'\r';
            *input = &input[end + 1..];
            if let Some(event) = self.end_line() {
                return Some(event);
            }
        }
        None
    }

    /// How many bytes of an unfinished event are held.
    pub(super) fn pending(&self) -> usize {
        self.line.len() + self.event.data.len()
    }

    fn end_line(&mut self) -> Option<Event> {
        let mut line = take(&mut self.line);
        if !std::mem::replace(&mut self.past_first_line, true) && line.starts_with(BOM) {
            line.drain(..BOM.len());
        }
        if line.is_empty() {
            self.has_data = false;
            return Some(take(&mut self.event)).filter(|event| *event != Event::default());
        }
        let colon = memchr::memchr(b':', &line).unwrap_or(line.len());
        let start = line
            .len()
            .min(colon + 1 + usize::from(line.get(colon + 1) == Some(&b' ')));
        let text = || String::from_utf8_lossy(&line[start..]).into_owned();
        match &line[..colon] {
            b"data" if self.has_data => {
                self.event.data.push(b'\n');
                self.event.data.extend_from_slice(&line[start..]);
            }
            b"data" => {
                line.drain(..start);
                (self.event.data, self.has_data) = (line, true);
            }
            b"event" => self.event.name = text(),
            b"id" if !line.contains(&0) => self.event.id = Some(text()),
            b"retry" if line[start..].iter().all(u8::is_ascii_digit) => {
                let milliseconds = text().parse().ok();
                self.event.retry = milliseconds.map(Duration::from_millis).or(self.event.retry);
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(stream: &[u8], chunk_size: usize) -> Vec<Event> {
        let mut parser = Parser::default();
        let mut events = Vec::new();
        for mut chunk in stream.chunks(chunk_size) {
            events.extend(std::iter::from_fn(|| parser.next(&mut chunk)));
        }
        events
    }

    fn data(text: &str) -> Event {
        Event {
            data: text.into(),
            ..Event::default()
        }
    }

    #[test]
    fn fields_follow_the_standard() {
        let stream = "\u{feff}data:a\ndata\ndata:  b\n\n: comment\n\nretry: +1\nid: \0\nother: x\ndata: c\n\ndata: cut";
        assert_eq!(parse(stream.as_bytes(), 99), [data("a\n\n b"), data("c")]);
    }

    #[test]
    fn an_event_without_data_keeps_its_id_but_is_no_message() {
        let events = parse(b"id: 7\nretry: 30\ndata: \n\ndata: {}\n\n", 99);
        assert_eq!(events[0].id.as_deref(), Some("7"));
        assert_eq!(events[0].retry, Some(Duration::from_millis(30)));
        assert!(!events[0].is_message());
        assert_eq!(events[1], data("{}"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn written_events_read_back(
            written in vec(("[a-z]{0,4}", "[a-z0-9/]{1,4}", vec("[ :a-cé{}]{0,6}", 1..4)), 0..5),
            newline in select(&["\n", "\r", "\r\n"][..]),
            chunk_size in 1..20_usize,
        ) {
            let mut stream = String::new();
            let mut expected = Vec::new();
            for (name, id, lines) in written {
                stream += &format!(": alive{newline}event: {name}{newline}id:{id}{newline}");
                stream.extend(lines.iter().map(|line| format!("data: {line}{newline}")));
                stream += newline;
                expected.push(Event { name, id: Some(id), ..data(&lines.join("\n")) });
            }
            prop_assert_eq!(parse(stream.as_bytes(), chunk_size), expected);
        }

        #[test]
        fn chunking_never_matters(
            pieces in vec(select(vec![
                &b"data"[..], b"id", b"event", b"retry", b":", b" ", b"\r", b"\n", b"\n\n", b"9",
                b"\0", b"\xff", BOM,
            ]), 0..60),
            chunk_size in 1..8_usize,
        ) {
            let stream = pieces.concat();
            prop_assert_eq!(parse(&stream, chunk_size), parse(&stream, usize::MAX));
        }
    }
}
