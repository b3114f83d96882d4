//! RFC 6902, with the departures that Kubernetes and Kyverno make. In both, a negative index counts
//! from the end of a list.

use celgate_cel::{Error, Value};

use super::Editor;
use super::compare::is_equal;
use super::editor::MAX_DEPTH;
use crate::document::text;

#[derive(Clone, Copy)]
pub(crate) struct JsonPatchOptions {
    pub(crate) missing_paths: MissingPaths,
    pub(crate) operations: Operations,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MissingPaths {
    Deny,
    /// `add` creates parents, and `remove` passes over what is not there.
    Allow,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operations {
    /// A failed `test` cancels the patch, and `replace` and `copy` accept a key that is absent.
    Kubernetes,
    /// All three are errors.
    Standard,
}

#[derive(Clone, Copy)]
enum Edit<'a> {
    Add(Value<'a>),
    Replace(Value<'a>),
    Remove,
}

/// Why an operation does not apply.
enum Failure {
    MissingPath,
    TestFailed,
    Invalid(&'static str),
    /// A limit, or an unknown value.
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Other(error)
    }
}

impl<'a> Editor<'a> {
    /// `object` after all of `patch`'s operations, or after none.
    pub(crate) fn json_patch(
        &self,
        object: Value<'a>,
        patch: Value<'a>,
        options: JsonPatchOptions,
    ) -> Result<Value<'a>, Error> {
        let operations = patch.known()?.as_list();
        let operations = operations.ok_or_else(|| self.error("must be a list of JSONPatch"))?;
        let mut patched = object;
        for operation in operations {
            let problem = match self.operate(patched, *operation, options) {
                Ok(result @ Value::Map(_)) => {
                    patched = result;
                    continue;
                }
                Ok(_) => "an object must be a map",
                Err(Failure::TestFailed) if options.operations == Operations::Kubernetes => {
                    return Ok(object);
                }
                Err(Failure::TestFailed) => "the value is another",
                Err(Failure::MissingPath) => "the path is missing",
                Err(Failure::Invalid(problem)) => problem,
                Err(Failure::Other(error)) => return Err(error),
            };
            let [op, path] = ["op", "path"].map(|key| text(*operation, key));
            return Err(Error::new(format!("JSON Patch: cannot {op} {path:?}: {problem}")));
        }
        Ok(patched)
    }

    fn operate(
        &self,
        object: Value<'a>,
        operation: Value<'a>,
        options: JsonPatchOptions,
    ) -> Result<Value<'a>, Failure> {
        let field = |key| operation.field(key).unwrap_or(Value::Null);
        let path = self.pointer(field("path"))?;
        let value = field("value");
        let edit = |object, path: &[&'a str], edit| self.edit(object, path, edit, options);
        match field("op").known()?.as_str().unwrap_or_default() {
            "add" => edit(object, &path, Edit::Add(self.imported(value, &path)?)),
            "replace" => edit(object, &path, Edit::Replace(self.imported(value, &path)?)),
            "remove" => match edit(object, &path, Edit::Remove) {
                Err(Failure::MissingPath) if options.missing_paths == MissingPaths::Allow => {
                    Ok(object)
                }
                outcome => outcome,
            },
            "test" => match find(object, &path)?.map(Value::wholly_known).transpose()? {
                Some(found) if is_equal(found, value.wholly_known()?) => Ok(object),
                _ => Err(Failure::TestFailed),
            },
            "copy" => {
                let absent = (options.operations == Operations::Kubernetes).then_some(Value::Null);
                let found = find(object, &self.pointer(field("from"))?)?.or(absent);
                let found = found.ok_or(Failure::MissingPath)?;
                edit(object, &path, Edit::Add(self.placed(found, &path)?))
            }
            "move" => {
                let from = self.pointer(field("from"))?;
                let found = find(object, &from)?.ok_or(Failure::MissingPath)?;
                let without = edit(object, &from, Edit::Remove)?;
                edit(without, &path, Edit::Add(self.placed(found, &path)?))
            }
            _ => Err(Failure::Invalid("`op` must be add, remove, replace, move, copy or test")),
        }
    }

    /// A value of the patch itself, whose bytes were charged when that was imported.
    fn imported(&self, value: Value<'a>, path: &[&str]) -> Result<Value<'a>, Error> {
        self.require_room_for(value, path.len()).map(|()| value)
    }

    fn placed(&self, value: Value<'a>, path: &[&str]) -> Result<Value<'a>, Error> {
        self.charge_copy(value, path.len()).map(|()| value)
    }

    fn pointer(&self, pointer: Value<'a>) -> Result<Vec<&'a str>, Failure> {
        let pointer = pointer.known()?.as_str().unwrap_or_default();
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return Err(Failure::Invalid("a path must start with `/`"));
        } else if pointer.matches('/').nth(MAX_DEPTH).is_some() {
            return Err(Failure::Invalid("the path is too long"));
        }
        let tokens = pointer.split('/').skip(1).map(|token| match token.contains('~') {
            true => self.text(&token.replace("~1", "/").replace("~0", "~")),
            false => Ok(token),
        });
        Ok(tokens.collect::<Result<_, _>>()?)
    }

    fn edit(
        &self,
        parent: Value<'a>,
        path: &[&'a str],
        edit: Edit<'a>,
        options: JsonPatchOptions,
    ) -> Result<Value<'a>, Failure> {
        let (token, rest) = match (path, edit) {
            ([token, rest @ ..], _) => (*token, rest),
            ([], Edit::Replace(whole)) => return Ok(whole),
            ([], _) => return Err(Failure::MissingPath),
        };
        let child = child(parent, token)?;
        let edit = match (rest.first(), child, edit) {
            (None, ..) => edit,
            (Some(_), Some(child), _) if !matches!(child, Value::Null) => {
                Edit::Replace(self.edit(child, rest, edit, options)?)
            }
            (Some(next), _, Edit::Add(_)) if options.missing_paths == MissingPaths::Allow => {
                let is_index = *next == "-" || next.parse::<isize>().is_ok();
                let empty = if is_index { self.list(&[])? } else { self.map(&[])? };
                Edit::Add(self.edit(empty, rest, edit, options)?)
            }
            _ => return Err(Failure::MissingPath),
        };
        let Value::List(items) = parent else {
            let value = match edit {
                Edit::Add(value) => Some(value),
                Edit::Replace(value) if options.operations == Operations::Kubernetes => Some(value),
                _ if child.is_none() => return Err(Failure::MissingPath),
                Edit::Replace(value) => Some(value),
                Edit::Remove => None,
            };
            return Ok(self.with_members(parent, &[(token, value)])?);
        };
        let length = items.len() + usize::from(matches!(edit, Edit::Add(_)));
        let index = if token == "-" { Some(items.len()) } else { position(token, length) };
        let index = index.filter(|index| *index < length).ok_or(Failure::MissingPath)?;
        let mut items = items.to_vec();
        match edit {
            Edit::Add(value) => items.insert(index, value),
            Edit::Replace(value) => items[index] = value,
            Edit::Remove => drop(items.remove(index)),
        }
        Ok(self.list(&items)?)
    }
}

/// The value at `path`. Only its last key may be absent.
fn find<'a>(root: Value<'a>, path: &[&str]) -> Result<Option<Value<'a>>, Failure> {
    path.iter().try_fold(Some(root), |parent, token| match parent.ok_or(Failure::MissingPath)? {
        list @ Value::List(_) => child(list, token)?.map(Some).ok_or(Failure::MissingPath),
        parent => child(parent, token),
    })
}

fn child<'a>(parent: Value<'a>, token: &str) -> Result<Option<Value<'a>>, Failure> {
    match parent.known()? {
        Value::Map(_) => Ok(parent.field(token)),
        Value::List(items) => {
            Ok(position(token, items.len()).and_then(|it| items.get(it)).copied())
        }
        _ => Err(Failure::MissingPath),
    }
}

fn position(token: &str, length: usize) -> Option<usize> {
    let index: isize = token.parse().ok()?;
    if index < 0 { length.checked_add_signed(index) } else { usize::try_from(index).ok() }
}
