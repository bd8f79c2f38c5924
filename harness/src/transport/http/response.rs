//! An answer's head, and its body read one message at a time within the size limit.

use std::collections::VecDeque;
use std::sync::Arc;

use reqwest::StatusCode;
use reqwest::header::{AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Failure;
use super::sse::{Event, Parser};
use crate::transport::MAX_MESSAGE;

pub(crate) const JSON: &str = "application/json";
pub(crate) const EVENT_STREAM: &str = "text/event-stream";
/// Past this size a message waits its turn, so that many endless ones cannot add up.
const LARGE: usize = 1 << 20;
/// Bytes in a row that are no message: more than the keep-alives of a day.
const MAX_FILLER: usize = 1 << 20;

pub(crate) struct Response {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    /// The content type in lower case, without parameters.
    pub(crate) media_type: String,
    /// Bytes of the body read so far.
    received: usize,
    received_at_last_message: usize,
    source: reqwest::Response,
    parser: Parser,
    events: VecDeque<Event>,
    whole: Vec<u8>,
    large_turns: Arc<Semaphore>,
    large_turn: Option<OwnedSemaphorePermit>,
}

impl Response {
    pub(super) fn new(mut source: reqwest::Response, large_turns: Arc<Semaphore>) -> Self {
        let mut response = Self {
            status: source.status(),
            headers: std::mem::take(source.headers_mut()),
            media_type: String::new(),
            received: 0,
            received_at_last_message: 0,
            source,
            parser: Parser::default(),
            events: VecDeque::new(),
            whole: Vec::new(),
            large_turns,
            large_turn: None,
        };
        let content_type = response.header(CONTENT_TYPE).unwrap_or_default();
        let media_type = content_type.split(';').next().unwrap_or_default();
        response.media_type = media_type.trim().to_ascii_lowercase();
        response
    }

    pub(crate) fn header(&self, name: impl AsHeaderName) -> Option<String> {
        let value = self.headers.get(name)?;
        Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.media_type == EVENT_STREAM
    }

    /// `200 OK, text/html`
    pub(crate) fn describe(&self) -> String {
        let reason = self.status.canonical_reason().unwrap_or_default();
        let status = format!("{} {reason}", self.status.as_u16());
        match self.media_type.as_str() {
            "" => status,
            media_type => format!("{status}, {media_type}"),
        }
    }

    /// Bytes of a message that has begun and not ended.
    pub(crate) fn unfinished(&self) -> usize {
        self.parser.pending() + self.whole.len()
    }

    /// The next event of a stream, or any other body as one event. Nothing is lost if this is
    /// cancelled.
    pub(crate) async fn next(&mut self) -> Result<Option<Event>, Failure> {
        let encoding = self.header(CONTENT_ENCODING);
        if let Some(encoding) = encoding.filter(|name| is_compression(name)) {
            return Err(Failure::Compressed(encoding));
        }
        loop {
            // A flood of small events must not starve the timers.
            tokio::task::consume_budget().await;
            if let Some(event) = self.events.pop_front() {
                if event.is_message() {
                    self.received_at_last_message = self.received;
                }
                return Ok(Some(event));
            }
            // A message of many short lines is smaller than the bytes that carry it.
            if self.received - self.received_at_last_message > MAX_FILLER + 8 * self.unfinished() {
                return Err(Failure::Filler);
            }
            if self.unfinished() > MAX_MESSAGE {
                (self.parser, self.whole, self.large_turn) = Default::default();
                return Err(Failure::TooLarge);
            } else if self.unfinished() <= LARGE {
                self.large_turn = None;
            } else if self.large_turn.is_none() {
                self.large_turn = Arc::clone(&self.large_turns).acquire_owned().await.ok();
            }
            let Some(chunk) = self.source.chunk().await? else {
                let event = Event {
                    data: std::mem::take(&mut self.whole),
                    ..Event::default()
                };
                return Ok(Some(event).filter(|event| !event.data.is_empty()));
            };
            self.received += chunk.len();
            if self.is_stream() {
                let mut rest = &chunk[..];
                let events = std::iter::from_fn(|| self.parser.next(&mut rest));
                self.events.extend(events);
            } else {
                self.whole.extend_from_slice(&chunk);
            }
        }
    }

    /// The first data in the body, or nothing if there is none to read.
    pub(crate) async fn first_data(&mut self) -> Vec<u8> {
        while let Ok(Some(event)) = self.next().await {
            if !event.data.is_empty() {
                return event.data;
            }
        }
        Vec::new()
    }
}

/// Servers also put a charset or `none` in this header, and clients let that pass.
fn is_compression(encoding: &str) -> bool {
    let encoding = encoding.to_ascii_lowercase();
    let known = ["gzip", "deflate", "br", "zstd", "compress"];
    known.iter().any(|name| encoding.contains(name))
}
