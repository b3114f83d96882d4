//! What differs between two objects: as a JSON patch for the API server, and as changes for people.

use std::fmt::Write;

use celgate_cel::internal::Secrecy;
use celgate_cel::{Arena, Value, json};

use super::Token;
use super::compare::{Step, align, counterparts, field_near, is_identical, members, name};

/// A field that was added, replaced or removed.
pub(crate) struct Difference<'d, 'a> {
    /// A key is the very string that the old object has, if it has the key.
    pub(crate) path: &'d [Token<'a>],
    pub(crate) before: Option<Value<'a>>,
    pub(crate) after: Option<Value<'a>>,
}

/// `value` as JSON, without a Secret's data. It is the field at `path` in `root`.
pub(crate) fn show(root: Value<'_>, path: &[Token<'_>], value: Value<'_>) -> String {
    let (secrecy, _) = path.iter().fold((Secrecy::Open, root), |(secrecy, container), token| {
        let (key, member) = match token {
            Token::Key(key) => (Value::String(key), container.field(key)),
            Token::Index(index) => {
                (Value::Null, container.as_list().and_then(|it| it.get(*index)).copied())
            }
        };
        let member = member.unwrap_or(Value::Null);
        (secrecy.of_member(container, key, member), member)
    });
    secrecy.show(value, usize::MAX).unwrap_or_default()
}

/// The JSON patch from `before` to `after`, of `add`, `remove` and `replace`. `None` if they are equal.
pub(crate) fn to_json_patch<'a>(before: Value<'a>, after: Value<'a>) -> Option<String> {
    if is_identical(before, after) {
        return None;
    }
    let mut patch = String::with_capacity(1024);
    let mut pointer = String::with_capacity(128);
    let mut write = |Difference { path, before, after }: Difference<'_, 'a>| {
        patch.push_str(if patch.is_empty() { "[" } else { "," });
        patch.push_str(match (before, after) {
            (None, _) => r#"{"op":"add","path":"#,
            (_, None) => r#"{"op":"remove","path":"#,
            _ => r#"{"op":"replace","path":"#,
        });
        pointer.clear();
        path.iter().for_each(|token| write_token(&mut pointer, *token));
        json::write_string(&pointer, &mut patch);
        if let Some(value) = after {
            patch.push_str(r#","value":"#);
            json::write(value, &mut patch, usize::MAX);
        }
        patch.push('}');
    };
    Differ { path: Vec::with_capacity(8), moves: None, visit: &mut write }.values(before, after);
    (!patch.is_empty()).then(|| patch + "]")
}

fn write_token(pointer: &mut String, token: Token<'_>) {
    pointer.push('/');
    match token {
        Token::Key(key) if key.bytes().any(|byte| matches!(byte, b'~' | b'/')) => {
            pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
        }
        Token::Key(key) => pointer.push_str(key),
        Token::Index(index) => drop(write!(pointer, "{index}")),
    }
}

/// Visits the changes from `before` to `after`. An item that moved is still the same item, and a list
/// whose order changed is one change, from its items' old names to their new ones. Paths are those in
/// `after`, but a removed item has its old position.
pub(crate) fn changes<'a>(
    before: Value<'a>,
    after: Value<'a>,
    arena: &'a Arena,
    visit: &mut dyn FnMut(Difference<'_, 'a>),
) {
    Differ { path: Vec::new(), moves: Some(arena), visit }.values(before, after);
}

struct Differ<'v, 'a> {
    path: Vec<Token<'a>>,
    /// Set to follow items that moved. It holds the lists of their names.
    moves: Option<&'a Arena>,
    visit: &'v mut dyn FnMut(Difference<'_, 'a>),
}

impl<'a> Differ<'_, 'a> {
    fn values(&mut self, before: Value<'a>, after: Value<'a>) {
        match (before, after, self.moves) {
            _ if is_identical(before, after) => {}
            (Value::Map(_), Value::Map(map), _) => {
                let mut kept = 0;
                for (index, (key, old)) in members(before).enumerate() {
                    let new = field_near(after, key, index);
                    kept += usize::from(new.is_some());
                    if !new.is_some_and(|new| is_identical(old, new)) {
                        self.member(Token::Key(key), Some(old), new);
                    }
                }
                let count = map.entries().len() - kept;
                let added = members(after).filter(|(key, _)| before.field(key).is_none());
                for (key, new) in added.take(count) {
                    self.member(Token::Key(key), None, Some(new));
                }
            }
            (Value::List(before), Value::List(after), None) => self.in_sequence(before, after),
            (Value::List(before), Value::List(after), Some(arena)) => {
                self.by_identity(before, after, arena);
            }
            _ => self.report(Some(before), Some(after)),
        }
    }

    fn member(&mut self, token: Token<'a>, before: Option<Value<'a>>, after: Option<Value<'a>>) {
        self.path.push(token);
        match before.zip(after) {
            Some((before, after)) => self.values(before, after),
            None => self.report(before, after),
        }
        self.path.pop();
    }

    fn report(&mut self, before: Option<Value<'a>>, after: Option<Value<'a>>) {
        (self.visit)(Difference { path: &self.path, before, after });
    }

    /// Each position is that in the list as the earlier operations have left it.
    fn in_sequence(&mut self, before: &[Value<'a>], after: &[Value<'a>]) {
        let mut position = 0;
        for step in align(before, after) {
            let (old, new) = match step {
                Step::Keep { old, new } => (Some(before[old]), Some(after[new])),
                Step::Remove { old } => (Some(before[old]), None),
                Step::Insert { new } => (None, Some(after[new])),
            };
            self.member(Token::Index(position), old, new);
            position += usize::from(new.is_some());
        }
    }

    fn by_identity(&mut self, before: &[Value<'a>], after: &[Value<'a>], arena: &'a Arena) {
        let counterparts = counterparts(before, after);
        let mut is_kept = vec![false; before.len()];
        counterparts.iter().flatten().for_each(|old| is_kept[*old] = true);
        for (old, item) in before.iter().enumerate().filter(|(old, _)| !is_kept[*old]) {
            self.member(Token::Index(old), Some(*item), None);
        }
        for (new, (item, old)) in after.iter().zip(&counterparts).enumerate() {
            self.member(Token::Index(new), old.map(|old| before[old]), Some(*item));
        }
        if !counterparts.iter().flatten().is_sorted() {
            let [before, after] = [before, after].map(|items| {
                let names = items.iter().map(|item| name(*item).map_or(*item, Value::String));
                Some(Value::List(arena.alloc_slice_fill_iter(names)))
            });
            self.report(before, after);
        }
    }
}
