//! `match`, `exclude`, controllers and actions.

use celgate::Request;
use serde_json::json;

use super::*;

const STATE: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: prod}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Group, name: dev}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: shop}, roleRef: {kind: Role, name: deploy}, subjects: [{kind: User, name: jane}]}
";

/// The results for jane's Pod `shop/web`.
fn reviewed(policies: &str) -> Vec<String> {
    let metadata = json!({"name": "web", "labels": {"app": "web"}, "annotations": {"a/b": "c"}});
    let body = review(
        json!({"object": {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}}}),
    );
    told(&engine(policies).review(&body, &state(STATE)).unwrap())
}

#[test]
fn each_field_of_a_filter_both_matches_and_excludes() {
    for (resources, user, selects) in [
        ("names: ['w?b']", "", true),
        ("names: [db]", "", false),
        ("namespaces: [shop]", "", true),
        ("namespaces: ['s*']", "", true),
        ("namespaces: [kube-system]", "", false),
        ("annotations: {'a/*': c}", "", true),
        ("annotations: {a/b: d}", "", false),
        ("selector: {matchLabels: {app: 'w*'}}", "", true),
        ("selector: {matchExpressions: [{key: app, operator: DoesNotExist}]}", "", false),
        ("namespaceSelector: {matchLabels: {env: prod}}", "", true),
        ("namespaceSelector: {matchLabels: {env: test}}", "", false),
        ("operations: [CREATE]", "", true),
        ("operations: [UPDATE]", "", false),
        ("", "subjects: [{kind: User, name: 'j*'}]", true),
        ("", "subjects: [{kind: Group, name: dev}]", true),
        ("", "subjects: [{kind: ServiceAccount, namespace: shop, name: jane}]", false),
        ("", "clusterRoles: [view]", true),
        ("", "clusterRoles: [deploy]", false),
        ("", "roles: ['shop:deploy']", true),
        ("", "roles: ['other:deploy']", false),
        ("names: [db]", "clusterRoles: [view]", false),
    ] {
        let filter = format!("{{any: [{{resources: {{kinds: [Pod], {resources}}}, {user}}}]}}");
        let denies = |sides: String| {
            !reviewed(&rule(&format!("{sides}, validate: {{deny: {{}}}}"))).is_empty()
        };
        assert_eq!(denies(format!("match: {filter}")), selects, "match: {filter}");
        assert_eq!(denies(format!("{FOR_PODS}, exclude: {filter}")), !selects, "exclude: {filter}");
    }
}

#[test]
fn kinds_may_have_a_group_a_version_a_subresource_and_wildcards() {
    for (kind, selects) in [
        ("v1/Pod", true),
        ("'*'", true),
        ("'P*'", true),
        ("apps/v1/Pod", false),
        ("Pod/exec", false),
        ("Service", false),
    ] {
        let policy =
            rule(&format!("match: {{resources: {{kinds: [{kind}]}}}}, validate: {{deny: {{}}}}"));
        assert_eq!(!reviewed(&policy).is_empty(), selects, "{kind}");
    }
}

#[test]
fn all_needs_every_filter() {
    let policy = |name| {
        rule(&format!(
            "match: {{all: [{{resources: {{kinds: [Pod]}}}}, {{resources: {{names: [{name}]}}}}]}}, validate: {{deny: {{}}}}"
        ))
    };
    assert_eq!([reviewed(&policy("web")).len(), reviewed(&policy("db")).len()], [1, 0]);
}

#[test]
fn a_custom_kind_matches_whatever_its_plural() {
    let resource = json!({"group": "example.com", "version": "v1", "resource": "odd-things"});
    let body = review(
        json!({"kind": {"group": "example.com", "version": "v1", "kind": "Widget"}, "resource": resource}),
    );
    let engine = engine(&for_widgets("validate: {deny: {}}"));
    assert!(!engine.review(&body, &state(STATE)).unwrap().allowed());
    assert_eq!(engine.interests()[0].kind.as_deref(), Some("Widget"));
}

#[test]
fn the_first_action_that_is_given_decides() {
    let in_shop = |action| format!("[{{action: {action}, namespaces: ['sh*']}}]");
    let by_label = "[{action: Enforce, namespaceSelector: {matchLabels: {env: prod}}}]";
    for (of_policy, of_rule, expected) in [
        (String::new(), String::new(), "audit"),
        ("emitWarning: true".to_owned(), String::new(), "warn"),
        ("validationFailureAction: enforce".to_owned(), String::new(), "deny"),
        ("validationFailureAction: Enforce".to_owned(), "failureAction: Audit".to_owned(), "audit"),
        (format!("validationFailureActionOverrides: {by_label}"), String::new(), "deny"),
        (
            format!("validationFailureActionOverrides: {}", in_shop("Enforce")),
            "failureAction: Audit".to_owned(),
            "audit",
        ),
        (
            String::new(),
            format!("failureAction: Enforce, failureActionOverrides: {}", in_shop("Audit")),
            "audit",
        ),
        ("validationFailureAction: Enforce, admission: false".to_owned(), String::new(), "audit"),
    ] {
        let policy = with_rules(
            &of_policy,
            &[&format!("name: r, {FOR_PODS}, validate: {{message: m, deny: {{}}, {of_rule}}}")],
        );
        assert_eq!(reviewed(&policy), [format!("fail {expected}: m")], "{policy}");
    }
}

#[test]
fn apply_rules_one_stops_after_the_first_rule_that_applies() {
    let named = |name: &str, of: &str| {
        format!(
            "name: {name}, match: {{resources: {{kinds: [Pod], names: [{of}]}}}}, validate: {{message: {name}, deny: {{}}}}"
        )
    };
    let policy =
        with_rules("applyRules: One", &[&named("a", "db"), &named("b", "web"), &named("c", "web")]);
    assert_eq!(reviewed(&policy), ["fail audit: b"]);
}

#[test]
fn controllers_are_covered_unless_the_policy_says_or_implies_otherwise() {
    let body = "validate: {pattern: {spec: {X(hostPID): 'null'}}}";
    let offender = deployment("hostPID: true, containers: [{name: a, image: a}]");
    let listing = |kinds| {
        rule(&format!("{FOR_PODS}, {body}")).replace(
            "name: p",
            &format!(
                "name: p, annotations: {{pod-policies.kyverno.io/autogen-controllers: '{kinds}'}}"
            ),
        )
    };
    assert_eq!(outcome(&listing("Job,Deployment"), &offender), "fail");
    assert_eq!(outcome(&listing("Job"), &offender), "");
    assert_eq!(outcome(&listing("none"), &offender), "");
    assert_eq!(
        outcome(
            &rule(&format!("match: {{resources: {{kinds: [Pod], names: [web]}}}}, {body}")),
            &offender
        ),
        ""
    );
}

#[test]
fn an_update_of_an_offender_is_skipped_unless_the_rule_says_otherwise() {
    let with_images = |images: &[&str]| {
        let containers = images.iter().map(|image| format!("{{name: {image}, image: {image}}}"));
        deployment(&format!("containers: [{}]", Vec::from_iter(containers).join(", ")))
    };
    let update = |more: &str, old: &[&str]| {
        let engine = engine(&validating(&format!(
            "pattern: {{spec: {{containers: [{{image: 'ok*'}}]}}}}, {more}"
        )));
        let (old, new) = (with_images(old), with_images(&["bad", "worse"]));
        let request = Request::new(&new).replacing(&old);
        engine.judge(&request, &State::default()).unwrap().results()[0].outcome().to_string()
    };
    assert_eq!(update("", &["bad"]), "skip");
    assert_eq!(update("", &["ok"]), "fail");
    assert_eq!(update("allowExistingViolations: false", &["bad"]), "fail");
}
