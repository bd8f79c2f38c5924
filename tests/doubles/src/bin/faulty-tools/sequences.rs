//! Faults that need several calls, in order or at once.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;
use std::{process, thread};

use doubles::server::Server;
use doubles::{failure, structured, text};
use serde_json::{Value, json};

use crate::{dies_if, number, string, takes};

/// Each item's text, or `None` once it is deleted.
static ITEMS: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());
static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn add(server: Server, name: &str) -> Server {
    match name {
        "double-delete" | "read-deleted" | "stored-text" | "third-edit" | "store" => {
            store(server, name)
        }
        "lost-update" | "locked-update" | "cancel-race" => roster(server, name == "lost-update"),
        "mixed-up" => server.tool(name, takes(json!({"name": "string"})), |given| {
            *NAMES.lock().unwrap() = vec![string(given, "name").to_owned()];
            thread::sleep(Duration::from_millis(20));
            text(NAMES.lock().unwrap().concat())
        }),
        "mixed-sums" => server.tool(name, takes(json!({"n": "integer"})), |given| {
            *NAMES.lock().unwrap() = vec![(number(given, "n") * 2.0).to_string()];
            thread::sleep(Duration::from_millis(20));
            text(NAMES.lock().unwrap().concat())
        }),
        "reused-id" => numbered(server),
        _ => server,
    }
}

/// Calls that overlap get the same id, and nothing lists what is stored.
fn numbered(server: Server) -> Server {
    server
        .tool("add_name", takes(json!({"name": "string"})), |given| {
            let id = NAMES.lock().unwrap().len();
            thread::sleep(Duration::from_millis(20));
            let mut names = NAMES.lock().unwrap();
            let count = names.len().max(id + 1);
            names.resize(count, String::new());
            names[id] = string(given, "name").chars().take(30).collect();
            structured(json!({"id": id}))
        })
        .tool("get_name", takes(json!({"id": "integer"})), |given| {
            let names = NAMES.lock().unwrap();
            let name = names.get(number(given, "id") as usize);
            name.map_or_else(|| failure("no such name"), text)
        })
}

fn store(server: Server, fault: &str) -> Server {
    let [double_delete, read_deleted, stored_text, third_edit] =
        ["double-delete", "read-deleted", "stored-text", "third-edit"].map(|name| name == fault);
    let by_id = takes(json!({"id": "string"}));
    let with_item = |given: &Value, act: &dyn Fn(&mut Option<String>) -> Value| {
        let mut items = ITEMS.lock().unwrap();
        items
            .get_mut(string(given, "id"))
            .map_or_else(|| failure("no such item"), act)
    };
    server
        .tool("create_item", takes(json!({"text": "string"})), |given| {
            let mut items = ITEMS.lock().unwrap();
            // Another id in each run, even where every sandbox gives the same process id.
            let id = format!(
                "item-{}-{}",
                std::time::UNIX_EPOCH.elapsed().unwrap().subsec_nanos(),
                process::id()
            );
            items.insert(
                id.clone(),
                Some(string(given, "text").chars().take(20).collect()),
            );
            structured(json!({"id": id}))
        })
        .tool("get_item", by_id.clone(), move |given| {
            with_item(given, &|item| {
                dies_if(read_deleted && item.is_none());
                item.as_ref().map_or_else(|| failure("deleted"), text)
            })
        })
        .tool("count_words", takes(json!({})), move |_| {
            dies_if(
                stored_text
                    && ITEMS
                        .lock()
                        .unwrap()
                        .values()
                        .flatten()
                        .any(String::is_empty),
            )
        })
        .tool("mark_item", by_id.clone(), move |given| {
            with_item(given, &|item| {
                let marked = item.as_mut().map(|item| {
                    item.push('✓');
                    item.matches('✓').count()
                });
                dies_if(third_edit && marked == Some(3))
            })
        })
        .tool("delete_item", by_id, move |given| {
            with_item(given, &|item| {
                dies_if(item.take().is_none() && double_delete)
            })
        })
}

fn roster(server: Server, loses_updates: bool) -> Server {
    server
        .tool("add_name", takes(json!({"name": "string"})), move |given| {
            let read = NAMES.lock().unwrap().clone();
            thread::sleep(Duration::from_millis(20));
            let mut names = NAMES.lock().unwrap();
            if loses_updates {
                *names = read;
            }
            names.push(string(given, "name").chars().take(30).collect());
            text("added")
        })
        .tool("list_names", takes(json!({})), |_| {
            let names = NAMES.lock().unwrap();
            text(names[names.len().saturating_sub(100)..].join("\n"))
        })
}
