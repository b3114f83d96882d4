//! The same Rego in celgate and in the real `opa`.

use std::process::Command;

use celgate::State;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::faults::CASES;
use crate::support::{builder, documents, pod, request, review, told, violation};

/// The messages for each of `objects`, or the error.
fn in_opa(
    modules: &[&str],
    parameters: &Value,
    objects: &[Value],
) -> Result<Vec<Vec<String>>, String> {
    let tools = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/tools");
    let opa = String::from_utf8(Command::new(tools).arg("opa").output().unwrap().stdout).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (index, module) in modules.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{index}.rego")), module).unwrap();
    }
    let inputs = objects.iter().map(|it| json!({"review": request(it), "parameters": parameters}));
    std::fs::write(
        folder.path().join("data.json"),
        json!({"inputs": Vec::from_iter(inputs)}).to_string(),
    )
    .unwrap();
    let query = "[sort([it.msg | all[it]]) | one := data.inputs[_]; all := data.t.violation with input as one]";
    let output = Command::new(opa.trim())
        .args([
            "eval",
            "--v0-compatible",
            "--strict-builtin-errors",
            "--format=raw",
            "--data=.",
            query,
        ])
        .current_dir(&folder)
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout)
        .map_err(|_| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn in_celgate(
    modules: &[&str],
    parameters: &Value,
    objects: &[Value],
) -> Result<Vec<Vec<String>>, String> {
    let policies = documents(modules[0], &modules[1..], json!({"parameters": parameters}));
    let engine = builder(&policies).build().map_err(|error| error.to_string())?;
    let each = objects.iter().map(|it| told(&review(&engine, &request(it), &State::default())));
    each.map(|all| if all.concat().starts_with("error: ") { Err(all.concat()) } else { Ok(all) })
        .collect()
}

#[test]
#[ignore = "needs opa"]
fn opa_gives_what_the_remedies_give() {
    for (about, rules, expected) in CASES {
        let found = in_opa(&[&format!("package t\n{rules}")], &json!({}), &[pod()]);
        assert_eq!(found.unwrap().concat(), *expected, "{about}");
    }
}

#[test]
#[ignore = "needs opa"]
fn each_function_and_construct_gives_the_same_value_or_both_fail() {
    let differences = include_str!("templates/expressions.txt").lines().filter_map(|expression| {
        let body = format!("value := {expression}\nmsg := sprintf(\"%v\", [value])");
        let module = format!("package t\n{}", violation(&body));
        let [ours, theirs] = [in_celgate, in_opa].map(|run| run(&[&module], &json!({}), &[pod()]));
        let is_fault_of_the_test = theirs.as_ref().is_err_and(|it| !it.contains("eval_"));
        (is_fault_of_the_test || ours.as_ref().ok() != theirs.as_ref().ok())
            .then(|| format!("{expression}\n  celgate: {ours:?}\n  opa:     {theirs:?}\n"))
    });
    let differences = String::from_iter(differences);
    assert!(differences.is_empty(), "{differences}");
}

/// An object with any of `fields`.
fn some_of(fields: Vec<(&'static str, BoxedStrategy<Value>)>) -> BoxedStrategy<Value> {
    let each = fields.into_iter().map(|(key, it)| proptest::option::weighted(0.7, (Just(key), it)));
    Vec::from_iter(each).prop_map(|all| all.into_iter().flatten().collect()).boxed()
}

fn one_of(values: Value) -> BoxedStrategy<Value> {
    select(values.as_array().unwrap().clone()).boxed()
}

fn containers() -> BoxedStrategy<Value> {
    let cpu = || some_of(vec![("cpu", one_of(json!(["100m", "250m", "1", "0.5"])))]);
    let added = subsequence(vec!["CHOWN", "NET_RAW", "SYS_ADMIN"], 0..=3).prop_map(Value::from);
    let context = some_of(vec![
        ("runAsUser", one_of(json!([0, 7, 1000, 70000]))),
        ("privileged", one_of(json!([true, false]))),
        ("capabilities", some_of(vec![("add", added.boxed())])),
    ]);
    let container = some_of(vec![
        ("name", one_of(json!(["web", "proxy", "día"]))),
        ("image", one_of(json!(["own/a:V1.2", "own/b/c:1", "other/a", "system/a:latest", "a:٣"]))),
        ("ports", one_of(json!([[], [{"containerPort": 80}, {}], [{"containerPort": 8080}]]))),
        ("resources", some_of(vec![("limits", cpu()), ("requests", cpu())])),
        ("securityContext", context),
    ]);
    proptest::collection::vec(container, 0..3).prop_map(Value::from).boxed()
}

#[test]
#[ignore = "needs opa"]
fn generated_pods_get_the_same_violations() {
    let labels =
        some_of(vec![("app", one_of(json!(["a", "b"]))), ("tier", one_of(json!(["web", "x"])))]);
    let spec = some_of(vec![("containers", containers()), ("initContainers", containers())]);
    let pods = (some_of(vec![("labels", labels)]), spec).prop_map(|(metadata, spec)| {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    });
    let mut runner = TestRunner::deterministic();
    let pods = Vec::from_iter((0..500).map(|_| pods.new_tree(&mut runner).unwrap().current()));
    let parameters = json!({
        "users": {"min": 1000, "max": 2000, "also": [7]}, "capabilities": ["CHOWN"],
        "exempt": ["system/"], "apps": ["a"], "images": ["own/*"],
    });
    for (template, messages) in [
        (
            include_str!("templates/containers.rego"),
            &["MISSING", "EXTRA", "burst", "no version", "adds", "all con", "first con"][..],
        ),
        (
            include_str!("templates/metadata.rego"),
            &["tier", "app is", "ports", "privileged", "elsewhere"],
        ),
    ] {
        let modules = [template, include_str!("templates/pods.rego")];
        let [ours, theirs] =
            [in_celgate, in_opa].map(|run| run(&modules, &parameters, &pods).unwrap());
        assert_eq!(theirs.len(), pods.len());
        for ((ours, theirs), pod) in ours.iter().zip(&theirs).zip(&pods) {
            assert_eq!(ours, theirs, "{pod}");
        }
        for message in messages {
            let hits = theirs.iter().filter(|it| it.concat().contains(message)).count();
            assert!((1..pods.len()).contains(&hits), "{hits} Pods have {message}");
        }
    }
}
