//! The one prompt, and completion of titles for it and for the resource template.

use rmcp::ErrorData;
use rmcp::model::{
    CompleteRequestParams, CompletionInfo, GetPromptRequestParams, GetPromptResult, Prompt,
    PromptArgument, PromptMessage, Reference, Role,
};

use crate::notebook::Notebook;
use crate::resources::NOTE_TEMPLATE;

const NAME: &str = "summarize_note";
const ARGUMENT: &str = "title";

pub(crate) fn definition() -> Prompt {
    let title = PromptArgument::new(ARGUMENT)
        .with_description("The title of a saved note")
        .with_required(true);
    Prompt::new(NAME, Some("Summarize a note"), Some(vec![title]))
}

pub(crate) fn get(
    notebook: &Notebook,
    request: &GetPromptRequestParams,
) -> Result<GetPromptResult, ErrorData> {
    if request.name != NAME {
        return Err(invalid(format!("the only prompt is {NAME}")));
    }
    let title = (request.arguments.as_ref())
        .and_then(|arguments| arguments.get(ARGUMENT)?.as_str())
        .ok_or_else(|| invalid(format!("{NAME} needs a string argument {ARGUMENT}")))?;
    let body = notebook.read(title).map_err(invalid)?;
    let text = format!("Summarize the note {title:?} in one sentence.\n\n{body}");
    let message = PromptMessage::new_text(Role::User, text);
    Ok(GetPromptResult::new(vec![message]))
}

pub(crate) fn complete(
    notebook: &Notebook,
    request: &CompleteRequestParams,
) -> Result<CompletionInfo, ErrorData> {
    let known = match &request.r#ref {
        Reference::Prompt(prompt) => prompt.name == NAME,
        Reference::Resource(template) => template.uri == NOTE_TEMPLATE,
        _ => false,
    };
    if !known || request.argument.name != ARGUMENT {
        return Err(invalid(format!(
            "only the {ARGUMENT} of {NAME} and of {NOTE_TEMPLATE} can be completed"
        )));
    }
    let typed = request.argument.value.to_lowercase();
    let mut titles = notebook.titles();
    titles.retain(|title| title.to_lowercase().starts_with(&typed));
    let total = titles.len();
    titles.truncate(CompletionInfo::MAX_VALUES);
    let has_more = total > titles.len();
    CompletionInfo::with_pagination(titles, total.try_into().ok(), has_more)
        .map_err(|message| ErrorData::internal_error(message, None))
}

fn invalid(message: String) -> ErrorData {
    ErrorData::invalid_params(message, None)
}
