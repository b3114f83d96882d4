//! AdmissionReviews in and out.

#![allow(clippy::unwrap_used)]

use std::cell::Cell;

use celgate::{MAX_REVIEW_BYTES, State};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::*;

const NO_HOST_PID: &str =
    "validations: [{expression: '!object.spec.hostPID', message: no hostPID, reason: Forbidden}]";

fn answer(policies: &str) -> Value {
    response(&engine(policies).review(&review(json!({})), &State::default()).unwrap())
}

#[test]
fn an_allowed_request_gets_its_uid_and_nothing_else() {
    assert_eq!(
        answer(&ours(&format!("{PODS}, {}", rules(&["true"])))),
        json!({"uid": "7", "allowed": true})
    );
}

#[test]
fn a_denial_lists_every_violation_with_its_paths_under_the_first_ones_code() {
    let second = kyverno(&format!(
        "{PODS}, validations: [{{expression: 'has(object.metadata.labels)', message: label it}}]"
    ));
    let status = answer(&(denying(&format!("{PODS}, {NO_HOST_PID}")) + &second))["status"].take();
    let message = "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no hostPID (spec.hostPID); \
                   Policy p failed: label it (metadata.labels is missing)";
    assert_eq!(
        status,
        json!({"status": "Failure", "code": 403, "reason": "Forbidden", "message": message})
    );
    assert_eq!(answer(&second)["status"]["code"], 400);
}

#[test]
fn a_denial_names_at_most_ten_paths() {
    let engine = engine(&ours(&format!("{PODS}, {}", rules(&["object.spec.list.all(x, x > 0)"]))));
    let body = review(json!({"object": {"spec": {"list": vec![0; 13]}}}));
    let message =
        response(&engine.review(&body, &State::default()).unwrap())["status"]["message"].take();
    assert!(message.as_str().unwrap().ends_with("spec.list[9], and 3 more)"), "{message}");
}

#[test]
fn a_warning_has_kubernetes_wording_on_one_line() {
    let answer =
        answer(&bound(&format!("{PODS}, {}", rules(&["1 >\n2"])), "validationActions: [Warn]"));
    let warning = "Validation failed for ValidatingAdmissionPolicy 'p' with binding 'b': failed expression: 1 > 2";
    assert_eq!(answer, json!({"uid": "7", "allowed": true, "warnings": [warning]}));
}

#[test]
fn audits_become_annotations_with_keys_that_the_api_server_keeps() {
    let long = "k".repeat(63);
    let annotations = format!(
        "auditAnnotations: [{{key: who, valueExpression: request.userInfo.username}}, {{key: none, valueExpression: 'null'}}, {{key: {long}, valueExpression: \"'v'\"}}]"
    );
    let answer = answer(&bound(
        &format!("{PODS}, {NO_HOST_PID}, {annotations}"),
        "validationActions: [Audit]",
    ));
    let annotations = answer["auditAnnotations"].as_object().unwrap();
    assert_eq!(
        (&answer["allowed"], &annotations["p_who"], annotations.len()),
        (&json!(true), &json!("jane"), 3)
    );
    assert!(annotations.keys().all(|key| key.len() <= 63));
    let failures: Value =
        serde_json::from_str(annotations["validation_failure"].as_str().unwrap()).unwrap();
    assert_eq!(
        failures,
        json!([{"message": "no hostPID", "policy": "p", "binding": "b", "expressionIndex": 0, "validationActions": ["Audit"]}])
    );
}

#[test]
fn a_malformed_review_is_refused_rather_than_matched_by_nothing() {
    let engine = engine(&ours(&format!("{PODS}, {NO_HOST_PID}")));
    for (body, cause) in [
        (b"{".to_vec(), "the JSON ends too early"),
        (b"\xff".to_vec(), "not UTF-8 at byte 0"),
        (b"{}".to_vec(), "expected `apiVersion` admission.k8s.io/v1"),
        ("[".repeat(513).into_bytes(), "deeper than the limit of 512"),
        (vec![b' '; MAX_REVIEW_BYTES + 1], "larger than the limit of 16 MiB"),
        (review(json!({"uid": ""})), "`request.uid` is missing"),
        (review(json!({"operation": "PATCH"})), "`request.operation` must be CREATE"),
        (review(json!({"resource": null})), "`request.resource` needs"),
        (review(json!({"object": null})), "`request.object` is missing"),
        (review(json!({"object": "pod"})), "`request.object` must be an object"),
        (review(json!({"namespace": 1})), "`request.namespace` must be a string"),
    ] {
        let error = engine.review(&body, &State::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause:?} is not in: {error}");
    }
}

#[test]
fn a_damaged_review_gets_an_error_or_a_well_formed_answer() {
    let config = Config {
        cases: 256,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let engine = engine(&ours(&format!("{ANYTHING}, {NO_HOST_PID}")));
    let answered = Cell::new(0);
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 32_u8..127), 1..4);
    let result = TestRunner::new(config).run(&edits, |edits| {
        let mut body = review(json!({}));
        for (place, byte) in edits {
            *place.get_mut(&mut body) = byte;
        }
        if let Ok(decision) = engine.review(&body, &State::default()) {
            prop_assert_eq!(&response(&decision)["allowed"], &json!(false));
            answered.update(|count| count + 1);
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(answered.get() >= 35, "only {} of 256 reviews got an answer to check", answered.get());
}
