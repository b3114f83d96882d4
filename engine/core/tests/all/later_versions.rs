//! What Kubernetes has added since the version that the table of kinds was generated from.

#![allow(clippy::unwrap_used)]

use celgate::{State, evaluate};

use crate::support::*;

#[test]
fn a_rule_sees_a_later_field_whose_name_other_types_have_too() {
    let pod = pod(
        "volumes: [{name: a, emptyDir: {mode: 511}}], containers: [{name: a, image: a,
           livenessProbe: {httpGet: {port: 1, protocol: HTTP2}}, readinessProbe: {grpc: {port: 1, mode: TLS}}}]",
    );
    for field in [
        "volumes[0].emptyDir.mode",
        "containers[0].livenessProbe.httpGet.protocol",
        "containers[0].readinessProbe.grpc.mode",
    ] {
        let policy = ours(&format!("{PODS}, {}", rules(&[&format!("!has(object.spec.{field})")])));
        assert!(check(&policy, &pod)[0].starts_with("fail deny"), "{field}");
    }
}

#[test]
fn a_misplaced_field_is_dropped_with_a_note_if_a_rule_reads_it() {
    let pod =
        pod("securityContext: {readOnlyRootFilesystem: true}, containers: [{name: a, image: a}]");
    let judge = |expression: &str| {
        let engine = engine(&ours(&format!("{PODS}, {}", rules(&[expression]))));
        let decision = engine.check(&pod, &State::default()).unwrap();
        (decision.allowed(), decision.assumptions().to_vec())
    };
    for reading in [
        "has(object.spec.securityContext.readOnlyRootFilesystem)",
        "object.descendants('readOnlyRootFilesystem') != []",
    ] {
        let (is_allowed, notes) = judge(reading);
        assert!(!is_allowed && notes.len() == 1, "{notes:?}");
        assert!(
            notes[0].starts_with("`readOnlyRootFilesystem` at ")
                && notes[0].contains("no field of PodSecurityContext"),
            "{notes:?}"
        );
    }
    assert_eq!(judge("has(object.spec.containers)"), (true, Vec::new()));
}

#[test]
fn a_newly_stable_kind_needs_no_guess() {
    let engine =
        engine(&ours(&format!("{ANYTHING}, {}", rules(&["!has(object.metadata.namespace)"]))));
    for (api_version, kind, is_cluster_scoped) in [
        ("certificates.k8s.io/v1", "ClusterTrustBundle", true),
        ("certificates.k8s.io/v1", "PodCertificateRequest", false),
        ("resource.k8s.io/v1", "DeviceTaintRule", true),
        ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", true),
    ] {
        let decision = engine
            .check(&manifest(&document(api_version, kind, "a", "")), &State::default())
            .unwrap();
        assert_eq!(
            (decision.allowed(), decision.assumptions()),
            (is_cluster_scoped, &[][..]),
            "{kind}"
        );
    }
}

#[test]
fn includes_takes_a_list_or_one_value() {
    for (expression, expected) in [
        ("[1, 2].includes(2)", true),
        ("[1, 2].includes(3)", false),
        ("'ab'.includes('ab')", true),
        ("'ab'.includes('a')", false),
    ] {
        assert_eq!(evaluate(expression, None).unwrap(), expected.to_string(), "{expression}");
    }
}
