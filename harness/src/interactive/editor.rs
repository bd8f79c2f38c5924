//! The shell's prompt: line editing, history and completion, on a thread of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::{env, fs, thread};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context as Lookup, ExternalPrinter};

use super::arguments::Parameters;
use super::shell::COMMANDS;
use super::show;
use crate::error::{Context, Result};
use crate::lock;
use crate::protocol::{ListKind, Surface};
use crate::schema::Kind;
use crate::secrets::Secrets;
use crate::text::{shell_word, visible};

/// Lines that wait to be shown above the prompt. Later ones are dropped.
const BACKLOG: usize = 1000;
const HISTORY_LINES: usize = 1000;

pub(super) struct Editor {
    prompts: mpsc::Sender<String>,
    lines: tokio::sync::mpsc::Receiver<String>,
    /// Only on a terminal.
    above_prompt: Option<mpsc::SyncSender<String>>,
    words: Words,
}

impl Editor {
    pub(super) fn start(secrets: Secrets) -> Result<Self> {
        let config = Config::builder().completion_type(CompletionType::List);
        let config = config.max_history_size(HISTORY_LINES).map(|c| c.build());
        let editor = config.and_then(rustyline::Editor::<Words, FileHistory>::with_config);
        let mut editor = editor.context("cannot use the terminal")?;
        let words = Words::default();
        editor.set_helper(Some(words.clone()));
        let above_prompt = editor.create_external_printer().ok().map(|mut printer| {
            let (sender, texts) = mpsc::sync_channel(BACKLOG);
            // Printing waits for the editor, which may be waiting for us.
            thread::spawn(move || texts.into_iter().try_for_each(|text| printer.print(text)));
            sender
        });
        let history = history_file().filter(|_| above_prompt.is_some());
        history
            .iter()
            .for_each(|file| _ = editor.load_history(file));

        let (prompts, wanted) = mpsc::channel::<String>();
        let (typed, lines) = tokio::sync::mpsc::channel(1);
        thread::spawn(move || {
            for prompt in wanted {
                let line = match editor.readline(&prompt) {
                    Ok(line) => line,
                    Err(ReadlineError::Interrupted) => String::new(),
                    Err(ReadlineError::Io(cause)) if is_bad_text(&cause) => "\u{fffd}".into(),
                    Err(_) => return,
                };
                if secrets.found_in(&line).is_none() {
                    let _ = editor.add_history_entry(&line);
                    history
                        .iter()
                        .for_each(|file| _ = editor.append_history(file));
                }
                let _ = typed.blocking_send(line);
            }
        });
        Ok(Self {
            prompts,
            lines,
            above_prompt,
            words,
        })
    }

    pub(super) fn is_terminal(&self) -> bool {
        self.above_prompt.is_some()
    }

    /// Shows the prompt. [`line`](Self::line) then gives what is typed.
    pub(super) fn ask(&self, prompt: String) {
        let _ = self.prompts.send(prompt);
    }

    /// `None` at the end of the input.
    pub(super) async fn line(&mut self) -> Option<String> {
        self.lines.recv().await
    }

    /// Shows lines without disturbing what is being typed.
    pub(super) fn interject(&self, text: String) {
        match &self.above_prompt {
            _ if text.is_empty() => {}
            Some(printer) => _ = printer.try_send(text),
            None => crate::cli::console::eprint(&text),
        }
    }

    pub(super) fn learn(&self, surface: &Surface) {
        *lock(&self.words.0) = Some(surface.clone());
    }
}

fn is_bad_text(error: &std::io::Error) -> bool {
    error.kind() == std::io::ErrorKind::InvalidData
}

fn history_file() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?;
    let folder = state.join("mcp-check");
    fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}

#[derive(Clone, Default)]
struct Words(Arc<Mutex<Option<Surface>>>);

impl Completer for Words {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Lookup,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..cursor].rfind(' ').map_or(0, |space| space + 1);
        let before: Vec<_> = line[..start].split_whitespace().collect();
        let begun = &line[start..cursor];
        let surface = lock(&self.0);
        let all = surface.iter().flat_map(|s| candidates(s, &before, begun));
        let mut fitting: Vec<_> = all.filter(|word| word.starts_with(begun)).collect();
        // The words are the server's, and go to the terminal as they are.
        fitting.retain(|word| visible(word) == *word);
        fitting.sort();
        fitting.dedup();
        Ok((start, fitting))
    }
}

fn candidates(surface: &Surface, before: &[&str], begun: &str) -> Vec<String> {
    let names = |kind| surface.keys(kind).map(|name| shell_word(name) + " ");
    let (kind, name, given) = match before {
        [] => {
            let commands = COMMANDS.iter().map(|(name, ..)| format!("{name} "));
            return commands.chain(names(ListKind::Tools)).collect();
        }
        ["call"] => return names(ListKind::Tools).collect(),
        ["prompt"] => return names(ListKind::Prompts).collect(),
        ["describe"] => return ListKind::ALL.into_iter().flat_map(names).collect(),
        ["read" | "subscribe"] => {
            let templates = surface.keys(ListKind::Templates);
            let stems = templates.filter_map(|template| template.split('{').next());
            return names(ListKind::Resources)
                .chain(stems.map(Into::into))
                .collect();
        }
        ["prompt", name, given @ ..] => (ListKind::Prompts, name, given),
        ["call", name, given @ ..] | [name, given @ ..] => (ListKind::Tools, name, given),
    };
    let parameters = Parameters::of_item(surface, kind, name);
    if let Some((argument, _)) = begun.split_once('=') {
        let kinds = parameters.kinds(argument).into_iter();
        let values = kinds.flat_map(|kind| match kind {
            Kind::Boolean => vec!["true".to_owned(), "false".to_owned()],
            Kind::Choice(values) => values.iter().map(show::plain).collect(),
            _ => Vec::new(),
        });
        let words = values.map(|value| format!("{argument}={} ", shell_word(&value)));
        return words.collect();
    }
    let given: BTreeMap<_, _> = given.iter().filter_map(|w| w.split_once('=')).collect();
    let missing = parameters
        .fields()
        .filter(|(name, _)| !given.contains_key(name));
    missing.map(|(name, _)| format!("{name}=")).collect()
}

impl rustyline::Helper for Words {}
impl rustyline::highlight::Highlighter for Words {}
impl rustyline::validate::Validator for Words {}
impl rustyline::hint::Hinter for Words {
    type Hint = String;
}
