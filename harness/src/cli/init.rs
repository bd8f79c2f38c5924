//! `mcp-check init`: a config, a contract and first scenarios. It overwrites nothing.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::console::{self, Console};
use super::{ServerArgs, ServerOptions};
use crate::error::{Error, Result};
use crate::finding::Severity;
use crate::run::{Run, Survey};
use crate::target::Target;
use crate::text::{clip, visible};
use crate::{config, contract, runner, scenario, snapshot};

const CONFIG_HEADING: &str =
    "# With this file, `mcp-check` needs no arguments. Flags win over it.\n";
const CONFIG_EXAMPLE: &str = "\n# Arguments known to work, from which generated calls start:\n\
    # [tools.NAME]\n# examples = [{ city = \"Oslo\" }]\n";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write only the contract, and call no tool
    #[arg(long)]
    contract_only: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub(crate) async fn run(args: Args) -> Result<u8> {
    let options = &args.server.options;
    let (target, settings) = options.resolve(&args.server.server)?;
    let console = Console::new(options.verbose);
    let run = Run::new(target, settings, console.events())?;
    let written = write(&run, &args).await;
    crate::http::stop(&run).await;
    drop(console);

    let written = written?;
    let mut lines: Vec<String> = written
        .iter()
        .map(|path| format!("wrote {}", path.display()))
        .collect();
    let mut left_out = run.take_ledger().skipped;
    left_out.sort_by(|a, b| a.why.cmp(&b.why));
    for alike in left_out.chunk_by(|a, b| a.why == b.why) {
        let what: Vec<&str> = alike.iter().map(|skipped| skipped.what.as_str()).collect();
        lines.push(format!(
            "left out {}: {}",
            clip(&what.join(", "), 500),
            alike[0].why
        ));
    }
    let server = match args.contract_only {
        true => format!(" {}", run.command_line()),
        false => String::new(),
    };
    lines.push(match written.is_empty() {
        true => "nothing was written".to_owned(),
        false => format!("read the snapshots, commit these files, and run `mcp-check{server}`"),
    });
    let lines = lines
        .iter()
        .map(|line| visible(&run.secrets.mask(line)) + "\n");
    console::print(&lines.collect::<String>()).map(|()| 0)
}

async fn write(run: &Run, args: &Args) -> Result<Vec<PathBuf>> {
    let settings = &run.settings;
    let folder = settings
        .scenarios
        .clone()
        .unwrap_or_else(|| settings.root.join(scenario::FOLDER));
    let existing = folder
        .exists()
        .then(|| scenario::load(settings))
        .transpose()?;
    let survey = whole_survey(run).await?;
    let mut written = Vec::new();
    let options = &args.server.options;
    if !args.contract_only && options.config.is_none() {
        let path = Path::new(config::FILE_NAME);
        match path.exists() {
            true => run.skip(config::FILE_NAME, "it exists already"),
            false => written.extend(
                snapshot::create(path, &config_text(run, options))?.then(|| path.to_owned()),
            ),
        }
    }
    written.extend(contract::write_first(run, &survey)?);
    if !args.contract_only {
        written.extend(
            scenario::write_first(run, &survey, &existing.unwrap_or_default(), &folder).await?,
        );
    }
    Ok(written)
}

/// All that the server offers, or why that cannot be known.
pub(super) async fn whole_survey(run: &Run) -> Result<Survey> {
    let survey = runner::survey(run).await;
    if survey.main().is_some() && !contract::listing_failed(run) {
        return Ok(survey);
    }
    let findings = runner::finished_findings(run);
    let finding = findings
        .iter()
        .find(|finding| finding.severity == Severity::Error);
    let why = run
        .failure()
        .or(finding.map(|finding| finding.message.clone()))
        .unwrap_or_default();
    let message = format!(
        "cannot list what the server offers: {why}; for more, run `mcp-check {}`",
        run.command_line()
    );
    Err(Error::new(visible(&run.secrets.mask(&message))))
}

/// The options of this run as a config file, without any secret.
fn config_text(run: &Run, options: &ServerOptions) -> String {
    let time = |time| Value::from(humantime::format_duration(time).to_string());
    let list = |globs: &Vec<String>| (!globs.is_empty()).then(|| globs.clone().into());
    let mode = options
        .sandbox
        .as_ref()
        .and_then(clap::ValueEnum::to_possible_value);
    let config = table([
        ("timeout", options.timeout.map(time)),
        ("start-timeout", options.start_timeout.map(time)),
        (
            "revision",
            options.revision.map(|revision| revision.as_str().into()),
        ),
        ("allow", list(&options.allow)),
        ("skip", list(&options.skip)),
        ("sandbox", mode.map(|mode| mode.get_name().into())),
        ("server", server_table(run, options).map(Value::from)),
    ]);
    format!("{CONFIG_HEADING}{config}{CONFIG_EXAMPLE}")
}

fn server_table(run: &Run, options: &ServerOptions) -> Option<Table> {
    let is_secret = |text: &str| run.secrets.mask(text) != text;
    let command: Option<Vec<&str>> = run
        .target
        .command()
        .map(|command| command.words().collect());
    let endpoint = match &run.target {
        Target::Url(endpoint) => Some(endpoint),
        Target::Command(_) => None,
    };
    let url = endpoint.map(|endpoint| endpoint.url.as_str());
    if command
        .iter()
        .flatten()
        .chain(&url)
        .any(|word| is_secret(word))
    {
        run.skip(
            "the server's command or URL",
            "it holds a secret, so name the server on each run",
        );
        return None;
    }
    let (mut env, mut passed) = (Table::new(), Vec::new());
    for pair in &options.env {
        match pair.split_once('=') {
            Some((name, value)) if is_secret(value) || crate::secrets::is_secret_name(name) => {
                run.skip(
                    format!("the value of {name}"),
                    "it is a secret, so set that variable before each run",
                );
                passed.push(name);
            }
            Some((name, value)) => drop(env.insert(name.to_owned(), value.into())),
            None => passed.push(pair),
        }
    }
    let mut headers = Table::new();
    for (name, value) in options
        .header
        .iter()
        .filter_map(|header| header.split_once(':'))
    {
        if is_secret(value) || crate::secrets::is_secret_name(name) {
            run.skip(
                format!("the header {name}"),
                "it is a secret, so pass it on each run, or use --bearer-env",
            );
        } else {
            headers.insert(name.trim().to_owned(), value.trim().into());
        }
    }
    let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string().into());
    let filled = |table: Table| (!table.is_empty()).then(|| table.into());
    Some(table([
        ("command", command.map(Value::from)),
        ("url", url.map(Value::from)),
        ("cwd", path(&options.cwd)),
        ("env", filled(env)),
        ("pass-env", (!passed.is_empty()).then(|| passed.into())),
        ("env-file", path(&options.env_file)),
        ("inherit-env", options.inherit_env.then_some(true.into())),
        ("headers", filled(headers)),
        ("bearer-env", options.bearer_env.clone().map(Value::from)),
        ("ca-cert", path(&options.ca_cert)),
    ]))
}

fn table<const N: usize>(entries: [(&str, Option<Value>); N]) -> Table {
    let entries = entries.into_iter();
    entries
        .filter_map(|(key, value)| Some((key.to_owned(), value?)))
        .collect()
}
