//! A live server for calls that a test makes itself.

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::finding::{Findings, Severity};
use crate::outcome::Report;
use crate::protocol::Surface;
use crate::report::terminal;
use crate::run::{Run, Survey};
use crate::session::{Reply, Session};
use crate::text::visible;
use crate::{runner, snapshot};

/// A session in which every byte is judged. Dropping it kills the server.
///
/// Results come without `resultType`, cache hints and the like, so one snapshot serves every revision.
pub struct Connection {
    run: Run,
    session: Session,
    surface: Surface,
    strict: bool,
    /// Those that have already failed a request, or did not have to.
    earlier: Findings,
}

impl Connection {
    pub(super) async fn open(run: Run, strict: bool) -> Result<Self> {
        match runner::connect(&run).await {
            Some((session, surface)) => Ok(Self {
                run,
                session,
                surface,
                strict,
                earlier: Findings::default(),
            }),
            None => Err(
                Report::new(strict, vec![runner::finish(&run, &Survey::default()).await]).into(),
            ),
        }
    }

    /// What the server listed when it started.
    pub fn surface(&self) -> &Surface {
        &self.surface
    }

    /// Calls a tool. A result with `isError` is still `Ok`.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
            .await
    }

    /// Reads a resource.
    pub async fn read(&self, uri: &str) -> Result<Value> {
        self.request("resources/read", json!({"uri": uri})).await
    }

    /// Sends any request. It fails on a protocol error, and when the server has broken a rule since the last one.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value> {
        let reply = self.session.request(method, params).await;
        let findings = runner::finished_findings(&self.run);
        let failing = if self.strict {
            Severity::Warning
        } else {
            Severity::Error
        };
        let fault = findings
            .first()
            .filter(|finding| finding.severity >= failing)
            .map(terminal::diagnostic);
        self.earlier.extend(findings);
        match (fault, reply) {
            (Some(fault), _) => Err(Error::new(anstream::adapter::strip_str(&fault).to_string())),
            (None, Reply::Result(result)) => Ok(snapshot::without_plumbing(&result)),
            (None, failure) => Err(Error::new(visible(
                &self.run.secrets.mask(&format!("{method}: {failure}")),
            ))),
        }
    }

    /// Stops the server, and reports on the whole session and on its exit.
    pub async fn close(self) -> Report {
        self.session.close().await;
        self.run.findings.extend(self.earlier.take());
        let survey = Survey {
            modern: Some(self.surface),
            legacy: None,
        };
        Report::new(self.strict, vec![runner::finish(&self.run, &survey).await])
    }
}
