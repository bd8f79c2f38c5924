//! The first calls: arguments that work for each callee, and the life of a thing from creation to
//! a second deletion.

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;

use super::boundary::filled;
use super::callee::{Callee, Reach, Verb};
use super::edges::is_duration;
use super::folders::SAMPLE;
use super::fuzzer::Fuzzer;
use super::memory::mentions;
use super::oracles::text_of;
use super::signs::CONFINEMENT;
use super::slots::{Slot, Slots, put};
use super::step::Step;
use crate::schema::{Kind, Range, Role, words};
use crate::session::Reply;

/// Calls spent on values that descriptions and error messages suggest.
const MAX_GUESSES: usize = 10;
const MAX_PRELUDE: usize = 6;
/// A first answer this slow may be a wait that an argument asked for.
const SLOW_START: Duration = Duration::from_millis(800);

impl Fuzzer<'_> {
    /// `callees` are in the order of their verbs.
    pub(super) async fn open(&mut self, callees: &[Rc<Callee>]) {
        let of =
            |verbs: &'static [Verb]| callees.iter().filter(|callee| verbs.contains(&callee.verb));
        let keeps_state = of(&[Verb::Create]).next().is_some();
        for callee in callees {
            self.choose_first_arguments(callee);
        }
        if keeps_state {
            // While there is nothing to read, change or delete.
            self.call_each(of(&[Verb::Read, Verb::Change, Verb::Delete]))
                .await;
        }
        for callee in callees {
            self.discover(callee).await;
        }
        if keeps_state {
            self.call_each(of(&[Verb::Read, Verb::Change, Verb::Delete]))
                .await;
            self.call_each(of(&[Verb::Create]).chain(of(&[Verb::Create])))
                .await;
            self.call_each(of(&[Verb::Change, Verb::Read])).await;
        }
    }

    pub(super) async fn call_each<'c>(&mut self, callees: impl Iterator<Item = &'c Rc<Callee>>) {
        for callee in callees {
            let Some(base) = self.base(callee) else {
                continue;
            };
            let answered = self.call(Step::new(callee, base)).await;
            if let Some((step, _)) =
                answered.filter(|(step, _)| step.worked.get() && callee.verb == Verb::Create)
            {
                self.prelude
                    .retain(|earlier| !Rc::ptr_eq(&earlier.callee, callee));
                self.prelude
                    .extend((self.prelude.len() < MAX_PRELUDE).then_some(step));
            }
        }
    }

    fn examples(&self, callee: &Callee) -> Vec<Value> {
        let given = self
            .rig
            .run
            .settings
            .examples
            .get(&callee.name)
            .filter(|_| callee.is_tool());
        given.cloned().unwrap_or_default()
    }

    fn choose_first_arguments(&self, callee: &Callee) {
        let slots = Slots::of(callee);
        let durations: Vec<_> = slots
            .inner()
            .iter()
            .filter(|slot| is_duration(callee, slot))
            .collect();
        let ordinary = || {
            let mut arguments = callee.shape.ordinary(callee.validator.as_ref())?;
            durations
                .iter()
                .for_each(|slot| hasten(callee, slot, &mut arguments));
            Some(arguments)
        };
        let mut record = callee.record.borrow_mut();
        record.base = self.examples(callee).into_iter().next().or_else(ordinary);
        record.has_fixed_ids = !self.examples(callee).is_empty();
        record.waits = durations.iter().map(|slot| slot.pointer.clone()).collect();
    }

    /// Looks for arguments that get past the callee's own checks, and makes them its base.
    async fn discover(&mut self, callee: &Rc<Callee>) {
        let Some(first) = callee.record.borrow().base.clone() else {
            return;
        };
        self.rig
            .run
            .progress(format!("calling {}", callee.subject()));
        let slots = Slots::of(callee);
        let examples = self.examples(callee);
        let mut candidates = examples.clone();
        let mut fed = first.clone();
        self.memory.feed(&slots, &mut fed, None);
        if examples.is_empty() {
            candidates.extend(self.with_real_paths(callee, &slots, &fed));
            candidates.extend([fed.clone(), first.clone(), filled(callee, &slots, &fed)]);
            candidates.extend(
                callee
                    .shape
                    .plain(false, 1)
                    .filter(|other| callee.accepts(other)),
            );
        }
        let (mut tried, mut refusal) = (Vec::new(), None);
        for candidate in candidates {
            if tried.contains(&candidate) {
                continue;
            }
            tried.push(candidate.clone());
            match self.attempt(callee, candidate.clone()).await {
                Some(Ok(())) if examples.is_empty() => {
                    callee.record.borrow_mut().has_fixed_ids = candidate == first && first != fed;
                    return self.look_for_waits(callee, &slots).await;
                }
                Some(Err(text)) => drop(refusal.get_or_insert((candidate, text))),
                _ => {}
            }
        }
        match refusal {
            _ if callee.record.borrow().has_worked => {}
            Some((_, text)) if self.rig.setting.confined && CONFINEMENT.is_in(&text) => {
                callee.record.borrow_mut().needs_outside = true;
            }
            Some((arguments, text)) => self.follow_hints(callee, &slots, arguments, text).await,
            // Every variation of these would die or stall in the same way.
            None if !self.is_over() && self.may_call(callee) => callee.record.borrow_mut().retire(),
            None => {}
        }
    }

    /// Makes `arguments` the base if they work, and gives the refusal if not.
    async fn attempt(
        &mut self,
        callee: &Rc<Callee>,
        arguments: Value,
    ) -> Option<Result<(), String>> {
        let (step, reply): (_, Reply) = self.call(Step::new(callee, arguments)).await?;
        if !step.worked.get() {
            return Some(Err(text_of(&reply).into_owned()));
        }
        callee.record.borrow_mut().base = Some(step.arguments.clone());
        if callee.verb == Verb::Create && self.prelude.len() < MAX_PRELUDE {
            self.prelude.push(step);
        }
        Some(Ok(()))
    }

    /// Tries the values that the refusal and the descriptions name, and keeps one that changes the refusal.
    async fn follow_hints(
        &mut self,
        callee: &Rc<Callee>,
        slots: &Slots<'_>,
        first: Value,
        mut refusal: String,
    ) {
        let mut arguments = first.clone();
        let mut guesses = 0..MAX_GUESSES;
        let is_open = |slot: &&Slot<'_>| {
            let role = slot.shape.role;
            !role.is_address() && !role.is_path() && role != Role::Command
        };
        for slot in slots.texts().filter(is_open) {
            let Some(old) = arguments
                .pointer(&slot.pointer)
                .and_then(Value::as_str)
                .map(str::to_owned)
            else {
                continue;
            };
            let sources = [&slot.shape.description, &refusal, &callee.description];
            let hints: Vec<String> = sources
                .into_iter()
                .flat_map(|text| mentions(text))
                .filter(|hint| *hint != old)
                .collect();
            for (hint, _) in hints.into_iter().take(4).zip(&mut guesses) {
                let guess = slots.set(&arguments, slot, Some(hint.as_str().into()));
                let Some(guess) = guess.filter(|guess| callee.accepts(guess)) else {
                    continue;
                };
                match self.attempt(callee, guess.clone()).await {
                    Some(Err(text))
                        if text.replace(&hint, "")
                            == refusal.replace(&old, "").replace(&hint, "") => {}
                    Some(Err(text)) => {
                        (arguments, refusal) = (guess, text);
                        break;
                    }
                    Some(Ok(())) => return,
                    None => {}
                }
            }
        }
        callee.record.borrow_mut().base = Some(first);
    }

    /// If a slow call is quick with a number at its least, that number is how long to wait.
    async fn look_for_waits(&mut self, callee: &Rc<Callee>, slots: &Slots<'_>) {
        for slot in slots.inner().iter().filter(|slot| slot.is_number()).take(3) {
            let (spent, answers, base) = {
                let record = callee.record.borrow();
                (record.spent, record.answers, record.base.clone())
            };
            let Some(base) = base.filter(|_| spent > SLOW_START * answers as u32) else {
                return;
            };
            let mut hastened = base.clone();
            hasten(callee, slot, &mut hastened);
            if hastened != base && self.attempt(callee, hastened).await.is_some() {
                let mut record = callee.record.borrow_mut();
                if record.spent - spent < SLOW_START / 2 {
                    return record.waits.push(slot.pointer.clone());
                }
                record.base = Some(base);
            }
        }
    }

    /// `arguments` with paths that exist in, or belong in, the server's folder.
    fn with_real_paths(&self, callee: &Callee, slots: &Slots<'_>, arguments: &Value) -> Vec<Value> {
        let is_given = |slot: &&Slot<'_>| {
            slot.shape.role.is_path()
                && arguments
                    .pointer(&slot.pointer)
                    .is_some_and(Value::is_string)
        };
        let paths: Vec<_> = slots.texts().filter(is_given).collect();
        let may_look = callee.reach == Reach::Confined || callee.read_only;
        let Some(folder) = self
            .rig
            .folders
            .main()
            .filter(|_| may_look && !paths.is_empty())
        else {
            return Vec::new();
        };
        let mut files = vec![
            folder.join(SAMPLE),
            SAMPLE.into(),
            folder.clone(),
            folder.join(Role::File.plain()),
        ];
        if matches!(callee.verb, Verb::Create | Verb::Delete) {
            files = vec![
                folder.join(Role::File.plain()),
                Role::File.plain().into(),
                folder.join(Role::Folder.plain()),
            ];
        }
        let with_file = |file: &std::path::PathBuf| {
            let mut arguments = arguments.clone();
            for slot in &paths {
                let names_folder = words(slot.name).iter().any(|word| {
                    ["repo", "repository", "root", "project", "workspace"].contains(&&**word)
                });
                let is_folder = (slot.shape.role == Role::Folder || names_folder)
                    && callee.verb != Verb::Delete;
                let path = if is_folder { folder } else { file };
                put(
                    &mut arguments,
                    &slot.pointer,
                    Some(path.to_string_lossy().into()),
                );
            }
            arguments
        };
        files
            .iter()
            .map(with_file)
            .filter(|arguments| callee.accepts(arguments))
            .collect()
    }
}

/// Sets a number to the least that it may be, also where a default would otherwise apply.
fn hasten(callee: &Callee, slot: &Slot<'_>, arguments: &mut Value) {
    let Some(Kind::Number(range)) = slot.shape.kinds.first() else {
        return;
    };
    let is_limit = slot.name.to_lowercase().contains("timeout") && !callee.is_named("sleep wait");
    let is_used = slot.shape.has_default || arguments.pointer(&slot.pointer).is_some();
    if is_used && !is_limit {
        put(
            arguments,
            &slot.pointer,
            Some(Range::json(range.nearest(0.0))),
        );
    }
}
