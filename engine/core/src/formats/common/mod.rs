//! What the formats that are built on ValidatingAdmissionPolicy's fields share.

mod context;
pub(super) mod environment;
pub(super) mod exception;
pub(super) mod expressions;
pub(super) mod matching;
pub(super) mod names;
pub(crate) mod spec;
mod syntax;
pub(super) mod validating_policy;

use celgate_cel::Path;

pub(crate) use self::context::CompileContext;
pub(crate) use self::environment::{Environments, PolicyScope};
pub(crate) use self::syntax::{SpecValidator, Syntax};
use crate::document::{Content, Manifest};
use crate::policy::Policy;

/// Compiles a document. If it cannot be decoded, only the fields that say what it guards are
/// compiled, so that it still fails for those requests under its own `failurePolicy`.
pub(super) fn compile_or_scope(
    context: &mut CompileContext<'_>,
    compile: impl Fn(&mut CompileContext<'_>) -> Option<Policy>,
) -> Vec<Policy> {
    let policy = compile(context).or_else(|| {
        compile(&mut CompileContext::new(&scope_only(context.manifest), &mut Vec::new()))
    });
    Vec::from_iter(policy)
}

fn scope_only(policy: &Manifest) -> Manifest {
    const SCOPE: [&str; 5] =
        ["matchConstraints", "failurePolicy", "validationActions", "autogen", "evaluation"];
    let spec = policy.node().get("spec").map_or(&[][..], |spec| spec.entries());
    let kept = spec.iter().filter(|entry| SCOPE.contains(&entry.key.as_str()));
    let mut node = policy.node().clone();
    node.set_at(&["spec"], Some(Content::Map(kept.cloned().collect())));
    policy.with_node(node)
}

/// The path of a field of the document's `spec`.
pub(super) fn spec_path(field: &str) -> Path {
    Path::of_keys("spec").key(field)
}

/// The position of the first item that repeats an earlier one.
pub(super) fn first_repeat<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<usize> {
    let items = Vec::from_iter(items);
    (0..items.len()).find(|index| items[..*index].contains(&items[*index]))
}
