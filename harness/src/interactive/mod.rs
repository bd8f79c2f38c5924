//! Talking to a server by hand (`list`, `call`, `shell`), and listening in on a real client
//! (`record`). This is user interface, so unlike the engine it prints.

mod arguments;
mod conversation;
mod editor;
mod output;
mod proxy;
mod recording;
mod shell;
mod show;
mod transcript;
mod witness;

use serde_json::{Value, json};

use crate::error::Result;
use crate::protocol::ListKind;
use crate::run::Run;
use conversation::Conversation;
use output::Output;
pub(crate) use output::Style;
pub(crate) use proxy::record;
pub(crate) use shell::shell;

/// A call as it was typed.
pub(crate) struct Call<'a> {
    pub(crate) tool: &'a str,
    pub(crate) words: &'a [String],
    pub(crate) json: Option<&'a str>,
    /// Words that fill in the form that the server may ask for.
    pub(crate) answer: &'a [String],
}

/// Prints all that the server offers, and gives the exit status.
pub(crate) async fn list(run: &Run, style: Style, verbose: bool) -> Result<u8> {
    let output = Output::new(run, style, verbose);
    let survey = crate::runner::survey(run).await;
    let Some(surface) = survey.main() else {
        return output.finish(true).await;
    };
    if style == Style::Json {
        let mut document = json!({
            "server": surface.info,
            "revision": surface.revision,
            "capabilities": surface.capabilities,
            "instructions": surface.instructions,
        });
        for kind in ListKind::ALL {
            document[kind.field()] = surface.items(kind).into();
        }
        output.json(&document)?;
    } else {
        output.text(&show::identity(surface))?;
        for kind in ListKind::ALL {
            if kind == ListKind::Tools || !surface.items(kind).is_empty() {
                output.text(&format!("\n{}", show::list(surface, kind)))?;
            }
        }
    }
    output.finish(false).await
}

/// Makes one call, prints its result, and gives the exit status.
pub(crate) async fn call(run: &Run, call: Call<'_>, style: Style, verbose: bool) -> Result<u8> {
    let given = call.json.map(arguments::object).transpose()?;
    let output = Output::new(run, style, verbose);
    let Some(mut conversation) = Conversation::open(run).await? else {
        return output.finish(true).await;
    };
    let failed = async {
        let parameters = conversation.parameters(ListKind::Tools, call.tool);
        let arguments = parameters.read(call.words, given.unwrap_or_default())?;
        if !call.answer.is_empty() {
            conversation.prepare_answer(call.answer)?;
        }
        let params = json!({"name": call.tool, "arguments": Value::from(arguments)});
        let never = std::future::pending();
        let step = conversation.request("tools/call", params, &output, never);
        Ok(step.await?.outcome != transcript::Outcome::Succeeded)
    }
    .await;
    conversation.close().await;
    let status = output.finish(*failed.as_ref().unwrap_or(&true)).await;
    failed.and(status)
}
