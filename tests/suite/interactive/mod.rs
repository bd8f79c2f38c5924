//! `list`, `call`, `shell` and `record`.

mod call;
mod record;
mod shell;
pub mod terminal;

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(
            started.elapsed() < Duration::from_secs(50),
            "it never happened"
        );
        sleep(Duration::from_millis(10));
    }
}
