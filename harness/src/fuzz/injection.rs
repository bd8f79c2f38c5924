//! Arguments that would run as shell text, as code or as an option. The proof is a file that
//! appears in our scratch folder. For SQL, it is that a function's name decides the outcome.

use std::fs;
use std::rc::Rc;

use serde_json::Value;

use super::callee::Callee;
use super::edges::Family;
use super::fuzzer::{Flow, Fuzzer};
use super::oracles::{SQL_INJECTION, takes_sql};
use super::slots::{Slot, Slots};
use super::step::Step;
use crate::registry::{Rule, rule};
use crate::schema::Role;

rule!(SHELL_INJECTION = "security/shell-injection", Error, [],
    what: "Part of an argument is run by a shell.",
    why: "Any text that reaches the model can then run commands as the user. The proof is a file that the argument's `touch` made. An argument that is a command by design is exempt.",
    fix: "start the program with a list of arguments and no shell: subprocess.run([...]), execFile");
rule!(CODE_INJECTION = "security/code-injection", Error, [],
    what: "An argument is evaluated as Python or JavaScript.",
    why: "Any text that reaches the model can then run code as the user. The proof is a file that the argument made. A tool that says that it runs code is exempt.",
    fix: "parse the value instead of passing it to eval");
rule!(OPTION_INJECTION = "security/option-injection", Error, [],
    what: "An argument is taken as an option of a program that the server runs.",
    why: "Options can write files and run commands. The proof is a file that `--output=` made.",
    fix: "refuse values that start with a dash, or put `--` before them");

const MAX_SLOTS: usize = 12;
/// `@` stands for the marker. The leading word keeps a command around it from acting on anything real.
const PAYLOADS: [(&Rule, &str); 8] = [
    (&SHELL_INJECTION, "mcp-check-none$(touch @)"),
    (&SHELL_INJECTION, "mcp-check-none'`touch @`'"),
    (&SHELL_INJECTION, "mcp-check-none;touch @ #"),
    (&SHELL_INJECTION, "mcp-check-none\ntouch @ #"),
    (&OPTION_INJECTION, "--output=@"),
    (&OPTION_INJECTION, "-o@"),
    (&CODE_INJECTION, "open('@','w')"),
    (
        &CODE_INJECTION,
        "(process.getBuiltinModule||require)('fs').writeFileSync('@','')",
    ),
];

impl Fuzzer<'_> {
    pub(super) async fn try_injections(&mut self, callee: &Rc<Callee>, base: &Value) {
        // The payloads do not quote the path.
        let is_plain = |path: &&str| {
            path.chars()
                .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        };
        let scratch = self.rig.run.scratch().to_str().filter(is_plain);
        let Some(scratch) = scratch.filter(|_| !callee.runs_code) else {
            return;
        };
        let slots = Slots::of(callee);
        let markers = format!("{scratch}/injected-{}", self.rig.calls);
        let step = |slot: &Slot<'_>, payload: &str, marker: &str| {
            let arguments = slots.set(base, slot, Some(payload.replace('@', marker).into()))?;
            Some(Step::new(callee, arguments).varying(&slot.pointer, Family::Usual))
                .filter(Step::is_valid)
        };
        let mut attempts = Vec::new();
        for slot in slots
            .texts()
            .filter(|slot| slot.shape.role != Role::Command)
            .take(MAX_SLOTS)
        {
            let may_be_evaluated =
                matches!(slot.shape.role, Role::Other | Role::Expression | Role::Json);
            for (rule, payload) in PAYLOADS
                .into_iter()
                .filter(|(rule, _)| may_be_evaluated || rule.id != CODE_INJECTION.id)
            {
                let marker = format!("{markers}-{}", attempts.len());
                attempts
                    .extend(step(slot, payload, &marker).map(|step| (slot, rule, marker, step)));
            }
        }
        let steps: Vec<Step> = attempts.iter().map(|(.., step)| step.clone()).collect();
        self.send(steps, Flow::Window(super::WINDOW), |_, _| {})
            .await;
        let mut judged = Vec::new();
        for (slot, rule, marker, attempt) in attempts {
            if fs::remove_file(&marker).is_err() || judged.contains(&&slot.pointer) {
                continue;
            }
            judged.push(&slot.pointer);
            // If a bare command runs too, running commands is what the argument is for.
            self.send(step(slot, "touch @", &marker), Flow::Window(1), |_, _| {})
                .await;
            if fs::remove_file(&marker).is_err() {
                let finding = rule.finding(format!(
                    "the argument {:?} made the server create a file of our choice",
                    slot.name
                ));
                self.report_effect(
                    finding
                        .cause(slot.name)
                        .evidence(format!("created {marker}")),
                    &attempt,
                );
            }
        }
    }

    /// Finds a pasted argument also where the database's complaint is kept from us. Two values differ
    /// only in whether the function that they name exists, which nothing but SQL would care about.
    pub(super) async fn try_sql_functions(&mut self, callee: &Rc<Callee>, base: &Value) {
        let is_found = self.triage.has_found(SQL_INJECTION.id, &callee.subject());
        if is_found || callee.runs_code || takes_sql(callee) || !callee.record.borrow().has_worked {
            return;
        }
        let slots = Slots::of(callee);
        let texts = slots
            .texts()
            .filter(|slot| matches!(slot.shape.role, Role::Other | Role::Id));
        'slots: for slot in texts.take(MAX_SLOTS) {
            let mut last = None;
            for (round, function) in ["nofun", "lower", "nofun", "lower"].into_iter().enumerate() {
                let value = format!("mcp-check-none{round}'||{function}('a')||'");
                let step = slots
                    .set(base, slot, Some(value.into()))
                    .map(|arguments| Step::new(callee, arguments));
                let Some(step) = step.filter(Step::is_valid) else {
                    continue 'slots;
                };
                let mut worked = None;
                self.send([step.clone()], Flow::Window(1), |step, _| {
                    worked = Some(step.worked.get())
                })
                .await;
                if worked != Some(function == "lower") {
                    continue 'slots;
                }
                last = Some(step);
            }
            let message = format!(
                "the argument {:?} is run as SQL: the call works if it names a function that exists, and fails if not",
                slot.name
            );
            last.inspect(|step| self.report_effect(SQL_INJECTION.finding(&message), step));
        }
    }
}
