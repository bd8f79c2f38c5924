//! The shell's commands.

use serde_json::{Map, Value, json};

use super::conversation::Conversation;
use super::editor::Editor;
use super::output::{self, Output, Style};
use super::transcript::Step;
use super::{arguments, show};
use crate::cli::console;
use crate::error::{Context, Error, Result};
use crate::protocol::ListKind;
use crate::run::Run;
use crate::scenario::{Draft, Sandboxing};
use crate::text::{clip, counted, did_you_mean, visible};

/// Each one's name, what follows it, and what it does.
pub(super) const COMMANDS: [(&str, &str, &str); 13] = [
    (
        "call",
        "TOOL [ARGUMENTS]",
        "call a tool; the word call is optional",
    ),
    ("read", "URI", "read a resource"),
    ("prompt", "NAME [ARGUMENTS]", "get a prompt"),
    ("send", "METHOD [ARGUMENTS]", "send any request"),
    (
        "list",
        "[tools|resources|templates|prompts]",
        "list what the server offers",
    ),
    ("describe", "NAME", "show a whole definition"),
    ("subscribe", "URI", "be told when a resource changes"),
    (
        "answer",
        "[ARGUMENTS]",
        "accept the server's next form with these values",
    ),
    ("json", "", "switch between text and whole results"),
    (
        "save",
        "[NAME]",
        "write the requests since the last start as a scenario",
    ),
    ("restart", "", "start the server afresh"),
    ("help", "", "show this"),
    (
        "quit",
        "",
        "leave, as does Ctrl-D; Ctrl-C cancels a request",
    ),
];

struct Shell<'a> {
    run: &'a Run,
    conversation: Conversation,
    editor: Editor,
    output: Output<'a>,
    steps: Vec<Step>,
}

/// Reads commands until the input ends, and gives the exit status.
pub(crate) async fn shell(run: &Run, verbose: bool) -> Result<u8> {
    let output = Output::new(run, Style::Terminal, verbose);
    let opening = tokio::select! {
        opened = Conversation::open(run) => opened?,
        () = ctrl_c() => None,
    };
    let Some(conversation) = opening else {
        return output.finish(true).await;
    };
    let mut shell = Shell {
        run,
        conversation,
        editor: Editor::start(run.secrets.clone())?,
        output,
        steps: Vec::new(),
    };
    shell.begin().await;
    let mut mistakes = 0;
    while let Some(line) = shell.next_line().await {
        match line.trim_start_matches('\u{feff}').trim() {
            "quit" | "exit" => break,
            line => {
                if let Err(error) = shell.execute(line).await {
                    shell.output.remark(&format!("error: {error}"));
                    mistakes += 1;
                }
            }
        }
    }
    shell.conversation.close().await;
    let status = shell.output.finish(false).await?;
    if mistakes > 0 && !shell.editor.is_terminal() {
        let lines = counted(mistakes, "line");
        return Err(Error::new(format!("{lines} of the input could not be run")));
    }
    Ok(status)
}

async fn ctrl_c() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

impl Shell<'_> {
    async fn begin(&mut self) {
        self.conversation.watch().await;
        let surface = &self.conversation.surface;
        self.editor.learn(surface);
        if self.editor.is_terminal() {
            let calls = self.run.sandbox().map_or("real", |_| "sandboxed");
            let (server, tools) = (
                show::identity(surface),
                counted(surface.tools.len(), "tool"),
            );
            let greeting =
                format!("{server}, {tools}. Calls are {calls}. Tab completes; try help.");
            self.output.remark(&greeting);
        }
    }

    /// Shows notifications and findings while it waits.
    async fn next_line(&mut self) -> Option<String> {
        self.refresh(false).await;
        console::eprint(&self.output.new_findings());
        let name = self.conversation.surface.info["name"].as_str();
        let prompt = format!("{}> ", visible(&clip(name.unwrap_or("mcp"), 40)));
        self.editor.ask(prompt);
        let mut is_listening = self.conversation.ending().is_none();
        loop {
            let notification = tokio::select! {
                line = self.editor.line() => return line,
                () = ctrl_c(), if !self.editor.is_terminal() => return None,
                notification = self.conversation.notification(), if is_listening => notification,
            };
            is_listening = notification.is_some();
            let line = notification.map(|line| output::remark(self.run, &line));
            let findings = anstream::adapter::strip_str(&self.output.new_findings()).to_string();
            self.editor.interject(line.unwrap_or_default() + &findings);
            self.refresh(false).await;
        }
    }

    async fn refresh(&mut self, anyway: bool) {
        if self.conversation.refresh(anyway).await {
            self.editor.learn(&self.conversation.surface);
        }
    }

    async fn execute(&mut self, line: &str) -> Result<()> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let (words, json) = split(line)?;
        let given = json.map(arguments::object).transpose()?.unwrap_or_default();
        let Some((command, rest)) = words.split_first() else {
            return Err(Error::new("name a tool before its arguments"));
        };
        let is_tool = self.conversation.surface.tool(command).is_some();
        match (command.as_str(), rest) {
            ("call", [tool, words @ ..]) => self.invoke(ListKind::Tools, tool, words, given).await,
            ("prompt", [name, words @ ..]) => {
                self.invoke(ListKind::Prompts, name, words, given).await
            }
            ("read", [uri]) => self.request("resources/read", json!({"uri": uri})).await,
            ("send", [method, words @ ..]) => {
                let params = arguments::Parameters::of(&Value::Null).read(words, given)?;
                self.request(method, params.into()).await
            }
            ("list", [] | [_]) => self.list(rest.first()).await,
            ("describe", [name]) => self.describe(name),
            ("subscribe", [uri]) => self.conversation.subscribe(uri).await,
            ("answer", words) if json.is_none() => self.conversation.prepare_answer(words),
            ("json", []) => {
                let is_json = self.output.style == Style::Json;
                self.output.style = if is_json {
                    Style::Terminal
                } else {
                    Style::Json
                };
                Ok(())
            }
            ("save", words) if json.is_none() => self.save(words),
            ("restart", []) => self.restart().await,
            ("help" | "?", _) => self.output.text(&help()),
            (name, words) => match COMMANDS.iter().find(|(known, ..)| *known == name) {
                // A slip in a command must not call a tool that has the same name.
                Some((name, usage, _)) => Err(Error::new(format!("usage: {name} {usage}"))),
                None if is_tool => self.invoke(ListKind::Tools, name, words, given).await,
                None => {
                    let tools = self.conversation.surface.keys(ListKind::Tools);
                    let hint = did_you_mean(name, COMMANDS.iter().map(|row| row.0).chain(tools));
                    Err(Error::new(format!("{name:?} is no command or tool{hint}")))
                }
            },
        }
    }

    async fn invoke(
        &mut self,
        kind: ListKind,
        name: &str,
        words: &[String],
        given: Map<String, Value>,
    ) -> Result<()> {
        let arguments = self
            .conversation
            .parameters(kind, name)
            .read(words, given)?;
        let is_tool = kind == ListKind::Tools;
        let method = if is_tool { "tools/call" } else { "prompts/get" };
        self.request(method, json!({"name": name, "arguments": arguments}))
            .await
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<()> {
        if let Some(why) = self.conversation.ending() {
            let advice = "save keeps the steps that led here, and restart starts it again";
            return Err(Error::new(format!("{why}; {advice}")));
        }
        let is_slip = self.conversation.unlisted(method, &params).is_some();
        let output = &self.output;
        let step = self.conversation.request(method, params, output, ctrl_c());
        let step = step.await?;
        self.steps.extend((!is_slip).then_some(step));
        Ok(())
    }

    async fn list(&mut self, wanted: Option<&String>) -> Result<()> {
        let is_wanted = |kind: &ListKind| wanted.is_none_or(|noun| noun.starts_with(kind.noun()));
        let kinds: Vec<_> = ListKind::ALL.into_iter().filter(is_wanted).collect();
        if kinds.is_empty() {
            return Err(Error::new(
                "there are tools, resources, templates and prompts",
            ));
        }
        self.refresh(true).await;
        let mut lists = kinds.iter();
        lists.try_for_each(|&kind| {
            self.output
                .text(&show::list(&self.conversation.surface, kind))
        })
    }

    fn describe(&self, name: &str) -> Result<()> {
        let surface = &self.conversation.surface;
        let mut kinds = ListKind::ALL.into_iter();
        let found = kinds.find_map(|kind| {
            surface
                .items(kind)
                .iter()
                .find(|item| item[kind.key()] == name)
        });
        let Some(item) = found else {
            let names = ListKind::ALL
                .into_iter()
                .flat_map(|kind| surface.keys(kind));
            let hint = did_you_mean(name, names);
            return Err(Error::new(format!("nothing is named {name:?}{hint}")));
        };
        self.output.text(&format!("{item:#}"))
    }

    fn save(&self, name: &[String]) -> Result<()> {
        if self.steps.is_empty() {
            return Err(Error::new("there is no request to save yet"));
        }
        let name = Some(name.join(" ")).filter(|name| !name.is_empty());
        let server = self.conversation.surface.info["name"].as_str();
        let draft = Draft {
            name: name.unwrap_or_else(|| "shell session".to_owned()),
            server: server.map(str::to_owned),
            sandbox: self
                .run
                .sandbox()
                .map_or(Sandboxing::Off, |_| Sandboxing::Required),
            steps: self.steps.iter().map(Step::draft).collect(),
            ..Draft::default()
        };
        let settings = &self.run.settings;
        let folder = settings.scenarios.clone().filter(|path| !path.is_file());
        let folder = folder.unwrap_or_else(|| settings.root.join("scenarios"));
        let path = draft.save_in(&folder, &self.run.secrets)?;
        let steps = counted(self.steps.len(), "step");
        self.output
            .text(&format!("saved {steps} to {}", path.display()))
    }

    async fn restart(&mut self) -> Result<()> {
        self.conversation.close().await;
        let conversation = Conversation::open(self.run).await?;
        self.conversation = conversation.ok_or_else(|| Error::new("the server did not start"))?;
        self.steps.clear();
        self.begin().await;
        Ok(())
    }
}

/// The words of a line, and the JSON object that ends it, which needs no quoting.
fn split(line: &str) -> Result<(Vec<String>, Option<&str>)> {
    let starts = line.match_indices(" {").map(|(start, _)| start).take(8);
    let mut splits = starts.filter_map(|start| {
        let words = shell_words::split(&line[..start]).ok()?;
        Some((words, Some(&line[start..])))
    });
    let whole = || {
        Ok((
            shell_words::split(line).context("cannot read the line")?,
            None,
        ))
    };
    splits.next().map_or_else(whole, Ok)
}

fn help() -> String {
    let rows =
        COMMANDS.map(|(name, usage, job)| format!("{:42}{job}\n", format!("{name} {usage}")));
    rows.concat()
        + "ARGUMENTS are name=value, name:=JSON, or one {JSON object}. Quote as in a shell."
}
