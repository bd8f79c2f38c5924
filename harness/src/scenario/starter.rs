//! The first scenarios of a project: generated calls that were seen to succeed, with a snapshot
//! of each answer that looks as if it will stay the same.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use futures_util::future::try_join_all;
use regex::Regex;
use serde_json::{Value, json};

use super::document::{self, Sandboxing, Scenario};
use super::draft::{Draft, DraftStep};
use super::play::play;
use super::stage::{Environment, Stage};
use super::suite::Suite;
use super::{SCHEMA, snapshots};
use crate::contract::server_name;
use crate::error::Result;
use crate::protocol::{self, Surface};
use crate::run::{Permission, Run, Survey};
use crate::snapshot::{self, Store};

const MAX_CALLS: usize = 50;
const MAX_READS: usize = 5;
const MAX_SNAPSHOT_BYTES: usize = 20_000;
/// Rounds of dropping what fails and trying the rest again.
const MAX_TRIALS: usize = 8;
const SCHEMA_FILE: &str = ".schema.json";

struct Group {
    name: &'static str,
    comment: &'static str,
    sandbox: Sandboxing,
    candidates: Vec<Candidate>,
}

struct Candidate {
    /// `tool add`
    subject: String,
    step: DraftStep,
    /// The answer may come from the outside world.
    is_open: bool,
    /// The one text that it was seen to render as.
    snapshot: Option<String>,
}

impl Candidate {
    fn new(method: &str, params: &Value) -> Self {
        let subject = protocol::subject(&json!({"method": method, "params": params}));
        Self {
            subject,
            step: DraftStep::request(method, params),
            is_open: false,
            snapshot: None,
        }
    }
}

/// Writes scenarios and their snapshots, unless the server has some. Gives the new files, and
/// records what was left out as skipped.
pub(crate) async fn write_first(
    run: &Run,
    survey: &Survey,
    existing: &Suite,
    folder: &Path,
) -> Result<Vec<PathBuf>> {
    let server = server_name(survey);
    let is_ours = |scenario: &Scenario| scenario.is_for(server);
    let Some(surface) = survey
        .main()
        .filter(|_| !existing.scenarios.iter().any(is_ours))
    else {
        run.skip(
            "scenarios",
            format!("{} has some for this server already", folder.display()),
        );
        return Ok(Vec::new());
    };
    let mut groups = groups(run, surface);
    if run.target.is_stdio() {
        try_join_all(groups.iter_mut().map(|group| group.try_out(run, survey))).await?;
    } else {
        for group in &mut groups {
            group.try_out(run, survey).await?;
        }
    }
    let store = Store::new(&run.settings.snapshots, server, false)?;
    let mut written = Vec::new();
    for group in groups.iter().filter(|group| !group.candidates.is_empty()) {
        snapshot::create(&folder.join(SCHEMA_FILE), SCHEMA)?;
        let draft = group.draft(server, |candidate| match candidate.snapshot {
            Some(_) => candidate.step.clone().snapshot(),
            None => candidate.step.clone(),
        });
        let path = draft.save_in(folder, &run.secrets)?;
        written.push(path.clone());
        for scenario in document::parse(&path, draft.to_yaml(&run.secrets))? {
            for (step, candidate) in scenario.steps.iter().zip(&group.candidates) {
                if let Some((name, text)) = scenario
                    .snapshot_name(step)
                    .zip(candidate.snapshot.as_ref())
                {
                    let contents =
                        snapshots::of_step(&run.settings.root, &scenario, step, text).contents();
                    let path = store.path(&name);
                    written.extend(snapshot::create(&path, &contents)?.then_some(path));
                }
            }
        }
    }
    Ok(written)
}

fn groups(run: &Run, surface: &Surface) -> [Group; 3] {
    let (mut reading, mut changing) = (Vec::new(), Vec::new());
    for tool in &surface.tools {
        let Some(name) = tool["name"].as_str() else {
            continue;
        };
        let hints = &tool["annotations"];
        let is_reading = hints["readOnlyHint"] == true && hints["destructiveHint"] != true;
        let calls = if is_reading {
            &mut reading
        } else {
            &mut changing
        };
        let example = run
            .settings
            .examples
            .get(name)
            .and_then(|examples| examples.first().cloned());
        let why = match (
            run.permission(tool),
            example.or_else(|| crate::schema::ordinary(&tool["inputSchema"])),
        ) {
            (Permission::Refused(why), _) => why,
            (_, None) => "no arguments could be made for it".to_owned(),
            _ if calls.len() == MAX_CALLS => {
                format!("a first scenario has at most {MAX_CALLS} calls")
            }
            (_, Some(arguments)) => {
                let call =
                    Candidate::new("tools/call", &json!({"name": name, "arguments": arguments}));
                calls.push(Candidate {
                    is_open: hints["openWorldHint"] == true,
                    ..call
                });
                continue;
            }
        };
        run.skip(format!("tool {name}"), why);
    }
    let uris = crate::contract::fixed_resources(surface).take(MAX_READS);
    let reads = uris.map(|uri| Candidate::new("resources/read", &json!({"uri": uri})));
    let prompts = surface.prompts.iter().take(MAX_READS).filter_map(|prompt| {
        let mut schema = crate::contract::arguments_as_schema(&prompt["arguments"]);
        for argument in schema["properties"].as_object_mut()?.values_mut() {
            argument["type"] = "string".into();
        }
        let params = json!({"name": prompt["name"].as_str()?, "arguments": crate::schema::ordinary(&schema)?});
        Some(Candidate::new("prompts/get", &params))
    });
    const AUTO: &str = "Remove `sandbox` if a step needs the network.";
    [
        Group {
            name: "read-only tools",
            comment: AUTO,
            sandbox: Sandboxing::Auto,
            candidates: reading,
        },
        Group {
            name: "resources and prompts",
            comment: AUTO,
            sandbox: Sandboxing::Auto,
            candidates: reads.chain(prompts).collect(),
        },
        Group {
            name: "tools in the sandbox",
            comment: "These tools are not marked read-only. Without `sandbox`, the calls are made for real.",
            sandbox: Sandboxing::Required,
            candidates: changing,
        },
    ]
}

impl Group {
    fn draft(&self, server: &str, step: impl Fn(&Candidate) -> DraftStep) -> Draft {
        Draft {
            name: self.name.to_owned(),
            comment: format!(
                "yaml-language-server: $schema={SCHEMA_FILE}\nWritten by `mcp-check init`, and yours to edit.\n{}",
                self.comment
            ),
            server: Some(server.to_owned()),
            sandbox: self.sandbox,
            steps: self.candidates.iter().map(step).collect(),
            ..Draft::default()
        }
    }

    /// Keeps the candidates that, run in this order, succeed twice in every era.
    async fn try_out(&mut self, run: &Run, survey: &Survey) -> Result<()> {
        for _ in 0..MAX_TRIALS {
            if self.candidates.is_empty() {
                return Ok(());
            }
            let faults = self.trial(run, survey).await?;
            if faults.is_empty() {
                return Ok(());
            }
            for (position, why) in faults.into_iter().rev() {
                run.skip(self.candidates.remove(position).subject, why);
            }
        }
        for candidate in self.candidates.drain(..) {
            run.skip(
                candidate.subject,
                "the calls before and after it kept failing",
            );
        }
        Ok(())
    }

    /// The positions of the candidates that failed, in order, each with the reason.
    async fn trial(&mut self, run: &Run, survey: &Survey) -> Result<Vec<(usize, &'static str)>> {
        let lenient = json!({"code": {"not": 0}, "within": "3s"});
        let draft = self.draft(server_name(survey), |candidate| {
            candidate.step.clone().expect(lenient.clone()).snapshot()
        });
        let scenario = &document::parse(Path::new(self.name), draft.to_yaml(&run.secrets))?[0];
        let environment = Environment::of(run, scenario)?;
        for (round, surface) in survey.eras().chain(survey.eras()).enumerate() {
            let played = play(
                run,
                surface,
                scenario,
                Stage::new(run, scenario, &environment)?,
            )
            .await;
            if played.lacks_sandbox {
                return Ok((0..self.candidates.len())
                    .map(|position| (position, "the server does not start in the sandbox"))
                    .collect());
            }
            let refused = played
                .taken
                .iter()
                .enumerate()
                .filter(|(_, taken)| taken.failed);
            let mut faults: Vec<_> = refused
                .map(|(position, _)| (position, "generated arguments got an error"))
                .collect();
            let stopped_at =
                Some(played.taken.len()).filter(|position| *position < self.candidates.len());
            faults.extend(stopped_at.map(|position| (position, "no answer came within 3s")));
            if !faults.is_empty() {
                return Ok(faults);
            }
            for (candidate, taken) in self.candidates.iter_mut().zip(played.taken) {
                let repeats = round == 0 || candidate.snapshot.as_ref() == Some(&taken.text);
                candidate.snapshot = Some(taken.text)
                    .filter(|text| repeats && !candidate.is_open && looks_lasting(text));
            }
        }
        Ok(Vec::new())
    }
}

/// Not if it tells of the moment or of this machine, or is too long to review.
fn looks_lasting(text: &str) -> bool {
    static TIME_OF_DAY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[0-9]:[0-5][0-9]").expect("a valid pattern"));
    let mut ours = ["HOME", "PATH"]
        .iter()
        .filter_map(|name| std::env::var(name).ok());
    text.len() <= MAX_SNAPSHOT_BYTES
        && !snapshot::mentions_now(text)
        && !TIME_OF_DAY.is_match(text)
        && !text.contains("[secret ")
        && !ours.any(|value| value.len() > 1 && text.contains(&value))
}
