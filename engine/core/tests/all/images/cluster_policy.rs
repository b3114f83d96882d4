//! A ClusterPolicy's `verifyImages`, as it is and converted.

use super::*;

const BY_ALICE: &str = "attestors: [{entries: [{keys: {publicKeys: 'ALICE'}}]}]";

fn rule(kind: &str, more: &str, item: &str) -> String {
    let rule = format!(
        "{{name: r, match: {{any: [{{resources: {{kinds: [{kind}]}}}}]}}, verifyImages: [{{{item}}}], {more}}}"
    );
    with_keys(&document(
        "kyverno.io/v1",
        "ClusterPolicy",
        "p",
        &format!("validationFailureAction: Enforce, rules: [{rule}]"),
    ))
}

fn verifying(item: &str) -> String {
    rule("Pod", "", &format!("imageReferences: ['*'], {item}"))
}

#[track_caller]
fn assert_tells_apart(policy: &str, good: &str, bad: &str, words: &str) {
    for policy in and_converted(policy) {
        assert_allowed(&policy, &pod_of(&[good]));
        assert_denied(&policy, &pod_of(&[bad]), words);
        assert_denied(&policy, &pod_of(&[bad]), "(spec.containers[0].image)");
    }
}

#[test]
fn every_set_needs_its_count_of_entries() {
    let (alice, bob) = ("{keys: {publicKeys: 'ALICE'}}", "{keys: {publicKeys: 'BOB'}}");
    let ci = "{keyless: {subject: 'https://ci.example/acme/*', issuer: 'https://tokens.example'}}";
    for (sets, good, bad) in [
        (format!("{{entries: [{alice}, {bob}]}}"), "alice-bob", "alice"),
        (format!("{{entries: [{alice}]}}, {{entries: [{bob}]}}"), "alice-bob", "bob"),
        (format!("{{count: 1, entries: [{alice}, {bob}]}}"), "bob", "nobody"),
        ("{entries: [{keys: {publicKeys: 'ALICE BOB'}}]}".to_owned(), "alice-bob", "alice"),
        (
            format!("{{entries: [{ci}, {{attestor: {{count: 1, entries: [{alice}, {bob}]}}}}]}}"),
            "ci-bob",
            "alice-bob",
        ),
    ] {
        assert_tells_apart(
            &verifying(&format!("attestors: [{sets}]")),
            good,
            bad,
            "failed to verify image",
        );
    }
    let fork = verifying(&format!("attestors: [{{entries: [{}]}}]", ci.replace("acme", "fork")));
    assert_denied(
        &fork,
        &pod_of(&["ci"]),
        "is signed by another signer: https://ci.example/acme/app@v1",
    );
}

#[test]
fn references_annotations_and_the_older_fields_are_honoured() {
    let some = format!(
        "imageReferences: ['r.example/*'], skipImageReferences: ['r.example/free*'], {BY_ALICE}"
    );
    assert_tells_apart(
        &rule("Pod", "", &some),
        "r.example/free:1",
        "r.example/app:1",
        "is unsigned",
    );
    assert_tells_apart(
        &rule("Pod", "", "image: 'r.example/*', key: 'ALICE'"),
        "r.example/alice",
        "r.example/bob",
        "is unsigned",
    );
    let annotated = |value| {
        verifying(&format!(
            "attestors: [{{entries: [{{keys: {{publicKeys: 'ALICE'}}, annotations: {{env: {value}}}}}]}}]"
        ))
    };
    assert_allowed(&annotated("prod"), &pod_of(&["alice"]));
    assert_denied(&annotated("test"), &pod_of(&["alice"]), "without the required annotation env");
    let only_digest = verifying("mutateDigest: false, required: false");
    assert_tells_apart(&only_digest, &format!("app@{DIGEST}"), "app:1", "has no digest");
}

#[test]
fn conditions_read_an_attestation_s_predicate() {
    let attested = |condition: &str| {
        verifying(&format!(
            "attestations: [{{type: scan, {BY_ALICE}, conditions: [{{all: [{condition}]}}]}}]"
        ))
    };
    let clean = attested("{key: '{{ critical }}', operator: Equals, value: 0}");
    assert_tells_apart(
        &clean,
        "alice",
        "alice-risky",
        "attestation checks failed for predicate scan",
    );
    assert_tells_apart(&clean, "alice", "bob", "image attestations verification failed");

    let recent = attested(
        "{key: \"{{ time_since('', '{{ on }}', '') }}\", operator: LessThanOrEquals, value: 168h}",
    );
    for policy in and_converted(&recent) {
        for (days, is_allowed) in [(6, true), (8, false)] {
            let now = std::time::UNIX_EPOCH
                + std::time::Duration::from_secs(1_893_456_000 + days * 86_400);
            let (allowed, said) =
                judge(&policy, &Request::new(&pod_of(&["alice"])), &online("").with_time(now));
            assert!(allowed == is_allowed && !said.contains("error"), "{said}");
        }
    }
    let deny = "validate: {message: risky, deny: {conditions: {any: [{key: '{{ report.critical }}', operator: GreaterThan, value: 0}]}}}";
    let named =
        verifying(&format!("attestations: [{{name: report, type: scan, {BY_ALICE}}}], {deny}"));
    assert_tells_apart(&named, "alice", "alice-risky", "validation in verifyImages failed: risky");
}

#[test]
fn a_key_comes_from_the_context_or_from_a_secret() {
    let objects = with_keys(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: keys}, data: {release: 'ALICE'}}\n---\n\
         {apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {cosign.pub: 'ALICE'}}",
    );
    let context = "context: [{name: keys, configMap: {name: keys, namespace: default}}]";
    for keys in [
        "publicKeys: '{{ keys.data.release }}'",
        "secret: {name: keys, namespace: default}",
        "publicKeys: 'k8s://default/keys'",
    ] {
        let item =
            format!("imageReferences: ['*'], attestors: [{{entries: [{{keys: {{{keys}}}}}]}}]");
        for policy in and_converted(&rule("Pod", context, &item)) {
            let ask =
                |image, objects| judge(&policy, &Request::new(&pod_of(&[image])), &online(objects));
            assert_eq!(ask("alice", &objects), (true, String::new()), "{policy}");
            assert!(ask("bob", &objects).1.contains("is unsigned"), "{policy}");
            let (allowed, said) = ask("alice", "");
            assert!(!allowed && said.starts_with("error"), "{said}");
        }
    }
}

#[test]
fn controllers_and_extracted_images_are_verified() {
    let template = format!("template: {{spec: {{{}}}}}", containers(&["bad:1"]));
    for policy in and_converted(&verifying(BY_ALICE)) {
        assert_denied(
            &policy,
            &manifest(&document("apps/v1", "Deployment", "d", &template)),
            "(spec.template.spec.containers[0].image)",
        );
    }
    let task = |image| {
        manifest(&document(
            "example.com/v1",
            "Task",
            "t",
            &format!("steps: [{{name: a, uses: '{image}'}}]"),
        ))
    };
    let item = format!("imageReferences: ['*'], {BY_ALICE}");
    for extractor in ["path: /spec/steps/*/uses", "path: /spec/steps/*, value: uses, key: name"] {
        for policy in and_converted(&rule(
            "Task",
            &format!("imageExtractors: {{Task: [{{{extractor}}}]}}"),
            &item,
        )) {
            assert_allowed(&policy, &task("alice:1"));
            assert_denied(&policy, &task("bob:1"), "is unsigned (spec.steps[0].uses)");
        }
    }
    let trimmed = "imageExtractors: {Task: [{path: /spec/steps/*/uses, jmesPath: \"trim_prefix(@, 'docker://')\"}]}";
    let trimming =
        rule("Task", trimmed, &format!("{item}, mutateDigest: false, verifyDigest: false"));
    assert_allowed(&trimming, &task("docker://alice:1"));
    assert_denied(&trimming, &task("docker://bob:1"), "is unsigned (spec.steps[0].uses)");
}

#[test]
fn an_update_is_judged_by_its_new_images_and_an_outage_by_the_failure_policy() {
    let [old, new] = [["bad:1", "alice:1"], ["bad:1", "alice:2"]].map(|it| pod_of(&it));
    for policy in and_converted(&verifying(BY_ALICE)) {
        assert!(judge(&policy, &Request::new(&new).replacing(&old), &online("")).0);
        let (allowed, said) = judge(
            &policy,
            &Request::new(&pod_of(&["bad:1", "bad:2"])).replacing(&old),
            &online(""),
        );
        assert!(!allowed && said.ends_with("is unsigned (spec.containers[1].image)"), "{said}");
        assert_denied(&policy, &pod_of(&["down:1"]), "it is down");
    }
    for policy in
        and_converted(&verifying(BY_ALICE).replace("rules:", "failurePolicy: Ignore, rules:"))
    {
        let (allowed, said) = judge(&policy, &Request::new(&pod_of(&["down:1"])), &online(""));
        assert!(allowed && said.contains("it is down"), "{said}");
        assert_denied(&policy, &pod_of(&["down:1", "bad:1"]), "is unsigned");
    }
}

#[test]
fn what_cannot_be_verified_is_refused_by_name() {
    for (item, reason) in [
        (format!("type: Notary, {BY_ALICE}"), "and not Notary's"),
        ("attestors: [{entries: [{keys: {kms: 'gcpkms://a'}}]}]".to_owned(), "reaches no KMS"),
        (
            "attestors: [{entries: [{keys: {publicKeys: 'hashivault://a'}}]}]".to_owned(),
            "reaches no KMS",
        ),
        (
            "attestors: [{entries: [{keyless: {subject: a}}]}]".to_owned(),
            "both a subject and an issuer",
        ),
        (
            "attestors: [{count: 2, entries: [{keys: {publicKeys: 'ALICE'}}]}]".to_owned(),
            "is more than there are entries",
        ),
        ("attestations: [{type: scan}]".to_owned(), "unsupported without `attestors`"),
    ] {
        assert!(refusal(&verifying(&item)).contains(reason), "{}", refusal(&verifying(&item)));
    }
    let stored = builder(&rule(
        "Pod",
        "",
        &format!("imageReferences: ['r.example/*'], type: Notary, {BY_ALICE}"),
    ))
    .build_leniently();
    let decide = |image| stored.check(&pod_of(&[image]), &online("")).unwrap();
    assert!(decide("other:1").allowed());
    assert!(
        !decide("r.example/alice").allowed()
            && faults(&decide("r.example/alice")).contains("Notary")
    );
}
