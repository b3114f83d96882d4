//! What is refused when a policy is loaded, and what `lint` says.

use super::*;

fn with_attestor(attestor: &str) -> String {
    with_keys(&format!(
        "{PODS}, matchImageReferences: [{{glob: 'r.example/*'}}], attestors: [{{name: alice, {attestor}}}], {}",
        rules(&["images.containers.all(i, verifyImageSignatures(i, [attestors.alice]) > 0)"])
    ))
}

#[test]
fn what_cannot_be_verified_is_refused_by_name() {
    for (attestor, reason) in [
        (
            "notary: {certs: {value: x}}",
            "`spec.attestors[0].notary` is unsupported: celgate verifies cosign's signatures, and not Notary's",
        ),
        ("cosign: {key: {kms: 'awskms:///a'}}", "key.kms` is unsupported: celgate reaches no KMS"),
        ("cosign: {key: {data: 'ALICE', hashAlgorithm: sha512}}", "hashAlgorithm` is unsupported"),
        ("cosign: {certificate: {certChain: {value: x}}}", "certChain` is unsupported"),
        ("cosign: {key: {data: 'ALICE'}, tuf: {mirror: x}}", "tuf` is unsupported"),
        ("cosign: {key: {data: nonsense}}", "its key must be PEM"),
        ("cosign: {}", "must have one of `key`, `certificate` and `keyless`"),
        ("cosign: {keyless: {identities: []}}", "it has no identity"),
        ("cosign: {keyless: {identities: [{subject: a}]}}", "both a subject and an issuer"),
        ("cosign: {keyless: {identities: [{issuer: a}]}}", "both a subject and an issuer"),
        (
            "cosign: {keyless: {identities: [{issuer: a, subjectRegExp: '('}]}}",
            "is no regular expression",
        ),
        ("cosign: {key: {expression: 'images.containers[0]'}}", "images"),
    ] {
        for policy in [ours(&with_attestor(attestor)), image_policy(&with_attestor(attestor))] {
            assert!(refusal(&policy).contains(reason), "{attestor}: {}", refusal(&policy));
        }
    }
    let referrer = spec("", &[ALL_SIGNED]).replace("intoto", "referrer");
    assert!(refusal(&ours(&referrer)).contains("referrer` is unsupported"));
    assert!(
        refusal(&ours(&spec("credentials: {providers: [amazon]}", &[ALL_SIGNED])))
            .contains("is amazon, which is unsupported")
    );
    assert!(
        refusal(&ours(&spec("", &[&ALL_SIGNED.replace("alice", "alicia")]))).contains("alicia")
    );
}

#[test]
fn a_stored_policy_with_an_unsupported_attestor_is_an_error_for_its_images_alone() {
    let engine = builder(&image_policy(&with_attestor("notary: {}"))).build_leniently();
    let decide = |image| engine.check(&pod_of(&[image]), &online("")).unwrap();
    assert!(decide("other:1").allowed());
    let denied = decide("r.example/alice:1");
    assert!(!denied.allowed() && faults(&denied).contains("Notary"), "{}", faults(&denied));
}

#[test]
fn lint_has_nothing_against_a_sound_policy() {
    let signed = "images.containers.all(i, verifyImageSignatures(i, [attestors.alice]) > 0)";
    for policy in [ours(&spec("", &[ALL_SIGNED])), image_policy(&spec("", &[signed]))] {
        let policy = policy.replace("operations: ['*']", "operations: [CREATE, UPDATE]");
        let report = engine(&policy).lint(&State::default());
        assert!(report.faults.is_empty(), "{:?}", report.faults);
    }
}
