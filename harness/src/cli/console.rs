//! The terminal: what goes to stdout, and the progress line and wire on stderr.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::error::{Context, Result};
use crate::lock;
use crate::run::{Direction, Event, Events};
use crate::text::{clip, visible};

const REDRAW: Duration = Duration::from_millis(50);
const CLEAR_LINE: &str = "\r\x1b[2K";

/// Writes to stdout, without styles unless it is a terminal and NO_COLOR is unset. A reader that has gone is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// Like [`print`], to stderr, where a failure has nowhere to be reported.
pub(crate) fn eprint(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Shows events while it lives, and leaves the line clean.
pub(crate) struct Console {
    events: Events,
    has_progress_line: bool,
}

impl Console {
    pub(crate) fn new(verbose: bool) -> Self {
        let has_progress_line = !verbose
            && io::stderr().is_terminal()
            && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        let drawn = Mutex::new(None::<Instant>);
        let draw = move |event| {
            let mut drawn = lock(&drawn);
            if let Event::Progress(text) = event
                && drawn.is_none_or(|drawn| drawn.elapsed() > REDRAW)
            {
                *drawn = Some(Instant::now());
                // With wrapping off, a long line cannot leave its start behind.
                let _ = write!(
                    io::stderr(),
                    "{CLEAR_LINE}\x1b[?7l{}\x1b[?7h",
                    visible(&text)
                );
            }
        };
        let events = if has_progress_line {
            Events {
                listener: Some(Arc::new(draw)),
                wire: false,
            }
        } else {
            Self::wire_only(verbose)
        };
        Self {
            events,
            has_progress_line,
        }
    }

    pub(crate) fn events(&self) -> Events {
        self.events.clone()
    }

    pub(crate) fn wire_only(verbose: bool) -> Events {
        let show = |event| {
            if let Event::Wire {
                launch,
                direction,
                text,
            } = event
            {
                let arrow = match direction {
                    Direction::Sent => "→",
                    Direction::Received => "←",
                    Direction::Stray => "✗",
                };
                eprint(&format!(
                    "[{launch}] {arrow} {}\n",
                    visible(&clip(&text, 2000))
                ));
            }
        };
        Events {
            listener: Some(Arc::new(show)),
            wire: verbose,
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if self.has_progress_line {
            let _ = write!(io::stderr(), "{CLEAR_LINE}");
        }
    }
}
