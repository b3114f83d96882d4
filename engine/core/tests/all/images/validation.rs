//! Our ValidatingPolicy, and Kyverno's ImageValidatingPolicy.

use super::*;

const CONTAINERS_SIGNED: &str =
    "images.containers.map(i, verifyImageSignatures(i, [attestors.alice])).all(e, e > 0)";

/// The same `spec` as ours, as Kyverno's, and converted from that.
fn in_each_format(spec: &str) -> [String; 3] {
    let [original, converted] = and_converted(&image_policy(spec));
    [ours(spec), original, converted]
}

#[test]
fn a_denial_names_the_field_and_says_why() {
    for policy in in_each_format(&spec("", &[CONTAINERS_SIGNED])) {
        assert_allowed(&policy, &pod_of(&["r.example/alice:1"]));
        for (image, words) in [
            ("r.example/bob:1", "r.example/bob:1@DIGEST is unsigned (spec.containers[1].image)"),
            (
                "r.example/absent:1",
                "r.example/absent:1 is not in its registry (spec.containers[1].image)",
            ),
            ("r.example/UPPER", "is no valid image reference (spec.containers[1].image)"),
            (
                "r.example/down:1",
                "no answer for the image r.example/down:1: it is down (spec.containers[1].image)",
            ),
        ] {
            assert_denied(&policy, &pod_of(&["r.example/alice:1", image]), words);
        }
    }
}

#[test]
fn every_place_for_an_image_is_covered_even_by_a_rule_about_containers() {
    let good = containers(&["alice:1"]);
    let template = format!("template: {{spec: {{{}}}}}", containers(&["bad:1"]));
    let objects = [
        (
            pod(&format!("{good}, initContainers: [{{name: i, image: 'bad:1'}}]")),
            "(spec.initContainers[0].image)",
        ),
        (
            pod(&format!("{good}, volumes: [{{name: v, image: {{reference: 'bad:1'}}}}]")),
            "(spec.volumes[0].image.reference)",
        ),
        (
            manifest(&document("apps/v1", "Deployment", "d", &template)),
            "(spec.template.spec.containers[0].image)",
        ),
        (
            manifest(&document(
                "batch/v1",
                "CronJob",
                "c",
                &format!("jobTemplate: {{spec: {{{template}}}}}"),
            )),
            "(spec.jobTemplate.spec.template.spec.containers[0].image)",
        ),
    ];
    for policy in in_each_format(&spec("", &[CONTAINERS_SIGNED])) {
        objects.iter().for_each(|(object, field)| assert_denied(&policy, object, field));
        let debugged = pod(&format!("{good}, ephemeralContainers: [{{name: d, image: 'bad:1'}}]"));
        let request =
            Request::new(&debugged).replacing(&pod(&good)).subresource("ephemeralcontainers");
        let (allowed, said) = judge(&policy, &request, &online(""));
        assert!(!allowed && said.contains("(spec.ephemeralContainers[0].image)"), "{said}");
    }
}

#[test]
fn a_custom_resource_s_images_are_listed_by_an_expression() {
    let listed = "images: [{name: steps, expression: 'object.spec.steps.map(s, s.uses)'}]";
    let rules = "matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [tasks]}]}";
    let task = |image| {
        manifest(&document("example.com/v1", "Task", "t", &format!("steps: [{{uses: '{image}'}}]")))
    };
    for policy in in_each_format(
        &spec(listed, &[&CONTAINERS_SIGNED.replace("containers", "steps")]).replace(PODS, rules),
    ) {
        assert_allowed(&policy, &task("alice:1"));
        assert_denied(&policy, &task("bob:1"), "is unsigned (spec.steps[0].uses)");
    }
}

#[test]
fn no_spelling_takes_an_image_out_of_a_policy_s_reach() {
    let pinned = format!("docker.io/acme/app@{DIGEST}");
    for references in
        ["[{glob: 'docker.io/acme/*'}]", "[{expression: \"ref.startsWith('docker.io/acme/')\"}]"]
    {
        for policy in in_each_format(&spec(
            &format!("matchImageReferences: {references}"),
            &[CONTAINERS_SIGNED],
        )) {
            assert_allowed(&policy, &pod_of(&["r.example/down:1"]));
            for image in
                ["acme/app", "index.docker.io/acme/app:1", "docker.io:443/acme/app:1", &pinned]
            {
                assert_denied(&policy, &pod_of(&[image]), "is unsigned");
            }
        }
    }
    let skipping = ours(&spec("skipImageReferences: ['r.example/app:trusted*']", &[ALL_SIGNED]));
    assert_allowed(&skipping, &pod_of(&["r.example/app:trusted"]));
    assert_denied(&skipping, &pod_of(&[&format!("r.example/app:trusted@{DIGEST}")]), "is unsigned");
}

#[test]
fn a_payload_is_read_only_after_its_attestation_is_verified() {
    let verified = "images.containers.all(i, verifyAttestationSignatures(i, attestations.scan, [attestors.alice, attestors.bob]) == 2)";
    let clean = "images.?containers.orValue([]).all(i, extractPayload(i, attestations.scan).predicate.critical == 0)";
    let as_app = "images.containers.all(i, getImageData(i).config.config.User == 'app')";
    for policy in in_each_format(&spec("", &[verified, clean, as_app])) {
        assert_allowed(&policy, &pod_of(&["alice-bob:1"]));
        assert_denied(&policy, &pod_of(&["alice:1"]), "is signed by 1 of 2 attestors");
        assert_denied(&policy, &pod_of(&["alice-bob-risky:1"]), "(spec.containers[0].image)");
    }
    assert_denied(
        &ours(&spec("", &[clean])),
        &pod_of(&["alice:1"]),
        "has verified no attestation 'scan'",
    );
}

#[test]
fn a_key_may_be_computed_and_a_secret_s_text_is_never_shown() {
    let key =
        "key: {expression: \"string(base64.decode(variables.keys.data[object.metadata.name]))\"}";
    let variables = "variables: [{name: keys, expression: \"resource.Get('v1', 'secrets', 'default', 'keys')\"}]";
    let computed =
        spec(variables, &[CONTAINERS_SIGNED]).replace(&with_keys("key: {data: 'ALICE'}"), key);
    let with = |text: &str| {
        online(&with_keys(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: keys}}, stringData: {{web: '{text}'}}}}"
        )))
    };
    for policy in in_each_format(&computed) {
        let ask = |text| judge(&policy, &Request::new(&pod_of(&["alice:1"])), &with(text));
        assert!(ask("ALICE").0, "{}", ask("ALICE").1);
        assert!(ask("BOB").1.contains("is unsigned"), "{}", ask("BOB").1);
        for text in ["hunter2", ""] {
            let (allowed, said) = ask(text);
            assert!(!allowed && said.starts_with("error") && !said.contains("hunter2"), "{said}");
        }
    }
}

#[test]
fn required_wants_some_policy_to_have_verified_each_image() {
    let lax = |more| ours(&spec(more, &["true"]));
    let pod = pod_of(&["alice:1"]);
    assert_denied(
        &lax(""),
        &pod,
        "is not verified: no policy checks its signature (spec.containers[0].image)",
    );
    assert_allowed(&lax("validationConfigurations: {required: false}"), &pod);
    let verifying = |kind, name| {
        document("policies.kyverno.io/v1", kind, name, &spec("", &[CONTAINERS_SIGNED]))
    };
    assert_allowed(&(lax("") + &verifying("ImageValidatingPolicy", "z")), &pod);
    let tenant = verifying("NamespacedImageValidatingPolicy", "z, namespace: default");
    assert_denied(&(lax("") + &tenant), &pod, "no policy checks its signature");
}

#[test]
fn a_namespaced_policy_stays_in_its_namespace_and_an_exception_applies() {
    let policy = document(
        "policies.kyverno.io/v1",
        "NamespacedImageValidatingPolicy",
        "p, namespace: shop",
        &spec("", &[CONTAINERS_SIGNED]),
    );
    let exception = "policyRefs: [{kind: NamespacedImageValidatingPolicy, name: p}], \
        matchConditions: [{name: old, expression: \"object.metadata.name == 'legacy'\"}]";
    let both = policy
        + &document("policies.kyverno.io/v1", "PolicyException", "e, namespace: shop", exception);
    let unsigned = |name| manifest(&document("v1", "Pod", name, &containers(&["bad:1"])));
    for policies in and_converted(&both) {
        assert_denied(&policies, &unsigned("web, namespace: shop"), "is unsigned");
        assert_allowed(&policies, &unsigned("legacy, namespace: shop"));
        assert_allowed(&policies, &unsigned("web, namespace: lab"));
    }
}

#[test]
fn an_outage_follows_the_failure_policy_and_spares_an_update_that_changes_no_image() {
    let [down, other] = ["down", "down-too"].map(|name| pod_of(&[&format!("{name}@{DIGEST}")]));
    for policy in in_each_format(&spec("", &[CONTAINERS_SIGNED])) {
        assert_denied(&policy, &down, "error: ");
        let (allowed, said) = judge(&policy, &Request::new(&down).replacing(&down), &online(""));
        assert!(allowed && said.starts_with("skip: the update changes no image"), "{said}");
        let (allowed, said) = judge(&policy, &Request::new(&down).replacing(&other), &online(""));
        assert!(!allowed && said.contains("it is down"), "{said}");
    }
    let each_signed = ALL_SIGNED.replace("allImages", "images.containers");
    for policy in in_each_format(&spec("failurePolicy: Ignore", &[&each_signed])) {
        for object in [&down, &pod_of(&["down:1"])] {
            let (allowed, said) = judge(&policy, &Request::new(object), &online(""));
            assert!(allowed && said.contains("it is down"), "{said}");
        }
        // An error for one image does not hide that another is unsigned.
        assert_denied(&policy, &pod_of(&["down:1", "bad:1"]), "is unsigned");
        assert_denied(&policy, &pod_of(&["bad:1", "down:1"]), "is unsigned");
    }
}

#[test]
fn with_no_registry_the_verdict_is_undetermined_and_never_a_pass() {
    let engine = engine(&ours(&spec("", &[ALL_SIGNED])));
    let decision = engine.check(&pod_of(&["alice:1"]), &State::default()).unwrap();
    assert!(decision.results().iter().any(|it| it.is_undetermined()), "{}", faults(&decision));
    assert!(faults(&decision).contains("--allow-host"), "{}", faults(&decision));
}

#[test]
fn a_pod_s_images_are_asked_for_together_and_each_once() {
    let registry = Arc::new(Registry::default());
    let policies = ours(&spec("", &[ALL_SIGNED]))
        + &image_policy(&spec("", &[CONTAINERS_SIGNED])).replace("name: p}", "name: q}");
    let pod = pod_of(&["alice-a:1", "alice-b:1", "alice-a:1"]);
    assert!(
        judge(&policies, &Request::new(&pod), &State::default().with_remote(registry.clone())).0
    );
    let pinned = ["alice-a", "alice-b"].map(|name| format!("{name}@{DIGEST}"));
    assert_eq!(
        *registry.batches.lock().unwrap(),
        [["alice-a:1", "alice-b:1"].map(String::from), pinned]
    );
}
