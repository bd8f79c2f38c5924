//! What the specification demands of a server, row by row. A rule's revisions and its link come
//! from the rows that it judges.

#[cfg(test)]
mod manual;

use std::sync::LazyLock;

use crate::protocol::Revision;
use crate::registry::Rule;

const TABLE: &str = include_str!("../requirements.tsv");

/// One row of `requirements.tsv`.
#[derive(Debug)]
pub(crate) struct Requirement {
    pub(crate) id: &'static str,
    /// `MUST` or `SHOULD`.
    pub(crate) level: &'static str,
    pub(crate) first: Revision,
    pub(crate) last: Revision,
    /// `any`, `stdio` or `http`.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual shows it"))]
    pub(crate) transport: &'static str,
    /// Whether a client can tell if a server meets it.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual shows it"))]
    pub(crate) observable: bool,
    pub(crate) text: &'static str,
    /// How it can be judged, or why it cannot.
    pub(crate) how: &'static str,
    page: &'static str,
}

impl Requirement {
    fn parse(line: &'static str) -> Option<Self> {
        let cells: Vec<&str> = line.split('\t').collect();
        let [id, level, revisions, transport, observable, text, how, page] = cells[..] else {
            return None;
        };
        let (first, last) = revisions.split_once("..").unwrap_or((revisions, revisions));
        Some(Self {
            id,
            level,
            first: first.parse().ok()?,
            last: last.parse().ok()?,
            transport,
            observable: observable != "no",
            text,
            how,
            page,
        })
    }

    /// Its level, unless the specification states it without a keyword.
    pub(crate) fn force(&self) -> &'static str {
        if self.how.starts_with("[no keyword]") {
            "implied"
        } else {
            self.level
        }
    }

    /// The page that states it.
    pub(crate) fn link(&self) -> String {
        match self.page {
            page if page.starts_with("seps/") => format!("https://modelcontextprotocol.io/{page}"),
            page => match page.strip_prefix("jsonrpc-2.0") {
                Some(section) => format!("https://www.jsonrpc.org/specification{section}"),
                None => format!("https://modelcontextprotocol.io/specification/{page}"),
            },
        }
    }
}

/// Every row, in the order of the table.
pub(crate) fn all() -> &'static [Requirement] {
    static ROWS: LazyLock<Vec<Requirement>> = LazyLock::new(|| {
        let rows = TABLE.lines().skip(1).map(Requirement::parse);
        rows.collect::<Option<_>>()
            .expect("the table is well-formed")
    });
    &ROWS
}

pub(crate) fn find(id: &str) -> Option<&'static Requirement> {
    all().iter().find(|row| row.id == id)
}

fn span(first: Revision, last: Revision) -> String {
    if first == last {
        first.to_string()
    } else {
        format!("{first} to {last}")
    }
}

impl Rule {
    pub(crate) fn requirements(&self) -> impl Iterator<Item = &'static Requirement> {
        self.judges.iter().filter_map(|id| find(id))
    }

    /// The first and last revision in which it applies. A rule that judges no row applies in all.
    pub(crate) fn revisions(&self) -> (Revision, Revision) {
        let first = self.requirements().map(|row| row.first).min();
        let last = self.requirements().map(|row| row.last).max();
        (
            first.unwrap_or(Revision::ALL[0]),
            last.unwrap_or(Revision::MODERN),
        )
    }

    /// Its revisions in words.
    pub(crate) fn span(&self) -> String {
        let (first, last) = self.revisions();
        span(first, last)
    }

    /// The page of the specification behind it, if one is.
    pub(crate) fn link(&self) -> Option<String> {
        self.requirements().next().map(Requirement::link)
    }
}
