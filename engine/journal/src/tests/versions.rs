//! A request that the API server sends once for each version.

use celgate::internal::Conversion;

use super::*;

fn for_autoscalers(name: &str) -> Engine {
    let rule = json!({
        "apiGroups": ["autoscaling"], "apiVersions": ["v2"], "operations": ["CREATE"],
        "resources": ["horizontalpodautoscalers"],
    });
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
    let policy = json!({
        "apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": name}, "spec": spec,
    });
    Engine::builder().source(Source::new("policy", policy.to_string())).build().unwrap()
}

#[test]
fn a_policy_that_got_another_version_is_left_out_of_the_replay_but_a_new_one_is_not() {
    let mut body: Value =
        serde_json::from_slice(&review("HorizontalPodAutoscaler", "a", json!({}))).unwrap();
    for part in ["kind", "resource"] {
        body["request"][part]["group"] = "autoscaling".into();
    }
    let (folder, state, in_force) = (Folder::new(), State::default(), for_autoscalers("old"));
    let journal = folder.open();
    let body = body.to_string();
    assert!(
        journal
            .review_with(&in_force, body.as_bytes(), Conversion::ByApiServer, &state)
            .unwrap()
            .allowed()
    );
    journal.close();

    let (entries, _) = folder.read();
    let allows = |engine: &Engine| entries[0].judge(engine, &state, None).unwrap().0.allowed();
    assert!(allows(&in_force));
    assert!(!allows(&for_autoscalers("new")));
}
