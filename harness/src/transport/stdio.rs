//! The stdio transport: one task writes lines to the server, another reads its stdout until the pipe closes.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::{AbortHandle, yield_now};
use tokio::time::{sleep, timeout};

use super::framing::{Decoder, Sink};
use super::process::{LINGER, Process, Stopped};
use super::{MAX_MESSAGE, Wire};
use crate::judge::Intent;
use crate::{lock, platform};

/// How long a line may wait for its end.
const STALL: Duration = Duration::from_millis(700);
/// After this many bytes the other sessions get a turn, or a flood would make them look silent.
const LONG_READ: usize = 32 << 10;
const LARGE_MESSAGE: usize = 2 << 20;
/// Large messages are read in turn, or an endless line from each launch would add up.
static LARGE_READERS: Semaphore = Semaphore::const_new(2);

/// Where the server's stdout goes.
pub(crate) trait Reader: Sink + Send + 'static {
    /// The pipe has closed. A process that is still there has no `status`.
    fn ended(&mut self, status: Option<std::process::ExitStatus>, log: String);
    /// False once the server has gone past a limit; it is then killed.
    fn wants_more(&self) -> bool;
}

pub(crate) struct Stdio {
    pub(crate) process: Arc<Process>,
    outgoing: Arc<Outgoing>,
    read_to_end: watch::Receiver<()>,
    tasks: [AbortHandle; 2],
}

/// Bytes pile up here while the driver runs, so a window of calls costs one write.
#[derive(Default)]
struct Outgoing {
    bytes: Mutex<Vec<u8>>,
    changed: Notify,
    closed: AtomicBool,
}

impl Stdio {
    pub(crate) fn spawn(command: std::process::Command, reader: impl Reader) -> io::Result<Self> {
        let (process, stdin, stdout) = Process::spawn(command)?;
        let (process, outgoing) = (Arc::new(process), Arc::<Outgoing>::default());
        let (reading, read_to_end) = watch::channel(());
        let tasks = [
            tokio::spawn(write(stdin, Arc::clone(&outgoing))).abort_handle(),
            tokio::spawn(read(stdout, Arc::clone(&process), reader, reading)).abort_handle(),
        ];
        Ok(Self {
            process,
            outgoing,
            read_to_end,
            tasks,
        })
    }

    /// Whether the server has read all that we wrote, and will do nothing until we write more.
    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.outgoing.bytes).is_empty() && platform::only_waits_for_input(self.process.pid())
    }

    /// Closes stdin, stops the process, and reads what it wrote on its way out.
    pub(crate) async fn stop(&self, grace: Duration) -> Stopped {
        let close_stdin = || {
            self.outgoing.closed.store(true, Ordering::Relaxed);
            self.outgoing.changed.notify_one();
        };
        let stopped = self.process.stop(close_stdin, grace).await;
        let _ = timeout(4 * LINGER, self.read_to_end.clone().changed()).await;
        stopped
    }

    fn queue(&self, append: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = lock(&self.outgoing.bytes);
        // Past this the server is not reading, and its requests will time out.
        if bytes.len() < MAX_MESSAGE {
            append(&mut bytes);
        }
        self.outgoing.changed.notify_one();
    }
}

impl Wire for Stdio {
    fn send(&self, message: &Arc<Value>, _: Intent) {
        self.queue(|bytes| {
            serde_json::to_writer(&mut *bytes, &**message)
                .expect("a JSON value can be written to memory");
            bytes.push(b'\n');
        });
    }

    fn send_raw(&self, raw: &[u8]) {
        self.queue(|bytes| bytes.extend_from_slice(raw));
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { _ = self.stop(Duration::ZERO).await })
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        self.process.kill();
        self.tasks.iter().for_each(AbortHandle::abort);
    }
}

async fn write(mut stdin: ChildStdin, outgoing: Arc<Outgoing>) {
    let mut batch = Vec::new();
    loop {
        std::mem::swap(&mut batch, &mut *lock(&outgoing.bytes));
        if !batch.is_empty() {
            if stdin.write_all(&batch).await.is_err() {
                return;
            }
            batch.clear();
        } else if outgoing.closed.load(Ordering::Relaxed) {
            return;
        } else {
            outgoing.changed.notified().await;
        }
    }
}

async fn read(
    mut stdout: ChildStdout,
    process: Arc<Process>,
    mut reader: impl Reader,
    _reading: watch::Sender<()>,
) {
    let mut decoder = Decoder::default();
    let mut chunk = Vec::with_capacity(64 << 10);
    let mut turn = None;
    // A child may hold the pipe open long after the server is gone.
    let mut abandoned = pin!(async {
        process.exited().await;
        sleep(LINGER).await;
    });
    loop {
        tokio::select! {
            read = stdout.read_buf(&mut chunk) => {
                let Ok(size @ 1..) = read else { break };
                decoder.push(&chunk, &mut reader);
                chunk.clear();
                if !reader.wants_more() {
                    return process.kill();
                }
                if decoder.held() < LARGE_MESSAGE {
                    turn = None;
                } else if turn.is_none() {
                    turn = LARGE_READERS.acquire().await.ok();
                }
                if size >= LONG_READ {
                    yield_now().await;
                }
            }
            () = stall(&process), if decoder.held() > 0 => { decoder.stalled(&mut reader); turn = None; }
            () = &mut abandoned => break,
        }
    }
    let status = timeout(4 * LINGER, process.exited()).await.ok();
    decoder.finish(process.was_signalled(), &mut reader);
    reader.ended(status, process.final_log().await);
}

/// On a busy machine a correct server may be held up between a message and its newline.
async fn stall(process: &Process) {
    for _ in 0..6 {
        sleep(STALL).await;
        if !process.is_working() {
            return;
        }
    }
}
