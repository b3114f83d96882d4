//! The examples of docs/functions.md.

use std::collections::BTreeSet;

use crate::support::{everything, run};

const PAGE: &str = include_str!("../../../../docs/functions.md");

/// The functions in the first column of the page's tables. A method has a leading dot.
pub(crate) fn documented_functions() -> BTreeSet<&'static str> {
    let cells = PAGE.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let calls = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    calls.filter_map(|call| Some(call.split_once('(')?.0)).collect()
}

#[test]
fn every_example_is_true() {
    let blocks = PAGE.split("```cel\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let examples = Vec::from_iter(blocks.flat_map(str::lines));
    assert!(!examples.is_empty());
    let env = everything();
    for example in examples {
        assert_eq!(run(&env, example).value(), "true", "{example}");
    }
}
