//! Log notifications.

use serde_json::Value;

use super::{Context, Scene, capabilities};
use crate::protocol::shapes::LOG_LEVELS;
use crate::protocol::{self, meta};
use crate::registry::rule;

rule!(pub(super) BAD_MESSAGE = "logging/bad-message", Error, ["logging/message-shape"],
    what: "A log message has no `data`, or a level that MCP does not have.",
    why: "Clients drop it, and some raise an error. The levels are those of syslog, so there is no \"warn\" or \"trace\".",
    fix: "send {\"level\": \"warning\", \"data\": ...}, with a level from debug to emergency");

rule!(UNREQUESTED = "logging/unrequested", Warning, ["logging/opt-in-only", "logging/request-scoped"],
    what: "In revision 2026-07-28, a log message is sent while no open request asks for logs.",
    why: "Logs belong to a request that names a level in `_meta`. Other clients do not expect them. In TypeScript SDK 2, `server.sendLoggingMessage` has this fault and `ctx.mcpReq.log` does not.",
    fix: "log only while serving a request with `io.modelcontextprotocol/logLevel`; otherwise write to stderr");

rule!(BELOW_LEVEL = "logging/below-level", Warning, ["logging/level-respected", "logging/level-respected-legacy"],
    what: "A log message is less severe than the level that the client set.",
    why: "The user cannot quiet the server.",
    fix: "drop messages below the client's level");

const METHOD: &str = "notifications/message";

fn rank(level: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|name| level == name)
}

#[derive(Default)]
pub(super) struct Logging {
    /// The level that `logging/setLevel` is known to have set.
    level: Option<usize>,
    open_settings: usize,
    /// Settings were open side by side, so their order is unknown.
    raced: bool,
    /// A log message from before the capabilities were known.
    early: Option<String>,
}

impl Logging {
    pub(super) fn sent(&mut self, message: &Value) {
        if protocol::method(message) == "logging/setLevel" {
            self.level = None;
            self.raced = self.open_settings > 0;
            self.open_settings += 1;
        }
    }

    pub(super) fn answered(&mut self, request: &Value, result: &Value) {
        if protocol::method(request) == "logging/setLevel" {
            self.open_settings = self.open_settings.saturating_sub(1);
            self.level =
                rank(&request["params"]["level"]).filter(|_| result.is_object() && !self.raced);
        }
    }

    pub(super) fn judge(&mut self, scene: &Scene, params: &Value) {
        if scene.known_revision.is_none() {
            self.early.get_or_insert_with(|| scene.excerpt(scene.raw));
            return;
        }
        let Some(level) = rank(&params["level"]) else {
            return;
        };
        let mut threshold = self.level;
        if scene.is_modern() {
            // On stdio a log names no request, so any open one may have asked for it.
            let asked = scene
                .ledger
                .exchanges()
                .filter_map(|open| open.meta().get(meta::LOG_LEVEL));
            let mut asked = asked.map(|level| rank(level).unwrap_or(0)).peekable();
            threshold = asked.peek().copied();
            threshold = asked.find(|&wanted| wanted <= level).or(threshold);
            if threshold.is_none() && !scene.ledger.forgetful {
                return scene.report(
                    UNREQUESTED.finding("the server sent a log message that no request asked for"),
                );
            }
        }
        capabilities::undeclared(scene, METHOD, "/logging");
        if let Some(threshold) = threshold.filter(|&threshold| level < threshold) {
            let (level, threshold) = (LOG_LEVELS[level], LOG_LEVELS[threshold]);
            let message =
                format!("the server logged at {level}, though the client asked for {threshold}");
            scene.report(BELOW_LEVEL.finding(message));
        }
    }

    pub(super) fn finish(&mut self, context: &Context) {
        if let Some(early) = self.early.take() {
            capabilities::undeclared(
                &Scene::new(context, early.as_bytes(), None),
                METHOD,
                "/logging",
            );
        }
    }
}
