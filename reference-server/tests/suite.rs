//! The notes server as rmcp's own client sees it, in both eras.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use rmcp::model::*;
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

const SERVER: &str = env!("CARGO_BIN_EXE_reference-server");

#[derive(Clone, Copy, PartialEq)]
enum Era {
    Legacy,
    Modern,
}
const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

struct User {
    /// The answer to every elicitation. Without one, the capability is not declared.
    answer: Option<Value>,
    tell: mpsc::UnboundedSender<String>,
    heard: Mutex<mpsc::UnboundedReceiver<String>>,
}

impl ClientHandler for User {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default().with_protocol_version(ProtocolVersion::V_2025_11_25);
        if self.answer.is_some() {
            info.capabilities = ClientCapabilities::builder().enable_elicitation().build();
        }
        info
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(parse(self.answer.clone().unwrap()))
    }

    async fn on_progress(
        &self,
        report: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let _ = self.tell.send(format!("progress {}", report.progress));
    }

    async fn on_resource_updated(
        &self,
        update: ResourceUpdatedNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let _ = self.tell.send(update.uri);
    }

    #[expect(deprecated)]
    async fn on_logging_message(
        &self,
        message: LoggingMessageNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let _ = self.tell.send(format!("log {}", message.data));
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        let _ = self.tell.send("list changed".to_owned());
    }
}

type Client = RunningService<RoleClient, User>;

async fn connect(era: Era, answer: Option<Value>) -> Client {
    let (tell, heard) = mpsc::unbounded_channel();
    let heard = Mutex::new(heard);
    let lifecycle = match era {
        Era::Legacy => ClientLifecycleMode::Initialize,
        Era::Modern => ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        },
    };
    let process = TokioChildProcess::builder(tokio::process::Command::new(SERVER));
    let (process, _) = process.stderr(Stdio::null()).spawn().unwrap();
    let user = User {
        answer,
        tell,
        heard,
    };
    user.serve_with_lifecycle(process, lifecycle).await.unwrap()
}

fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The text of the answer, after `error: ` if the tool failed.
async fn call(client: &Client, tool: &str, arguments: Value) -> String {
    let request = parse(json!({"name": tool, "arguments": arguments}));
    let result = json!(client.call_tool(request).await.unwrap());
    let prefix = if result["isError"] == true {
        "error: "
    } else {
        ""
    };
    format!("{prefix}{}", result["content"][0]["text"].as_str().unwrap())
}

async fn save(client: &Client, title: &str, body: &str) -> String {
    call(client, "save_note", json!({"title": title, "body": body})).await
}

async fn hear(client: &Client, count: usize) -> Vec<String> {
    let (mut queue, mut heard) = (client.service().heard.lock().await, Vec::new());
    while heard.len() < count {
        heard.extend(queue.recv().await);
    }
    heard.sort();
    heard
}

fn code<T: std::fmt::Debug>(outcome: Result<T, ServiceError>) -> i32 {
    match outcome {
        Err(ServiceError::McpError(error)) => error.code.0,
        other => panic!("expected a protocol error, got {other:?}"),
    }
}

#[tokio::test]
async fn notes_are_saved_listed_read_and_searched() {
    for era in ERAS {
        let client = connect(era, None).await;
        assert_eq!(
            call(&client, "list_notes", json!({})).await,
            "No notes yet."
        );
        assert_eq!(save(&client, "b", "old").await, "Saved: b");
        save(&client, "b", "Milk").await;
        save(&client, "a", "bread").await;
        for (tool, arguments, expected) in [
            ("list_notes", json!({}), r#"{"titles":["a","b"]}"#),
            ("read_note", json!({"title": "b"}), "Milk"),
            (
                "read_note",
                json!({"title": "c"}),
                r#"error: No note is titled "c". Titles: a, b."#,
            ),
            (
                "search_notes",
                json!({"query": "milk"}),
                r#"{"titles":["b"]}"#,
            ),
            (
                "word_count",
                json!({"text": " one\ttwo\n"}),
                r#"{"words":2}"#,
            ),
        ] {
            assert_eq!(call(&client, tool, arguments).await, expected);
        }
    }
}

#[tokio::test]
async fn limits_count_characters() {
    let client = connect(Era::Modern, None).await;
    assert!(
        save(&client, &"é".repeat(200), "")
            .await
            .starts_with("Saved")
    );
    for title in [String::new(), "é".repeat(201)] {
        assert!(
            save(&client, &title, "")
                .await
                .starts_with("error: The title")
        );
    }
    assert!(
        save(&client, "a", &"x".repeat(50_001))
            .await
            .starts_with("error: The body")
    );
    for number in 1..1000 {
        save(&client, &number.to_string(), "").await;
    }
    assert!(save(&client, "one more", "").await.contains("full"));
    assert_eq!(save(&client, "1", "overwritten").await, "Saved: 1");
}

#[tokio::test]
async fn every_listed_resource_can_be_read() {
    for (era, not_found) in [(Era::Legacy, -32002), (Era::Modern, -32602)] {
        let client = connect(era, None).await;
        for number in 0..45 {
            save(&client, &format!("../é {number}%?#"), "text").await;
        }
        assert!(
            client
                .list_resources(None)
                .await
                .unwrap()
                .next_cursor
                .is_some()
        );
        let listed = client.list_all_resources().await.unwrap();
        assert_eq!(listed.len(), 46);
        for resource in listed {
            let read = client.read_resource(ReadResourceRequestParams::new(resource.uri));
            assert_eq!(read.await.unwrap().contents.len(), 1);
        }
        let missing = ReadResourceRequestParams::new("notes://notes/%ff");
        assert_eq!(code(client.read_resource(missing).await), not_found);
        let cursor = parse(json!({"cursor": "nowhere"}));
        assert_eq!(code(client.list_resources(cursor).await), -32602);
    }
}

#[tokio::test]
async fn the_prompt_takes_and_completes_a_title() {
    for era in ERAS {
        let client = connect(era, None).await;
        save(&client, "Groceries", "milk").await;
        save(&client, "work", "").await;
        let request = json!({"name": "summarize_note", "arguments": {"title": "Groceries"}});
        let prompt = client.get_prompt(parse(request)).await.unwrap();
        assert!(json!(prompt.messages).to_string().contains("milk"));
        assert_eq!(prompt.meta.is_some(), era == Era::Modern);
        let bare = parse(json!({"name": "summarize_note"}));
        assert_eq!(code(client.get_prompt(bare).await), -32602);

        let complete = |name| {
            let argument = json!({"name": "title", "value": "gr"});
            client.complete(parse(
                json!({"ref": {"type": "ref/prompt", "name": name}, "argument": argument}),
            ))
        };
        assert_eq!(
            complete("summarize_note").await.unwrap().completion.values,
            ["Groceries"]
        );
        assert_eq!(code(complete("other").await), -32602);
    }
}

#[tokio::test]
async fn only_a_yes_deletes() {
    for era in ERAS {
        for (answer, expected) in [
            (
                json!({"action": "accept", "content": {"confirm": true}}),
                "Deleted: a",
            ),
            (
                json!({"action": "accept", "content": {"confirm": false}}),
                "Kept: a",
            ),
            (json!({"action": "decline"}), "Kept: a"),
            (json!({"action": "cancel"}), "Kept: a"),
        ] {
            let client = connect(era, Some(answer)).await;
            save(&client, "a", "text").await;
            let title = json!({"title": "a"});
            assert_eq!(call(&client, "delete_note", title.clone()).await, expected);
            let kept = call(&client, "read_note", title).await == "text";
            assert_eq!(kept, expected == "Kept: a");
        }
    }
}

#[tokio::test]
async fn a_client_that_cannot_ask_cannot_delete() {
    let legacy = connect(Era::Legacy, None).await;
    save(&legacy, "a", "").await;
    let refusal = call(&legacy, "delete_note", json!({"title": "a"})).await;
    assert!(refusal.starts_with("error: The note was not deleted"));

    let modern = connect(Era::Modern, None).await;
    save(&modern, "a", "").await;
    let request = parse(json!({"name": "delete_note", "arguments": {"title": "a"}}));
    assert_eq!(code(modern.call_tool(request).await), -32021);
}

#[tokio::test]
async fn a_confirmation_holds_for_its_own_note_only() {
    let yes = json!({"action": "accept", "content": {"confirm": true}});
    let client = connect(Era::Modern, Some(yes.clone())).await;
    save(&client, "a", "").await;
    save(&client, "b", "").await;
    let delete = |title: &str, state: Option<String>| {
        let mut request: CallToolRequestParams = parse(
            json!({"name": "delete_note", "arguments": {"title": title}, "inputResponses": {"confirm": yes}}),
        );
        request.request_state = state;
        client.call_tool_once(request)
    };
    let Ok(CallToolResponse::InputRequired(round)) = delete("a", None).await else {
        panic!("an answer to no question was accepted");
    };
    let state = round.request_state.unwrap();
    assert_eq!(code(delete("b", Some(state.clone())).await), -32602);
    assert_eq!(code(delete("a", Some(format!("{state}A"))).await), -32602);
    assert!(matches!(
        delete("a", Some(state)).await,
        Ok(CallToolResponse::Complete(_))
    ));
}

#[tokio::test]
#[expect(deprecated, reason = "resources/subscribe is the legacy era's way")]
async fn a_legacy_session_hears_of_changes_progress_and_logs() {
    let client = connect(Era::Legacy, None).await;
    let uri = "notes://notes/a%20b";
    client
        .subscribe(SubscribeRequestParams::new(uri))
        .await
        .unwrap();
    save(&client, "a b", "").await;
    assert_eq!(hear(&client, 2).await, ["list changed", uri]);
    call(&client, "search_notes", json!({"query": "a"})).await;
    assert_eq!(hear(&client, 2).await, ["progress 0", "progress 1"]);
    client
        .set_level(parse(json!({"level": "info"})))
        .await
        .unwrap();
    save(&client, "a b", "").await;
    assert_eq!(hear(&client, 2).await, [r#"log "saved a note""#, uri]);
}

#[tokio::test]
async fn a_listener_hears_only_what_it_asked_for() {
    let client = connect(Era::Modern, None).await;
    let filter = SubscriptionFilter::builder().resource_subscription("notes://notes/b");
    let mut subscription = client.listen(filter.build()).await.unwrap();
    save(&client, "a", "").await;
    save(&client, "b", "").await;
    let heard = json!(subscription.next().await.unwrap());
    assert_eq!(heard["params"]["uri"], "notes://notes/b");
}

#[test]
fn it_exits_quietly_at_end_of_input() {
    let output = Command::new(SERVER).output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty());
}

#[test]
fn unreadable_params_are_refused_and_a_subscription_ends_with_the_input() {
    let mut command = Command::new(SERVER);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let server = command.spawn().unwrap();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    for method in ["prompts/get", "subscriptions/listen"] {
        let params = json!({"_meta": meta, "notifications": {"resourcesListChanged": true}});
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(server.stdin.as_ref().unwrap(), "{request}").unwrap();
    }
    let output = server.wait_with_output().unwrap().stdout;
    let messages = serde_json::Deserializer::from_slice(&output).into_iter();
    let messages: Vec<Value> = messages.map(Result::unwrap).collect();
    let answer = |id: &str| messages.iter().find(|message| message["id"] == id).unwrap();
    assert_eq!(answer("prompts/get")["error"]["code"], -32602);
    assert_eq!(
        answer("subscriptions/listen")["result"]["resultType"],
        "complete"
    );
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn http_needs_the_token_and_refuses_foreign_origins() {
    let mut command = Command::new(SERVER);
    command.args(["--http", "0"]).env("NOTES_TOKEN", "sesame");
    let mut server = Running(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let url = log.next().unwrap().unwrap();
    let address = url.split('/').nth(2).unwrap();

    let status = |headers: &str| {
        let params = ClientConfig::default().with_protocol_version(ProtocolVersion::V_2025_11_25);
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
            .to_string();
        let request = format!(
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n{headers}\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        String::from_utf8_lossy(&start[9..]).into_owned()
    };
    let token = "Authorization: Bearer sesame\r\n";
    assert_eq!(status(""), "401");
    assert_eq!(status("Authorization: Bearer sesam\r\n"), "401");
    assert_eq!(status(token), "200");
    assert_eq!(
        status(&format!("{token}Origin: http://{address}\r\n")),
        "200"
    );
    assert_eq!(
        status(&format!("{token}Origin: http://other.invalid\r\n")),
        "403"
    );
}

#[test]
fn http_refuses_unsafe_settings() {
    for (address, token, complaint) in [
        ("127.0.0.2:0", "a", "127.0.0.1 only"),
        ("0", "", "NOTES_TOKEN"),
    ] {
        let mut command = Command::new(SERVER);
        let output = command
            .args(["--http", address])
            .env("NOTES_TOKEN", token)
            .output()
            .unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint));
    }
}
