//! Printing for people and for pipes: results on stdout, all else on stderr, secrets nowhere.

use std::collections::HashSet;
use std::io::{self, IsTerminal};

use serde_json::Value;

use super::show;
use crate::cli::console;
use crate::error::{Error, Result};
use crate::finding::{Identity, Severity};
use crate::protocol::printable_json;
use crate::report::terminal::diagnostic;
use crate::run::Run;
use crate::runner::finished_findings;
use crate::session::Reply;
use crate::text::{is_invisible, visible};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Style {
    /// For people
    Terminal,
    /// One JSON document
    Json,
}

pub(super) struct Output<'a> {
    run: &'a Run,
    pub(super) style: Style,
    verbose: bool,
    shown: HashSet<Identity>,
    has_error: bool,
}

impl<'a> Output<'a> {
    pub(super) fn new(run: &'a Run, style: Style, verbose: bool) -> Self {
        Self {
            run,
            style,
            verbose,
            shown: HashSet::new(),
            has_error: false,
        }
    }

    pub(super) fn text(&self, text: &str) -> Result<()> {
        let text = self.run.secrets.mask(text);
        console::print(&printable(&text, io::stdout().is_terminal()))
    }

    pub(super) fn json(&self, value: &Value) -> Result<()> {
        let masked = self.run.secrets.mask_json(value);
        console::print(&(printable_json(&masked) + "\n"))
    }

    pub(super) fn remark(&self, text: &str) {
        console::eprint(&remark(self.run, text));
    }

    pub(super) fn reply(&self, reply: &Reply) -> Result<()> {
        match (reply, self.style) {
            (Reply::Result(result), Style::Json) => self.json(result)?,
            (Reply::Error(error), Style::Json) => {
                self.json(&Value::from_iter([("error", error.clone())]))?
            }
            (Reply::Result(result), _) if reply.failed() => {
                self.remark(&format!("tool error: {}", show::result(result)));
            }
            (Reply::Result(result), _) => self.text(&show::result(result))?,
            (Reply::Error(error), _) => self.remark(&show::error(error)),
            (Reply::Lost(why), _) => self.remark(&format!("no answer: {why}")),
        }
        Ok(())
    }

    /// The findings that have not been shown yet, ready for the terminal.
    pub(super) fn new_findings(&mut self) -> String {
        let mut text = String::new();
        for finding in finished_findings(self.run) {
            self.has_error |= finding.severity == Severity::Error;
            let is_wanted = self.verbose || finding.severity > Severity::Note;
            if is_wanted && self.shown.insert(finding.identity()) {
                text += &diagnostic(&finding);
            }
        }
        text
    }

    /// Shows the last findings, and gives the exit status.
    pub(super) async fn finish(mut self, failed: bool) -> Result<u8> {
        crate::http::stop(self.run).await;
        console::eprint(&self.new_findings());
        match self.run.failure() {
            Some(why) => Err(Error::new(self.run.secrets.mask(&why))),
            None => Ok(u8::from(failed || self.has_error)),
        }
    }
}

/// Text for stderr, ending in a line break.
pub(super) fn remark(run: &Run, text: &str) -> String {
    printable(&run.secrets.mask(text), true)
}

/// Lines that cannot steer a terminal. A pipe gets invisible characters and CRLF as they are.
fn printable(text: &str, for_terminal: bool) -> String {
    let mut out = String::with_capacity(text.len() + 1);
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        let is_layout = c == '\n' || c == '\t' || (c == '\r' && characters.peek() == Some(&'\n'));
        if !is_layout && (c.is_control() || (for_terminal && is_invisible(c))) {
            out += &visible(c.encode_utf8(&mut [0; 4]));
        } else {
            out.push(c);
        }
    }
    if !out.is_empty() && !out.ends_with('\n') {
        out.push('\n');
    }
    out
}
