//! What a program needs to embed the engine: its own values and functions, owned results and deadlines.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use celgate::function::Error;
use celgate::{Engine, EngineBuilder, Manifest, Request, State};
use serde_json::{Value, json};

use crate::support::*;

fn requiring(expression: &str) -> EngineBuilder {
    builder(&ours(&format!("{ANYTHING}, {}", rules(&[expression]))))
}

fn told_by(builder: EngineBuilder, object: &Manifest) -> Vec<String> {
    told(&builder.build().unwrap().check(object, &State::default()).unwrap())
}

fn secret() -> Manifest {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"key": "hunter2"}});
    Manifest::from_serialize(&secret).unwrap()
}

#[test]
fn a_value_is_judged_as_its_text_is_and_its_result_serializes() {
    let container = json!({"name": "a", "image": "a:1"});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [container]}});
    let engine =
        requiring("object.spec.containers.all(c, c.image == 'b' || c.imagePullPolicy == 'Never')");
    let engine = Arc::new(engine.build().unwrap());
    let judge = |manifest: Manifest| {
        let engine = engine.clone();
        let owned = std::thread::spawn(move || {
            engine.check(&manifest, &State::default()).unwrap().into_owned()
        });
        let mut written = serde_json::to_value(owned.join().unwrap()).unwrap();
        for field in written["results"][0]["fields"].as_array_mut().unwrap() {
            assert_eq!(field.as_object_mut().unwrap().remove("location").unwrap()["line"], 1);
        }
        written
    };
    let written = judge(Manifest::from_serialize(&pod).unwrap());
    assert_eq!(written, judge(pod.to_string().parse().unwrap()));
    assert_eq!(
        [&written["allowed"], &written["subject"]["operation"]],
        [&json!(false), &json!("CREATE")]
    );
    let result = &written["results"][0];
    assert_eq!([&result["outcome"], &result["action"]], ["fail", "deny"]);
    let fields = json!([
        {"path": "spec.containers[0].image", "value": "a:1", "missing": false, "defaulted": false},
        {"path": "spec.containers[0].imagePullPolicy", "value": "IfNotPresent", "missing": false, "defaulted": true},
    ]);
    assert_eq!(result["fields"], fields);
}

#[test]
fn a_value_must_be_one_document() {
    let item = json!({"apiVersion": "v1", "kind": "Pod"});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [item, item]});
    assert_eq!(
        Manifest::from_serialize(&list).unwrap_err().message,
        "expected one document, found 2"
    );
    let with_lists_for_keys = BTreeMap::from([([1], 2)]);
    assert_eq!(
        Manifest::from_serialize(&with_lists_for_keys).unwrap_err().message,
        "key must be a string"
    );
}

#[test]
fn an_owned_decision_has_the_mutated_object_but_writes_no_secret() {
    let patch = "Object{data: {'copy': object.data.key}}";
    let mutation =
        format!("{{patchType: ApplyConfiguration, applyConfiguration: {{expression: {patch:?}}}}}");
    let mutating = document(
        "celgate.dev/v1",
        "MutatingPolicy",
        "m",
        &format!("{ANYTHING}, mutations: [{mutation}]"),
    );
    let engine =
        requiring("object.data.copy == ''").source(celgate::Source::new("m.yaml", mutating));
    let owned = engine.build().unwrap().check(&secret(), &State::default()).unwrap().into_owned();
    assert_eq!(
        owned.mutated.as_ref().unwrap().decode::<Value>().unwrap()["data"]["copy"],
        "aHVudGVyMg=="
    );
    assert_eq!(owned.changes[0].path, "data.copy");
    for text in [serde_json::to_string(&owned).unwrap(), format!("{owned:?}")] {
        assert!(!text.contains("hunter2") && !text.contains("aHVudGVyMg"), "{text}");
    }
    assert_eq!(
        celgate::evaluate("object.stringData.key", Some(&secret())).unwrap(),
        r#""[redacted]""#
    );
}

#[test]
fn a_native_function_is_typed_and_called_once_for_the_same_arguments() {
    let calls = Arc::new(AtomicUsize::new(0));
    let with_functions = |expression| {
        let calls = calls.clone();
        requiring(expression)
            .function("acme.double", move |wait: Duration| {
                calls.fetch_add(1, Relaxed);
                Ok(wait * 2)
            })
            .function("acme.largest", || Ok(u64::MAX))
    };
    let twice = "[1, 2].all(i, acme.double(duration('1s')) == duration('2s')) && acme.largest() == 18446744073709551615u";
    assert_eq!(told_by(with_functions(twice), &plain_pod()), ["pass deny"]);
    assert_eq!(calls.load(Relaxed), 1);
    let mistyped =
        with_functions("acme.double(1) > duration('1s')").build().unwrap_err().to_string();
    assert!(mistyped.contains("expected type 'duration' but found 'int'"), "{mistyped}");
}

#[test]
fn a_native_function_s_error_is_its_rule_s_and_shows_no_secret() {
    let refusing = |expression| {
        let refuse = |text: String| Err::<bool, _>(Error::new(format!("it got {text}")));
        requiring(expression).function("acme.refuse", refuse)
    };
    let told = told_by(refusing("acme.refuse(object.kind)"), &plain_pod());
    assert!(
        told[0].starts_with("error deny") && told[0].ends_with("acme.refuse failed: it got Pod"),
        "{told:?}"
    );
    let told = told_by(refusing("acme.refuse(object.data.key)"), &secret());
    assert!(told[0].ends_with("[redacted], since it could show a Secret's data"), "{told:?}");
}

#[test]
fn a_native_function_needs_a_name_that_a_rule_can_call() {
    for (name, reason) in [
        ("isTeam", "must be named with a prefix and a dot"),
        ("acme.is-team", "must be named with a prefix and a dot"),
        ("plugins.a.b", "cannot start with `plugins.`"),
        ("acme.taken", "was added twice"),
    ] {
        let builder =
            requiring("true").function("acme.taken", || Ok(true)).function(name, || Ok(true));
        let refusal = builder.build().unwrap_err().to_string();
        assert!(refusal.contains(&format!("the function '{name}' {reason}")), "{refusal}");
    }
}

#[test]
fn an_engine_that_reuses_another_calls_its_own_functions() {
    let first = requiring("acme.ok()").function("acme.ok", || Ok(true)).build().unwrap();
    let second = requiring("acme.ok()").function("acme.ok", || Ok(false)).reusing(&first);
    assert!(told_by(second, &plain_pod())[0].starts_with("fail deny"));
}

#[test]
fn costly_cel_stops_at_the_deadline_and_cheap_cel_finishes() {
    let outcome = |engine: &Engine, deadline| {
        let request = Request::new(&plain_pod()).deadline(deadline);
        told(&engine.judge(&request, &State::default()).unwrap()).remove(0)
    };
    let (past, future) = (Instant::now(), Instant::now() + Duration::from_secs(3600));
    let loops = "lists.range(250).all(a, lists.range(250).all(b, a + b >= 0)) || true";
    let compares = "[lists.range(2000)].all(l, [[[l]]].all(m, lists.range(2000).all(i, m == m)))";
    for costly in [loops, compares] {
        let engine = requiring(costly).build().unwrap();
        assert_eq!(outcome(&engine, future), "pass deny", "{costly}");
        let stopped = outcome(&engine, past);
        assert!(
            stopped.starts_with("error deny") && stopped.ends_with("deadline has passed"),
            "{stopped}"
        );
    }
    assert_eq!(outcome(&requiring("object.kind == 'Pod'").build().unwrap(), past), "pass deny");
}

#[test]
fn many_cheap_expressions_stop_at_the_deadline_too() {
    let cheap = vec!["lists.range(2000).all(a, a >= 0)"; 30];
    let engine = engine(&ours(&format!("{PODS}, {}", rules(&cheap))));
    let request = Request::new(&plain_pod()).deadline(Instant::now());
    let told = told(&engine.judge(&request, &State::default()).unwrap());
    assert!(told[0].ends_with("deadline has passed"), "{told:?}");
}
