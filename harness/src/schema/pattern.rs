//! Makes strings that match a schema's `pattern`.

use std::cell::OnceCell;
use std::iter::Peekable;
use std::str::Chars;

use regex_syntax::ast::{self, ErrorKind};
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};
use serde_json::json;

use super::{Dice, Validator};

const MAX_SOURCE_BYTES: usize = 10_000;
/// Parts of the pattern that one sample may visit.
const MAX_STEPS: usize = 50_000;

/// An ECMA-262 pattern. Most are never used, so each form is made on demand.
#[derive(Debug)]
pub(crate) struct Pattern {
    source: String,
    syntax: OnceCell<Option<Hir>>,
    matcher: OnceCell<Option<Validator>>,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Self {
        Self {
            source: source.to_owned(),
            syntax: OnceCell::new(),
            matcher: OnceCell::new(),
        }
    }

    /// A pattern that cannot be compiled accepts everything.
    pub(super) fn accepts(&self, text: &str) -> bool {
        let compile = || Validator::new(&json!({"pattern": self.source})).ok();
        let matcher = self.matcher.get_or_init(compile).as_ref();
        matcher.is_none_or(|matcher| matcher.is_valid(&text.into()))
    }

    /// A likely match, in which open-ended parts repeat about `repeats` times. Without dice it
    /// is the plainest one. Look-arounds are left out, so a sample may miss.
    pub(crate) fn sample(&self, repeats: usize, dice: Option<&mut Dice>) -> Option<String> {
        let parse = || regex_syntax::parse(&rewrite(&self.source)?).ok();
        let mut sampler = Sampler {
            text: String::new(),
            steps: MAX_STEPS,
            repeats,
            dice,
        };
        sampler.emit(self.syntax.get_or_init(parse).as_ref()?)?;
        Some(sampler.text)
    }
}

/// Whether no engine would take `source`, as opposed to only ours.
pub(super) fn is_malformed(source: &str) -> bool {
    let error = rewrite(source).and_then(|text| ast::parse::Parser::new().parse(&text).err());
    error.is_some_and(|error| {
        matches!(
            error.kind(),
            ErrorKind::GroupUnclosed
                | ErrorKind::GroupUnopened
                | ErrorKind::ClassUnclosed
                | ErrorKind::ClassRangeInvalid
                | ErrorKind::RepetitionCountInvalid
        ) || source.starts_with(['*', '+', '?'])
    })
}

/// The pattern in the syntax of the regex crate, with ASCII classes and no look-around.
fn rewrite(source: &str) -> Option<String> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let mut out = String::new();
    let mut chars = source.chars().peekable();
    // For each open group, where it starts if it is a look-around.
    let mut groups: Vec<Option<usize>> = Vec::new();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out += &escape(&mut chars, false),
            '[' => out += &class(&mut chars),
            '(' => {
                let ahead: String = chars.clone().take(3).collect();
                let marker = ["?=", "?!", "?<=", "?<!"]
                    .into_iter()
                    .find(|marker| ahead.starts_with(marker));
                groups.push(marker.map(|_| out.len()));
                marker.inspect(|marker| _ = chars.nth(marker.len() - 1));
                out.push('(');
            }
            ')' => match groups.pop().flatten() {
                Some(start) => out.replace_range(start.., "(?:)"),
                None => out.push(')'),
            },
            '{' if !chars.peek().is_some_and(char::is_ascii_digit) => out += r"\{",
            c => out.push(c),
        }
    }
    Some(out)
}

fn class(chars: &mut Peekable<Chars<'_>>) -> String {
    let negated = chars.next_if_eq(&'^').is_some();
    if chars.next_if_eq(&']').is_some() {
        return if negated { "." } else { "[a&&b]" }.to_owned();
    }
    let mut out = String::from(if negated { "[^" } else { "[" });
    while let Some(c) = chars.next() {
        match c {
            '\\' => out += &escape(chars, true),
            ']' => return out + "]",
            '-' if out.ends_with([']', '-']) || chars.peek() == Some(&']') => out += r"\x2D",
            '[' | '&' | '~' => out.extend(['\\', c]),
            c => out.push(c),
        }
    }
    out
}

fn escape(chars: &mut Peekable<Chars<'_>>, in_class: bool) -> String {
    match chars.next().unwrap_or('\\') {
        'd' => "[0-9]".to_owned(),
        'D' => "[^0-9]".to_owned(),
        'w' => "[0-9A-Za-z_]".to_owned(),
        'W' => "[^0-9A-Za-z_]".to_owned(),
        's' => r"[ \t]".to_owned(),
        'S' => r"[^\s]".to_owned(),
        'b' if in_class => r"\x08".to_owned(),
        '0' => r"\x00".to_owned(),
        '1'..='9' | 'Z' => "(?:)".to_owned(),
        c @ ('p' | 'P' | 'u') if chars.peek() == Some(&'{') => {
            let name: String = chars.take_while(|&c| c != '}').collect();
            format!("\\{c}{name}}}")
        }
        c if c.is_ascii_alphabetic() => format!("\\{c}"),
        c => format!("\\x{{{:x}}}", u32::from(c)),
    }
}

struct Sampler<'a> {
    text: String,
    steps: usize,
    repeats: usize,
    dice: Option<&'a mut Dice>,
}

impl Sampler<'_> {
    fn emit(&mut self, part: &Hir) -> Option<()> {
        self.steps = self.steps.checked_sub(1 + self.text.len() / MAX_STEPS)?;
        match part.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(bytes) => self.text += str::from_utf8(&bytes.0).ok()?,
            HirKind::Class(Class::Unicode(class)) => {
                let member = self.member(class)?;
                self.text.push(member);
            }
            HirKind::Class(Class::Bytes(_)) => return None,
            HirKind::Capture(group) => self.emit(&group.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.emit(part))?,
            HirKind::Alternation(options) => {
                let chosen = (self.dice.as_mut()).map_or(0, |dice| dice.below(options.len()));
                self.emit(&options[chosen])?;
            }
            HirKind::Repetition(repeated) => {
                let (min, repeats) = (repeated.min as usize, self.repeats);
                let wanted = match &mut self.dice {
                    Some(dice) => min + dice.below(repeats + 1),
                    None if repeated.max == Some(1) => min,
                    None => min.max(repeats),
                };
                let count = wanted.min(repeated.max.map_or(usize::MAX, |max| max as usize));
                (0..count).try_for_each(|_| self.emit(&repeated.sub))?;
            }
        }
        Some(())
    }

    fn member(&mut self, class: &ClassUnicode) -> Option<char> {
        let ranges = class.ranges();
        let has = |c: &char| (ranges.iter()).any(|range| (range.start()..=range.end()).contains(c));
        let first = ranges.first()?.start();
        let Some(dice) = &mut self.dice else {
            return Some(['a', 'A', '1', ' '].into_iter().find(has).unwrap_or(first));
        };
        let printable = char::from(b' ' + dice.below(95) as u8);
        if has(&printable) {
            return Some(printable);
        }
        let range = dice.pick(ranges)?;
        let offset = dice.below(range.len().min(0x3000)) as u32;
        Some(char::from_u32(u32::from(range.start()) + offset).unwrap_or(first))
    }
}
