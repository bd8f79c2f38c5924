//! Calls tools, prompts and resource templates with generated arguments, and finds the smallest
//! case for each thing that goes wrong.
//!
//! `boundary` and `random` make the cases, `fuzzer` and `rig` send them, `oracles` and the session's
//! own rules see faults, and `triage`, `hunt` and `shrink` turn those into findings.

mod boundary;
mod callee;
mod concurrency;
mod edges;
mod effects;
mod escape;
mod folders;
mod fuzzer;
mod hunt;
mod injection;
mod memory;
mod opening;
mod oracles;
mod random;
mod record;
mod rig;
mod roster;
mod save;
mod shrink;
mod signs;
mod slots;
mod step;
#[cfg(test)]
mod tests;
mod triage;

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::protocol::{ListKind, Surface};
use crate::run::{Run, Survey};
use crate::schema::Role;
use crate::session::Reply;
use crate::text::{did_you_mean, shell_word};
use callee::{Callee, Reach, Verb};
use edges::{Family, LARGE};
use escape::Outside;
use folders::Folders;
use fuzzer::{Flow, Fuzzer};
use rig::Rig;
use slots::Slots;
use step::Step;
use triage::Triage;

/// Boundary cases in flight.
const WINDOW: usize = 32;
/// How long the boundary pass waits for one callee's answers, in all.
const BUDGET: Duration = Duration::from_secs(6);
const SLOW_BUDGET: Duration = Duration::from_secs(40);
const PROGRESS_INTERVAL: usize = 16;

/// How `mcp-check fuzz` runs. It ends at whichever limit comes first.
pub(crate) struct Options {
    pub(crate) time: Option<Duration>,
    pub(crate) cases: Option<u64>,
    pub(crate) seed: u64,
    /// Globs of the names to call. With none, all are.
    pub(crate) only: Vec<String>,
    pub(crate) save: bool,
}

/// The deterministic pass of the bare command.
pub(crate) async fn boundary_pass(run: &Run, survey: &Survey) {
    let Some(surface) = survey.main() else {
        return;
    };
    let callees = roster::callees(run, surface, &[]);
    if callees.is_empty() {
        return;
    }
    let mut fuzzer = start(run, surface, &callees, rerun(run, 0, &[]));
    fuzzer.slow_budget = SLOW_BUDGET;
    fuzzer.cover(&callees).await;
    fuzzer.finish().await;
    if fuzzer.rig.calls == 0 {
        return;
    }
    // The other era shares the handlers, but wraps their results in its own way. Its output stays
    // buffered, since some SDKs show a print only then.
    // The probes make ordinary calls there, so only better arguments are worth a launch.
    let is_better = |callee: &Rc<Callee>| {
        let ordinary = || callee.shape.ordinary(callee.validator.as_ref());
        callee.is_tool() && callee.record.borrow().base != ordinary()
    };
    for other in survey
        .eras()
        .skip(1)
        .filter(|_| callees.iter().any(is_better))
    {
        let listed: std::collections::HashSet<_> = other.keys(ListKind::Tools).collect();
        let shared = callees.iter().filter(|callee| {
            let record = callee.record.borrow();
            (!callee.is_tool() || listed.contains(&*callee.name)) && !record.has_cost_a_server()
        });
        let mut shared: Vec<_> = shared.collect();
        shared.sort_by_key(|callee| callee.verb);
        fuzzer.rig.switch_to(other.revision);
        fuzzer.call_each(shared.into_iter()).await;
        fuzzer.finish().await;
    }
    run.checked("inputs", roster::summary(fuzzer.rig.calls, &callees));
}

/// The boundary pass, and then random cases until a limit is reached.
pub(crate) async fn random(run: &Run, survey: &Survey, options: &Options) -> Result<()> {
    let Some(surface) = survey.main() else {
        return Ok(());
    };
    let names = || {
        [ListKind::Tools, ListKind::Prompts, ListKind::Templates]
            .into_iter()
            .flat_map(|kind| surface.keys(kind))
    };
    if let Some(glob) = options
        .only
        .iter()
        .find(|glob| !names().any(|name| wildmatch::WildMatch::new(glob).matches(name)))
    {
        return Err(Error::new(format!(
            "--tool {glob} matches nothing that the server lists{}",
            did_you_mean(glob, names())
        )));
    }
    let callees = roster::callees(run, surface, &options.only);
    if callees.is_empty() {
        return Err(Error::new(match run.sandbox() {
            None if !surface.tools.is_empty() => {
                "there is no sandbox, so no tool may be fuzzed; --allow NAME calls one for real"
            }
            _ => "the server has nothing that may be fuzzed",
        }));
    }
    let mut fuzzer = start(
        run,
        surface,
        &callees,
        rerun(run, options.seed, &options.only),
    );
    if fuzzer.resume().await {
        fuzzer.deadline = options
            .time
            .and_then(|time| Instant::now().checked_add(time));
        // The boundary pass must leave time for every callee, and for what follows it.
        let share = options.time.map(|time| time / 2 / callees.len() as u32);
        fuzzer.budget = share.unwrap_or(BUDGET).min(BUDGET);
        fuzzer.triage.allowance = fuzzer
            .triage
            .allowance
            .max(options.time.unwrap_or_default());
        fuzzer.max_calls = options.cases.unwrap_or(u64::MAX);
        fuzzer.cover(&callees).await;
        fuzzer.fuzz(&callees, options.seed).await;
        fuzzer.finish().await;
        run.checked(
            "inputs",
            format!(
                "{}; seed {}",
                roster::summary(fuzzer.rig.calls, &callees),
                options.seed
            ),
        );
    }
    match options.save {
        true => save::save(run, surface, &fuzzer.triage.proofs),
        false => Ok(()),
    }
}

fn start<'a>(run: &'a Run, surface: &Surface, callees: &[Rc<Callee>], rerun: String) -> Fuzzer<'a> {
    let takes_path = |callee: &Rc<Callee>| {
        let is_path =
            |slot: &slots::Slot<'_>| slot.shape.role.is_path() || slot.shape.role == Role::Command;
        callee.noun() == "template" || Slots::of(callee).texts().any(is_path)
    };
    let folders = Folders::of(run, callees.iter().any(takes_path));
    Fuzzer::new(
        Rig::new(run, surface.revision, folders),
        Triage::new(rerun),
        BUDGET,
    )
}

/// The command that makes the same calls again.
fn rerun(run: &Run, seed: u64, only: &[String]) -> String {
    let mut options = vec![("--seed", seed.to_string())];
    options.push((
        "--sandbox",
        run.sandbox()
            .map_or("off", |sandbox| sandbox.name())
            .to_owned(),
    ));
    options.extend(
        run.settings
            .revision
            .map(|revision| ("--revision", revision.to_string())),
    );
    for (option, globs) in [
        ("--tool", only),
        ("--allow", &run.settings.allow),
        ("--skip", &run.settings.skip),
    ] {
        options.extend(globs.iter().map(|glob| (option, glob.clone())));
    }
    let options: String = options
        .iter()
        .map(|(option, value)| format!(" {option} {}", shell_word(value)))
        .collect();
    format!("mcp-check fuzz{options} {}", run.command_line())
}

impl Fuzzer<'_> {
    /// Gives every callee its boundary cases, those that store things first.
    async fn cover(&mut self, callees: &[Rc<Callee>]) {
        let mut callees = callees.to_vec();
        callees.sort_by_key(|callee| callee.verb);
        if !self.resume().await {
            return;
        }
        self.open(&callees).await;
        self.look_for_lost_updates(&callees).await;
        self.look_for_mix_ups(&callees).await;
        let outside = Outside::create(self.rig.run.scratch());
        for (position, callee) in callees.iter().enumerate() {
            if callees.len() < PROGRESS_INTERVAL || position % PROGRESS_INTERVAL == 0 {
                self.rig
                    .run
                    .progress(format!("boundary values for {}", callee.subject()));
            }
            let mut had_all_cases = true;
            if let Some(base) = self.base(callee) {
                had_all_cases = self.cover_one(callee, &base, outside.as_ref()).await;
            }
            roster::note_gaps(self.rig.run, callee, had_all_cases);
        }
        if callees
            .iter()
            .any(|callee| matches!(callee.verb, Verb::Change | Verb::Delete))
        {
            // What the odd values left behind may trip a reader.
            self.call_each(callees.iter().filter(|callee| callee.verb == Verb::Read))
                .await;
        }
    }

    /// False if the callee's time ran out.
    async fn cover_one(
        &mut self,
        callee: &Rc<Callee>,
        base: &Value,
        outside: Option<&Outside>,
    ) -> bool {
        let before = callee.read_only.then(|| self.written());
        let cases = boundary::cases(callee, base).into_iter();
        // A server that dies of it does so for every tool.
        let cases = cases.filter(|step| {
            step.family() != Some(Family::NoArguments) || !self.triage.needs_arguments()
        });
        let (huge, modest): (Vec<_>, Vec<_>) =
            cases.partition(|step| step.family() == Some(Family::Huge));
        let had_all = self.send(modest, Flow::Window(WINDOW), note_scale).await;
        if callee.reach != Reach::Ordinary {
            // Tools that run other programs are both the slow ones and the ones to inject.
            callee.record.borrow_mut().spent /= 4;
            self.try_injections(callee, base).await;
            self.try_sql_functions(callee, base).await;
            if let Some(outside) = outside {
                self.try_escapes(callee, base, outside).await;
            }
        }
        if let Some(before) = before {
            self.watch_read_only(callee, base, &before).await;
        }
        had_all && self.send(huge, Flow::Window(WINDOW), |_, _| {}).await
    }
}

/// Notes a number that sets the size of the answer, before a huge one would fill the memory.
fn note_scale(step: &Step, reply: &Reply) {
    if let Some((pointer, _)) = &step.variation
        && step.arguments.pointer(pointer).and_then(Value::as_f64) == Some(LARGE)
        && reply.to_string().len() as f64 > LARGE / 2.0
    {
        step.callee.record.borrow_mut().scales.push(pointer.clone());
    }
}
