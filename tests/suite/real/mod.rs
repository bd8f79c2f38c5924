//! Servers on the official SDKs, and published ones. Their tests are `#[ignore]`d because they
//! need npm, Python and, the first time, the network: run them with `cargo test -- --ignored`.

mod published;
mod sdks;

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use crate::support::{MCP_CHECK, repository};

/// The folder of a row of `tests/servers/packages.txt`, installed if need be.
pub fn folder(row: &str) -> PathBuf {
    let root = env::var_os("MCP_CHECK_SERVERS").map(|root| path::absolute(root).unwrap());
    let root = root.unwrap_or_else(|| repository().join("target/servers"));
    let mut install = Command::new(repository().join("tests/servers/install.sh"));
    let output = install
        .arg(row)
        .env("MCP_CHECK_SERVERS", &root)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    root.join(row)
}

/// A program that a row installs, such as `mcp-server-git` or `python`.
pub fn program(row: &str, name: &str) -> String {
    let folder = folder(row);
    let candidates = ["bin", "node_modules/.bin"].map(|bin| folder.join(bin).join(name));
    let found = candidates.iter().find(|path| path.exists());
    found
        .unwrap_or_else(|| panic!("{row} has no {name}"))
        .display()
        .to_string()
}

/// The command of one of our minimal servers. Its script is the last word, and the script's
/// first lines say which arguments make it serve HTTP.
pub fn command(server: &str) -> Vec<String> {
    let (row, script) = match server {
        "ts1" => ("node", "ts1.mjs"),
        "ts2" => ("node", "ts2.mjs"),
        "py1" => ("py1", "py1.py"),
        "py2" => ("py2", "py2.py"),
        "fastmcp" => ("py2", "fast.py"),
        "tutorial-notes" => ("py1", "notes.py"),
        "tutorial-word-count" => ("py1", "word_count.py"),
        "tutorial-add" => ("py2", "add.py"),
        "rmcp" => {
            let example = Path::new(MCP_CHECK).with_file_name("examples/minimal");
            assert!(
                example.exists(),
                "run cargo test without --test, so that it builds the examples"
            );
            return vec![example.display().to_string()];
        }
        _ => panic!("no minimal server is named {server}"),
    };
    let folder = folder(row);
    let interpreter = match row {
        "node" => PathBuf::from("node"),
        _ => folder.join("bin/python"),
    };
    [interpreter, folder.join(script)]
        .map(|word| word.display().to_string())
        .into()
}
