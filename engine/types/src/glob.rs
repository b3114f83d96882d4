//! Patterns in which `*` stands for any text and `?` for any one character.

use wildmatch::WildMatch;

/// A pattern, by its shape. The common shapes match with no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Glob<'a> {
    /// `text`.
    Exact(&'a str),
    /// `text*`. With no text, it matches everything.
    Prefix(&'a str),
    /// `*text`.
    Suffix(&'a str),
    /// `*text*`.
    Infix(&'a str),
    /// `?*`.
    NonEmpty,
    /// Any other pattern.
    General(&'a str),
}

impl<'a> Glob<'a> {
    /// Every text is a valid pattern, and nothing can be escaped.
    pub fn new(pattern: &'a str) -> Self {
        let inner = pattern.trim_matches('*');
        if inner.bytes().any(|byte| byte == b'*' || byte == b'?') {
            return if pattern == "?*" { Glob::NonEmpty } else { Glob::General(pattern) };
        }
        match (pattern.starts_with('*') && !inner.is_empty(), pattern.ends_with('*')) {
            (false, false) => Glob::Exact(inner),
            (false, true) => Glob::Prefix(inner),
            (true, false) => Glob::Suffix(inner),
            (true, true) => Glob::Infix(inner),
        }
    }

    /// Whether it matches the whole of `text`.
    pub fn matches(self, text: &str) -> bool {
        match self {
            Glob::Exact(whole) => text == whole,
            Glob::Prefix(start) => text.starts_with(start),
            Glob::Suffix(end) => text.ends_with(end),
            Glob::Infix(part) => text.contains(part),
            Glob::NonEmpty => !text.is_empty(),
            Glob::General(pattern) => WildMatch::new(pattern).matches(text),
        }
    }

    /// Whether it has no wildcard.
    pub fn is_exact(self) -> bool {
        matches!(self, Glob::Exact(_))
    }
}
