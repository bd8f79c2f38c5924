//! Comparing the types, fixed values and alternatives that two schemas allow.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::branch::{self, Branch, covers};
use super::{Drift, Walk};
use crate::contract::change::brief;

const MAX_DEPTH: usize = 64;
const MAX_PAIRS: usize = 100_000;

type Likeness<'f> = &'f dyn Fn(&Branch<'_>, &Branch<'_>) -> bool;

impl<'s> Walk<'s, '_, '_> {
    pub(super) fn schemas(&mut self, path: &str, old: &'s Value, new: &'s Value, depth: usize) {
        let both_absent = old.is_null() && new.is_null();
        if both_absent || !self.seen.insert((old, new)) {
            return;
        }
        let within_limits = depth < MAX_DEPTH && self.seen.len() < MAX_PAIRS;
        let both = within_limits
            .then(|| branch::branches(old, self.roots.0).zip(branch::branches(new, self.roots.1)));
        let Some((before, after)) = both.flatten() else {
            if old != new {
                self.note(
                    path,
                    Drift::Unknown,
                    "changed, and is too intricate to compare",
                );
            }
            return;
        };
        let kinds = |branches: &[Branch<'s>]| {
            branches
                .iter()
                .map(|branch| branch.kind)
                .collect::<BTreeSet<_>>()
        };
        let (old_kinds, new_kinds) = (kinds(&before), kinds(&after));
        let exceeds = |some: &BTreeSet<&str>, others: &BTreeSet<&str>| {
            some.iter()
                .any(|kind| !others.iter().any(|other| covers(other, kind)))
        };
        if let Some(drift) = drift(
            exceeds(&old_kinds, &new_kinds),
            exceeds(&new_kinds, &old_kinds),
        ) {
            let listed = |kinds: &BTreeSet<&str>| match kinds.is_empty() {
                true => "nothing".to_owned(),
                false => Vec::from_iter(kinds.iter().copied()).join(" or "),
            };
            self.note(
                path,
                drift,
                &format!(
                    "was {} and is now {}",
                    listed(&old_kinds),
                    listed(&new_kinds)
                ),
            );
        }
        self.choices(path, &before, &after);
        self.alternatives(path, &before, &after, depth);
    }

    /// Fixed values are compared across alternatives, as `enum` is often written as `oneOf`.
    fn choices(&mut self, path: &str, before: &[Branch<'s>], after: &[Branch<'s>]) {
        let missing = |from: &[Branch<'s>], to: &[Branch<'s>]| -> Vec<String> {
            let listed: HashSet<&Value> = to.iter().filter_map(Branch::choices).flatten().collect();
            let fixed = |value: &Value| {
                let mut of_its_type = to
                    .iter()
                    .filter(|other| covers(other.kind, branch::kind_of(value)))
                    .peekable();
                of_its_type.peek().is_some() && of_its_type.all(|other| other.choices().is_some())
            };
            let values = from.iter().filter_map(Branch::choices).flatten();
            let values = values.filter(|value| !listed.contains(value) && fixed(value));
            Vec::from_iter(values.map(brief).collect::<BTreeSet<_>>())
        };
        for (values, drift, verb) in [
            (missing(before, after), Drift::Narrower, "can no longer be"),
            (missing(after, before), Drift::Wider, "can now also be"),
        ] {
            if !values.is_empty() {
                self.note(
                    path,
                    drift,
                    &format!("{verb} {}", crate::text::clip(&values.join(", "), 200)),
                );
            }
        }
    }

    /// Pairs each old alternative with the new one that is most like it.
    fn alternatives(
        &mut self,
        path: &str,
        before: &[Branch<'s>],
        after: &[Branch<'s>],
        depth: usize,
    ) {
        let related =
            |a: &Branch<'_>, b: &Branch<'_>| covers(a.kind, b.kind) || covers(b.kind, a.kind);
        let likeness: [Likeness<'_>; 4] = [
            &|a, b| {
                a.kind == b.kind
                    && a.tag() == b.tag()
                    && a.get("required") == b.get("required")
                    && a.get("$ref") == b.get("$ref")
            },
            &|a, b| a.kind == b.kind && a.tag() == b.tag(),
            &|a, b| {
                a.kind == b.kind && (before.len() == 1 || a.tag().is_none() || b.tag().is_none())
            },
            &|a, b| a.kind != b.kind && related(a, b),
        ];
        let (mut lost, mut gained) = (Vec::from_iter(before), Vec::from_iter(after));
        for alike in likeness {
            lost.retain(|old| {
                let position = gained.iter().position(|new| alike(old, new));
                position
                    .map(|position| self.branches(path, old, gained.remove(position), depth))
                    .is_none()
            });
        }
        for (left, others, drift, verb) in [
            (lost, after, Drift::Narrower, "lost"),
            (gained, before, Drift::Wider, "gained"),
        ] {
            // A whole type or a fixed value has been reported already.
            let mut left = left.into_iter().filter(|branch| branch.choices().is_none());
            if let Some(branch) =
                left.find(|branch| others.iter().any(|other| other.kind == branch.kind))
            {
                let tag = branch
                    .tag()
                    .map(|tag| format!(" ({})", brief(tag)))
                    .unwrap_or_default();
                self.note(
                    path,
                    drift,
                    &format!("{verb} an alternative of type {}{tag}", branch.kind),
                );
            }
        }
    }
}

fn drift(lost: bool, gained: bool) -> Option<Drift> {
    match (lost, gained) {
        (true, true) => Some(Drift::Unknown),
        (true, false) => Some(Drift::Narrower),
        (false, true) => Some(Drift::Wider),
        (false, false) => None,
    }
}
