//! Standing between a client and its server: every byte passes unchanged, and is shown to a witness.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::recording::Recording;
use super::witness::Witness;
use crate::cli::console;
use crate::error::{Error, Result};
use crate::lock;
use crate::platform::{self, Signal};
use crate::run::{Events, Run};
use crate::sandbox::Mode;
use crate::settings::Settings;
use crate::target::{Command, Target};

const SAVE_INTERVAL: Duration = Duration::from_millis(250);
/// For the server to end after a signal, and for the client to read its last words.
const GRACE: Duration = Duration::from_secs(5);

/// Dropping it, which a signal to us does, passes the signal on and completes the files.
struct Proxy {
    run: Run,
    recording: Arc<Mutex<Recording>>,
    group: u32,
    exit: Receiver<ExitStatus>,
    status: Option<ExitStatus>,
    /// Disconnects when the server's stdout and stderr have been passed on to their ends.
    drained: Receiver<()>,
}

/// Runs the server on our stdio until it ends, and gives its exit status.
pub(crate) async fn record(words: &[String], folder: &Path, reports: &[PathBuf]) -> Result<u8> {
    let command = Command {
        inherit_env: true,
        ..Command::of(words)
    };
    let settings = Settings {
        sandbox: Mode::Off,
        ..Settings::default()
    };
    let run = Run::new(
        Target::Command(command.clone()),
        settings,
        Events::default(),
    )?;
    // We need none, and a KILL would leave it behind.
    let _ = std::fs::remove_dir(run.scratch());
    let recording = Arc::new(Mutex::new(Recording::start(&run, folder, reports)?));

    let mut server = std::process::Command::new(&command.program);
    server.args(&command.args).stdin(Stdio::piped());
    server.stdout(Stdio::piped()).stderr(Stdio::piped());
    platform::isolate(&mut server);
    let spawned = server.spawn();
    let mut server = spawned.map_err(|e| Error::new(crate::start::cannot_spawn(&command, &e)))?;
    let (Some(stdin), Some(stdout), Some(stderr)) = (
        server.stdin.take(),
        server.stdout.take(),
        server.stderr.take(),
    ) else {
        unreachable!("the server was spawned with three pipes a moment ago");
    };

    let shared = Arc::clone(&recording);
    thread::spawn(move || {
        let mut stdin = stdin;
        let note = |bytes: &[u8]| lock(&shared).note(|witness| witness.client_wrote(bytes));
        // Before the server sees the end of its input, or its exit would count as a crash.
        if pass(io::stdin(), &mut stdin, note).is_ok() {
            lock(&shared).note(Witness::client_left);
        }
    });
    let (draining, drained) = mpsc::channel();
    let (shared, held) = (Arc::clone(&recording), draining.clone());
    thread::spawn(move || {
        let note = |bytes: &[u8]| {
            let mut recording = lock(&shared);
            recording.note(|witness| witness.server_wrote(bytes));
            // Once the client has the answer, it may kill us.
            recording.save_if_due();
        };
        let mut stdout = stdout;
        if pass(&mut stdout, io::stdout(), note).is_err() {
            lock(&shared).note(Witness::client_left);
        }
        drop(held);
    });
    let shared = Arc::clone(&recording);
    thread::spawn(move || {
        let note = |bytes: &[u8]| lock(&shared).witness.server_logged(bytes);
        let _ = pass(stderr, io::stderr(), note);
        drop(draining);
    });

    let (exited, exit) = mpsc::channel();
    let (wake, mut woken) = tokio::sync::oneshot::channel();
    let mut proxy = Proxy {
        run,
        recording,
        group: server.id(),
        exit,
        status: None,
        drained,
    };
    thread::spawn(move || {
        let _ = exited.send(server.wait().unwrap_or_default());
        wake.send(())
    });
    while tokio::time::timeout(SAVE_INTERVAL, &mut woken)
        .await
        .is_err()
    {
        lock(&proxy.recording).save_if_due();
    }
    let status = *proxy.status.insert(proxy.exit.recv().unwrap_or_default());
    let by_signal = status.signal().map(|signal| 128 + signal);
    Ok(status.code().or(by_signal).unwrap_or_default() as u8)
}

/// Copies until the end, and shows each chunk to `note` first.
fn pass(mut from: impl Read, mut to: impl Write, note: impl Fn(&[u8])) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    loop {
        let size = match from.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) => return Ok(()),
            size => size?,
        };
        note(&chunk[..size]);
        to.write_all(&chunk[..size])?;
        to.flush()?;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if self.status.is_none() {
            lock(&self.recording).note(Witness::client_left);
            let _ = lock(&self.recording).save();
            platform::signal_group(self.group, Signal::TERM);
            self.status = self.exit.recv_timeout(GRACE).ok();
        }
        platform::signal_group(self.group, Signal::KILL);
        let _ = self.drained.recv_timeout(GRACE);
        let mut recording = lock(&self.recording);
        if let Some(status) = self.status {
            recording.note(|witness| witness.server_ended(status, &self.run));
        }
        if let Err(error) = recording.save() {
            console::eprint(&format!("mcp-check record: {error}\n"));
        }
    }
}
