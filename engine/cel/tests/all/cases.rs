//! The files in `cases/`, which run on `cases/object.json`. A line is one of:
//!
//! ```text
//! true   COST EXPRESSION
//! false  COST EXPRESSION
//! error       EXPRESSION  // part of the message
//! refused     EXPRESSION  // part of the message
//! ```
//!
//! In `cases/kubernetes`, every outcome and cost was recorded from kube-apiserver 1.34.3; the
//! messages are ours. `<9` means that it charges 9 and celgate less, and `-` that the cost is not
//! checked. The outcomes in `cases/additions` follow the sources of Kyverno and cel-go.

use std::fs;
use std::path::Path;

use celgate_cel::Env;

use crate::explain::assert_explained_alike;
use crate::support::{Outcome, everything, kubernetes, run};

fn holds(env: &Env, line: &str) -> Result<(), Outcome> {
    let (expected, rest) = line.split_once(' ').unwrap();
    let (detail, source) = match expected {
        "true" | "false" => rest.trim().split_once(' ').unwrap(),
        _ => rest.trim().rsplit_once("  // ").map(|(source, reason)| (reason, source)).unwrap(),
    };
    let outcome = run(env, source);
    assert_explained_alike(env, source);
    let is_right = match &outcome {
        Outcome::Error(message) => expected == "error" && message.contains(detail),
        Outcome::Refused(message) => expected == "refused" && message.contains(detail),
        Outcome::Value(value, cost) => {
            value == expected
                && match detail.strip_prefix('<') {
                    Some(max) => *cost < max.parse().unwrap(),
                    None => detail == "-" || detail == cost.to_string(),
                }
        }
    };
    if is_right { Ok(()) } else { Err(outcome) }
}

fn run_folder(env: &Env, folder: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/all/cases").join(folder);
    let (mut faults, mut count) = (Vec::new(), 0);
    for file in fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        for (number, line) in (1..).zip(fs::read_to_string(&path).unwrap().lines()) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            count += 1;
            if let Err(outcome) = holds(env, line) {
                faults.push(format!("{}:{number}: {line}\n    found {outcome:?}", path.display()));
            }
        }
    }
    assert!(count > 0 && faults.is_empty(), "of {count} cases:\n{}", faults.join("\n"));
}

#[test]
fn outcomes_and_costs_are_those_of_the_api_server() {
    run_folder(&kubernetes(), "kubernetes");
}

#[test]
fn further_libraries_change_nothing_in_those_of_kubernetes() {
    run_folder(&everything(), "kubernetes");
}

#[test]
fn additions_to_kubernetes() {
    run_folder(&everything(), "additions");
}
