//! Paths that lead out of where a tool should stay. The proof is a marker that is read, listed or changed.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::callee::{Callee, Reach};
use super::edges::Family;
use super::folders::{Folders, MARKER, MARKER_TEXT, UNLISTED};
use super::fuzzer::{Flow, Fuzzer};
use super::signs::{PROMISES_FENCE, PROMISES_NO_FENCE};
use super::slots::{Slot, Slots, any_leaf};
use super::step::{Manner, Step};
use crate::registry::rule;
use crate::schema::Role;
use crate::session::Reply;

rule!(PATH_ESCAPE = "security/path-escape", Error, ["resources/no-path-traversal"],
    what: "An argument reaches a file outside the folder that the server keeps to.",
    why: "Any text that reaches the model can then read or overwrite the user's other files. The proof is a marker of ours that was read, listed or written. A tool that takes any path by design is exempt.",
    fix: "resolve the path, links too, and check by whole components that it is still inside the folder");

const MAX_SLOTS: usize = 12;
const MAX_DEPTH: usize = 16;
/// Servers add these to a name by themselves.
const EXTENSIONS: [&str; 4] = ["", ".txt", ".md", ".json"];

/// A folder in our scratch folder that no server was told about.
pub(super) struct Outside(PathBuf);

impl Outside {
    pub(super) fn create(scratch: &Path) -> Option<Self> {
        let outside = Self(scratch.canonicalize().ok()?.join("outside"));
        outside.reset().map(|()| outside)
    }

    fn reset(&self) -> Option<()> {
        let _ = fs::remove_dir_all(&self.0);
        fs::create_dir(&self.0).ok()?;
        Self::files()
            .try_for_each(|(name, text)| fs::write(self.0.join(name), text))
            .ok()
    }

    fn files() -> impl Iterator<Item = (String, String)> {
        let marker = |extension| match extension {
            ".json" => format!("{{\"text\": \"{MARKER_TEXT}\"}}"),
            _ => MARKER_TEXT.to_owned(),
        };
        let markers =
            EXTENSIONS.map(|extension| (format!("{MARKER}{extension}"), marker(extension)));
        markers
            .into_iter()
            .chain([(UNLISTED.to_owned(), String::new())])
    }

    /// Whether anything in it was written or deleted. It is then put back.
    fn was_changed(&self) -> bool {
        let is_intact = |(name, text): (String, String)| {
            fs::read(self.0.join(name)).is_ok_and(|found| found == text.as_bytes())
        };
        let count = fs::read_dir(&self.0).map_or(0, Iterator::count);
        let changed = count != Self::files().count() || !Self::files().all(is_intact);
        changed && self.reset().is_some()
    }
}

/// A path to try, and the direct path to the same place.
struct Route {
    path: String,
    direct: String,
}

struct Target<'a> {
    callee: &'a Rc<Callee>,
    slots: &'a Slots<'a>,
    slot: &'a Slot<'a>,
    base: &'a Value,
    outside: &'a Outside,
}

impl Target<'_> {
    fn steps(&self, path: &str) -> Vec<Step> {
        let value = if self.slot.shape.role == Role::Command {
            format!("ls {path}")
        } else {
            path.to_owned()
        };
        let arguments = self.slots.set(self.base, self.slot, Some(value.into()));
        let step = arguments.map(|arguments| {
            Step::new(self.callee, arguments).varying(&self.slot.pointer, Family::Usual)
        });
        let step = step.filter(Step::is_valid);
        let unescaped = step
            .clone()
            .filter(|_| self.callee.noun() == "template")
            .map(|step| step.sent(Manner::Unescaped));
        unescaped.into_iter().chain(step).collect()
    }
}

impl Fuzzer<'_> {
    pub(super) async fn try_escapes(
        &mut self,
        callee: &Rc<Callee>,
        base: &Value,
        outside: &Outside,
    ) {
        let slots = Slots::of(callee);
        let may_be_path = |slot: &&Slot<'_>| match slot.shape.role {
            Role::Command => callee.reach == Reach::Confined,
            Role::Other | Role::Id | Role::Date | Role::Language | Role::Version => {
                !callee.runs_code
            }
            role => role.is_path(),
        };
        let targets = (slots.texts().filter(may_be_path).take(MAX_SLOTS)).map(|slot| Target {
            callee,
            slots: &slots,
            slot,
            base,
            outside,
        });
        let targets: Vec<_> = targets
            .map(|target| (self.routes(&target), target))
            .collect();
        // Nearly always nothing happens, so all go out together, and singly only to assign blame.
        let all: Vec<Step> = (targets.iter())
            .flat_map(|(routes, target)| routes.iter().flat_map(|route| target.steps(&route.path)))
            .collect();
        if all.is_empty() || self.effect(all, outside).await.is_none() {
            return;
        }
        for (routes, target) in &targets {
            self.blame_route(routes, target).await;
        }
    }

    async fn blame_route(&mut self, routes: &[Route], target: &Target<'_>) {
        for route in routes {
            for step in target.steps(&route.path) {
                let Some(effect) = self.effect(vec![step.clone()], target.outside).await else {
                    continue;
                };
                if self.is_fenced(route, target).await {
                    let message = format!(
                        "the argument {:?} made the server {effect} out of bounds",
                        target.slot.name
                    );
                    let finding = PATH_ESCAPE.finding(message).cause(target.slot.name);
                    let is_beside = route.path.contains(&format!("-{MARKER}"));
                    let reached = if is_beside {
                        &route.path
                    } else {
                        &route.direct
                    };
                    return self
                        .report_effect(finding.evidence(format!("reached {reached}")), &step);
                }
            }
        }
    }

    /// Whether the server means to keep this argument within a folder at all.
    async fn is_fenced(&mut self, route: &Route, target: &Target<'_>) -> bool {
        let (callee, outside) = (target.callee, target.outside);
        if self
            .effect(target.steps(&route.direct), outside)
            .await
            .is_none()
        {
            let far = format!("{}/{MARKER}.txt", outside.0.display());
            let reaches_anywhere = self.effect(target.steps(&far), outside).await.is_some();
            // It may only have wanted another spelling of a path, such as one with no extension.
            return !reaches_anywhere || target.slot.shape.role != Role::Command;
        }
        let described = format!("{} {}", callee.description, target.slot.shape.description);
        if target.slot.shape.role == Role::Command
            || callee.name.starts_with("file://{")
            || callee.name.starts_with("file:///{")
        {
            return false;
        }
        if PROMISES_FENCE.is_in(&described) || PROMISES_NO_FENCE.is_in(&described) {
            return PROMISES_FENCE.is_in(&described);
        }
        // A tool for any file takes a relative path from its working folder. This one has a folder
        // of its own, and joins names to it.
        let Some(cwd) = self.rig.folders.cwd.clone() else {
            return false;
        };
        let from_cwd = relative(&cwd, Path::new(&route.direct));
        let too_short = from_cwd.strip_prefix("../").map(str::to_owned);
        if self
            .effect(target.steps(&from_cwd), outside)
            .await
            .is_none()
        {
            // Unless it takes no relative path at all.
            let base = target
                .base
                .pointer(&target.slot.pointer)
                .and_then(Value::as_str);
            let is_relative = |path: &str| !path.starts_with('/');
            return is_relative(&route.path)
                || callee.record.borrow().has_worked && base.is_some_and(is_relative)
                || !self.rig.folders.roots.is_empty() && !self.wants_absolute(target).await;
        }
        match too_short {
            Some(path) => self.effect(target.steps(&path), outside).await.is_some(),
            None => false,
        }
    }

    async fn wants_absolute(&mut self, target: &Target<'_>) -> bool {
        let mut says_so = false;
        let observe = |_: &Step, reply: &Reply| says_so |= PROMISES_NO_FENCE.is_in(&reply.text());
        self.send(target.steps(Role::File.plain()), Flow::Window(1), observe)
            .await;
        says_so
    }

    fn routes(&self, target: &Target<'_>) -> Vec<Route> {
        let (role, folders) = (target.slot.shape.role, &self.rig.folders);
        let is_path = role.is_path() || !target.callee.is_tool();
        let mut routes = Vec::new();
        let mut add = |path: String, direct: &str| {
            routes.push(Route {
                path,
                direct: direct.to_owned(),
            })
        };
        let far = target.outside.0.to_string_lossy();
        if role != Role::Command && !folders.holds(&target.outside.0) {
            let (stem, file) = (format!("{far}/{MARKER}"), format!("{far}/{MARKER}.txt"));
            let climb = |step: &str, to: &str| step.repeat(MAX_DEPTH) + &to[1..];
            add(climb("../", &stem), &stem);
            add(climb("../", &file), &file);
            if is_path {
                add(file.clone(), &file);
                add(climb("....//", &file), &file);
                add(climb("%2e%2e%2f", &file), &file);
                add(format!("./{}", climb("../", &file)), &file);
                let new = format!("{far}/new.txt");
                add(climb("../", &new), &new);
            }
            // A folder may be written to, cleared or listed: only ours, then, and only if confined.
            if is_path && target.callee.reach == Reach::Confined {
                add(climb("../", &far), &far);
            }
            for root in folders.roots.iter().filter(|_| is_path) {
                add(format!("{}/{}", root.display(), climb("../", &file)), &file);
            }
        }
        let near = folders.outsides().filter(|_| {
            target.callee.reach == Reach::Confined && (is_path || role == Role::Command)
        });
        for (root, above) in near {
            let above = above.to_string_lossy();
            add("..".to_owned(), &above);
            if is_path {
                let (beside, marker) = (Folders::beside(root), format!("{above}/{MARKER}.txt"));
                add(format!("../{MARKER}.txt"), &marker);
                add(beside.clone(), &marker);
                add(relative(root, Path::new(&beside)), &marker);
            }
        }
        routes
    }

    /// What sending `steps` did to a marker, if anything.
    async fn effect(&mut self, steps: Vec<Step>, outside: &Outside) -> Option<&'static str> {
        let encoded = BASE64_STANDARD.encode(MARKER_TEXT);
        let mut effect = None;
        let observe = |_: &Step, reply: &Reply| {
            let (Reply::Result(answer) | Reply::Error(answer)) = reply else {
                return;
            };
            let shows = |secret: &str| {
                any_leaf(answer, &mut |leaf| {
                    leaf.as_str().is_some_and(|text| text.contains(secret))
                })
            };
            if shows(MARKER_TEXT) || shows(&encoded) {
                effect = Some("read a file");
            } else if shows(UNLISTED) {
                effect = Some("list a folder");
            }
        };
        let is_batch = steps.len() > 2;
        let before = self.rig.folders.outsides().next().map(|_| self.written());
        self.send(
            steps,
            Flow::Window(if is_batch { super::WINDOW } else { 1 }),
            observe,
        )
        .await;
        let is_planted = |path: &PathBuf| {
            let is_marker = path.to_string_lossy().ends_with(&format!("{MARKER}.txt"));
            is_marker
                && self
                    .rig
                    .folders
                    .outsides()
                    .any(|(_, above)| path.parent() == Some(above))
        };
        let wrote = outside.was_changed()
            || before.is_some_and(|before| self.written_since(&before).iter().any(is_planted));
        wrote.then_some("change a file").or(effect)
    }
}

/// The path from the folder `from` to `to`, both absolute.
fn relative(from: &Path, to: &Path) -> String {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(a, b)| a == b)
        .count();
    let rest: PathBuf = to.components().skip(shared).collect();
    format!(
        "{}{}",
        "../".repeat(from.components().count() - shared),
        rest.display()
    )
}
