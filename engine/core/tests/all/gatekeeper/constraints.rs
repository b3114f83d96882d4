//! Templates in CEL, and their constraints.

use celgate::State;
use serde_json::json;

use super::*;

const SCHEMA: &str = "openAPIV3Schema: {type: object, properties: {\
    most: {type: integer, default: 2, minimum: 1}, tiers: {type: array, items: {type: string, enum: [a, b]}}}}";

#[test]
fn match_selects_as_in_gatekeeper_before_and_after_conversion() {
    let namespaces = state(
        "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: prod}}}\n---\n\
         {apiVersion: v1, kind: Namespace, metadata: {name: kube-x}}",
    );
    let objects = [
        ("web", object("v1", "ConfigMap", "name: web-1, namespace: shop, labels: {app: web}")),
        ("generated", object("v1", "ConfigMap", "generateName: web-, namespace: kube-x")),
        ("namespace", object("v1", "Namespace", "name: kube-x")),
        ("role", object("rbac.authorization.k8s.io/v1", "ClusterRole", "name: admin")),
    ];
    for (written, expected) in [
        ("", "web generated namespace role"),
        ("kinds: [{apiGroups: [''], kinds: ['*']}]", "web generated namespace"),
        (
            "kinds: [{kinds: [ClusterRole]}, {apiGroups: ['*'], kinds: [Namespace]}]",
            "namespace role",
        ),
        ("scope: Cluster", "namespace role"),
        ("scope: Namespaced", "web generated"),
        ("namespaces: [shop]", "web role"),
        ("namespaces: ['kube-*']", "generated namespace role"),
        ("excludedNamespaces: ['*-x']", "web role"),
        ("excludedNamespaces: [kube-x]", "web role"),
        ("name: 'web-*'", "web generated"),
        ("name: admin", "role"),
        ("labelSelector: {matchLabels: {app: web}}", "web"),
        ("namespaceSelector: {matchExpressions: [{key: env, operator: Exists}]}", "web role"),
        ("source: Original", "web generated namespace role"),
    ] {
        let policies = template(NEVER) + &constraint(&format!("match: {{{written}}}"));
        for policies in [converted(&policies), policies] {
            let matched = objects
                .iter()
                .filter(|it| check_in(&policies, &it.1, &namespaces) == ["fail deny: found"]);
            assert_eq!(Vec::from_iter(matched.map(|it| it.0)).join(" "), expected, "{policies}");
        }
    }
}

#[test]
fn the_old_object_s_labels_match_too_and_an_unknown_namespace_is_an_error() {
    let old = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "labels": {"a": "b"}}});
    let update = review(json!({"operation": "UPDATE", "oldObject": old}));
    let judged = |written: &str| {
        let engine = engine(&(template(NEVER) + &constraint(&format!("match: {{{written}}}"))));
        told(
            &engine
                .review(&update, &state("{apiVersion: v1, kind: Namespace, metadata: {name: x}}"))
                .unwrap(),
        )
    };
    assert_eq!(judged("labelSelector: {matchLabels: {a: b}}"), ["fail deny: found"]);
    let unknown = judged("namespaceSelector: {matchLabels: {a: b}}").concat();
    assert!(unknown.starts_with("error deny: ") && unknown.contains("shop"), "{unknown}");
}

#[test]
fn each_action_has_gatekeeper_s_answer() {
    let two =
        "validations: [{expression: 'false', message: one}, {expression: 'false', message: two}]";
    let answer = |spec: &str| {
        let engine = engine(&(template(two) + &constraint(spec)));
        let decision = engine.review(&review(json!({})), &State::default()).unwrap();
        let response = response(&decision);
        json!([
            response["status"]["code"],
            response["status"]["message"],
            response["warnings"],
            decision.results().len()
        ])
    };
    let scoped = |action: &str, point: &str| {
        format!(
            "enforcementAction: scoped, scopedEnforcementActions: [{{action: {action}, enforcementPoints: [{{name: '{point}'}}]}}]"
        )
    };
    let (denied, warned) =
        (json!([403, "[c] one\n[c] two", null, 2]), json!([null, null, ["[c] one", "[c] two"], 2]));
    assert_eq!(answer(""), denied);
    assert_eq!(answer("enforcementAction: warn"), warned);
    assert_eq!(answer("enforcementAction: dryrun"), json!([null, null, null, 2]));
    assert_eq!(answer(&scoped("deny", "*")), denied);
    assert_eq!(answer(&scoped("warn", "validation.gatekeeper.sh")), warned);
    assert_eq!(answer(&scoped("deny", "vap.k8s.io")), denied);
    assert_eq!(answer(&scoped("deny", "audit.gatekeeper.sh")), json!([null, null, null, 2]));
    let unknown = refusal(&(template(two) + &constraint("enforcementAction: block")));
    assert!(
        unknown.contains("`spec.enforcementAction`") && unknown.contains("dryrun"),
        "{unknown}"
    );
}

#[test]
fn parameters_get_the_schema_s_defaults_and_must_fit_it() {
    let source = "validations: [{expression: 'size(variables.anyObject.spec.containers) > variables.params.most', \
        messageExpression: \"'most is ' + string(variables.params.most)\"}]";
    let policies = |validation: &str, parameters: &str| {
        template_with(validation, source)
            + &constraint(&format!("match: {{{POD_KIND}}}, parameters: {{{parameters}}}"))
    };
    for (parameters, expected) in
        [("", "fail deny: most is 2"), ("most: 7", "fail deny: most is 7")]
    {
        let policies = policies(SCHEMA, parameters);
        assert_eq!(check(&policies, &plain_pod()), [expected]);
        assert_eq!(check(&converted(&policies), &plain_pod()), [expected]);
    }
    for (parameters, reason) in [
        ("most: many", "`spec.parameters.most` must be an integer"),
        ("most: 0", "`spec.parameters.most` must be at least 1"),
        ("tiers: [c]", "`spec.parameters.tiers[0]` must be one of"),
        ("mots: 1", "`spec.parameters.mots` is not in the template's schema"),
    ] {
        let error = refusal(&policies(SCHEMA, parameters));
        assert!(error.contains(reason), "{error}");
    }
    let legacy = policies(&format!("legacySchema: true, {SCHEMA}"), "mots: 1");
    assert_eq!(check(&legacy, &plain_pod()), ["fail deny: most is 2"]);
}

#[test]
fn a_constraint_needs_its_template_and_a_template_warns_without_a_constraint() {
    let error = refusal(&constraint(""));
    assert!(error.contains("`kind` is that of no ConstraintTemplate"), "{error}");
    let lenient = builder(&constraint("")).build_leniently();
    assert!(!lenient.check(&plain_pod(), &State::default()).unwrap().allowed());

    let unused = engine(&(template(NEVER) + &ours(&format!("{PODS}, {}", rules(&["true"])))));
    let warning = unused.warnings()[0].to_string();
    assert!(warning.contains("is the kind of no constraint"), "{warning}");
}

#[test]
fn a_fault_in_a_template_is_reported_there_and_its_constraints_deny() {
    let policies = template("validations: [{expression: 'objet.a'}]") + &constraint("");
    let error = refusal(&policies);
    assert!(error.starts_with("policy.yaml:2:") && error.contains("objet"), "{error}");
    let lenient = builder(&policies).build_leniently();
    assert!(!lenient.check(&plain_pod(), &State::default()).unwrap().allowed());
}

#[test]
fn a_changed_template_reaches_a_constraint_that_did_not_change() {
    let first = engine(&(template("validations: [{expression: 'true'}]") + &constraint("")));
    let second = builder(&(template(NEVER) + &constraint(""))).reusing(&first).build().unwrap();
    assert_eq!(told(&second.check(&plain_pod(), &State::default()).unwrap()), ["fail deny: found"]);
}

#[test]
fn the_config_excludes_namespaces_by_process() {
    for (process, expected) in [("webhook", 0), ("'*'", 0), ("audit", 1)] {
        let spec = format!("match: [{{excludedNamespaces: ['def*'], processes: [{process}]}}]");
        let config = document("config.gatekeeper.sh/v1alpha1", "Config", "config", &spec);
        let found = check(&(template(NEVER) + &constraint("") + &config), &plain_pod());
        assert_eq!(found.iter().filter(|it| it.starts_with("fail")).count(), expected, "{process}");
    }
}

#[test]
fn a_violation_in_cel_points_at_its_field() {
    let source = "validations: [{expression: '!variables.anyObject.spec.hostPID'}]";
    let engine = engine(&(template(source) + &constraint("")));
    let decision = engine.check(&pod("hostPID: true"), &State::default()).unwrap();
    assert_eq!(decision.results()[0].fields()[0].path.to_string(), "spec.hostPID");
}

#[test]
fn match_may_list_2000_kinds() {
    let matching = |groups: &str, count: usize| {
        let selector = format!("{{apiGroups: [{groups}], kinds: [{}]}}", kinds(count));
        template(NEVER) + &constraint(&format!("match: {{kinds: [{selector}]}}"))
    };
    capped(|| {
        for (groups, most) in [("''", 2000), ("'', example.com", 1000)] {
            assert_eq!(check(&matching(groups, most), &plain_pod()), ["fail deny: found"]);
            for count in [most + 1, 40_000] {
                let error = refusal(&matching(groups, count));
                assert!(error.contains("`spec.match.kinds` lists over 2000 kinds"), "{error}");
            }
        }
    });
}
