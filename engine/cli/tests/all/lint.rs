//! `celgate lint`. What each check finds is tested in the library.

#![allow(clippy::unwrap_used)]

use serde_json::json;

use crate::check::{POLICY, pod};
use crate::support::{Folder, celgate_in, project};

fn with_rule(expression: &str) -> Folder {
    let policy = format!(
        "\
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {{name: rule}}
spec:
  matchConstraints:
    resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]
  validations:
    - expression: >-
        {expression}
"
    );
    Folder::with(&[("policy.yaml", &policy)])
}

const BLIND: &str = "object.spec.containers.all(c, c.image != 'a')";
const MISSPELT: &str = "!has(object.spec.hostPid)";

#[test]
fn errors_fail_and_warnings_fail_only_under_strict() {
    with_rule("true").run("lint . --strict").ends(0, &["Linted 1 document: 0 errors, 0 warnings."]);
    with_rule(MISSPELT).run("lint .").ends(1, &["error[unknown-field]", "policy.yaml:9:26"]);
    with_rule("objet").run("lint .").ends(1, &["error[invalid]", "did you mean `object`?"]);
    with_rule(BLIND).run("lint .").ends(0, &["warning[blind-spot]", "spec.initContainers[].image"]);
    with_rule(BLIND).run("lint . --strict").ends(1, &["0 errors, 1 warning."]);
}

#[test]
fn input_that_cannot_be_read_is_no_clean_result() {
    let folder = with_rule("true");
    folder.run("lint").ends(2, &["nothing to lint"]);
    folder.run("lint missing.yaml").ends(2, &["missing.yaml"]);
    folder.pipe("{apiVersion: v1, kind: Pod}", "lint -").ends(2, &["no policy was found"]);
    folder.write("broken.yaml", "a: [");
    folder.run("lint .").ends(2, &["broken.yaml:", "left the run incomplete"]);
}

#[test]
fn each_format_has_the_finding_and_its_place() {
    let folder = with_rule(BLIND);
    let report = folder.run("lint policy.yaml -o json").json();
    assert_eq!(report["summary"], json!({"error": 0, "warning": 1, "silenced": 0}));
    let finding = &report["findings"][0];
    assert_eq!((&finding["check"], &finding["line"]), (&json!("blind-spot"), &json!(9)));
    assert_eq!(finding["unread"][1], "spec.initContainers[].image");

    let result = folder.run("lint policy.yaml -o sarif").json()["runs"][0]["results"][0].take();
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("blind-spot"), &json!("warning")));
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startColumn"], 41);

    folder.run("lint . -o junit").ends(0, &[r#"tests="1" failures="0""#, "1 of 3"]);
    folder.run("lint . -o junit --strict").ends(1, &[r#"tests="1" failures="1""#]);
    folder.run("lint . -o html").ends(0, &["<td>blind-spot</td>", "policy.yaml:9:41"]);
}

#[test]
fn users_text_stays_text() {
    let folder = with_rule(r"object.spec[?'<b>\x1b[2J](x)'].hasValue()");
    for format in ["text", "json", "sarif", "junit", "html"] {
        let run = folder.run(&format!("lint . -o {format}"));
        assert!(!run.ends(1, &["has no field"]).stdout.contains('\x1b'), "{run:?}");
        assert!(!matches!(format, "junit" | "html") || !run.stdout.contains("<b>"), "{run:?}");
    }
}

#[test]
fn every_pack_and_example_is_clean() {
    for path in ["policies", "examples/policies"] {
        celgate_in(&project(), &["lint", "--strict", path], b"").ends(0, &["0 errors, 0 warnings"]);
    }
}

#[test]
fn the_manual_shows_what_it_prints() {
    let page = std::fs::read_to_string(project().join("docs/lint.md")).unwrap();
    let block = |lead| page.split(lead).nth(1).unwrap().split_once("```").unwrap().0;
    let folder = Folder::with(&[("policy.yaml", block("```yaml\n"))]);
    assert_eq!(folder.run("lint policy.yaml").stdout, block("$ celgate lint policy.yaml\n"));
}

#[test]
fn a_rule_that_is_lost_to_a_repeated_key_is_warned_of() {
    for (slip, warning) in [
        ("      expression: 'true'\n", "`spec.validations[0].expression` is given twice"),
        ("  validations: [{expression: 'true'}]\n", "`spec.validations` is given twice"),
        (POLICY, "put a `---` line before it"),
    ] {
        let folder = Folder::with(&[("pod.yaml", &pod("a", false))]);
        let first = POLICY.split("    - {expression").next().unwrap();
        folder.write("policy.yaml", format!("{first}    - expression: 'false'\n{slip}"));
        folder.run("check -p policy.yaml pod.yaml").ends(0, &[warning, "policy.yaml:9:"]);
        folder.run("lint --strict policy.yaml").ends(1, &["[ineffective]", warning]);
    }
}

#[test]
fn a_path_that_gives_no_policy_is_warned_of_beside_others() {
    let folder = Folder::with(&[("pod.yaml", &pod("a", false)), ("mine/policy.txt", POLICY)]);
    let run = folder.run("check --pack least-privilege -p mine pod.yaml");
    run.ends(0, &["warning: no policy was found in mine"]);
}
