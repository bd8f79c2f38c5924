//! `raw-pipe WINDOW SECONDS TOOL SERVER...`: the most calls a second that any client could get, since it only counts lines.
//! With 0 seconds it just starts the server, shakes hands and waits for it to exit.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

fn main() -> std::io::Result<()> {
    let words: Vec<String> = env::args().skip(1).collect();
    let [window, seconds, tool, program, arguments @ ..] = &words[..] else {
        panic!("usage: raw-pipe WINDOW SECONDS TOOL SERVER...");
    };
    let (window, time) = (
        window.parse::<usize>().unwrap(),
        Duration::from_secs_f64(seconds.parse().unwrap()),
    );
    let mut server = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut input, mut output) = (
        server.stdin.take().unwrap(),
        BufReader::with_capacity(1 << 16, server.stdout.take().unwrap()),
    );
    let hello = r#"{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"raw-pipe","version":"1"}}}"#;
    writeln!(input, "{hello}")?;
    output.skip_until(b'\n')?;
    writeln!(
        input,
        r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#
    )?;

    let (started, mut sent, mut answered, mut batch) = (Instant::now(), 0, 0, Vec::new());
    while started.elapsed() < time {
        for id in sent..answered + window {
            writeln!(
                batch,
                r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{{"text":"a few words"}}}}}}"#
            )?;
        }
        sent = answered + window;
        input.write_all(&batch)?;
        batch.clear();
        let read = output.fill_buf()?;
        let size = read.len();
        answered += read.iter().filter(|&&byte| byte == b'\n').count();
        output.consume(size);
    }
    println!("{:.0}", answered as f64 / started.elapsed().as_secs_f64());
    drop(input);
    std::io::copy(&mut output, &mut std::io::sink())?;
    server.wait().map(drop)
}
