//! Servers on the official SDKs over HTTP, and the official conformance suite on ours.

use super::starting;
use crate::real;
use crate::support::check;

#[test]
#[ignore = "needs npm and Python"]
fn stock_sdk_servers_pass_strictly() {
    let streamable = ["ts1", "ts2", "py1", "py2", "fastmcp"].map(|name| (name, "http", "/mcp"));
    let old = ["ts1", "py1", "py2"].map(|name| (name, "sse", "/sse"));
    for (name, transport, path) in streamable.into_iter().chain(old) {
        let command = real::command(name);
        let words = command
            .iter()
            .map(String::as_str)
            .chain([transport, "PORT"]);
        let options = [
            "--strict",
            "--allow",
            "*",
            "-e",
            "FASTMCP_CHECK_FOR_UPDATES=off",
        ];
        let arguments = starting(path, &Vec::from_iter(words));
        check(options.map(str::to_owned).iter().chain(&arguments)).assert_clean();
    }
}
