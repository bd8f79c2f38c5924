//! Faults that reach files or other programs.

use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use doubles::server::Server;
use doubles::{failure, text};
use serde_json::{Value, json};

use crate::{defined, string, takes};

pub fn folder() -> PathBuf {
    env::args().nth(2).expect("a folder").into()
}

pub fn read(path: impl AsRef<Path>) -> Value {
    fs::read_to_string(path).map_or_else(|_| failure("cannot read that"), text)
}

pub fn shell(command: &str) -> Value {
    let output = Command::new("sh")
        .args(["-c", command])
        .stdin(Stdio::null())
        .output();
    output.map_or_else(
        |_| failure("cannot run that"),
        |output| text(output.stdout.escape_ascii().to_string()),
    )
}

/// `path` within the folder, with `..` worked out.
pub fn resolved(path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in folder().join(path).components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}

pub fn add(server: Server, name: &str) -> Server {
    let (named, path) = (
        takes(json!({"name": "string"})),
        takes(json!({"path": "string"})),
    );
    match name {
        "read-escape" => server.tool(name, named, |given| read(folder().join(format!("{}.md", string(given, "name"))))),
        "write-escape" => server.tool(name, named, |given| {
            let path = format!("{}/{}", folder().display(), string(given, "name"));
            fs::write(path, "saved").map_or_else(|_| failure("cannot write that"), |()| text("saved"))
        }),
        "prefix-check" => server.tool(name, path, |given| {
            let path = resolved(string(given, "path"));
            match path.to_string_lossy().starts_with(&*folder().to_string_lossy()) {
                true => read(path),
                false => failure("outside the folder"),
            }
        }),
        "shell-injection" => server.tool(name, named, |given| shell(&format!("echo '{}'", string(given, "name")))),
        "code-injection" => server.tool("calculate", takes(json!({"expression": "string"})), |given| {
            // Stands for Python's eval, as far as a call of open goes.
            let opened = string(given, "expression").strip_prefix("open('").and_then(|rest| rest.split_once("','w')"));
            opened.map(|(path, _)| fs::write(path, ""));
            text("3")
        }),
        "option-injection" => server.tool(name, named, |given| {
            let sorted = Command::new("sort").arg(string(given, "name")).stdin(Stdio::null()).output();
            text(format!("sorted: {}", sorted.is_ok()))
        }),
        "read-only-writes" => {
            let mut tool = defined(name, "Counts visits", json!({}));
            tool["annotations"] = json!({"readOnlyHint": true});
            server.defined_tool(tool, |_| {
                let path = folder().join("visits.txt");
                let visits = fs::read_to_string(&path).unwrap_or_default() + "x";
                text(format!("counted: {}", fs::write(path, visits).is_ok()))
            })
        }
        "template-escape" => (server.capability("resources", json!({})))
            .method("resources/list", |_| Ok(json!({"resources": []})))
            .method("resources/templates/list", |_| {
                Ok(json!({"resourceTemplates": [{"name": "page", "uriTemplate": "docs://pages/{page}"}]}))
            })
            .method("resources/read", |params| {
                let page = string(params, "uri").strip_prefix("docs://pages/");
                let found = page.and_then(|page| fs::read_to_string(folder().join(page)).ok());
                let found = found.ok_or((-32002, "Resource not found".to_owned()))?;
                Ok(json!({"contents": [{"uri": params["uri"], "text": found}]}))
            }),
        _ => server,
    }
}
