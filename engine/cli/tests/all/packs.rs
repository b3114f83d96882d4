//! The built-in packs. What each rule refuses is tested beside it, in its `test.yaml`.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use crate::support::{Folder, celgate_in, project};

const PLAIN_POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]}}";

fn policies_with(outcome: &str, pack: &str) -> BTreeSet<String> {
    let report =
        Folder::with(&[]).pipe(PLAIN_POD, &format!("check - -o json --pack {pack}")).json();
    let results =
        report["results"].as_array().unwrap().iter().filter(|result| result["outcome"] == outcome);
    results.map(|result| result["policy"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_pack_passes_its_tests_and_they_make_every_validation_fail() {
    celgate_in(&project(), &["test", "policies", "--strict", "--coverage"], b"")
        .ends(0, &[" 0 failed."]);
}

#[test]
fn restricted_builds_on_baseline() {
    let baseline = policies_with("pass", "pod-security/baseline");
    assert_eq!(baseline.len(), 12);
    assert!(policies_with("pass", "pod-security/restricted").is_superset(&baseline));
    assert_eq!(
        Vec::from_iter(policies_with("fail", "pod-security/restricted")),
        ["drop-capabilities", "privilege-escalation", "run-as-non-root", "seccomp-required"]
    );
}

#[test]
fn the_docs_list_every_pod_security_rule() {
    let page = std::fs::read_to_string(project().join("docs/packs.md")).unwrap();
    for policy in ["pass", "fail"]
        .map(|outcome| policies_with(outcome, "pod-security/restricted"))
        .iter()
        .flatten()
    {
        assert!(page.contains(&format!("\n| `{policy}` |")), "{policy}");
    }
}
