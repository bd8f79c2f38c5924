//! The process behind `--url URL -- COMMAND`: started, watched, restarted and stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use humantime::format_duration;
use tokio::net::TcpStream;
use tokio::process::ChildStdin;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::failures;
use crate::registry::rule;
use crate::run::Run;
use crate::session::{Exit, death};
use crate::target::Command;
use crate::transport::http::Client;
use crate::transport::process::{self, Process};
use crate::{platform, start};

const POLL: Duration = Duration::from_millis(5);
/// How long a launcher may outlive its server, and a port the process that had it.
const AFTERMATH: Duration = Duration::from_secs(2);
/// The sessions that find the eras run side by side.
const FIRST_SESSIONS: u32 = 2;

rule!(EXPOSED = "http/listens-beyond-loopback", Warning, ["http/binds-loopback"],
    what: "A server that mcp-check started listens on more than the loopback interface.",
    why: "Anyone on the same network can call its tools. Inside a container this is right.",
    fix: "bind to 127.0.0.1, and make a wider address something that the user must ask for");
rule!(NEVER_LISTENS = "http/never-listens", Error, [],
    what: "The command keeps running, but nothing listens at the URL.",
    why: "No client can connect. It serves another port or stdio, or it is slow to start.",
    fix: "make the command serve HTTP on the URL's port; if it is only slow, raise --start-timeout");

/// While a session holds it, the server is not restarted.
pub(super) type Lease = Option<OwnedSemaphorePermit>;

pub(super) struct Server {
    leases: Arc<Semaphore>,
    leased: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Option<Running>,
    has_run: bool,
    /// Why it did not start.
    failure: Option<String>,
}

struct Running {
    process: Process,
    /// Many servers take the end of stdin as the order to exit.
    stdin: ChildStdin,
    is_death_reported: bool,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            leases: Arc::new(Semaphore::new(FIRST_SESSIONS as usize)),
            leased: AtomicUsize::new(0),
            state: Mutex::default(),
        }
    }
}

impl Server {
    /// Later sessions get the process to themselves, so that a crash is blamed on the right one.
    pub(super) async fn lease(
        &self,
        run: &Run,
        command: &Command,
        client: &Client,
        must_restart: impl FnOnce() -> bool,
        fresh: bool,
    ) -> Result<Lease, String> {
        let is_first = self.leased.fetch_add(1, Ordering::Relaxed) < FIRST_SESSIONS as usize;
        let share = if is_first && !fresh {
            1
        } else {
            FIRST_SESSIONS
        };
        let lease = Arc::clone(&self.leases)
            .acquire_many_owned(share)
            .await
            .ok();
        let mut state = self.state.lock().await;
        let has_exited = state
            .running
            .as_ref()
            .is_some_and(|it| it.process.status().is_some());
        if must_restart() || fresh || has_exited {
            state.stop(run).await;
            client.reconnect();
        }
        if state.running.is_none() && state.failure.is_none() {
            match launch(run, command, client, state.has_run).await {
                Ok(running) => (state.running, state.has_run) = (Some(running), true),
                Err(why) => state.failure = Some(why),
            }
        }
        state.failure.clone().map_or(Ok(lease), Err)
    }

    /// After a broken connection: how the process ended, if it has, and whether that is news.
    pub(super) async fn death(&self, url: &Url) -> Option<(Exit, bool)> {
        let mut state = self.state.lock().await;
        let running = state.running.as_mut()?;
        let exited = || running.process.exited();
        if timeout(10 * POLL, exited()).await.is_err() && !is_listening(url).await {
            let _ = timeout(AFTERMATH, exited()).await;
        }
        let exit = exit(&running.process).await?;
        Some((
            exit,
            !std::mem::replace(&mut running.is_death_reported, true),
        ))
    }

    pub(super) async fn stop(&self, run: &Run) {
        self.state.lock().await.stop(run).await;
    }
}

impl State {
    async fn stop(&mut self, run: &Run) {
        let Some(running) = self.running.take() else {
            return;
        };
        if let Some(exit) = exit(&running.process)
            .await
            .filter(|_| !running.is_death_reported)
        {
            run.report(failures::exited(run, &exit));
        }
        running
            .process
            .stop(|| drop(running.stdin), Duration::ZERO)
            .await;
    }
}

async fn exit(process: &Process) -> Option<Exit> {
    Some(Exit {
        status: Some(process.status()?),
        log: process.final_log().await,
    })
}

/// An error has been reported.
async fn launch(
    run: &Run,
    command: &Command,
    client: &Client,
    has_run: bool,
) -> Result<Running, String> {
    let give_up = |why: String| {
        run.give_up(&why);
        why
    };
    let address = address(&client.url);
    if !client.is_local {
        return Err(give_up(format!(
            "with a command, the URL must be on loopback, and {address} is not"
        )));
    }
    let began = Instant::now();
    while is_listening(&client.url).await {
        if !has_run || began.elapsed() > AFTERMATH {
            return Err(give_up(format!(
                "something already listens on {address}; stop it, pick another port, or leave out the command to check what is there"
            )));
        }
    }
    let spawned = Process::spawn(process::prepare(command));
    let (process, stdin, stdout) =
        spawned.map_err(|error| give_up(start::cannot_spawn(command, &error)))?;
    tokio::spawn(process.drain(stdout));
    let limit = run.settings.start_timeout;
    while !is_listening(&client.url).await {
        let finding = if let Some(exit) = exit(&process).await {
            start::exited(run, &exit)
        } else if began.elapsed() > limit {
            let message = format!(
                "nothing listened on {address} after {}",
                format_duration(limit)
            );
            NEVER_LISTENS
                .finding(message)
                .evidence(death::tail(&run.secrets.mask(&process.log())))
        } else {
            sleep(POLL).await;
            continue;
        };
        let why = finding.message.clone();
        run.report(finding);
        process.stop(|| drop(stdin), Duration::ZERO).await;
        return Err(why);
    }
    if !has_run {
        check_binding(run, &client.url);
    }
    Ok(Running {
        process,
        stdin,
        is_death_reported: false,
    })
}

fn check_binding(run: &Run, url: &Url) {
    let addresses = platform::listening_addresses(url.port_or_known_default().unwrap_or_default());
    if addresses.is_empty() {
        run.skip(
            "loopback binding",
            "this system does not show who listens on the port",
        );
    }
    if let Some(address) = addresses.iter().find(|address| !address.is_loopback()) {
        run.report(EXPOSED.finding(format!(
            "the server listens on {address}, not on loopback alone"
        )));
    }
}

fn address(url: &Url) -> String {
    let port = url.port_or_known_default().unwrap_or_default();
    format!("{}:{port}", url.host_str().unwrap_or_default())
}

pub(super) async fn is_listening(url: &Url) -> bool {
    let Ok(Ok(stream)) = timeout(AFTERMATH, TcpStream::connect(address(url))).await else {
        return false;
    };
    // A port forwarder accepts before its server is up, and then hangs up at once.
    timeout(POLL, stream.peek(&mut [0])).await.map_or(true, |read| read.is_ok_and(|size| size > 0))
        // A socket can connect to itself if the port is one that the system hands out.
        && stream.local_addr().ok() != stream.peer_addr().ok()
}
