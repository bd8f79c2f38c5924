//! `saboteur NAME -- SERVER...` runs a correct server and plants one named fault in its wire.

use std::env;
use std::process::{Command, ExitCode};

use doubles::sabotage;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match sabotage(&arguments) {
        Ok(status) => ExitCode::from(status),
        Err(problem) => {
            eprintln!("saboteur: {problem}");
            ExitCode::from(2)
        }
    }
}

fn sabotage(arguments: &[String]) -> Result<u8, String> {
    let [name, _, program, arguments @ ..] = arguments else {
        return Err("usage: saboteur NAME -- SERVER...".to_owned());
    };
    let row = sabotage::all().find(|row| row.name == name);
    let row = row.ok_or(format!("no sabotage is named {name}"))?;
    let status = sabotage::run(row, Command::new(program).args(arguments));
    let status = status.map_err(|cause| format!("cannot run {program}: {cause}"))?;
    Ok(status.code().map_or(1, |code| code as u8))
}
