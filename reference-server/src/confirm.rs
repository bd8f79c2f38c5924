//! Asking the user a yes-or-no question by elicitation, in either era.
//!
//! Until 2025-11-25 the server sends a request and waits. From 2026-07-28 it ends the call with
//! the question, and the client calls again with the answer.

use std::sync::LazyLock;
use std::time::Duration;

use rmcp::handler::server::tool::{InputResponses, RequestState};
use rmcp::model::{
    ClientCapabilities, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequiredResult, ProtocolVersion, RequestStateCodec,
    SealOptions,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use uuid::Uuid;

use crate::server::is_modern;

const FIELD: &str = "confirm";
const TIME_TO_ANSWER: Duration = Duration::from_secs(600);

/// Replicas behind one address would share a key from their configuration instead.
static SEAL: LazyLock<RequestStateCodec> = LazyLock::new(|| {
    let key = [Uuid::new_v4(), Uuid::new_v4(), Uuid::new_v4()].map(Uuid::into_bytes);
    RequestStateCodec::new_unchecked(key.concat())
});

pub(crate) enum Confirmation {
    Given,
    Withheld,
    /// The result that puts the question to a modern client.
    Pending(InputRequiredResult),
    /// Why a legacy client could not be asked.
    Unavailable(&'static str),
}

/// `question` must name what is being confirmed: an answer is accepted for that question only.
pub(crate) async fn confirm(
    question: &str,
    RequestState(state): RequestState,
    InputResponses(responses): InputResponses,
    context: &RequestContext<RoleServer>,
) -> Result<Confirmation, ErrorData> {
    if !is_modern(context) {
        return Ok(ask_and_wait(question, context).await);
    }
    if !shows_forms(context) {
        let needed = ClientCapabilities::builder().enable_elicitation().build();
        return Err(ErrorData::missing_required_client_capability(needed));
    }
    let Some(state) = state else {
        return Ok(ask_by_result(question));
    };
    // The state comes back through the client, so only its seal shows that we asked this.
    SEAL.open_with(&state, question.as_bytes())
        .map_err(|error| ErrorData::invalid_params(format!("bad requestState: {error}"), None))?;
    let Some(response) = responses.and_then(|mut responses| responses.remove(FIELD)) else {
        return Ok(ask_by_result(question));
    };
    let answer = serde_json::from_value(response).ok().and_then(interpret);
    answer.ok_or_else(|| ErrorData::invalid_params("inputResponses does not fit the form", None))
}

fn ask_by_result(question: &str) -> Confirmation {
    let request = InputRequest::Elicitation(ElicitRequest::new(form(question)));
    let binding = SealOptions::new()
        .associated_data(question.as_bytes())
        .ttl(TIME_TO_ANSWER);
    Confirmation::Pending(InputRequiredResult::new(
        Some([(FIELD.to_owned(), request)].into()),
        Some(SEAL.seal_with(b"asked", &binding)),
    ))
}

async fn ask_and_wait(question: &str, context: &RequestContext<RoleServer>) -> Confirmation {
    if !shows_forms(context) {
        return Confirmation::Unavailable("this client cannot ask its user to confirm");
    }
    let asking = context
        .peer
        .create_elicitation_with_timeout(form(question), Some(TIME_TO_ANSWER));
    let Some(response) = context.ct.run_until_cancelled(asking).await else {
        return Confirmation::Withheld;
    };
    let answer = response.ok().and_then(interpret);
    answer.unwrap_or(Confirmation::Unavailable("no valid confirmation came"))
}

fn shows_forms(context: &RequestContext<RoleServer>) -> bool {
    let declared = context
        .client_capabilities()
        .and_then(|all| all.elicitation);
    context.protocol_version() >= Some(ProtocolVersion::V_2025_06_18)
        && declared.is_some_and(|elicitation| elicitation.supports_form())
}

fn form(question: &str) -> ElicitRequestParams {
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.to_owned(),
        requested_schema: ElicitationSchema::builder()
            .required_bool_with(FIELD, |field| field.description("Whether to go ahead"))
            .build_unchecked(),
    }
}

/// `None` if the answer does not fit the form.
fn interpret(answer: ElicitResult) -> Option<Confirmation> {
    if answer.action == ElicitationAction::Accept && answer.content?.get(FIELD)?.as_bool()? {
        Some(Confirmation::Given)
    } else {
        Some(Confirmation::Withheld)
    }
}
