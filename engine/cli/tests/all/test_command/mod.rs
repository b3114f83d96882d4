//! `celgate test`: finding tests, coverage and exit codes, and then each format.

#![allow(clippy::unwrap_used)]

mod kyverno;
mod own;

use crate::support::Folder;

const OURS: &str = "celgate.dev/v1";
const GOOD: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: good}, data: {owner: shop}}";
const BAD: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}}";
const OWNED: &str = "has(object.data) && has(object.data.owner)";

/// The policy `rule`, for all of the core group. Its validations start at line 7.
fn policy(api_version: &str, expressions: &[&str]) -> String {
    let validations = expressions
        .iter()
        .map(|expression| format!("    - {{expression: {expression:?}, message: broken}}\n"));
    format!(
        "apiVersion: {api_version}\nkind: ValidatingPolicy\nmetadata: {{name: rule}}\nspec:\n  \
         matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: ['*/*']}}]}}\n  \
         validations:\n{}",
        String::from_iter(validations)
    )
}

/// A test of our format, with one case a line from line 4.
fn test(cases: &[&str]) -> String {
    let cases = cases
        .iter()
        .map(|case| format!("  - {{{}}}\n", case.replace("GOOD", GOOD).replace("BAD", BAD)));
    format!("apiVersion: celgate.dev/v1\nkind: Test\ncases:\n{}", String::from_iter(cases))
}

fn passing() -> Folder {
    Folder::with(&[
        ("a/deep/policy.yaml", &policy(OURS, &[OWNED])),
        ("a/deep/test.yaml", &test(&["object: BAD, expect: fail"])),
    ])
}

#[test]
fn folders_are_searched_at_any_depth_and_each_test_runs_once() {
    let folder = passing();
    folder.write("a/deep/more.yaml", test(&["object: GOOD, expect: pass"]));
    folder.write("a/.hidden/test.yaml", test(&[]));
    folder.write("chart/templates/test.yaml", "{{ if .Values.test }}\n: [");
    folder
        .run("test . a a/deep/test.yaml")
        .ends(0, &["Ran 2 tests from 2 files: 2 passed, 0 failed."]);
}

#[cfg(unix)]
#[test]
fn a_link_back_to_a_folder_is_not_followed_for_ever() {
    let folder = passing();
    std::os::unix::fs::symlink("..", folder.path().join("a/deep/up")).unwrap();
    folder.run("test a").ends(0, &["Ran 1 test "]);
}

#[test]
fn a_path_without_a_test_is_an_error() {
    let folder = passing();
    folder.write("b/policy.yaml", policy(OURS, &[OWNED]));
    folder.run("test a b").ends(2, &["no test was found in b", "1 passed"]);
    folder.run("test a c").ends(2, &["cannot read c", "1 passed"]);
    folder.run("test a/deep/policy.yaml").ends(2, &["no test was found in a/deep/policy.yaml"]);
}

#[test]
fn a_broken_test_or_policy_is_an_error_and_the_others_still_run() {
    let sound = test(&["object: GOOD, expect: pass"]);
    let broken = [
        (OWNED, sound.replace("expect: pass}", "expect: pass"), "b/test.yaml:"),
        (OWNED, sound.replace("kind: Test", "kind: Tset"), "`kind` must be Test"),
        (
            OWNED,
            sound.replace("celgate.dev/v1", "celgate.io/v1"),
            "`apiVersion` must be celgate.dev/v1",
        ),
        (OWNED, sound.replace("cases:", "tests:"), "unknown field `tests`"),
        ("objcet.x == 1", sound.clone(), "b/policy.yaml:7:"),
    ];
    for (expression, test, cause) in broken {
        let folder = passing();
        folder.write("b/policy.yaml", policy(OURS, &[expression]));
        folder.write("b/test.yaml", test);
        folder.run("test .").ends(2, &[cause, "1 passed", "left the run incomplete"]);
    }
}

#[test]
fn coverage_lists_the_validations_that_no_test_made_fail() {
    let folder = passing();
    folder.write("a/deep/policy.yaml", policy(OURS, &[OWNED, "object.metadata.name != 'worse'"]));
    folder.write("a/untested.yaml", policy(OURS, &["true"]));
    let gaps =
        ["a/deep/policy.yaml:8:", "a/untested.yaml:7:", "The tests made 1 of 3 validations fail."];
    folder.run("test a --coverage").ends(0, &gaps);
    folder.run("test a --coverage --strict").ends(1, &gaps);
    folder.run("test a --strict").ends(0, &["1 passed"]);
}

#[test]
fn coverage_adds_up_across_tests_and_counts_no_error() {
    let folder = passing();
    folder.write("a/deep/policy.yaml", policy(OURS, &["object.data.owner == 'lab'"]));
    folder.write("a/deep/test.yaml", test(&["object: BAD, expect: error"]));
    folder.run("test . --coverage").ends(0, &["made 0 of 1 validation fail"]);
    folder.write("b/test.yaml", test(&["object: GOOD, expect: fail"]) + "policies: [../a/deep]\n");
    folder.run("test . --coverage --strict").ends(0, &["made 1 of 1 validation fail"]);
}

#[test]
fn the_format_has_a_schema() {
    let schema = Folder::with(&[]).run("schema Test").json();
    assert_eq!(schema["properties"]["kind"]["const"], "Test");
    assert_eq!(schema["definitions"]["Case"]["additionalProperties"], false);
    assert!(schema["definitions"]["Case"]["properties"]["oldObject"].is_object());
}

#[test]
fn a_case_that_is_lost_to_a_missing_dash_is_warned_of() {
    let cases =
        format!("  - object: {GOOD}\n    expect: fail\n    object: {BAD}\n    expect: fail\n");
    let folder = passing();
    folder.write("a/deep/test.yaml", test(&[]) + &cases);
    let run = folder.run("test a");
    run.ends(0, &["`cases[0].object` is given twice", "test.yaml:6:5", "put a `-` before it"]);
    assert_eq!(run.stderr.matches("warning").count(), 1, "{run:?}");
}

#[test]
fn a_test_with_a_faulty_header_is_not_passed_over() {
    let whole = test(&["object: BAD, expect: pass"]);
    for (name, text) in [
        ("a/more.yaml", whole.replace("celgate.dev", "celgate.io")),
        ("a/more.yaml", whole.replace("apiVersion: celgate.dev/v1\n", "")),
        ("a/test.yaml", whole.replace("apiVersion: celgate.dev/v1\nkind: Test\n", "")),
    ] {
        let folder = passing();
        folder.write(name, text);
        folder.run("test a").ends(2, &["`apiVersion`", name]);
    }
}
