//! How a ValidatingAdmissionPolicy runs.

use crate::support::*;

const LIMIT: &str = "paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: 'size(object.spec.containers) <= int(params.data.max)', messageExpression: \"'over ' + params.metadata.name\"}]";

fn config_map(name: &str, namespace: &str, max: u32) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: {namespace}, labels: {{role: limit}}}}, data: {{max: '{max}'}}}}\n"
    )
}

fn with_reference(reference: &str) -> String {
    bound(
        &format!("{PODS}, {LIMIT}"),
        &format!("validationActions: [Warn], paramRef: {{{reference}}}"),
    )
}

#[test]
fn every_validation_runs_and_errors_follow_the_failure_policy() {
    let rules = rules(&["object.nope == 1", "true", "1 > 2"]);
    let error = "expression 'object.nope == 1' resulted in error: no such key: nope";
    assert_eq!(
        check(&denying(&format!("{PODS}, {rules}")), &plain_pod()),
        [&format!("error deny: {error}"), "fail deny: failed expression: 1 > 2"]
    );
    let ignoring = denying(&format!("{PODS}, failurePolicy: Ignore, {rules}"));
    assert_eq!(check(&ignoring, &plain_pod())[0], format!("error audit: {error}"));
}

#[test]
fn a_false_condition_wins_over_an_error_in_another() {
    let with = |conditions| {
        check(
            &denying(&format!("{PODS}, matchConditions: [{conditions}], {}", rules(&["false"]))),
            &plain_pod(),
        )
    };
    assert_eq!(
        with("{name: a, expression: 'object.nope == 1'}, {name: b, expression: 'false'}"),
        ["skip deny: the condition 'b' is false"]
    );
    assert_eq!(
        with("{name: a, expression: 'object.nope == 1'}"),
        ["error deny: expression 'object.nope == 1' resulted in error: no such key: nope"]
    );
}

#[test]
fn a_variable_fails_only_where_it_is_used() {
    let with = |rule| {
        check(
            &denying(&format!(
                "{PODS}, variables: [{{name: bad, expression: 'object.nope == 1'}}], {}",
                rules(&[rule])
            )),
            &plain_pod(),
        )
    };
    assert_eq!(with("true || variables.bad"), ["pass deny"]);
    assert!(
        with("variables.bad")[0]
            .ends_with("composited variable \"bad\" fails to evaluate: no such key: nope")
    );
}

#[test]
fn a_long_chain_of_variables_does_not_overflow_the_stack() {
    let chain = (1..3000)
        .map(|index| format!("{{name: v{index}, expression: 'variables.v{} + 1'}}", index - 1));
    let variables = Vec::from_iter(chain).join(", ");
    let policy = denying(&format!(
        "{PODS}, variables: [{{name: v0, expression: '0'}}, {variables}], {}",
        rules(&["variables.v2999 < 2999"])
    ));
    assert_eq!(
        check(&policy, &plain_pod()),
        ["fail deny: failed expression: variables.v2999 < 2999"]
    );
}

#[test]
fn a_message_expression_falls_back_when_it_is_unfit() {
    let with = |expression: &str| {
        let rule = format!(
            "validations: [{{expression: 'false', message: plain, messageExpression: {expression:?}}}]"
        );
        check(&denying(&format!("{PODS}, {rule}")), &plain_pod()).concat()
    };
    assert_eq!(with("' for ' + object.metadata.name + ' '"), "fail deny: for web");
    for unfit in ["' '", r"'a\nb'", "string(object.nope)", "lists.range(3000).map(i, 'ab').join()"]
    {
        assert_eq!(with(unfit), "fail deny: plain", "{unfit}");
    }
}

#[test]
fn running_out_of_budget_replaces_all_results() {
    let costly = "lists.range(300).all(a, lists.range(400).all(b, a + b >= 0))";
    let all = Vec::from_iter(["false"].into_iter().chain([costly; 12]));
    let out = "error deny: validation failed due to running out of cost budget, no further validation rules will be run";
    assert_eq!(check(&denying(&format!("{PODS}, {}", rules(&all))), &plain_pod()), [out]);
}

#[test]
fn each_selected_parameter_is_judged() {
    let state = state(
        &[
            config_map("loose", "default", 5),
            config_map("tight", "default", 0),
            config_map("far", "other", 0),
        ]
        .concat(),
    );
    let selected =
        with_reference("selector: {matchLabels: {role: limit}}, parameterNotFoundAction: Deny");
    assert_eq!(check_in(&selected, &plain_pod(), &state), ["pass warn", "fail warn: over tight"]);
    let named = with_reference("name: far, namespace: other, parameterNotFoundAction: Deny");
    assert_eq!(check_in(&named, &plain_pod(), &state), ["fail warn: over far"]);
}

#[test]
fn a_parameter_among_the_policies_counts_unless_the_state_has_its_own() {
    let policies = with_reference("name: limit, parameterNotFoundAction: Deny")
        + &config_map("limit", "default", 0);
    assert_eq!(check(&policies, &plain_pod()), ["fail warn: over limit"]);
    assert_eq!(
        check_in(&policies, &plain_pod(), &state(&config_map("limit", "default", 1))),
        ["pass warn"]
    );
}

#[test]
fn a_misconfiguration_denies_whatever_the_actions() {
    let state = state(&config_map("other", "default", 1));
    let missing = "error deny: failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction";
    assert_eq!(
        check_in(
            &with_reference("name: none, parameterNotFoundAction: Deny"),
            &plain_pod(),
            &state
        ),
        [missing]
    );
    let optional = with_reference("name: none, parameterNotFoundAction: Allow");
    assert_eq!(
        check_in(&optional, &plain_pod(), &state),
        ["skip warn: its binding found no parameter"]
    );
    let unknown = optional
        .replace("apiVersion: v1, kind: ConfigMap", "apiVersion: example.com/v1, kind: Nope");
    let error = "error deny: failed to configure policy: failed to find resource referenced by paramKind: 'example.com/v1, Kind=Nope'";
    assert_eq!(check_in(&unknown, &plain_pod(), &state), [error]);
}

#[test]
fn a_forgotten_state_is_not_taken_for_a_missing_parameter() {
    let error = "error deny: failed to configure binding: cannot look up its params among configmaps: no state was given";
    assert_eq!(
        check(&with_reference("name: none, parameterNotFoundAction: Allow"), &plain_pod()),
        [error]
    );
}

#[test]
fn an_audit_annotation_that_fails_denies() {
    let policy = bound(
        &format!("{PODS}, auditAnnotations: [{{key: k, valueExpression: 'string(object.nope)'}}]"),
        "validationActions: [Audit]",
    );
    assert_eq!(
        check(&policy, &plain_pod()),
        ["error deny: expression 'string(object.nope)' resulted in error: no such key: nope"]
    );
}
