//! The tools. A failure that a model can act on is an `Err(String)`, which rmcp sends as a
//! result with `isError`; protocol errors are kept for faults of the client.

use rmcp::handler::server::tool::{InputResponses, RequestState, schema_for_output};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, ProgressNotificationParam};
use rmcp::schemars::{self, JsonSchema};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Json, RoleServer, tool, tool_router};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::confirm::{Confirmation, confirm};
use crate::notebook::{MAX_BODY, MAX_TITLE, check_length};
use crate::server::NotesServer;

const MAX_QUERY: usize = 200;
const MAX_TEXT: usize = 1_000_000;
const MAX_PROGRESS_REPORTS: usize = 10;

#[derive(Deserialize, JsonSchema)]
struct Note {
    /// The note's title. It is case-sensitive.
    #[schemars(length(min = 1, max = MAX_TITLE))]
    title: String,
    /// The note's text.
    #[schemars(length(max = MAX_BODY))]
    body: String,
}

#[derive(Deserialize, JsonSchema)]
struct Title {
    /// The title of a saved note, as list_notes gives it.
    #[schemars(length(min = 1, max = MAX_TITLE))]
    title: String,
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    /// The text to look for, in any letter case.
    #[schemars(length(min = 1, max = MAX_QUERY))]
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    /// The text whose words are counted.
    #[schemars(length(max = MAX_TEXT))]
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Titles {
    /// The titles, sorted.
    titles: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct WordCount {
    /// The number of words.
    // The default would add `"format": "uint"`, which TypeScript clients warn about.
    #[schemars(schema_with = "count_schema")]
    words: usize,
}

fn count_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "integer", "minimum": 0})
}

#[tool_router(vis = "pub(crate)")]
impl NotesServer {
    /// Save a note, replacing any note with the same title. The notebook holds 1000 notes.
    #[tool(
        title = "Save a note",
        annotations(
            read_only_hint = false,
            destructive_hint = true,
            idempotent_hint = true,
            open_world_hint = false
        )
    )]
    async fn save_note(
        &self,
        Parameters(note): Parameters<Note>,
        context: RequestContext<RoleServer>,
    ) -> Result<String, String> {
        self.notebook.save(&note.title, note.body)?;
        self.client_log.info(&context, "saved a note").await;
        Ok(format!("Saved: {}", note.title))
    }

    /// List the titles of all notes, sorted.
    #[tool(
        title = "List the notes",
        output_schema = schema_for_output::<Titles>(),
        annotations(read_only_hint = true, open_world_hint = false)
    )]
    fn list_notes(&self) -> CallToolResult {
        let titles = self.notebook.titles();
        let empty = titles.is_empty();
        let mut result = CallToolResult::structured(json!(Titles { titles }));
        if empty {
            result.content = vec![ContentBlock::text("No notes yet.")];
        }
        result
    }

    /// Read the text of one note.
    #[tool(
        title = "Read a note",
        annotations(read_only_hint = true, open_world_hint = false)
    )]
    fn read_note(&self, Parameters(Title { title }): Parameters<Title>) -> Result<String, String> {
        self.notebook.read(&title)
    }

    /// Find the notes whose title or text contains the query.
    #[tool(
        title = "Search the notes",
        annotations(read_only_hint = true, open_world_hint = false)
    )]
    async fn search_notes(
        &self,
        Parameters(Query { query }): Parameters<Query>,
        context: RequestContext<RoleServer>,
    ) -> Result<Json<Titles>, String> {
        check_length("query", &query, 1, MAX_QUERY)?;
        let query = query.to_lowercase();
        let has_query = |text: &str| text.to_lowercase().contains(&query);
        let matches = |title: &&String| {
            let note = self.notebook.read(title);
            note.is_ok_and(|body| has_query(title) || has_query(&body))
        };

        let all = self.notebook.titles();
        let (mut titles, mut searched) = (Vec::new(), 0);
        report_progress(&context, searched, all.len()).await;
        for batch in all.chunks(all.len().div_ceil(MAX_PROGRESS_REPORTS).max(1)) {
            if context.ct.is_cancelled() {
                return Err("The search was cancelled.".to_owned());
            }
            titles.extend(batch.iter().filter(matches).cloned());
            searched += batch.len();
            report_progress(&context, searched, all.len()).await;
        }
        Ok(Json(Titles { titles }))
    }

    /// Count the words in a text. Words are separated by white space.
    #[tool(
        title = "Count words",
        annotations(read_only_hint = true, open_world_hint = false)
    )]
    fn word_count(
        &self,
        Parameters(Text { text }): Parameters<Text>,
    ) -> Result<Json<WordCount>, String> {
        check_length("text", &text, 0, MAX_TEXT)?;
        let words = text.split_whitespace().count();
        Ok(Json(WordCount { words }))
    }

    /// Delete a note for good. The user is asked to confirm first.
    #[tool(
        title = "Delete a note",
        annotations(
            read_only_hint = false,
            destructive_hint = true,
            idempotent_hint = true,
            open_world_hint = false
        )
    )]
    async fn delete_note(
        &self,
        Parameters(Title { title }): Parameters<Title>,
        state: RequestState,
        responses: InputResponses,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Err(miss) = self.notebook.read(&title) {
            return Ok(answer(Err(miss)));
        }
        let question = format!("Delete the note {title:?}?");
        let outcome = match confirm(&question, state, responses, &context).await? {
            Confirmation::Pending(round) => return Ok(round.into()),
            Confirmation::Given => {
                let deleted = self.notebook.delete(&title);
                deleted.map(|()| format!("Deleted: {title}"))
            }
            Confirmation::Withheld => Ok(format!("Kept: {title}")),
            Confirmation::Unavailable(why) => Err(format!("The note was not deleted: {why}.")),
        };
        Ok(answer(outcome))
    }
}

fn answer(outcome: Result<String, String>) -> CallToolResponse {
    match outcome {
        Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
        Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]).into(),
    }
}

async fn report_progress(context: &RequestContext<RoleServer>, done: usize, total: usize) {
    if let Some(token) = context.meta.get_progress_token() {
        let progress = ProgressNotificationParam::new(token, done as f64).with_total(total as f64);
        // The search is worth finishing even if a report is lost.
        let _ = context.peer.notify_progress(progress).await;
    }
}
