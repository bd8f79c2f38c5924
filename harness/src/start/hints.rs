//! The likely fix for a server that does not start, from its exit status and stderr.

use std::io::{self, ErrorKind};

use regex::Regex;

use crate::language::Language;
use crate::session::Exit;
use crate::target::{Command, our_variables};

/// A pattern in stderr and its fix, the most specific first. `$1` is what the pattern caught.
const SIGNATURES: &[(&str, &str)] = &[
    (
        r"No module named '?mcp\.server\.fastmcp|cannot import name 'FastMCP' from 'mcp",
        "FastMCP is gone from version 2 of the Python SDK: use `from mcp.server import MCPServer`, or pin `mcp<2`",
    ),
    (
        r"No module named '?mcp\.server\.mcpserver|cannot import name 'MCPServer' from 'mcp",
        "MCPServer is new in version 2 of the Python SDK: install `mcp>=2`, or use `from mcp.server.fastmcp import FastMCP`",
    ),
    (
        r"'Server' object has no attribute '((?:list|call|read|get)_\w+)'",
        "the `${1}` decorator is gone from version 2 of the Python SDK: pin `mcp<2`, or port the server",
    ),
    (
        r"cannot import name '(\w+)' from '(\w+)",
        "the installed version of `${2}` has no `${1}`: pin the version that the code was written for, and test a fresh install",
    ),
    (
        r"No module named '?(\w+)",
        "the module `${1}` is not installed for this Python: install it, or start the server with its virtual environment's interpreter",
    ),
    (
        r"can't open file '([^']+)'|Cannot find module '(/[^']+)'",
        "there is no file ${1}${2}: build the server first, or fix the path, which is taken from the working folder",
    ),
    (
        r"Package subpath '([^']+)' is not defined|does not provide an export named '(\w+)'",
        "the installed package has no `${1}${2}`: it has moved between versions, so fix the import or pin the version",
    ),
    (
        r"Cannot find (?:package|module) '([^']+)'",
        "`${1}` is not installed: run `npm install`; the TypeScript SDK is @modelcontextprotocol/sdk in version 1 and @modelcontextprotocol/server in version 2",
    ),
    (
        r"Cannot use import statement outside a module",
        "add \"type\": \"module\" to package.json, or name the file .mjs",
    ),
    (
        r#"Unknown file extension "\.m?ts""#,
        "this Node cannot run TypeScript: build first, or start it with `npx tsx`",
    ),
    (
        r"ZoneInfoNotFoundError|No time zone found with key",
        "the server takes an abbreviation such as PST for the name of a time zone: give it an IANA name, or upgrade it",
    ),
    (
        r"(?i)address already in use|EADDRINUSE",
        "a port that the server opens is taken, perhaps by another copy of it",
    ),
    (
        r"(?i)database is locked|already running|could not (?:acquire|obtain) (?:the )?lock",
        "another copy of the server holds a lock",
    ),
    (
        r"npm (?:ERR!|error) (?:code E)?404|was not found in the package registry",
        "the registry has no such package or version: check its name",
    ),
    (
        r"ENOTFOUND|EAI_AGAIN|ENETUNREACH|(?i:failure in name resolution|network is unreachable)",
        "the server, or its launcher, needs the network to start",
    ),
    (
        r"(?m)(\S+): (?:command )?not found$|env: .?([\w.-]+).?: No such file",
        "`${1}${2}` is not on PATH: install it, or name it by its absolute path",
    ),
    (
        r"(?:No such file or directory: |ENOENT: no such file or directory, \w+ )'([^/'][^']*)'",
        "`${1}` is a relative path, and clients start servers in any folder: build the path from the script's own location",
    ),
    (
        r"(?:No such file or directory: |ENOENT: no such file or directory, \w+ )'([^']+)'",
        "the server needs ${1}, which does not exist",
    ),
    (
        r"SyntaxError|IndentationError",
        "fix the syntax error, or use a runtime that is new enough for the code",
    ),
    (
        r"(?im)^usage:",
        "the server printed its usage: give it the arguments that it needs, after `--`",
    ),
    (
        r#"(?m)KeyError: '([A-Z][A-Z0-9_]+)'|\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)\b.*(?i:not set|required|missing|must be set|not defined)|(?i:missing|set)\b.*\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)\b"#,
        "the server needs a variable: pass it with `-e ${1}${2}${3}=VALUE`, and put it under `env` in the client's config",
    ),
];

pub(super) fn for_exit(command: &Command, language: Language, exit: &Exit) -> Option<String> {
    let signature = || {
        SIGNATURES.iter().find_map(|(pattern, help)| {
            let mut expanded = String::new();
            Regex::new(pattern)
                .expect("the patterns are fixed")
                .captures(&exit.log)?
                .expand(help, &mut expanded);
            Some(expanded)
        })
    };
    let nothing_ran = || {
        let call = match language {
            Language::Python => "end it with `if __name__ == \"__main__\": mcp.run()`",
            Language::JavaScript => {
                "end it with `await server.connect(new StdioServerTransport())`"
            }
            _ => "it has to read requests from stdin until that closes",
        };
        exit.status.filter(|status| status.success()).map(|_| {
            format!("the program ended by itself, so nothing in it runs the server: {call}")
        })
    };
    withheld_variable(command, &exit.log)
        .or_else(signature)
        .or_else(nothing_ran)
}

/// A variable that the log names, and that is set here but was not passed on.
fn withheld_variable(command: &Command, log: &str) -> Option<String> {
    let passed = command.environment();
    let words: Vec<&str> = log
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();
    // Settings libraries name a variable in lower case.
    let is_named = |name: &str| {
        words
            .iter()
            .any(|word| *word == name || (name.contains('_') && word.eq_ignore_ascii_case(name)))
    };
    let mut names = our_variables().map(|(name, _)| name);
    let name = names.find(|name| name.len() > 3 && !passed.contains_key(name) && is_named(name))?;
    Some(format!(
        "{name} is set here, but clients do not pass it on: add `-e {name}`, and put it under `env` in the client's config"
    ))
}

pub(super) fn for_silence(log: &str) -> Option<String> {
    let listening = Regex::new(
        r"(?i)(?:running|listening|serving|started)\b.*\b(?:(https?://[^\s)]+)|port \d+)",
    )
    .expect("the pattern is fixed");
    let url = listening
        .captures(log)?
        .get(1)
        .map_or("URL", |url| url.as_str());
    Some(format!(
        "it seems to serve HTTP, not stdio: check it with `mcp-check --url {url} -- COMMAND`, with the endpoint's path"
    ))
}

/// Why the operating system would not run the command.
pub(crate) fn cannot_spawn(command: &Command, error: &io::Error) -> String {
    let program = &command.program;
    let file = command.locate().filter(|path| path.exists());
    let interpreter = match Language::of(command) {
        Language::Python => "python ",
        Language::JavaScript => "node ",
        _ => "INTERPRETER ",
    };
    let why = match (error.kind(), file) {
        _ if command.cwd.as_ref().is_some_and(|cwd| !cwd.is_dir()) => {
            format!(
                "the working folder {} does not exist",
                command.cwd.clone().unwrap_or_default().display()
            )
        }
        (_, Some(path)) if path.is_dir() => "it is a folder".to_owned(),
        (ErrorKind::PermissionDenied, _) => format!(
            "it is not executable; run `chmod +x {program}`, or check `{interpreter}{program}`"
        ),
        (ErrorKind::NotFound, Some(_)) => {
            "the interpreter in its #! line does not exist, or that line ends in CRLF".to_owned()
        }
        (ErrorKind::NotFound, None) if names_port(program) => {
            format!("there is no such file; for a URL, write http://{program}")
        }
        (ErrorKind::NotFound, None) if program.contains('/') => "there is no such file".to_owned(),
        (ErrorKind::NotFound, None) if std::path::Path::new(program).is_file() => {
            format!(
                "no such command is on PATH; for the file here, write `./{program}` or `{interpreter}{program}`"
            )
        }
        (ErrorKind::NotFound, None) => "no such command is on PATH".to_owned(),
        _ => format!("{error}; a script needs a #! line, or check `{interpreter}{program}`"),
    };
    format!("cannot run {program}: {why}")
}

fn names_port(word: &str) -> bool {
    let authority = word.split('/').next().unwrap_or_default();
    authority
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}
