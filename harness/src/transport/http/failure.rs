//! The ways in which an exchange ends without an answer that we can read.

use std::error::Error;

use crate::transport::MAX_MESSAGE;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("cannot connect: {0}")]
    Unreachable(String),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("no answer came in time")]
    TimedOut,
    /// A redirect that we do not follow.
    #[error("{0}")]
    Declined(String),
    #[error(
        "the server limits our rate (429) and, after {retries} retries, asks us to wait {seconds} s; try again later"
    )]
    Throttled { retries: u32, seconds: u64 },
    #[error("one message is larger than {} MiB", MAX_MESSAGE >> 20)]
    TooLarge,
    #[error("the stream sends comments or empty events without end, and no message")]
    Filler,
    #[error("the answer has `Content-Encoding: {0}`, though the request accepts no compression")]
    Compressed(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The outer errors only repeat the URL, which may hold a key.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() {
            Self::Unreachable(cause)
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Broken(cause)
        }
    }
}
