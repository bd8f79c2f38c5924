//! Workflow commands that GitHub Actions shows as annotations. Notes are left out, because a
//! step gets only a few annotations.

use super::paths::in_repository;
use super::plain;
use crate::finding::Severity;
use crate::outcome::Report;
use crate::text::visible;

pub(super) fn render(report: &Report) -> String {
    let mut commands = String::new();
    for server in &report.servers {
        if let Some(failure) = &server.failure {
            let title = property(&format!("{} was not checked", server.name));
            commands += &format!("::error title={title}::{}\n", data(&visible(failure)));
        }
        for finding in &server.findings {
            let level = match finding.severity {
                Severity::Note => continue,
                Severity::Warning if !report.strict => "warning",
                Severity::Warning | Severity::Error => "error",
            };
            let place = finding.location.as_ref().map_or_else(String::new, |at| {
                let file = in_repository(&at.file).unwrap_or_else(|| at.file.clone());
                format!("file={},line={},", property(&file), at.line)
            });
            let title = property(&format!("{} ({})", finding.rule, server.name));
            let message = data(&plain::diagnostic(finding));
            commands += &format!("::{level} {place}title={title}::{message}\n");
        }
    }
    commands
}

fn data(visible_text: &str) -> String {
    visible_text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&visible(text)).replace(':', "%3A").replace(',', "%2C")
}
