//! Which tools may be called with generated arguments, and where.

use serde_json::Value;
use wildmatch::WildMatch;

use super::Run;
use crate::lock;
use crate::sandbox::Sandbox;
use crate::schema;
use crate::session::Lost;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Permission {
    Any,
    /// No hostile and no invalid values.
    OrdinaryOnly,
    /// Why not, and how to change that.
    Refused(String),
}

pub(super) struct Confining {
    sandbox: Option<Sandbox>,
    has_started: bool,
    /// Set when the server does not start inside. Until the sandbox is dropped, confined launches then fail,
    /// so that no call that was permitted for the sandbox is made outside it.
    failure: Option<Lost>,
}

impl Confining {
    pub(super) fn new(sandbox: Option<Sandbox>) -> Self {
        Self {
            sandbox,
            has_started: false,
            failure: None,
        }
    }
}

impl Run {
    pub(crate) fn sandbox(&self) -> Option<Sandbox> {
        lock(&self.confining).sandbox
    }

    pub(crate) fn permission(&self, tool: &Value) -> Permission {
        let name = tool["name"].as_str().unwrap_or_default();
        let matches =
            |globs: &[String]| globs.iter().any(|glob| WildMatch::new(glob).matches(name));
        let refused = |why: &str| Permission::Refused(why.to_owned());
        if matches(&self.settings.skip) {
            refused("--skip names it")
        } else if tool["execution"]["taskSupport"] == "required" {
            refused("it runs only as a task, which mcp-check does not start")
        } else if ends_processes(tool) {
            refused("its job is to end a process; call it in a scenario")
        } else if self.sandbox().is_some() || matches(&self.settings.allow) {
            Permission::Any
        } else if tool["annotations"]["readOnlyHint"] == true
            && tool["annotations"]["destructiveHint"] != true
        {
            Permission::OrdinaryOnly
        } else {
            refused(
                "there is no sandbox and it is not marked readOnlyHint; --allow NAME calls it for real",
            )
        }
    }

    pub(super) fn sandbox_failure(&self) -> Option<Lost> {
        lock(&self.confining).failure.clone()
    }

    pub(super) fn started_in_sandbox(&self) {
        lock(&self.confining).has_started = true;
    }

    /// False if the server has started inside before, so that the sandbox is not to blame.
    pub(super) fn blame_sandbox(&self, why: &Lost) -> bool {
        let mut confining = lock(&self.confining);
        if !confining.has_started {
            confining.failure.get_or_insert_with(|| why.clone());
        }
        !confining.has_started
    }

    /// If the server did not start inside, goes on without a sandbox and says why. No driver may be running.
    pub(crate) fn drop_failed_sandbox(&self) -> Option<Lost> {
        let mut confining = lock(&self.confining);
        let failure = confining.failure.take()?;
        confining.sandbox = None;
        Some(failure)
    }
}

/// A correct `shutdown` tool would look like a crash, and a made-up pid could hit a real process.
fn ends_processes(tool: &Value) -> bool {
    let description = tool["description"]
        .as_str()
        .unwrap_or_default()
        .to_lowercase();
    let is_about_processes =
        description.is_empty() || description.contains("server") || description.contains("process");
    let name = schema::words(tool["name"].as_str().unwrap_or_default());
    let ends = name.iter().any(|word| {
        matches!(
            &**word,
            "shutdown" | "quit" | "restart" | "kill" | "terminate"
        )
    });
    let takes_pid = tool["inputSchema"]["properties"].get("pid").is_some()
        && tool["annotations"]["readOnlyHint"] != true;
    (ends && is_about_processes) || takes_pid
}
