//! The little that can be said for certain about an ECMA-262 pattern without a JavaScript engine.

#[derive(Debug, PartialEq)]
pub(super) enum Flaw {
    /// No dialect of regular expressions takes it.
    Broken(&'static str),
    /// Python or PCRE syntax that JavaScript lacks.
    Foreign(&'static str),
    /// Legal, but not in the engines of some model APIs.
    Lookaround,
}

/// The worst flaw of a pattern.
pub(super) fn flaw(pattern: &str) -> Option<Flaw> {
    let (mut depth, mut in_class, mut can_repeat) = (0_usize, false, false);
    let (mut foreign, mut lookaround) = (None, false);
    let mut rest = pattern.chars();
    while let Some(c) = rest.next() {
        match c {
            '\\' if rest.next().is_none() => return Some(Flaw::Broken("it ends in a backslash")),
            ']' => in_class = false,
            _ if in_class => {}
            '[' => in_class = true,
            '(' => {
                depth += 1;
                if let Some(group) = rest.as_str().strip_prefix('?') {
                    lookaround |= ["=", "!", "<=", "<!"].iter().any(|s| group.starts_with(s));
                    foreign = foreign.or(foreign_group(group));
                    rest.next();
                }
            }
            ')' if depth == 0 => return Some(Flaw::Broken("a `)` closes nothing")),
            ')' => depth -= 1,
            '*' | '+' | '?' if !can_repeat => {
                return Some(Flaw::Broken("a quantifier has nothing to repeat"));
            }
            _ => {}
        }
        can_repeat = !matches!(c, '(' | '|');
    }
    match (in_class, depth) {
        (true, _) => Some(Flaw::Broken("a `[` is never closed")),
        (_, 1..) => Some(Flaw::Broken("a `(` is never closed")),
        _ => (foreign.map(Flaw::Foreign)).or(lookaround.then_some(Flaw::Lookaround)),
    }
}

/// `group` is what follows `(?`.
fn foreign_group(group: &str) -> Option<&'static str> {
    let after_flags = group.trim_start_matches(|c: char| c.is_ascii_lowercase());
    if group.starts_with('P') {
        Some("write `(?<name>` for `(?P<name>`")
    } else if after_flags.starts_with(')') {
        Some("there are no inline flags such as `(?i)`")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn tells_broken_from_foreign_from_legal() {
        for legal in [r"^[(]\)a+?$", "[^]", "[[]", r"[\]]*", "(?:a|b)?", r"\(?"] {
            assert_eq!(flaw(legal), None, "{legal}");
        }
        for broken in ["[a-", "(a", "a)", "*.txt", "a|+", "a\\"] {
            assert!(matches!(flaw(broken), Some(Flaw::Broken(_))), "{broken}");
        }
        for foreign in ["(?i)a", "(?P<n>a)"] {
            assert!(matches!(flaw(foreign), Some(Flaw::Foreign(_))), "{foreign}");
        }
        assert_eq!(flaw(r"^(?!\.)a"), Some(Flaw::Lookaround));
    }

    #[test]
    fn what_the_regex_crate_takes_is_never_broken() {
        // Without `[`, since the dialects disagree on nested and empty classes.
        let outcome = TestRunner::deterministic().run(&r"[a()|*+?\\^:]{0,8}", |pattern| {
            let broken = matches!(flaw(&pattern), Some(Flaw::Broken(_)));
            assert!(!broken || regex_syntax::parse(&pattern).is_err());
            Ok(())
        });
        outcome.unwrap();
    }
}
