//! Starting a session with the server.

use std::path::PathBuf;
use std::sync::Arc;

use super::Run;
use crate::finding::Findings;
use crate::http;
use crate::protocol::Revision;
use crate::session::{Client, Inbox, Intent, Link, Lost, Reply, Session};
use crate::target::{Command, Target};
use crate::transport::process;
use crate::transport::stdio::Stdio;
use crate::{lock, start};

#[derive(Clone, Default)]
pub(crate) struct Launch {
    /// In the run's sandbox, if it has one.
    pub(crate) sandboxed: bool,
    /// Variables on top of the user's.
    pub(crate) env: Vec<(String, String)>,
    pub(crate) cwd: Option<PathBuf>,
    /// Switch Python's buffering off, so that a `print` shows at once.
    pub(crate) unbuffered: bool,
    pub(crate) client: Client,
    /// A collector in place of the run's.
    pub(crate) findings: Option<Findings>,
    /// Over HTTP, restart the server if we started it.
    pub(crate) fresh: bool,
    /// With [`Run::open`]: also check that the server starts from another folder and in another time zone.
    pub(crate) elsewhere: bool,
}

impl Launch {
    pub(crate) fn elsewhere() -> Self {
        Self {
            elsewhere: true,
            ..Self::default()
        }
    }

    pub(crate) fn sandboxed() -> Self {
        Self {
            sandboxed: true,
            ..Self::default()
        }
    }
}

impl Run {
    /// A session that has been greeted. The server may have agreed to another legacy revision.
    /// If it dies or stays silent, that is reported; a refusal of the revision is not.
    pub(crate) async fn open(&self, launch: Launch, revision: Revision) -> Result<Session, Lost> {
        if launch.elsewhere
            && let Some(session) = Box::pin(start::elsewhere(self, &launch, revision)).await
        {
            return Ok(session);
        }
        let confined = launch.sandboxed && self.sandbox().is_some();
        let mut opened = self.try_open(&launch, revision).await;
        if matches!(opened, Err(Lost::Exited(_))) {
            // Copies that start at the same moment may trip over one another's files.
            opened = self.try_open(&launch, revision).await;
        }
        match &opened {
            Ok(_) if confined => self.started_in_sandbox(),
            Err(why) if confined && self.blame_sandbox(why) => {}
            Err(why) => launch
                .findings
                .as_ref()
                .unwrap_or(&self.findings)
                .extend(start::relaunch_failed(revision, why)),
            Ok(_) => {}
        }
        opened
    }

    /// Like [`open`](Self::open), but a failure to start is the caller's to explain.
    pub(crate) async fn try_open(
        &self,
        launch: &Launch,
        revision: Revision,
    ) -> Result<Session, Lost> {
        let session = self.connect(launch, true).await?;
        let why = match session.greet(revision, Intent::Proper).await {
            Reply::Result(_) => {
                self.spoke(session.revision());
                return Ok(session);
            }
            Reply::Lost(why) => why,
            refusal => Lost::Other(format!(
                "the server refused revision {revision}: {}",
                refusal.text()
            )),
        };
        session.close().await;
        Err(why)
    }

    /// With `quiet_start`, nothing is reported about a server that dies or stays silent before its first answer.
    pub(crate) async fn connect(
        &self,
        launch: &Launch,
        quiet_start: bool,
    ) -> Result<Session, Lost> {
        let gate = Arc::clone(&lock(&self.gate));
        let permit = gate.acquire_owned().await.ok().into();
        let findings = launch.findings.as_ref().unwrap_or(&self.findings).clone();
        let inbox = Inbox::new(self, findings, launch.client.clone(), quiet_start);
        let Target::Command(command) = &self.target else {
            let wire = http::connect(self, inbox.clone(), launch.fresh)
                .await
                .map_err(Lost::Other)?
                .into();
            return Ok(Session::over(Link {
                inbox,
                wire,
                stdio: None,
                confinement: None,
                permit,
            }));
        };
        let mut prepared = process::prepare(&as_launched(command, launch));
        let sandbox = self.sandbox().filter(|_| launch.sandboxed);
        if let Some(why) = sandbox.and_then(|_| self.sandbox_failure()) {
            return Err(why);
        }
        let confinement = sandbox
            .map(|sandbox| sandbox.confine(&mut prepared, self.scratch()))
            .transpose();
        match confinement.and_then(|confinement| {
            Ok((
                Arc::new(Stdio::spawn(prepared, inbox.clone())?),
                confinement,
            ))
        }) {
            Ok((stdio, confinement)) => Ok(Session::over(Link {
                inbox,
                wire: stdio.clone(),
                stdio: Some(stdio),
                confinement,
                permit,
            })),
            Err(error) => {
                let explanation = start::cannot_spawn(command, &error);
                let why = Lost::Other(explanation.clone());
                if sandbox.is_none() || !self.blame_sandbox(&Lost::Other(error.to_string())) {
                    self.give_up(explanation);
                }
                Err(why)
            }
        }
    }
}

fn as_launched(command: &Command, launch: &Launch) -> Command {
    let mut command = launch
        .cwd
        .as_ref()
        .map_or_else(|| command.clone(), |cwd| command.moved_to(cwd));
    if launch.unbuffered {
        command
            .env
            .entry("PYTHONUNBUFFERED".to_owned())
            .or_insert_with(|| "1".to_owned());
    }
    command.env.extend(launch.env.iter().cloned());
    command
}
