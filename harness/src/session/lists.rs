//! Walking every page of a list, and gathering a server's surface.

use std::collections::HashSet;
use std::hash::BuildHasher;

use serde_json::{Value, json};

use super::{Lost, Reply, Session};
use crate::finding::{Finding, Severity};
use crate::protocol::{ListKind, Surface, code, meta};
use crate::registry::rule;
use crate::text::counted;

const MAX_PAGES: usize = 10_000;
const MAX_BYTES: usize = 24 << 20;

fn max_items(kind: ListKind) -> usize {
    match kind {
        ListKind::Resources => 100_000,
        _ => 10_000,
    }
}

rule!(ENDLESS_PAGES = "pagination/endless", Error, ["pagination/terminates"],
    what: "Following `nextCursor` never reaches a last page.",
    why: "Clients loop, or give up on the list. A page that comes again under the same cursor is an error; \
          a list cut off at 10,000 pages, 24 MiB or 10,000 items (100,000 resources) is a warning.",
    fix: "leave `nextCursor` out of the last page; an empty string is a real cursor");

rule!(LIST_REFUSED = "capability/list-refused", Error,
    ["tools/list-answered", "tools/list-answered-legacy", "resources/list-answered",
     "resources/list-answered-legacy", "prompts/list-answered", "prompts/list-answered-legacy"],
    what: "The server declares tools, resources or prompts, but answers their list, or a later page of it, with an error.",
    why: "Clients list what is declared as they connect, and some drop the server when that fails. \
          Lacking only `resources/templates/list` is a note.",
    fix: "answer the list method, with an empty list if need be, or do not declare the capability");

impl Session {
    /// The items of every page. `Err` if the first page is no result.
    pub(crate) async fn list(&self, kind: ListKind) -> Result<Vec<Value>, Reply> {
        let mut items = Vec::new();
        let mut seen = HashSet::new();
        let mut params = json!({});
        let findings = self.0.inbox.findings();
        let is_cut_off = |found: &Finding| {
            found.rule == ENDLESS_PAGES.id
                && found.severity == Severity::Warning
                && found.subject == kind.method()
        };
        if self.0.inbox.run().findings.any(is_cut_off) {
            return Err(Reply::Lost(Lost::Other(
                "the list is too long to follow again".to_owned(),
            )));
        }
        let mut bytes = 0;
        for page in 1.. {
            let pending = self.start(kind.method(), params);
            let request = pending.request().clone();
            let mut result = match pending.await {
                Reply::Result(result) => result,
                reply if page == 1 => return Err(reply),
                Reply::Lost(_) => break,
                refusal => {
                    let message = format!(
                        "{} refuses the cursor that its previous page gave",
                        kind.method()
                    );
                    let finding = LIST_REFUSED
                        .finding(message)
                        .help("accept every cursor that you give out");
                    findings.add(
                        finding
                            .about(&request)
                            .evidence(refusal.to_string())
                            .revision(self.revision()),
                    );
                    break;
                }
            };
            let mut listed = match result.get_mut(kind.field()).map(Value::take) {
                Some(Value::Array(listed)) => listed,
                _ => Vec::new(),
            };
            let count = items.len() + listed.len();
            let cursor = result["nextCursor"].as_str();
            if cursor.is_none() && count <= max_items(kind) {
                items.append(&mut listed);
                break;
            }
            bytes += listed
                .iter()
                .map(|item| item.to_string().len())
                .sum::<usize>();
            let keys: Vec<_> = listed
                .iter()
                .map(|item| item[kind.key()].as_str())
                .collect();
            let is_too_long = count > max_items(kind) || page == MAX_PAGES || bytes > MAX_BYTES;
            let endless = match cursor {
                Some(cursor) if !seen.insert(seen.hasher().hash_one((cursor, keys))) => {
                    ENDLESS_PAGES.finding(format!(
                        "{} gives the same page and the cursor {cursor:?} again and again",
                        kind.method()
                    ))
                }
                Some(cursor) if !is_too_long => {
                    items.append(&mut listed);
                    params = json!({"cursor": cursor});
                    continue;
                }
                _ => {
                    items.append(&mut listed);
                    items.truncate(max_items(kind));
                    let message = format!(
                        "{} is too long to follow: {} with {count} items and {} MiB so far",
                        kind.method(),
                        counted(page, "page"),
                        bytes >> 20
                    );
                    ENDLESS_PAGES.finding(message).severity(Severity::Warning)
                }
            };
            findings.add(endless.about(&request).revision(self.revision()));
            // What an endless list repeats would be reported as duplicates.
            let mut keys = HashSet::new();
            items.retain(|item| keys.insert(item[kind.key()].to_string()));
            break;
        }
        Ok(items)
    }

    /// Lists all that the server declared.
    pub(crate) async fn surface(&self) -> Surface {
        let greeting = self.greeting();
        let declared = |kind: ListKind| {
            let is_declared = !greeting["capabilities"][kind.capability()].is_null();
            async move {
                if is_declared {
                    self.declared_list(kind).await
                } else {
                    Vec::new()
                }
            }
        };
        // One after the other, so that a crash or a stray line is blamed on the right list.
        let tools = declared(ListKind::Tools).await;
        let resources = declared(ListKind::Resources).await;
        let templates = declared(ListKind::Templates).await;
        let prompts = declared(ListKind::Prompts).await;
        Surface {
            revision: self.revision(),
            info: greeting
                .get("serverInfo")
                .unwrap_or(&greeting["_meta"][meta::SERVER_INFO])
                .clone(),
            capabilities: greeting["capabilities"].clone(),
            instructions: greeting["instructions"].as_str().map(str::to_owned),
            tools,
            resources,
            templates,
            prompts,
        }
    }

    async fn declared_list(&self, kind: ListKind) -> Vec<Value> {
        self.list(kind).await.unwrap_or_else(|reply| {
            if !reply.is_lost() {
                let message = format!(
                    "the server declares `{}` but refuses {}",
                    kind.capability(),
                    kind.method()
                );
                let mut finding = LIST_REFUSED
                    .finding(message)
                    .subject(kind.method())
                    .evidence(reply.to_string());
                if kind == ListKind::Templates && reply.code() == Some(code::METHOD_NOT_FOUND) {
                    finding = finding.severity(Severity::Note);
                }
                self.0
                    .inbox
                    .findings()
                    .add(finding.revision(self.revision()));
            }
            Vec::new()
        })
    }
}
