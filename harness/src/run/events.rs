//! What the engine tells whoever watches while it works. It never prints.

use std::sync::Arc;

use super::Run;

pub(crate) enum Event {
    Progress(String),
    Wire {
        launch: u64,
        direction: Direction,
        text: String,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Sent,
    Received,
    Stray,
}

#[derive(Clone, Default)]
pub(crate) struct Events {
    pub(crate) listener: Option<Arc<dyn Fn(Event) + Send + Sync>>,
    /// Whether the listener wants every message, which costs time.
    pub(crate) wire: bool,
}

impl Events {
    pub(crate) fn emit(&self, event: Event) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }
}

impl Run {
    pub(crate) fn progress(&self, text: impl AsRef<str>) {
        self.events.emit(Event::Progress(
            self.secrets.mask(text.as_ref()).into_owned(),
        ));
    }

    pub(crate) fn show_wire(
        &self,
        launch: u64,
        direction: Direction,
        text: impl FnOnce() -> String,
    ) {
        if self.events.wire {
            self.events.emit(Event::Wire {
                launch,
                direction,
                text: self.secrets.mask(&text()).into_owned(),
            });
        }
    }
}
