//! `mutateDigest` and `verifyDigest`.

use super::*;

/// The images of a Pod's containers, after mutation.
fn pinned(policies: &str, request: &Request) -> Vec<String> {
    let engine = engine(policies);
    let decision = engine.mutate(request, &online("")).unwrap();
    let object = json!(decision.mutated().unwrap().as_serializable().unwrap());
    let containers = object["spec"]["containers"].as_array().unwrap().iter();
    containers.map(|it| it["image"].as_str().unwrap().replace(DIGEST, "DIGEST")).collect()
}

#[test]
fn only_the_policy_s_own_tags_are_pinned_and_only_when_they_are_new() {
    let policy = ours(&spec("matchImageReferences: [{glob: 'r.example/*'}]", &[ALL_SIGNED]));
    let whole = format!("r.example/alice@{DIGEST}");
    let pod = pod_of(&["r.example/alice:1", "r.example/alice", &whole, "other:1"]);
    let expected =
        ["r.example/alice:1@DIGEST", "r.example/alice@DIGEST", "r.example/alice@DIGEST", "other:1"];
    assert_eq!(pinned(&policy, &Request::new(&pod)), expected);

    let [old, new] =
        ["1", "2"].map(|tag| pod_of(&["r.example/alice:0", &format!("r.example/alice:{tag}")]));
    let update = Request::new(&new).replacing(&old);
    assert_eq!(pinned(&policy, &update), ["r.example/alice:0", "r.example/alice:2@DIGEST"]);
    assert_eq!(judge(&policy, &update, &online("")), (true, String::new()));
}

#[test]
fn an_image_that_another_policy_adds_is_pinned_and_verified() {
    let adding = |image: &str| {
        let patch = format!(
            "[JSONPatch{{op: 'add', path: '/spec/containers/-', value: {{'name': 'z', 'image': '{image}'}}}}]"
        );
        let mutations = json!([{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}]);
        ours(&spec("", &[ALL_SIGNED]))
            + &document(
                "celgate.dev/v1",
                "MutatingPolicy",
                "z",
                &format!("{PODS}, mutations: {mutations}"),
            )
    };
    let pod = pod_of(&["alice:1"]);
    assert_eq!(
        pinned(&adding("alice:2"), &Request::new(&pod)),
        ["alice:1@DIGEST", "alice:2@DIGEST"]
    );
    assert_denied(&adding("bad:1"), &pod, "is unsigned (spec.containers[1].image)");
}

#[test]
fn the_same_manifest_keeps_its_stored_digest_during_an_outage() {
    let policy = ours(&spec("", &[ALL_SIGNED]));
    let request =
        Request::new(&pod_of(&["down:1"])).replacing(&pod_of(&[&format!("down:1@{DIGEST}")]));
    assert_eq!(pinned(&policy, &request), ["down:1@DIGEST"]);
    assert!(judge(&policy, &request, &online("")).0);
}

#[test]
fn a_tag_that_is_not_pinned_is_refused_unless_verify_digest_is_off() {
    let with =
        |switches| ours(&spec(&format!("validationConfigurations: {{{switches}}}"), &[ALL_SIGNED]));
    let pod = pod_of(&["alice:1"]);
    assert_denied(
        &with("mutateDigest: false"),
        &pod,
        "alice:1 has no digest (spec.containers[0].image)",
    );
    assert_allowed(&with("mutateDigest: false"), &pod_of(&[&format!("alice@{DIGEST}")]));
    assert_allowed(&with("mutateDigest: false, verifyDigest: false"), &pod);
    let (allowed, said) = judge(&with(""), &Request::new(&pod).without_mutation(), &online(""));
    assert!(!allowed && said.contains("has no digest"), "{said}");
}
