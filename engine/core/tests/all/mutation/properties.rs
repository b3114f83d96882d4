//! Each patch, applied to the request by another library, gives the mutated object.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn some_names() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(vec!["a", "b", "c", "d"], 1..=4).prop_shuffle()
}

fn pods() -> impl Strategy<Value = Value> {
    (some_names(), some_names(), some_names()).prop_map(|(containers, variables, args)| {
        let env =
            Value::from_iter(variables.iter().map(|name| json!({"name": name, "value": "old"})));
        let container = |name| json!({"name": name, "image": "i:1", "env": env, "args": args});
        json!({"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "web", "namespace": "shop", "labels": {"a": "1", "x/y~z": "2"}},
            "spec": {"containers": Value::from_iter(containers.into_iter().map(container))}})
    })
}

fn mutations() -> impl Strategy<Value = Value> {
    let merge = (some_names(), some_names()).prop_map(|(containers, variables)| {
        let env = Vec::from_iter(
            variables
                .iter()
                .map(|name| format!("Object.spec.containers.env{{name: '{name}', value: 'new'}}")),
        );
        let containers = containers.iter().map(|name| {
            format!("Object.spec.containers{{name: '{name}', env: [{}]}}", env.join(", "))
        });
        apply(&format!(
            "Object{{spec: Object.spec{{containers: [{}]}}}}",
            Vec::from_iter(containers).join(", ")
        ))
    });
    let lists =
        select(vec!["/spec/containers", "/spec/containers/0/env", "/spec/containers/0/args"]);
    let operation = (select(vec!["move", "copy", "remove"]), lists, 0..3, 0..3).prop_map(
        |(op, list, from, to)| {
            let from =
                if op == "remove" { String::new() } else { format!(", from: '{list}/{from}'") };
            patch(&format!("[JSONPatch{{op: '{op}', path: '{list}/{to}'{from}}}]"))
        },
    );
    let labels = select(vec!["a", "x/y~z", "~0/~1"]).prop_map(|key| label(key, "'new'"));
    prop_oneof![merge, operation, labels]
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_patch_turns_the_request_s_object_into_the_mutated_one(pod in pods(), mutations in vec(mutations(), 1..5), is_ours: bool) {
        let api_version = if is_ours { "celgate.dev/v1" } else { "policies.kyverno.io/v1" };
        let policy = |(index, mutation)| {
            let spec = format!("{PODS}, failurePolicy: Ignore, mutations: [{mutation}]");
            document(api_version, "MutatingPolicy", &format!("p{index}"), &spec)
        };
        let policies = String::from_iter(mutations.iter().enumerate().map(policy));
        let operations = patch_for(&policies, json!({"object": pod}));
        prop_assert!(operations.as_array().unwrap().iter().all(|it| ["add", "remove", "replace"].contains(&it["op"].as_str().unwrap())));
        let mut patched = pod.clone();
        json_patch::patch(&mut patched, &serde_json::from_value::<json_patch::Patch>(operations.clone()).unwrap()).unwrap();

        // A validation sees the mutated object itself, which no patch has been through.
        let is_patched = "dyn(object.spec) == dyn(params.pod.spec) && dyn(object.metadata.labels) == dyn(params.pod.metadata.labels)";
        let engine = engine(&(policies + &ours(&format!("{PODS}, params: {{pod: {patched}}}, {}", rules(&[is_patched])))));
        let object = manifest(&pod.to_string());
        let state = State::default().as_written();
        let decision = engine.check(&object, &state).unwrap();
        prop_assert_eq!(&to_json(decision.mutated().unwrap_or(&object)), &patched);
        prop_assert!(decision.allowed(), "{:?}", told(&decision));
        let body = review(json!({"object": pod}));
        let whole = engine.review_mutating(&body, &state).unwrap();
        let overrides = Vec::from_iter(whole.changes().iter().filter(|it| it.overrides.is_some()).cloned());
        let brief = engine.review_mutating_briefly(&body, &state).unwrap();
        prop_assert_eq!(brief.changes(), overrides);
        prop_assert_eq!(patched == pod, operations == json!([]));
    }
}
