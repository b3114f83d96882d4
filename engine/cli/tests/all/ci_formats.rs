//! What CI systems need of the output formats.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use serde_json::Value;

use crate::check::{POLICY, pod, policy_with};
use crate::support::Folder;

fn with_policy() -> Folder {
    Folder::with(&[("policy.yaml", POLICY)])
}

fn bad_pods(count: usize) -> String {
    (0..count).map(|index| format!("---\n{}", pod(&format!("p{index}"), true))).collect()
}

#[test]
fn an_annotation_escapes_what_github_would_read() {
    let folder = Folder::with(&[
        ("policy.yaml", &POLICY.replace("leave hostPID off", r#""100% off\n::stop""#)),
        ("apps/a,b.yaml", &pod("bad", true)),
        ("apps/broken.yaml", "a: ["),
    ]);
    let run = folder.run("check apps -p policy.yaml -o github");
    let lines = Vec::from_iter(run.stdout.lines());
    let expected = "::error file=apps/a%2Cb.yaml,line=6,col=12,title=deny[no-host-pid]::100%25 off ::stop (Pod default/bad: spec.hostPID is true)";
    assert_eq!((lines.len(), lines[0]), (3, expected));
    assert!(lines[1].starts_with("::error file=apps/broken.yaml,"), "{}", lines[1]);
    folder.write("policy.yaml", policy_with("objet"));
    folder.run("lint policy.yaml -o github").ends(1, &["::error file=policy.yaml,line=8,"]);
    folder.run("lint policy.yaml -o short").ends(1, &["policy.yaml:8:21: error[invalid]: "]);
}

#[test]
fn only_a_long_text_run_ends_with_counts() {
    let check = |count| with_policy().pipe(&bad_pods(count), "check - -p policy.yaml").stdout;
    assert!(check(11).contains("By policy:\n      11  deny[no-host-pid]\n\nJudged 11"));
    assert!(!check(10).contains("By policy"));
}

#[test]
fn sarif_has_descriptions_and_fingerprints_that_survive_a_move() {
    let run = |text: &str| {
        with_policy().pipe(text, "check - -p policy.yaml -o sarif").json()["runs"][0].take()
    };
    let fingerprints = |run: &Value| {
        BTreeSet::from_iter(
            run["results"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["partialFingerprints"].to_string()),
        )
    };
    let twice = bad_pods(2).repeat(2);
    let first = run(&twice);
    assert_eq!(fingerprints(&first).len(), 4);
    assert_eq!(fingerprints(&first), fingerprints(&run(&format!("{}{twice}", pod("good", false)))));
    assert_eq!(first["tool"]["driver"]["rules"][0]["fullDescription"]["text"], "leave hostPID off");
    assert_eq!(
        first["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "stdin"
    );
}

#[test]
fn sarif_says_where_it_stops() {
    let folder = Folder::with(&[("policy.yaml", &policy_with("object.spec.free.all(n, n == 0)"))]);
    let many = format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{free: {:?}}}}}\n",
        [1; 100]
    );
    let run = folder.pipe(&many.repeat(251), "check - -p policy.yaml -o sarif");
    assert!(run.stderr.contains("only the first 25000 of 25100 results"), "{}", run.stderr);
    assert_eq!(run.json()["runs"][0]["results"].as_array().unwrap().len(), 25_000);
}

#[test]
fn junit_cases_have_names_of_their_own() {
    let report = with_policy()
        .pipe(&(pod("a", true) + "---\n" + &pod("a", false)), "check - -p policy.yaml -o junit")
        .stdout;
    let twice =
        with_policy().pipe(&bad_pods(1).repeat(2), "check - -p policy.yaml -o junit").stdout;
    for text in [report, twice] {
        let document = roxmltree::Document::parse(&text).unwrap();
        let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
        assert_eq!(
            BTreeSet::from_iter(
                cases.map(|case| (case.attribute("classname"), case.attribute("name")))
            )
            .len(),
            2
        );
    }
}

#[test]
fn test_writes_json_and_junit() {
    let folder = with_policy();
    folder.write("pod.yaml", pod("bad", true));
    let cases = "[{name: refused, object: pod.yaml, expect: fail}, {name: a <b>, object: pod.yaml, expect: pass}]";
    folder
        .write("test.yaml", format!("{{apiVersion: celgate.dev/v1, kind: Test, cases: {cases}}}"));
    let report = folder.run("test . -o json --coverage").ends(1, &[]).json();
    assert_eq!(report["summary"], serde_json::json!({"pass": 1, "fail": 1, "unmatched": 0}));
    assert_eq!(
        (&report["tests"][1]["name"], &report["validations"][0]["covered"]),
        (&"a <b>".into(), &true.into())
    );
    folder.run("test . -o junit").ends(1, &[r#"tests="2" failures="1""#, "a &lt;b&gt;"]);
}
