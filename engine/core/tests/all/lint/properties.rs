//! Properties of lint that hold for any expression.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// A random expression. Every operand is wrapped in `dyn`, so that it passes the type checker.
fn expression() -> impl Strategy<Value = String> {
    let leaves = [
        "object",
        "oldObject",
        "object.spec.containers",
        "object.spec.?volumes.orValue([])",
        "object.kind",
        "object.metadata.labels",
        "request.operation",
        "namespaceObject.metadata",
        "null",
        "[]",
        "{}",
        "''",
        "1",
        "has(object.spec.os)",
        "oldObject.?spec.?os",
    ];
    let forms = [
        "A == B",
        "A < B",
        "A + B",
        "A in B",
        "A && B",
        "!A || B",
        "A ? A : B",
        "[A, B].flatten()",
        "{'k': A}",
        "A.all(x, x == B)",
        "A.map(x, x != B, [x])",
        "A.transformMap(k, v, B)",
        "optional.of(A).orValue(B)",
        "A[0]",
        "size(A)",
        "A.descendants('name')",
    ];
    let leaf = prop::sample::select(leaves.to_vec()).prop_map(|leaf| format!("dyn({leaf})"));
    leaf.prop_recursive(4, 16, 2, move |inner| {
        (prop::sample::select(forms.to_vec()), inner.clone(), inner).prop_map(
            |(form, left, right)| {
                let parts = Vec::from_iter(form.split('A').map(|part| part.replace('B', &right)));
                format!("dyn({})", parts.join(&left))
            },
        )
    })
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn lint_stays_in_budget_and_locates_each_finding_in_the_expression(expression in expression()) {
        for finding in lint(&[policy("pods=CREATE,UPDATE,DELETE", &expression)]).findings {
            let line = finding.diagnostic.location.unwrap().excerpt.unwrap();
            prop_assert!(line.contains("\"expression\""), "{line}");
            prop_assert_ne!(finding.check, "too-large");
        }
    }
}
