//! Forgiving the order of words on the command line, where that is safe.
//!
//! All that follows a server's command belongs to it. But a URL takes no arguments and a
//! subcommand is no server, so our options may stand on either side of those.

use std::ffi::OsString;

use clap::CommandFactory;

use super::{Cli, console, options};

pub(super) fn tidy(mut words: Vec<OsString>) -> Vec<OsString> {
    let mut server = server_in(&words);
    if server.first().is_some_and(|first| is_subcommand(first))
        && !words[1].to_str().is_some_and(is_subcommand)
    {
        let start = words.len() - server.len();
        words[1..=start].rotate_right(1);
        server = server_in(&words);
    }
    if server.first().is_some_and(|first| options::is_url(first))
        && !server.iter().any(|word| word == "--")
    {
        let start = words.len() - server.len();
        words[start..].rotate_left(1);
    } else if let Some(option) = server.iter().find(|word| is_our_option(word)) {
        console::eprint(&format!(
            "note: {option} goes to the server, since it follows the command. If that is meant, write -- before the command.\n"
        ));
    }
    words
}

/// The words that would be taken for the server, unless `--` settles that.
fn server_in(words: &[OsString]) -> Vec<String> {
    let Ok(matches) = Cli::command().try_get_matches_from(words) else {
        return Vec::new();
    };
    let matches = matches
        .subcommand()
        .map_or(&matches, |(_, matches)| matches);
    let server: Vec<String> = matches
        .try_get_many("server")
        .ok()
        .flatten()
        .into_iter()
        .flatten()
        .cloned()
        .collect();
    let is_settled = words[words.len() - server.len() - 1] == "--";
    if is_settled { Vec::new() } else { server }
}

fn is_subcommand(word: &str) -> bool {
    Cli::command().find_subcommand(word).is_some()
}

fn is_our_option(word: &str) -> bool {
    word.strip_prefix("--").is_some_and(|name| {
        Cli::command()
            .get_arguments()
            .any(|option| option.get_long() == Some(name))
    })
}
