//! Limits on a rule's shape. A tenant may write a Policy, so none may take long to translate, or
//! nest deep enough to overflow the stack.

use celgate_cel::Path;

use super::RuleError;
use crate::document::{Content, Node};

const MAX_DEPTH: usize = 32;
/// Joining the translations of a list's items takes quadratic time.
const MAX_ITEMS: usize = 1000;
/// Each condition that can fail is nested in the one before it.
const MAX_CONDITIONS: usize = 200;

pub(super) fn check_depth(path: &Path) -> Result<(), RuleError> {
    require(path.0.len() <= MAX_DEPTH, path, || {
        format!("nests deeper than the limit of {MAX_DEPTH}")
    })
}

pub(super) fn check_conditions(conditions: &Node, path: &Path) -> Result<(), RuleError> {
    let lists = conditions.entries().iter().map(|entry| &entry.value).chain([conditions]);
    let count: usize = lists.map(|list| list.items().len()).sum();
    require(count <= MAX_CONDITIONS, path, || format!("has over {MAX_CONDITIONS} conditions"))
}

/// Checks each list of maps in `node`, but for those in a `value`, which are only data.
pub(super) fn check_lists(node: &Node, path: &Path) -> Result<(), RuleError> {
    let is_map = |item: &&Node| matches!(item.content, Content::Map(_));
    let maps = node.items().iter().filter(is_map).count();
    require(maps <= MAX_ITEMS, path, || format!("has over {MAX_ITEMS} items; split the rule"))?;
    for (index, item) in node.items().iter().enumerate() {
        check_lists(item, &path.index(index))?;
    }
    let mut fields = node.entries().iter().filter(|entry| entry.key != "value");
    fields.try_for_each(|entry| check_lists(&entry.value, &path.key(&entry.key)))
}

fn require(holds: bool, path: &Path, problem: impl FnOnce() -> String) -> Result<(), RuleError> {
    if holds { Ok(()) } else { Err(RuleError::unsupported(path, problem())) }
}
