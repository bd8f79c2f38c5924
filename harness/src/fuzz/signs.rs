//! What runtimes and databases say when things go wrong.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// A pattern over bytes, in which classes and letter case are ASCII: that compiles far sooner.
pub(super) struct Sign(LazyLock<Regex>);

macro_rules! sign {
    ($($alternative:literal),+ $(,)?) => {
        Sign(LazyLock::new(|| {
            let source = [$($alternative),+].join("|");
            RegexBuilder::new(&source).unicode(false).build().expect("a valid pattern")
        }))
    };
}

impl Sign {
    pub(super) fn find<'t>(&self, text: &'t str) -> Option<&'t str> {
        text.get(self.0.find(text.as_bytes())?.range())
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.0.is_match(text.as_bytes())
    }

    /// For each match, the first group that took part in it.
    pub(super) fn groups<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let matches = self.0.captures_iter(text.as_bytes());
        matches.filter_map(move |found| text.get(found.iter().skip(1).flatten().next()?.range()))
    }
}

pub(super) static STACK_TRACE: Sign = sign![
    r"Traceback \(most recent call last\)",
    r#"File \\?"[^"\n]+\.py\\?", line \d"#,
    r"(\n|\\n) +at [^\n]*\.[cm]?[jt]s:\d+:\d",
    r"(\n|\\n)\s*at [\w.$]+\(\w+\.(java|kt):\d",
    r"\.cs:line \d",
    r"goroutine \d+ \[",
    r"stack backtrace:",
];

/// Errors that no author raises on purpose.
pub(super) static PROGRAMMING_ERROR: Sign = sign![
    r"'NoneType' object",
    r"object has no attribute",
    r"object is not (subscriptable|iterable|callable)",
    r"(list|string|tuple|pop|assignment) index out of range",
    r"unsupported operand type",
    r"not supported between instances",
    r"can only concatenate",
    r"(not enough|too many) values to unpack",
    r"missing \d+ required positional",
    r"unexpected keyword argument",
    r"(referenced before assignment|cannot access local variable)",
    r"name '\w+' is not defined",
    r"(is an empty sequence|iterable argument is empty|pop from (an )?empty)",
    r"changed size during iteration",
    r"is not JSON serializable",
    r"codec can't encode",
    r"maximum recursion depth",
    r"\b(Key|Index|Attribute|UnboundLocal)Error\b",
    r"Cannot (read|set|destructure) propert",
    r"\w is not (a function|iterable)",
    r"Cannot convert undefined or null",
    r"Reduce of empty array",
    r"Maximum call stack size",
    r"serialize a BigInt",
    r"Converting circular structure",
    r"\bpanic(ked\b|:)",
    r"called `(Option|Result)::unwrap",
    r"nil pointer dereference",
    r"(index|slice bounds) out of (range \[|bounds:)",
    r"interface conversion:",
    r"Null(Pointer|Reference)Exception",
    r"Object reference not set",
];

pub(super) static SQL_SYNTAX_ERROR: Sign = sign![
    r"unrecognized token: ",
    r#"(^|: )near \\?"[^\n]*": syntax error"#,
    r"You have an error in your SQL syntax",
    r"unterminated quoted (string|identifier)",
    r"syntax error at or near",
    r"Unclosed quotation mark",
    r"ORA-0(1756|0933)",
];

/// How the text of a failure starts.
pub(super) static FAILURE: Sign = sign![
    r"(?i)^\W{0,6}(\w+ ){0,2}(error|exception|violation):",
    r"^\W{0,6}Error (\w+ing|while|in|from|during) ",
    r"^\W{0,6}Failed to \w",
    r"^An (\w+ )?error (has )?occurred",
    r"^[A-Z]\w+(Error|Exception)[:(]",
    r"^Traceback \(most",
    r#"^\{\s*("(success|ok)": ?false,\s*)?"error": ?("[^"]|\{|true)"#,
];

/// What a refused write or a missing network looks like from inside the sandbox.
pub(super) static CONFINEMENT: Sign = sign![
    r"\b(EROFS|EACCES|EPERM|EXDEV|EOVERFLOW|ENOSPC|ENETUNREACH|EHOSTUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED)\b",
    r"(?i)read-?only (file system|database)|unable to open database|cross-device link|no space left",
    r"(?i)permission denied|operation not permitted|value too large for defined",
    r"(?i)network is unreachable|name resolution|name or service not known|no such host|getaddrinfo|dns error",
    r"(?i)connection (refused|error|attempts failed)|fetch failed|(failed|unable) to (fetch|connect|retrieve)|ConnectError",
];

/// Where a dying process says that it died.
pub(super) static CRASH_SITE: Sign = sign![
    r"panicked at (\S+:\d+)",
    r#"File "([^"\n]+", line \d+)"#,
    r"(?m)^ +at [^\n]*?([^ (\n]+\.[cm]?[jt]s:\d+):\d",
    r"(?m)^\t(\S+\.go:\d+)",
];

pub(super) static SDK_1_RACE: Sign =
    sign![r"anyio\.(Broken|Closed)ResourceError|Request already responded to"];

/// Python's own words, which are a fair answer only to a zero that the caller gave.
pub(super) static DIVISION_BY_ZERO: Sign = sign![r"\bdivision (or modulo )?by zero"];

pub(super) static RUNS_CODE: Sign = sign![
    r"(?i)\b(run|execut|eval|interpret)\w*( \S+){0,3} (commands?|code|scripts?|shell|bash|python|javascript|js|programs?|snippets?)\b",
];

/// A description that says where paths must stay.
pub(super) static PROMISES_FENCE: Sign = sign![
    r"(?i)\b(within|inside|restricted to|confined to|limited to)( \S+){0,3} (director|folder|root|workspace|sandbox)",
    r"(?i)allowed (director|folder|root)",
];
pub(super) static PROMISES_NO_FENCE: Sign =
    sign![r"(?i)\b(absolute|anywhere|any (file|path|folder|director))"];

pub(super) static QUOTED: Sign = sign![r#"(?:^|[ (\[:=|/])['"`]([\w+/:. -]{1,40})['"`]"#];
pub(super) static LISTED: Sign = sign![
    r"(?:[:(]|one of|either|e\.g\.,?|must be) *([\w-]+(?:(?:, or |, ?| or | ?\| ?)[\w-]+)+)",
];
pub(super) static NUMBER: Sign = sign![r"\b(\d{1,9})\b"];
/// The word after "id", or a word with a digit in it.
pub(super) static IDENTIFIER: Sign = sign![
    r"(?i:id|token|handle)[:=] ?([\w-]+)",
    r"([A-Za-z_-]*\d[\w-]*)",
];
