//! What loading refuses, and what it warns of.

use celgate::{Engine, State};

use crate::support::*;

#[track_caller]
fn refuses(policies: &str, reason: &str) {
    let refusal = refusal(policies);
    assert!(
        refusal.contains(reason) && refusal.starts_with("policy.yaml:"),
        "{reason:?} is not in: {refusal}"
    );
}

fn valid() -> String {
    format!("{PODS}, {}", rules(&["true"]))
}

#[test]
fn an_unknown_field_is_an_error_in_every_format() {
    for policy in [denying, kyverno, ours] {
        refuses(
            &policy(&valid().replace("validations", "validation")),
            "unknown field `spec.validation`; did you mean `validations`?",
        );
        refuses(
            &policy(&valid().replace("operations", "operation")),
            "unknown field `spec.matchConstraints.resourceRules[0].operation`",
        );
    }
}

#[test]
fn our_own_fields_are_refused_in_the_other_formats() {
    refuses(
        &kyverno(&format!("{}, existingViolations: Allow", valid())),
        "unknown field `spec.existingViolations`; only celgate.dev/v1 has it",
    );
    refuses(
        &denying(&format!("{PODS}, validations: [{{expression: 'true', action: Warn}}]")),
        "unknown field `spec.validations[0].action`",
    );
    refuses(
        &kyverno(&format!("{PODS}, {}", rules(&["object.descendants('a') == []"]))),
        "undeclared reference to 'descendants'",
    );
}

#[test]
fn what_the_api_server_refuses_is_refused() {
    for (spec, reason) in [
        (rules(&["true"]), "missing field `spec.matchConstraints`"),
        (PODS.to_owned(), "`spec.validations` must have at least one item"),
        (format!("{PODS}, {}", rules(&["object.spec.on"])), "must evaluate to bool but got dyn"),
        (format!("{PODS}, {}", rules(&["params.x == 1"])), "undeclared reference to 'params'"),
        (valid().replace("['*']", "['*', CREATE]"), "must have no other item beside its wildcard"),
        (valid().replace("[pods]", "[pods/*, pods/exec]"), "is already covered by a wildcard"),
        (
            valid().replace(
                "{resourceRules",
                "{objectSelector: {matchExpressions: [{key: a, operator: In}]}, resourceRules",
            ),
            "must be given for In",
        ),
        (
            format!("{}, variables: [{{name: a-b, expression: '1'}}]", valid()),
            "must be a CEL identifier",
        ),
        (
            format!(
                "{}, variables: [{{name: a, expression: 'true'}}], matchConditions: [{{name: c, expression: variables.a}}]",
                valid()
            ),
            "undeclared reference to 'variables'",
        ),
        (
            format!("{PODS}, validations: [{{expression: 'true', message: \"a\\nb\"}}]"),
            "must be one line",
        ),
        (
            format!("{PODS}, validations: [{{expression: 'true', reason: Unauthorized}}]"),
            "must be Forbidden, Invalid or",
        ),
        (
            format!(
                "{PODS}, validations: [{{expression: 'true', messageExpression: \"authorizer.path('/').check('get').reason()\"}}]"
            ),
            "undeclared reference to 'authorizer'",
        ),
    ] {
        refuses(&denying(&spec), reason);
    }
    refuses(
        &bound(&valid(), "validationActions: [Deny, Warn]"),
        "must not have both Deny and Warn",
    );
    refuses(
        &bound(&valid(), "validationActions: [Deny], paramRef: {parameterNotFoundAction: Deny}"),
        "either a `name` or a `selector`",
    );
}

#[test]
fn a_fault_in_an_expression_is_underlined_in_the_file() {
    let policy = format!(
        "apiVersion: celgate.dev/v1\nkind: ValidatingPolicy\nmetadata: {{name: p}}\nspec:\n  {PODS}\n  validations:\n    - expression: >-\n        true &&\n        request.userInfo.usrname == 'a'\n"
    );
    let error = builder(&policy).build().unwrap_err();
    let [fault] = error.diagnostics() else { panic!("{error}") };
    let at = fault.location.as_ref().unwrap();
    assert_eq!(
        (at.line, &at.excerpt.as_ref().unwrap()[at.column - 1..][..at.width]),
        (9, "usrname")
    );
    assert_eq!(fault.help.as_deref(), Some("did you mean `username`?"));
}

#[test]
fn all_faults_are_reported_at_once() {
    let error = builder(&ours(&format!("{PODS}, {}", rules(&["a", "b"])))).build().unwrap_err();
    assert_eq!(error.diagnostics().len(), 2);
}

#[test]
fn a_policy_that_would_not_run_is_never_passed_over() {
    for (api_version, kind) in [
        ("kyverno.io/v2", "ClusterCleanupPolicy"),
        ("kyverno.io/v3", "PolicyException"),
        ("policies.kyverno.io/v1", "GeneratingPolicy"),
        ("templates.gatekeeper.sh/v2", "ConstraintTemplate"),
        ("policies.kubewarden.io/v1", "ClusterAdmissionPolicyGroup"),
        ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolcy"),
        ("celgate.dev/v2", "ValidatingPolicy"),
        ("celgate.io/v1", "ValidatingPolicy"),
    ] {
        refuses(
            &(ours(&valid()) + &document(api_version, kind, "x", "")),
            &format!("{kind} 'x' of {api_version} is unsupported"),
        );
    }
    refuses(
        &(ours(&valid()) + "---\n{kind: ValidatingPolicy, metadata: {name: x}}"),
        "this object has no `apiVersion`",
    );
}

#[test]
fn loading_no_policy_is_an_error() {
    assert_eq!(
        refusal("# nothing\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"),
        "no policy was found in policy.yaml"
    );
    assert!(
        Engine::builder()
            .pack("nope")
            .build()
            .unwrap_err()
            .to_string()
            .starts_with("there is no pack 'nope'")
    );
    assert!(
        Engine::builder()
            .path("no/such/folder")
            .build()
            .unwrap_err()
            .to_string()
            .starts_with("cannot read no/such/folder")
    );
}

#[test]
fn an_unbound_policy_and_a_stray_binding_get_warnings() {
    let engine = engine(
        &denying(&format!("{PODS}, {}", rules(&["false"])))
            .replace("policyName: p", "policyName: q"),
    );
    let [unbound, stray] = engine.warnings() else { panic!("{:?}", engine.warnings()) };
    assert!(
        stray.message.ends_with(
            "names no ValidatingAdmissionPolicy that it can apply to; did you mean `p`?"
        ),
        "{stray}"
    );
    assert!(unbound.message.ends_with("so the policy does nothing"), "{unbound}");
    assert!(engine.check(&plain_pod(), &State::default()).unwrap().allowed());
}

#[test]
fn a_repeat_counts_once_but_a_conflict_is_an_error() {
    assert_eq!(engine(&ours(&valid()).repeat(2)).policy_names().count(), 1);
    refuses(
        &(ours(&valid()) + &ours(&valid().replace("true", "false"))),
        "ValidatingPolicy 'p' is already defined at policy.yaml:2:1",
    );
}

#[test]
fn a_setting_must_name_a_parameter_and_fit_its_type() {
    let rule = rules(&["params.max == 3 && params.tag == '1.10' && params.on.list == ['a']"]);
    let policy = ours(&format!("{PODS}, params: {{max: 1, tag: x, 'on': {{list: []}}}}, {rule}"));
    let set = builder(&policy)
        .set("p.max", "3")
        .set("p.tag", "1.10")
        .set("p.on.list", "[a]")
        .build()
        .unwrap();
    assert_eq!(told(&set.check(&plain_pod(), &State::default()).unwrap()), ["pass deny"]);
    let refusal =
        |target, value| builder(&policy).set(target, value).build().unwrap_err().to_string();
    assert_eq!(
        refusal("p.mxa", "3"),
        "cannot set p.mxa: the policy has no parameter `mxa`; did you mean `max`?"
    );
    assert!(refusal("nope.max", "3").contains("no policy is named 'nope'"));
    assert!(refusal("p.max", "many").contains("it takes a"));
}

#[test]
fn reusing_an_engine_never_keeps_a_changed_policy() {
    let first = engine(&ours(&valid()));
    for (rule, allowed) in [("true", true), ("false", false)] {
        let second =
            builder(&ours(&valid().replace("true", rule))).reusing(&first).build().unwrap();
        assert_eq!(second.check(&plain_pod(), &State::default()).unwrap().allowed(), allowed);
    }
}

#[test]
fn leniently_a_broken_policy_is_an_error_for_what_it_matches() {
    let other = document("celgate.dev/v1", "ValidatingPolicy", "q", &valid());
    let exception = "policyRefs: [{kind: ValidatingPolicy, name: p}], matchConditions: [{name: c, expression: nope}], reason: r";
    let exception = document("celgate.dev/v1", "PolicyException", "e", exception);
    for broken in [valid().replace("true", "nope"), valid().replace("validations", "validation")] {
        let engine = builder(&(ours(&broken) + &other + &exception)).build_leniently();
        let results = told(&engine.check(&plain_pod(), &State::default()).unwrap());
        assert!(
            results[0]
                .starts_with("error deny: failed to configure policy: ValidatingPolicy 'p': "),
            "{results:?}"
        );
        assert_eq!(results[1..], ["pass deny"]);
        assert!(
            engine
                .check(&manifest(&document("v1", "Service", "s", "")), &State::default())
                .unwrap()
                .allowed()
        );
        assert_eq!(
            Vec::from_iter(
                engine.documents().iter().map(|status| (status.name.as_str(), status.errors.len()))
            ),
            [("p", 1), ("q", 0), ("e", 1)]
        );
    }
}

#[test]
fn an_exception_with_a_fault_exempts_nothing() {
    let exception = "policyRefs: [{kind: ValidatingPolicy, name: p}], matchConditions: [{name: c, expression: nope}], reason: r";
    let policies = ours(&valid().replace("true", "false"))
        + &document("celgate.dev/v1", "PolicyException", "e", exception);
    assert!(
        !builder(&policies)
            .build_leniently()
            .check(&plain_pod(), &State::default())
            .unwrap()
            .allowed()
    );
}

#[test]
fn an_engine_tells_what_it_matches_and_what_it_looks_up() {
    let lookup = rules(&["resource.Get('v1', 'configmaps', 'shop', object.metadata.name) != null"]);
    let engine = engine(&ours(&format!(
        "{PODS}, autogen: {{podControllers: {{controllers: [jobs]}}}}, {lookup}"
    )));
    let interests = engine
        .interests()
        .into_iter()
        .map(|interest| format!("{:?} {:?}", interest.groups, interest.resources));
    assert_eq!(Vec::from_iter(interests), [r#"[""] ["pods"]"#, r#"["batch"] ["jobs"]"#]);
    let [need] = &engine.documents()[0].needs[..] else { panic!() };
    assert_eq!(
        (&need.resource, need.verb, need.namespace.as_deref()),
        (&celgate::Named::Plural("configmaps".into()), "get", Some("shop"))
    );
}

#[test]
fn a_selector_that_lacks_its_values_still_guards_what_has_the_label() {
    let selector = "objectSelector: {matchExpressions: [{key: team, operator: In}]}";
    let scope = format!("{}, {selector}}}", PODS.strip_suffix('}').unwrap());
    let engine = builder(&ours(&format!("{scope}, {}", rules(&["true"])))).build_leniently();
    let object = manifest("{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {team: x}}}");
    let decision = engine.check(&object, &State::default()).unwrap();
    assert!(!decision.allowed());
    assert!(decision.results()[0].message().ends_with("must be given for In and NotIn"));
}
