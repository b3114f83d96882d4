//! What the formats that are built on ValidatingAdmissionPolicy's fields share.

mod context;
pub(super) mod environment;
pub(super) mod exception;
pub(super) mod expressions;
pub(crate) mod images;
pub(super) mod matching;
pub(super) mod mutating_policy;
pub(super) mod mutations;
pub(super) mod names;
mod scope;
pub(crate) mod spec;
mod syntax;
pub(super) mod validating_policy;

use celgate_cel::Path;

pub(crate) use self::context::CompileContext;
pub(crate) use self::environment::{Environments, PolicyScope};
pub(super) use self::scope::compile_or_scope;
pub(crate) use self::syntax::{SpecValidator, Syntax};

/// The path of a field of the document's `spec`.
pub(super) fn spec_path(field: &str) -> Path {
    Path::of_keys("spec").key(field)
}

/// The position of the first item that repeats an earlier one.
pub(super) fn first_repeat<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<usize> {
    let items = Vec::from_iter(items);
    (0..items.len()).find(|index| items[..*index].contains(&items[*index]))
}
