//! PolicyException, and `existingViolations`.

use std::time::{Duration, UNIX_EPOCH};

use celgate::{Request, State};

use crate::support::*;

const FOR_P: &str = "policyRefs: [{kind: ValidatingPolicy, name: p}]";

fn failing() -> String {
    kyverno(&format!("{PODS}, validations: [{{expression: 'false', message: broken}}]"))
}

fn exception(spec: &str) -> String {
    document("policies.kyverno.io/v1", "PolicyException", "e", spec)
}

#[test]
fn an_exception_exempts_only_what_its_conditions_match() {
    let with = |name| {
        failing()
            + &exception(&format!(
                "{FOR_P}, matchConditions: [{{name: c, expression: \"object.metadata.name == '{name}'\"}}]"
            ))
    };
    assert_eq!(
        check(&with("web"), &plain_pod()),
        ["skip deny: rule is skipped due to policy exception: e"]
    );
    assert_eq!(check(&with("other"), &plain_pod()), ["fail deny: broken"]);
    let passing = failing() + &exception(&format!("{FOR_P}, reportResult: pass"));
    assert_eq!(
        check(&passing, &plain_pod()),
        ["pass deny: rule is passed due to policy exception: e"]
    );
}

#[test]
fn expiry_is_checked_on_every_request() {
    let engine =
        engine(&(failing() + &exception(&format!("{FOR_P}, expiresAt: '1970-01-01T00:01:00Z'"))));
    let allowed_at = |seconds| {
        engine
            .check(
                &plain_pod(),
                &State::default().with_time(UNIX_EPOCH + Duration::from_secs(seconds)),
            )
            .unwrap()
            .allowed()
    };
    assert_eq!([59, 60].map(allowed_at), [true, false]);
}

#[test]
fn an_exception_that_fails_exempts_nothing() {
    let broken = exception(&format!(
        "{FOR_P}, matchConditions: [{{name: c, expression: 'object.nope == 1'}}]"
    ));
    assert_eq!(
        check(&(failing() + &broken), &plain_pod()),
        ["error deny: the exception e failed: no such key: nope"]
    );
    let ignoring = failing().replace("validations:", "failurePolicy: Ignore, validations:");
    assert_eq!(check(&(ignoring + &broken), &plain_pod()), ["fail deny: broken"]);
}

#[test]
fn an_exception_with_images_feeds_the_policy_instead() {
    let policy = kyverno(&format!(
        "{PODS}, {}",
        rules(&["object.spec.containers.all(c, c.image in exceptions.allowedImages)"])
    ));
    assert_eq!(
        check(&(policy.clone() + &exception(&format!("{FOR_P}, images: ['web:1']"))), &plain_pod()),
        ["pass deny"]
    );
    assert!(
        check(&(policy + &exception(&format!("{FOR_P}, images: ['web:2']"))), &plain_pod())[0]
            .starts_with("fail")
    );
}

#[test]
fn only_our_exception_reaches_an_admission_policy_and_it_needs_a_reason() {
    let (policy, reference) = (
        denying(&format!("{PODS}, {}", rules(&["false"]))),
        "policyRefs: [{kind: ValidatingAdmissionPolicy, name: p}]",
    );
    let ours =
        |more| document("celgate.dev/v1", "PolicyException", "e", &format!("{reference}{more}"));
    assert_eq!(
        check(&(policy.clone() + &ours(", reason: migrating")), &plain_pod()),
        ["skip deny: rule is skipped due to policy exception: e (migrating)"]
    );
    assert!(refusal(&(policy.clone() + &ours(""))).contains("`spec.reason` is required"));
    let kyverno = engine(&(policy + &exception(reference)));
    assert!(!kyverno.check(&plain_pod(), &State::default()).unwrap().allowed());
    assert!(
        kyverno.warnings()[0]
            .message
            .contains("names no ValidatingAdmissionPolicy that it can apply to")
    );
}

fn update_is_allowed(rule: &str, old: &str, new: &str) -> bool {
    let engine = engine(&ours(&format!("{PODS}, existingViolations: Allow, {}", rules(&[rule]))));
    let [old, new] = [old, new].map(|containers| pod(&format!("containers: [{containers}]")));
    engine
        .judge(&Request::new(&new).replacing(&old), &State::default())
        .is_ok_and(|decision| decision.allowed())
}

#[test]
fn an_update_may_keep_a_violation_but_not_add_one() {
    let rule = "object.spec.containers.all(c, c.image != 'bad')";
    let (good, a, b) = ("{name: g, image: fine}", "{name: a, image: bad}", "{name: b, image: bad}");
    assert!(update_is_allowed(rule, a, a));
    assert!(update_is_allowed(rule, a, &format!("{good}, {a}")), "moving it adds nothing");
    assert!(update_is_allowed(rule, &format!("{a}, {b}"), b));
    assert!(!update_is_allowed(rule, good, a));
    assert!(!update_is_allowed(rule, a, &format!("{a}, {b}")));
    assert!(!update_is_allowed(rule, a, b), "another container in its place is new");
}

#[test]
fn another_value_in_a_list_is_a_new_violation() {
    let rule = "object.spec.containers.all(c, c.args.all(a, !a.startsWith('--unsafe')))";
    assert!(!update_is_allowed(
        rule,
        "{name: a, args: [--unsafe-x]}",
        "{name: a, args: [--unsafe-y]}"
    ));
}

#[test]
fn what_is_not_the_objects_own_fault_is_never_tolerated() {
    let (old, new) = ("{name: a, image: one}", "{name: a, image: two}");
    assert!(!update_is_allowed("request.userInfo.username == 'admin'", old, old));
    assert!(!update_is_allowed(
        "object.spec.containers[0].image == oldObject.spec.containers[0].image",
        old,
        new
    ));
    assert!(!update_is_allowed("object.spec.nope == 1", old, old));
}

#[test]
fn a_create_is_never_tolerated() {
    let policy = ours(&format!(
        "{PODS}, existingViolations: Allow, {}",
        rules(&["object.metadata.name != 'web'"])
    ));
    assert!(check(&policy, &plain_pod())[0].starts_with("fail deny"));
}
