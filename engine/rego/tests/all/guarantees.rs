//! The inventory, Secrets and unknown parts of a request.

use celgate::State;
use serde_json::{Value, json};

use crate::support::{
    admission_review, builder, documents, engine, pod, request, review, run, state, told, violation,
};

fn secret() -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": "shop"},
        "data": {"password": "aHVudGVyMg=="},
    })
}

fn offline(body: &str, state: &State) -> Vec<String> {
    let engine = engine(body);
    told(&engine.check(&pod().to_string().parse().unwrap(), state).unwrap())
}

#[test]
fn the_inventory_has_the_kinds_that_a_template_names() {
    let objects = [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "namespace": "x"}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "b", "namespace": "y"}}),
    ];
    let rules = [
        r#"data.inventory.cluster.v1.Namespace[msg]"#,
        r#"it := data.inventory.namespace[space][_].Service[_]; msg := concat("/", [space, it.metadata.name])"#,
        r#"all := data.inventory.namespace.y; msg := all["apps/v1"].Deployment.b.kind"#,
    ];
    let engine = engine(&rules.map(violation).join("\n"));
    let found = told(&review(&engine, &request(&pod()), &state(&objects)));
    assert_eq!(found, ["Deployment", "shop", "x/a"]);
}

#[test]
fn no_message_or_error_shows_a_secret_in_any_encoding() {
    let from_inventory = "data.inventory.namespace[_].v1.Secret[_]";
    for (object, source) in [(secret(), "input.review.object"), (pod(), from_inventory)] {
        for body in [
            "msg := strings.reverse(base64.decode(it.data.password))",
            "msg := sprintf(\"%v\", [it])",
            "msg := it[_][_]",
            "msg := object.get(it, concat(\"\", [\"da\", \"ta\"]), {})[_]",
            "walk(it, [_, msg]); is_string(msg)",
            "to_number(it.data.password); msg := \"\"",
        ] {
            let engine = engine(&violation(&format!("it := {source}; {body}")));
            let decision = review(&engine, &request(&object), &state(&[secret()]));
            let shown =
                String::from_utf8_lossy(decision.to_admission_review().as_ref()).into_owned();
            assert!(!decision.allowed() && shown.contains("could show a Secret's data"), "{shown}");
            assert!(!["aHVudGVyMg", "hunter2", "2retnuh"].iter().any(|it| shown.contains(it)));
        }
    }
}

#[test]
fn a_message_about_a_secret_is_shown_if_the_rule_cannot_read_its_data() {
    let rule = violation("it := input.review.object; it.data; msg := it.metadata.name");
    assert_eq!(run(&rule, &secret()), ["key"]);
}

#[test]
fn a_rule_that_may_read_what_is_unknown_is_undetermined() {
    let helpers =
        "has(it, key) { it[key] }\nreview = input.review\nuser(it) = it.userInfo.username\n";
    for (test, is_known) in [
        ("input.review.userInfo.username == \"jane\"", false),
        ("not review.userInfo.groups", false),
        ("user(review) != \"admin\"", false),
        ("object.get(input, [\"review\", \"userInfo\", \"uid\"], 1) == 1", false),
        ("input.review[_].username", false),
        ("{\"review\": it, \"parameters\": _} = input; it.userInfo", false),
        ("json.marshal(input)", false),
        ("review.object.spec.containers[_].tty", true),
        ("has(input, \"review\"); has(review, \"object\")", true),
        ("object.get(object.get(input, \"review\", {}), \"operation\", \"\") == \"CREATE\"", true),
    ] {
        let engine =
            engine(&(helpers.to_owned() + &violation(&format!("{test}; msg := \"found\""))));
        let (body, unknown) = (admission_review(&request(&pod())), ["userInfo".to_owned()]);
        let decision = engine.review_partial(&body, &unknown, &State::default()).unwrap();
        let found = told(&decision).concat();
        let expected = if is_known { "found" } else { "undetermined: " };
        assert!(found.starts_with(expected), "{test}: {found}");
    }
}

#[test]
fn the_clock_is_that_of_the_state() {
    let noon = std::time::UNIX_EPOCH + std::time::Duration::from_secs(12 * 3600);
    let rule = violation("msg := time.format(time.now_ns())");
    assert_eq!(offline(&rule, &State::default().with_time(noon)), ["1970-01-01T12:00:00Z"]);
}

#[test]
fn a_deletion_shows_the_old_object_as_the_object() {
    let policies = documents(
        &format!("package t {}", violation("msg := input.review.object.metadata.name")),
        &[],
        json!({}),
    );
    let mut deletion = request(&pod());
    (deletion["operation"], deletion["oldObject"]) = (json!("DELETE"), deletion["object"].take());
    let listed = policies.replace("\"libs\"", "\"operations\":[\"DELETE\"],\"libs\"");
    for (policies, expected) in [(policies, &[][..]), (listed, &["web"])] {
        let engine = builder(&policies).build().unwrap();
        assert_eq!(told(&review(&engine, &deletion, &State::default())), expected);
    }
}

#[test]
fn removing_a_finalizer_may_keep_a_violation_of_the_object_but_not_one_of_the_user() {
    let mut update = request(&pod());
    (update["operation"], update["oldObject"]) = (json!("UPDATE"), pod());
    update["oldObject"]["metadata"]["finalizers"] = json!(["example.com/a"]);
    for (test, is_allowed) in [
        ("input.review.object.spec.containers[_].tty", true),
        ("input.review.userInfo.username == \"jane\"", false),
        ("input.review.oldObject.metadata != input.review.object.metadata", false),
    ] {
        let engine = engine(&violation(&format!("{test}; msg := \"found\"")));
        assert_eq!(review(&engine, &update, &State::default()).allowed(), is_allowed, "{test}");
    }
}

#[test]
fn an_unknown_field_of_an_item_matters_only_to_a_rule_that_may_read_it() {
    let (body, unknown) =
        (admission_review(&request(&pod())), ["object.spec.containers[1].image".to_owned()]);
    for (test, expected) in [
        ("msg := all[_].name", "a b"),
        ("all[index].tty; msg := all[index].name", "b"),
        (
            "key := concat(\"\", [\"containers\"]); input.review.object.spec[key][_].tty; msg := all[0].name",
            "a",
        ),
        ("msg := all[_].image", "undetermined: "),
        ("msg := all[_][_]", "undetermined: "),
        ("all[0] != all[1]; msg := \"\"", "undetermined: "),
    ] {
        let engine =
            engine(&format!("all = input.review.object.spec.containers\n{}", violation(test)));
        let found =
            told(&engine.review_partial(&body, &unknown, &State::default()).unwrap()).join(" ");
        assert!(found.starts_with(expected), "{test}: {found}");
    }
}
