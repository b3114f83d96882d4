//! Go's RE2 syntax, read into the `regex` crates' tree.
//!
//! Their own syntax is close, and that is the danger: there `\d` takes any script's digits,
//! `[a&&b]` is an intersection, `\<` a boundary and `{x}` an error.

use regex_syntax::hir::{Capture, Class, ClassUnicode, Dot, Hir, Look, Repetition};

use super::classes::range;
use crate::Error;
use crate::library::{is_plain_number, split_digits};

const MAX_REPEATS: u32 = 1000;
/// No function can name a later group, and each takes memory for every state of a search.
pub(super) const LAST_GROUP: u32 = 9;
const MAX_HEIGHT: usize = 1000;
/// A unit is an item, a range of a class, or a few characters whose case is folded.
const MAX_EFFORT: usize = 1 << 20;

pub(super) const TOO_LARGE: &str = "expression too large";
pub(super) const BAD_ESCAPE: &str = "invalid escape sequence";
const BAD_REPEAT: &str = "invalid repeat count";
const BAD_GROUP: &str = "invalid or unsupported Perl syntax";

pub(super) type Read<T> = Result<T, &'static str>;

/// Why a text is not a valid pattern.
pub(crate) struct PatternError {
    pub(super) cause: &'static str,
    /// Where the invalid item starts.
    pub(super) at: usize,
    /// The work done before the error was found.
    pub(crate) work: usize,
}

impl PatternError {
    /// The error at run time, when the pattern may come from a Secret.
    pub(crate) fn unquoted(&self) -> Error {
        Error::new(format!("error parsing regexp: {}", self.cause))
    }

    pub(super) fn quoting(&self, pattern: &str) -> String {
        let rest = &pattern[self.at..];
        let rest = rest[..rest.floor_char_boundary(40)].replace(char::is_control, " ");
        format!("error parsing regexp: {}: `{rest}`", self.cause)
    }
}

/// A part of a pattern, with the measures that are limited.
pub(crate) struct Node {
    pub(crate) hir: Hir,
    pub(super) height: usize,
    /// Its length with counted repetitions written out.
    pub(super) steps: usize,
    /// The largest product of nested counts.
    repeats: u32,
}

impl Node {
    fn leaf(hir: Hir) -> Node {
        Node { hir, height: 1, steps: 1, repeats: 1 }
    }

    fn join(mut parts: Vec<Node>, join: fn(Vec<Hir>) -> Hir) -> Node {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        Node {
            height: 1 + parts.iter().map(|part| part.height).max().unwrap_or(0),
            steps: parts.iter().map(|part| part.steps).fold(0, usize::saturating_add),
            repeats: parts.iter().map(|part| part.repeats).max().unwrap_or(1),
            hir: join(parts.into_iter().map(|part| part.hir).collect()),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub(super) ignore_case: bool,
    multi_line: bool,
    dot_takes_newline: bool,
    lazy: bool,
}

#[derive(Default)]
struct Group {
    alternatives: Vec<Node>,
    items: Vec<Node>,
    capture: Option<u32>,
    outer_flags: Flags,
}

impl Group {
    fn end_alternative(&mut self) {
        self.alternatives.push(Node::join(std::mem::take(&mut self.items), Hir::concat));
    }

    fn finish(mut self) -> Node {
        self.end_alternative();
        let node = Node::join(self.alternatives, Hir::alternation);
        let Some(index) = self.capture else { return node };
        let hir = Hir::capture(Capture { index, name: None, sub: Box::new(node.hir) });
        Node { hir, height: node.height + 1, ..node }
    }
}

#[derive(Default)]
pub(super) struct Parser<'t> {
    pub(super) rest: &'t str,
    pub(super) flags: Flags,
    group: Group,
    enclosing: Vec<Group>,
    captures: u32,
    just_repeated: bool,
    effort: usize,
}

/// The pattern's tree, and the work that reading it took.
pub(crate) fn parse(text: &str) -> Result<(Node, usize), PatternError> {
    let mut parser = Parser { rest: text, ..Parser::default() };
    while !parser.rest.is_empty() {
        let at = text.len() - parser.rest.len();
        parser.item().map_err(|cause| PatternError { cause, at, work: parser.work() })?;
    }
    match parser.enclosing.is_empty() {
        true => Ok((std::mem::take(&mut parser.group).finish(), parser.work())),
        false => Err(PatternError { cause: "missing closing )", at: 0, work: parser.work() }),
    }
}

impl Parser<'_> {
    pub(super) fn spend(&mut self, effort: usize) -> Read<()> {
        self.effort += effort;
        if self.effort > MAX_EFFORT { Err(TOO_LARGE) } else { Ok(()) }
    }

    fn work(&self) -> usize {
        16 * self.effort
    }

    pub(super) fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn item(&mut self) -> Read<()> {
        self.spend(4)?;
        let counts = self.counts();
        let follows_repetition = std::mem::replace(&mut self.just_repeated, counts.is_some());
        if let Some((min, max)) = counts {
            return if follows_repetition {
                Err("invalid nested repetition operator")
            } else {
                self.repeat(min, max)
            };
        } else if let Some(class) = self.escaped_class()? {
            return self.push_class(class);
        }
        let hir = match self.next().unwrap_or_default() {
            '(' => return self.open(),
            ')' => return self.close(),
            '|' => {
                self.group.end_alternative();
                return Ok(());
            }
            '[' => return self.class().and_then(|class| self.push_class(class)),
            '^' => Hir::look(if self.flags.multi_line { Look::StartLF } else { Look::Start }),
            '$' => Hir::look(if self.flags.multi_line { Look::EndLF } else { Look::End }),
            '.' if self.flags.dot_takes_newline => Hir::dot(Dot::AnyChar),
            '.' => Hir::dot(Dot::AnyCharExceptLF),
            '\\' if self.take("A") => Hir::look(Look::Start),
            '\\' if self.take("z") => Hir::look(Look::End),
            '\\' if self.take("b") => Hir::look(Look::WordAscii),
            '\\' if self.take("B") => Hir::look(Look::WordAsciiNegate),
            '\\' if self.take("Q") => {
                let (quoted, rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                return quoted
                    .chars()
                    .try_for_each(|character| self.push_literal(character.into()));
            }
            '\\' => return self.escape().and_then(|code| self.push_literal(code)),
            character => return self.push_literal(character.into()),
        };
        self.push(Node::leaf(hir))
    }

    fn push(&mut self, node: Node) -> Read<()> {
        if node.height > MAX_HEIGHT {
            return Err("expression nests too deeply");
        }
        self.group.items.push(node);
        Ok(())
    }

    fn push_class(&mut self, class: ClassUnicode) -> Read<()> {
        self.spend(1 + class.ranges().len())?;
        self.push(Node::leaf(Hir::class(Class::Unicode(class))))
    }

    fn push_literal(&mut self, code: u32) -> Read<()> {
        let class = self.folded(ClassUnicode::new(range(code, code)), false)?;
        self.push_class(class)
    }

    /// Takes `*`, `+`, `?` or `{n,m}`. A brace that starts anything else is a literal.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        for (symbol, counts) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.take(symbol) {
                return Some(counts);
            }
        }
        let count =
            |digits: &str| is_plain_number(digits).then(|| digits.parse().unwrap_or(u32::MAX));
        let (min, rest) = split_digits(self.rest.strip_prefix('{')?);
        let (max, rest) = rest.strip_prefix(',').map_or((min, rest), split_digits);
        let counts = (count(min)?, if max.is_empty() { None } else { Some(count(max)?) });
        self.rest = rest.strip_prefix('}')?;
        Some(counts)
    }

    fn repeat(&mut self, min: u32, max: Option<u32>) -> Read<()> {
        let count = max.unwrap_or(min.max(1));
        if min > count || count > MAX_REPEATS {
            return Err(BAD_REPEAT);
        }
        let greedy = self.take("?") == self.flags.lazy;
        let node = self.group.items.pop().ok_or("missing argument to repetition operator")?;
        let repeats = node.repeats * count;
        if repeats > MAX_REPEATS {
            return Err(BAD_REPEAT);
        }
        // The crate would drop an item that is repeated no times, and with it its groups.
        let (sub, max) = match max {
            Some(0) => (Hir::concat(vec![Hir::fail(), node.hir]), Some(1)),
            _ => (node.hir, max),
        };
        self.push(Node {
            hir: Hir::repetition(Repetition { min, max, greedy, sub: Box::new(sub) }),
            height: node.height + 1,
            steps: node.steps.saturating_mul(count as usize),
            repeats: repeats.max(1),
        })
    }

    fn open(&mut self) -> Read<()> {
        let outer_flags = self.flags;
        let is_named = self.take("?P<") || self.take("?<");
        if is_named {
            let is_name = |name: &str| {
                !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
            };
            let named = self.rest.split_once('>').filter(|(name, _)| is_name(name));
            (_, self.rest) = named.ok_or("invalid named capture")?;
        }
        let capture = if is_named || !self.take("?") {
            self.captures += 1;
            Some(self.captures).filter(|index| *index <= LAST_GROUP)
        } else if self.set_flags()? == ':' {
            None
        } else {
            return Ok(());
        };
        let group = Group { capture, outer_flags, ..Group::default() };
        self.enclosing.push(std::mem::replace(&mut self.group, group));
        Ok(())
    }

    /// Reads what follows `(?`, and gives the `:` or `)` that ends it.
    fn set_flags(&mut self) -> Read<char> {
        let mut value = true;
        let mut previous = '?';
        loop {
            let letter = self.next().ok_or(BAD_GROUP)?;
            match letter {
                'i' => self.flags.ignore_case = value,
                'm' => self.flags.multi_line = value,
                's' => self.flags.dot_takes_newline = value,
                'U' => self.flags.lazy = value,
                '-' if value => value = false,
                ':' | ')' if previous != '-' => return Ok(letter),
                _ => return Err(BAD_GROUP),
            }
            previous = letter;
        }
    }

    fn close(&mut self) -> Read<()> {
        let outer = self.enclosing.pop().ok_or("unexpected )")?;
        let group = std::mem::replace(&mut self.group, outer);
        self.flags = group.outer_flags;
        let node = group.finish();
        // Nested groups are flattened, which copies their items once for each level.
        self.spend(node.steps / node.repeats as usize / 4)?;
        self.push(node)
    }
}
