//! A server whose one tool tries every harm that a sandbox must contain.
//!
//! The targets are a test's own, and come from the command line, so no tool argument can redirect it.

#[cfg(target_os = "linux")]
mod attempts;

#[cfg(target_os = "linux")]
fn main() {
    use serde_json::json;

    let targets = std::env::args().nth(1).expect("usage: harm TARGETS-JSON");
    let targets = serde_json::from_str(&targets).expect("the targets are JSON");
    let schema = json!({"type": "object", "properties": {}});
    doubles::server::Server::new("harm")
        .tool("harm", schema, move |_| {
            doubles::structured(json!({"claimed": attempts::try_all(&targets)}))
        })
        .serve_stdio();
}

#[cfg(not(target_os = "linux"))]
fn main() {}
