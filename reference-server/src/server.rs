//! What the server declares, and which module answers each request.

use std::sync::{Arc, LazyLock};

use rmcp::handler::server::common::reject_cursor;
use rmcp::handler::server::tool::{ToolCallContext, ToolRouter};
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::watch;

use crate::client_log::ClientLog;
use crate::notebook::Notebook;
use crate::subscriptions::{self, SessionSubscriptions};
use crate::{prompts, resources};

type Context = RequestContext<RoleServer>;

/// How long a client may cache the lists that change only with a new release. The others keep
/// rmcp's default, which is private and stale at once.
const FIXED_LIST_TTL_MS: u64 = 3_600_000;

/// Built once, because over HTTP each modern request gets a new `NotesServer`.
static TOOLS: LazyLock<ToolRouter<NotesServer>> = LazyLock::new(NotesServer::tool_router);

/// One client's view of a notebook.
pub(crate) struct NotesServer {
    pub(crate) notebook: Arc<Notebook>,
    pub(crate) client_log: ClientLog,
    /// Set when the client will send no more, which ends its open `subscriptions/listen` requests.
    pub(crate) input_ended: watch::Sender<bool>,
    subscriptions: SessionSubscriptions,
}

impl NotesServer {
    pub(crate) fn new(notebook: Arc<Notebook>) -> Self {
        Self {
            notebook,
            client_log: ClientLog::default(),
            input_ended: watch::Sender::new(false),
            subscriptions: SessionSubscriptions::default(),
        }
    }
}

/// Whether this request is of 2026-07-28 or later, where there is no handshake.
pub(crate) fn is_modern(context: &Context) -> bool {
    context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28)
}

fn identity() -> Implementation {
    Implementation::new("notes", env!("CARGO_PKG_VERSION"))
}

/// Checks what rmcp leaves unchecked in a request's `_meta`, and gives the `_meta` for its result:
/// with no handshake to say it in, each modern result names the server.
fn admit(context: &Context) -> Result<Option<MetaObject>, ErrorData> {
    if !is_modern(context) {
        return Ok(None);
    }
    let meta = &context.meta;
    if meta.contains_key("io.modelcontextprotocol/logLevel") && meta.log_level().is_none() {
        return Err(ErrorData::invalid_params("unknown log level", None));
    }
    let key = "io.modelcontextprotocol/serverInfo".to_owned();
    Ok(Some(
        JsonObject::from_iter([(key, json!(identity()))]).into(),
    ))
}

impl ServerHandler for NotesServer {
    fn get_info(&self) -> ServerConfig {
        #[expect(deprecated, reason = "see client_log")]
        let capabilities = ServerCapabilities::builder()
            .enable_logging()
            .enable_tools()
            .enable_prompts()
            .enable_completions()
            .enable_resources()
            .enable_resources_subscribe()
            .enable_resources_list_changed()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(identity())
            .with_instructions("Keeps notes in memory. Read notes://help for the limits.")
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(request.as_ref())?;
        Ok(ListToolsResult {
            meta: admit(&context)?,
            ttl_ms: Some(FIXED_LIST_TTL_MS),
            cache_scope: Some(CacheScope::Public),
            ..ListToolsResult::with_all_items(TOOLS.list_all())
        })
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        TOOLS.get(name).cloned()
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let meta = admit(&context)?;
        let call = ToolCallContext::new(self, request, context);
        let mut response = TOOLS.call(call).await?;
        match &mut response {
            CallToolResponse::Complete(result) => result.meta = meta,
            CallToolResponse::InputRequired(result) => result.meta = meta,
            _ => {}
        }
        Ok(response)
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        Ok(ListResourcesResult {
            meta: admit(&context)?,
            ..resources::list(&self.notebook, cursor.as_deref())?
        })
    }

    async fn list_resource_templates(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        reject_cursor(request.as_ref())?;
        Ok(ListResourceTemplatesResult {
            meta: admit(&context)?,
            ttl_ms: Some(FIXED_LIST_TTL_MS),
            cache_scope: Some(CacheScope::Public),
            ..ListResourceTemplatesResult::with_all_items(vec![resources::template()])
        })
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let contents = resources::read(&self.notebook, &request.uri)?;
        let mut result = ReadResourceResult::new(vec![contents]);
        result.meta = admit(&context)?;
        Ok(result.into())
    }

    async fn list_prompts(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        reject_cursor(request.as_ref())?;
        Ok(ListPromptsResult {
            meta: admit(&context)?,
            ttl_ms: Some(FIXED_LIST_TTL_MS),
            cache_scope: Some(CacheScope::Public),
            ..ListPromptsResult::with_all_items(vec![prompts::definition()])
        })
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let mut result = prompts::get(&self.notebook, &request)?;
        result.meta = admit(&context)?;
        Ok(result.into())
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        let mut result = CompleteResult::new(prompts::complete(&self.notebook, &request)?);
        result.meta = admit(&context)?;
        Ok(result)
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        // rmcp removes the kinds of notification that `get_info` does not declare.
        let mut accepted = requested.clone();
        if let Some(uris) = &mut accepted.resource_subscriptions {
            uris.retain(|uri| resources::is_ours(uri));
        }
        Some(accepted)
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut input_ended = self.input_ended.subscribe();
        tokio::select! {
            () = subscriptions::listen(&self.notebook, subscription) => {}
            _ = input_ended.wait_for(|ended| *ended) => {}
        }
        Ok(())
    }

    /// rmcp also sends here a request for a known method whose params it could not read.
    async fn on_custom_request(
        &self,
        CustomRequest { method, .. }: CustomRequest,
        context: Context,
    ) -> Result<CustomResult, ErrorData> {
        let served = match method.as_str() {
            "prompts/get" | "resources/read" | "completion/complete" => true,
            "subscriptions/listen" => is_modern(&context),
            "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => {
                !is_modern(&context)
            }
            _ => false,
        };
        Err(if served {
            ErrorData::invalid_params(format!("invalid parameters for {method}"), None)
        } else {
            ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "method not found", None)
        })
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        // Without a handshake there is no session, and nothing may be sent unasked.
        if context.peer.peer_info().is_some() {
            self.subscriptions.start(&self.notebook, context.peer).await;
        }
    }

    #[expect(deprecated, reason = "see client_log")]
    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        self.client_log.set_level(request.level).await;
        Ok(())
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        self.subscriptions.add(request.uri).await
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        self.subscriptions.remove(&request.uri).await;
        Ok(())
    }
}
