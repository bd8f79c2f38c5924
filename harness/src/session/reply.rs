//! How a request ended.

use std::fmt;
use std::process::ExitStatus;
use std::sync::Arc;

use serde_json::Value;

use crate::{platform, protocol};

#[derive(Clone, Debug)]
pub(crate) enum Reply {
    Result(Value),
    /// The error object.
    Error(Value),
    Lost(Lost),
}

/// Why there is no answer. If that is a fault, it has been reported.
#[derive(Clone, Debug)]
pub(crate) enum Lost {
    Exited(Arc<Exit>),
    /// The server answers nothing any more, and has been killed.
    Frozen,
    /// This request went unanswered, and the server lives.
    TimedOut,
    /// Anything else, such as an answer that is not JSON or a process that cannot be spawned.
    Other(String),
}

#[derive(Debug)]
pub(crate) struct Exit {
    /// None if the process only closed its stdout.
    pub(crate) status: Option<ExitStatus>,
    /// The end of its stderr.
    pub(crate) log: String,
}

impl Reply {
    pub(super) fn of(mut response: Value) -> Self {
        let mut take = |key| response.get_mut(key).map(Value::take).unwrap_or_default();
        match (take("result"), take("error")) {
            (result, Value::Null) => Self::Result(result),
            (_, error) => Self::Error(error),
        }
    }

    pub(crate) fn result(&self) -> Option<&Value> {
        match self {
            Self::Result(result) => Some(result),
            _ => None,
        }
    }

    /// The code of a protocol error.
    pub(crate) fn code(&self) -> Option<i64> {
        match self {
            Self::Error(error) => error["code"].as_i64(),
            _ => None,
        }
    }

    /// A protocol error, or a tool result with `isError`.
    pub(crate) fn failed(&self) -> bool {
        matches!(self, Self::Error(_))
            || self
                .result()
                .is_some_and(|result| result["isError"] == true)
    }

    pub(crate) fn is_lost(&self) -> bool {
        matches!(self, Self::Lost(_))
    }

    /// The text blocks of a result, the message of an error, or why there is neither.
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Result(result) => protocol::result_text(result),
            Self::Error(error) => error["message"].as_str().unwrap_or_default().to_owned(),
            Self::Lost(lost) => lost.to_string(),
        }
    }
}

/// The answer as evidence.
impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Result(result) => write!(f, "result {result}"),
            Self::Error(error) => write!(f, "error {error}"),
            Self::Lost(lost) => lost.fmt(f),
        }
    }
}

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(exit) => write!(f, "the server {exit}"),
            Self::Frozen => f.write_str("the server stopped answering"),
            Self::TimedOut => f.write_str("no answer came in time"),
            Self::Other(why) => f.write_str(why),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .status
                .map_or_else(|| "closed its stdout".to_owned(), platform::describe_exit),
        )
    }
}
