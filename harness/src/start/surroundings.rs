//! Whether a server also starts where a client would start it: in any folder and time zone.

use std::path::Path;

use crate::protocol::Revision;
use crate::registry::rule;
use crate::run::{Launch, Run};
use crate::session::{Lost, Session, death};
use crate::target::Command;

/// These find the server through the project in the working folder, and have an option to name it.
const PROJECT_LAUNCHERS: &str = "cargo go npm npx pnpm yarn bun bunx deno uv poetry pdm hatch pipenv pixi dotnet mvn mvnw \
    gradle gradlew bundle composer mix swift make just sh bash zsh docker podman";
const OTHER_TIME_ZONE: &str = "America/Los_Angeles";

rule!(NEEDS_FOLDER = "start/needs-working-folder", Warning, [],
    what: "The server starts from the current folder, but not from another.",
    why: "Desktop clients start servers in `/` or their own folder. A launcher's need for its project folder, \
          as with `uv run` or `cargo run`, is not judged, and neither is a server for which you gave `--cwd`.",
    fix: "build paths from the program's own location, not from the working folder");

rule!(NEEDS_TIME_ZONE = "start/needs-time-zone", Warning, [],
    what: "The server does not start in another time zone.",
    why: "CI runs in UTC and users do not.",
    fix: "do not take the zone's abbreviation, such as PST, for its name");

/// A session started in strange surroundings. If there is none, the cause has been reported.
pub(crate) async fn elsewhere(run: &Run, launch: &Launch, revision: Revision) -> Option<Session> {
    let command = run.target.command().filter(|_| run.target.is_stdio())?;
    let folder = run.scratch().join("elsewhere");
    let may_move = command.cwd.is_none()
        && !needs_project(command)
        && std::fs::create_dir_all(&folder).is_ok();
    let mut zoned = launch.clone();
    if !command.env.contains_key("TZ") {
        zoned
            .env
            .push(("TZ".to_owned(), OTHER_TIME_ZONE.to_owned()));
    }
    let moved = Launch {
        cwd: may_move.then_some(folder),
        ..zoned.clone()
    };
    let exit = match run.try_open(&moved, revision).await {
        Ok(session) => return Some(session),
        Err(Lost::Exited(exit)) => exit,
        Err(_) => return None,
    };
    let (finding, session) = match run.try_open(&zoned, revision).await {
        Ok(session) if may_move => (
            NEEDS_FOLDER.finding(format!(
                "the server starts only from this folder: in another it {exit}"
            )),
            session,
        ),
        Ok(session) => return Some(session),
        Err(_) => {
            let session = run.try_open(launch, revision).await.ok()?;
            (
                NEEDS_TIME_ZONE.finding(format!(
                    "with TZ={OTHER_TIME_ZONE} the server {exit} at start"
                )),
                session,
            )
        }
    };
    run.report(finding.evidence(death::tail(&run.secrets.mask(&exit.log))));
    Some(session)
}

fn needs_project(command: &Command) -> bool {
    let is_launcher = |word: &str| {
        Path::new(word).file_name().is_some_and(|name| {
            PROJECT_LAUNCHERS
                .split(' ')
                .any(|launcher| name == launcher)
        })
    };
    let finds_module = |word: &str| {
        matches!(
            word,
            "-m" | "-c" | "-cp" | "-r" | "--require" | "--import" | "--loader"
        )
    };
    // A wrapper script that names the server by a relative path is such a launcher too.
    let is_wrapper = command.program.ends_with(".sh");
    is_wrapper || command.words().take(2).any(is_launcher) || command.words().any(finds_module)
}
