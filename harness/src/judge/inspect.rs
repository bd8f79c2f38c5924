//! Holds a value against its shape, and hands the marked parts to the rules about them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Scene, any_scalar, caching, content, elicitation, media, meta};
use crate::finding::{Finding, Severity};
use crate::protocol::shapes::{Mark, Mismatch, Observer, Place, Shape, walk};
use crate::registry::{Rule, rule};

rule!(LATER_REVISION = "lifecycle/later-revision", Warning,
    ["lifecycle/respect-version", "lifecycle/respect-version-should"],
    what: "The server uses a method or a kind of content that the agreed revision does not have.",
    why: "A client of that revision cannot parse it. No official SDK converts content for older clients, so it is a note when we asked for the old revision, and a warning when the server chose it.",
    fix: "agree on a revision that has the feature, or use it only when the agreed one does");

rule!(MISSPELT = "result/misspelt-member", Warning, [],
    what: "A member is written in another style than the protocol's, such as `is_error` for `isError`.",
    why: "Clients ignore unknown members without a word, so a failure reads as a success, or a schema or a page is lost. It comes from serialising a model by its field names.",
    fix: "write members in camelCase: by_alias=True in pydantic, rename_all in serde, json tags in Go");

pub(super) fn later_revision(scene: &Scene, problem: &str) -> Finding {
    let agreed = scene.revision();
    let finding = LATER_REVISION.finding(format!("{problem}, but {agreed} was agreed"));
    if scene.catalog.is_counter_offer(agreed) {
        finding
    } else {
        finding.severity(Severity::Note)
    }
}

/// Reports each way in which `value` departs from `shape` under `rule`, with paths that begin
/// with `name`. Returns whether there was none.
pub(super) fn inspect(
    scene: &Scene,
    rule: &'static Rule,
    shape: &'static Shape,
    name: &str,
    value: &Value,
) -> bool {
    let mut inspector = Inspector {
        scene,
        rule,
        reported: None,
        fits: true,
    };
    walk(shape, name, value, scene.revision(), &mut inspector);
    inspector.fits
}

pub(super) struct Inspector<'a> {
    pub(super) scene: &'a Scene<'a>,
    rule: &'static Rule,
    /// So that a fault in each of 10,000 items is written up once.
    reported: Option<BTreeSet<(String, String, Severity)>>,
    fits: bool,
}

impl Inspector<'_> {
    /// Reports a value of the right JSON type that is faulty all the same. That weighs less if it
    /// is an argument of ours, which the server only passed on.
    pub(super) fn report_value(&mut self, place: &Place, finding: Finding) {
        let open = self.scene.ledger.exchanges().map(|open| &*open.request);
        let mut requests = open.chain([self.scene.request()]);
        let is_same = |argument: &Value| {
            argument == place.value
                || (argument.is_number() && argument.as_f64() == place.value.as_f64())
        };
        let passed_on =
            requests.any(|request| any_scalar(&request["params"]["arguments"], &is_same));
        let severity = match finding.severity {
            severity if !passed_on => severity,
            Severity::Error => Severity::Warning,
            _ => Severity::Note,
        };
        self.report(place, finding.severity(severity));
    }

    /// Reports a finding about `place`, with the object around it as the evidence.
    pub(super) fn report(&mut self, place: &Place, mut finding: Finding) {
        let cause = place.pattern();
        let identity = (finding.rule.clone(), cause.clone(), finding.severity);
        if !self.reported.get_or_insert_default().insert(identity) {
            return;
        }
        if let Some(name) = place.item_name() {
            finding.message += &format!(" (in {name:?})");
        }
        let evidence = self.scene.excerpt(place.holder().to_string().as_bytes());
        self.scene
            .report_about(finding.cause(cause).evidence(evidence));
    }
}

impl Observer for Inspector<'_> {
    fn mismatch(&mut self, place: &Place, mismatch: Mismatch) {
        let problem = place.explain(mismatch);
        if matches!(mismatch, Mismatch::Later(_)) {
            return self.report(place, later_revision(self.scene, &problem));
        }
        if caching::is_hint(&place.pattern()) {
            return self.scene.report(caching::BAD_HINTS.finding(problem));
        }
        let mut finding = self.rule.finding(problem);
        if place.is_premature() {
            finding = finding.severity(Severity::Warning);
        } else {
            self.fits = false;
        }
        if elicitation::is_nullable_field(place) {
            finding = finding.severity(Severity::Warning).help("give the field one plain type and a default of that type, in place of Optional[...] = None");
        } else if place.value.is_null() && matches!(mismatch, Mismatch::Expected(_)) {
            finding = finding.help(
                "never send null: leave an optional member out, and write an empty list as []",
            );
        }
        match (mismatch, place.value) {
            (
                Mismatch::Expected(Shape::Integer | Shape::Count | Shape::Fraction),
                Value::Number(_),
            )
            | (Mismatch::Expected(Shape::Word(_)), Value::String(_)) => {
                self.report_value(place, finding)
            }
            _ => self.report(place, finding),
        }
    }

    fn misspelt(&mut self, place: &Place, meant: &str) {
        // Nothing is lost with a member that says nothing.
        if !place.value.is_null() && *place.value != false {
            self.report(
                place,
                MISSPELT.finding(format!(
                    "clients ignore {place}: the protocol spells it `{meant}`"
                )),
            );
        }
    }

    fn marked(&mut self, place: &Place, mark: Mark) {
        match mark {
            Mark::Uri => content::uri(self, place),
            Mark::Template => content::template(self, place),
            Mark::Timestamp => content::timestamp(self, place),
            Mark::IconSource => content::icon(self, place),
            Mark::Embedded => content::embedded(self, place),
            Mark::Media => media::block(self, place),
            Mark::Blob => media::blob(self, place),
            Mark::Meta => meta::judge(self.scene, place.value),
            Mark::Extensions => meta::extensions(self.scene, place.value),
        }
    }
}
