//! The character classes and escapes of Go's RE2 syntax.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::syntax::{BAD_ESCAPE, Parser, Read};

const BAD_RANGE: &str = "invalid character class range";

/// Each class is its ranges' first and last characters, in pairs.
const POSIX: [(&str, &str); 14] = [
    ("alnum", "09AZaz"),
    ("alpha", "AZaz"),
    ("ascii", "\0\x7f"),
    ("blank", "\t\t  "),
    ("cntrl", "\0\x1f\x7f\x7f"),
    ("digit", "09"),
    ("graph", "!~"),
    ("lower", "az"),
    ("print", " ~"),
    ("punct", "!/:@[`{~"),
    ("space", "\t\r  "),
    ("upper", "AZ"),
    ("word", "09AZ__az"),
    ("xdigit", "09AFaf"),
];

fn of_pairs(pairs: &str) -> ClassUnicode {
    ClassUnicode::new(
        pairs.as_bytes().chunks(2).filter_map(|pair| range(pair[0].into(), pair[1].into())),
    )
}

/// Go lets a range end in a surrogate, which no text holds.
pub(super) fn range(first: u32, last: u32) -> Option<ClassUnicodeRange> {
    let first = char::from_u32(first).unwrap_or('\u{e000}');
    let last = char::from_u32(last).unwrap_or('\u{d7ff}');
    (first <= last).then(|| ClassUnicodeRange::new(first, last))
}

/// A category or a script. As in Go 1.25, case, spaces, hyphens and underscores do not count.
fn unicode_class(name: &str) -> Option<ClassUnicode> {
    let name = name.replace([' ', '-', '_'], "").to_ascii_lowercase();
    if matches!(&*name, "cs" | "surrogate") {
        return Some(ClassUnicode::empty());
    } else if !name.bytes().all(|byte| byte.is_ascii_lowercase()) || name.starts_with("is") {
        return None;
    }
    let lookup = |property: &str| regex_syntax::parse(&format!(r"\p{{{property}={name}}}")).ok();
    match lookup("gc").or_else(|| lookup("sc"))?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(only) => {
            let characters = str::from_utf8(&only.0).ok()?.chars();
            Some(ClassUnicode::new(characters.map(|only| ClassUnicodeRange::new(only, only))))
        }
        _ => None,
    }
}

impl Parser<'_> {
    /// Case is folded before a class is negated.
    pub(super) fn folded(&mut self, mut class: ClassUnicode, negated: bool) -> Read<ClassUnicode> {
        if self.flags.ignore_case {
            self.spend(class.iter().map(|range| 1 + range.len() / 32).sum())?;
            class.case_fold_simple();
        }
        if negated {
            class.negate();
        }
        Ok(class)
    }

    /// Takes `\d`, `\pL` or the like, if one is next.
    pub(super) fn escaped_class(&mut self) -> Read<Option<ClassUnicode>> {
        let [b'\\', letter, ..] = *self.rest.as_bytes() else { return Ok(None) };
        let pairs = match letter.to_ascii_lowercase() {
            b'd' => Some("09"),
            b's' => Some("\t\n\x0c\r  "),
            b'w' => Some("09AZ__az"),
            b'p' => None,
            _ => return Ok(None),
        };
        self.rest = &self.rest[2..];
        let (class, has_caret) = match pairs {
            Some(pairs) => (of_pairs(pairs), false),
            None => self.named_class().ok_or(BAD_RANGE)?,
        };
        self.spend(class.ranges().len())?;
        self.folded(class, letter.is_ascii_uppercase() != has_caret).map(Some)
    }

    /// The class after `\p`, and whether its name starts with `^`.
    fn named_class(&mut self) -> Option<(ClassUnicode, bool)> {
        let (name, rest) = match self.rest.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => self.rest.split_at_checked(1)?,
        };
        self.rest = rest;
        Some((unicode_class(name.strip_prefix('^').unwrap_or(name))?, name.starts_with('^')))
    }

    /// Takes `[:alpha:]` or the like, if one is next.
    fn posix_class(&mut self) -> Read<Option<ClassUnicode>> {
        let Some(inside) = self.rest.strip_prefix("[:") else { return Ok(None) };
        let Some((name, rest)) = inside.split_once(":]") else {
            return self.spend(inside.len() / 32).map(|()| None);
        };
        let plain = name.strip_prefix('^').unwrap_or(name);
        let (_, pairs) = POSIX.into_iter().find(|(known, _)| *known == plain).ok_or(BAD_RANGE)?;
        self.rest = rest;
        self.folded(of_pairs(pairs), plain != name).map(Some)
    }

    /// Reads what follows `[`. A `]` that comes first is a member.
    pub(super) fn class(&mut self) -> Read<ClassUnicode> {
        let negated = self.take("^");
        let (mut written, mut named) = (Vec::new(), Vec::new());
        loop {
            self.spend(1)?;
            if let Some(class) = self.posix_class()? {
                named.extend(class.iter());
            } else if let Some(class) = self.escaped_class()? {
                named.extend(class.iter());
            } else {
                let first = self.member()?;
                let is_range =
                    self.rest.len() > 1 && !self.rest.starts_with("-]") && self.take("-");
                let last = if is_range { self.member()? } else { first };
                if last < first {
                    return Err(BAD_RANGE);
                }
                written.extend(range(first, last));
            }
            if self.take("]") {
                break;
            }
        }
        let mut class = self.folded(ClassUnicode::new(written), false)?;
        class.union(&ClassUnicode::new(named));
        if negated {
            class.negate();
        }
        Ok(class)
    }

    fn member(&mut self) -> Read<u32> {
        match self.next().ok_or("missing closing ]")? {
            '\\' => self.escape(),
            character => Ok(character.into()),
        }
    }

    /// The character that the text after a backslash stands for.
    pub(super) fn escape(&mut self) -> Read<u32> {
        let octal =
            self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        // A single digit would be a backreference.
        let (radix, parts) = if octal > 1 || self.rest.starts_with('0') {
            (8, self.rest.split_at_checked(octal))
        } else if self.take("x{") {
            (16, self.rest.split_once('}'))
        } else if self.take("x") {
            (16, self.rest.split_at_checked(2))
        } else {
            return self.escaped_letter().map(u32::from);
        };
        let (digits, rest) =
            parts.filter(|(digits, _)| !digits.starts_with('+')).ok_or(BAD_ESCAPE)?;
        self.rest = rest;
        u32::from_str_radix(digits, radix)
            .ok()
            .filter(|code| *code <= char::MAX.into())
            .ok_or(BAD_ESCAPE)
    }

    fn escaped_letter(&mut self) -> Read<char> {
        Ok(match self.next().ok_or("trailing backslash at end of expression")? {
            'a' => '\u{7}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\u{b}',
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => other,
            _ => return Err(BAD_ESCAPE),
        })
    }
}
