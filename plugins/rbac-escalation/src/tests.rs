use celgate_sdk::testing::FakeHost;
use celgate_sdk::{Value, json};

use super::*;

/// A rule from `"VERBS GROUPS RESOURCES [NAMES]"` or `"VERBS URLS"`; `core` is the empty group.
fn rule(text: &str) -> Value {
    let text = text.replace("core", "");
    let lists = Vec::from_iter(text.split(' ').map(|list| Vec::from_iter(list.split(','))));
    match &lists[..] {
        [verbs, urls] => json!({"verbs": verbs, "nonResourceURLs": urls}),
        _ => json!({"verbs": lists[0], "apiGroups": lists[1], "resources": lists[2],
                    "resourceNames": lists.get(3)}),
    }
}

fn cluster_role(name: &str, labels: Value, selectors: Value, rules: &[&str]) -> Value {
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
           "metadata": {"name": name, "labels": labels},
           "aggregationRule": {"clusterRoleSelectors": selectors},
           "rules": (!rules.is_empty()).then(|| Value::from_iter(rules.iter().copied().map(rule)))})
}

fn plain(rules: &[&str]) -> FakeHost {
    FakeHost::new().with(cluster_role("bound", Value::Null, Value::Null, rules))
}

fn allowing(rules: &[&str]) -> Settings {
    let allow = rules.iter().map(|text| Rule::deserialize(rule(text)).unwrap()).collect();
    Settings { allow, allow_missing_role: false }
}

fn judge(host: &FakeHost, kinds: [&str; 2], settings: &Settings) -> Result<String> {
    let request = Request::create(json!({"kind": kinds[0], "metadata": {"namespace": "shop"},
                                         "roleRef": {"kind": kinds[1], "name": "bound"}}))?;
    let findings = host.run(|| within_allow_list(&request, settings))?;
    Ok(findings.into_iter().map(|finding| finding.message).collect())
}

/// What a ClusterRoleBinding to `bound` is refused for, or nothing.
fn excess_in(host: &FakeHost, allowed: &[&str]) -> String {
    let message = judge(host, ["ClusterRoleBinding", "ClusterRole"], &allowing(allowed)).unwrap();
    message.replace("the ClusterRole 'bound' grants more than is allowed: ", "")
}

#[test]
fn a_grant_is_allowed_only_if_a_rule_covers_all_of_it() {
    for (granted, allowed, excess) in [
        ("get,list core pods", "get,list,watch core pods", ""),
        ("get,list,delete core pods", "get core pods", "delete, list on pods"),
        ("get apps,core pods", "get core pods", "get on pods.apps"),
        ("* apps deployments/scale", "* * *", ""),
        ("* core pods", "get,list,create,delete core pods", "* on pods"),
        ("get * pods", "get core pods", "get on pods.*"),
        ("get core *", "get core pods,*/log", "get on *"),
        ("get core pods/exec", "get core pods,pods/*", "get on pods/exec"),
        ("update apps deployments/scale,*/scale", "update apps */scale", ""),
        ("update apps deployments", "update apps */scale", "update on deployments.apps"),
        ("update apps */scale", "update apps deployments/scale", "update on *.apps/scale"),
        ("get core secrets a", "get core secrets", ""),
        ("get core secrets a,b", "get core secrets a,*", "get on secrets named 'b'"),
        ("get core secrets", "get core secrets a", "get on secrets"),
        ("get /healthz,/healthz/*", "get /healthz*", ""),
        ("get /healthz*", "get /healthz/*", "get on the URL /healthz*"),
        ("get /metrics", "* * *", "get on the URL /metrics"),
        ("get core pods", "* *", "get on pods"),
    ] {
        assert_eq!(excess_in(&plain(&[granted]), &[allowed]), excess, "{granted} in {allowed}");
    }
}

#[test]
fn several_rules_can_cover_one_between_them() {
    let host = plain(&["get,list core pods,services"]);
    let allowed = ["get core *", "list core pods", "list core services"];
    assert_eq!(excess_in(&host, &allowed), "");
    assert_eq!(excess_in(&host, &allowed[..2]), "list on services");
}

#[test]
fn a_long_excess_is_cut_short() {
    let excess = excess_in(&plain(&["get core a,b,c,d,e,f,g,h,i,j,k,l"]), &[]);
    assert!(excess.ends_with("get on i; get on j; and 2 more"), "{excess}");
}

#[test]
fn aggregation_is_followed_through_other_roles_and_round_cycles() {
    let to = |name: &str| json!([{"matchLabels": {"to": name}}]);
    let host = FakeHost::new()
        .with(cluster_role("leaf", json!({"to": "middle"}), Value::Null, &["get core secrets"]))
        .with(cluster_role("middle", json!({"to": "bound"}), to("middle"), &[]))
        .with(cluster_role("apart", json!({"to": "other"}), to("bound"), &["* * *"]))
        .with(cluster_role(
            "bound",
            json!({"to": "middle"}),
            to("bound"),
            &["get core nodes,secrets"],
        ));
    assert_eq!(excess_in(&host, &[]), "get on nodes; get on secrets (from 'leaf')");
}

#[test]
fn every_kind_of_selector_is_understood() {
    let when = |key: &str, operator: &str, values: Value| {
        let requirement = json!({"key": key, "operator": operator, "values": values});
        json!({"matchExpressions": [requirement]})
    };
    for (selectors, is_selected) in [
        (json!([]), false),
        (json!([{}]), true),
        (json!([{"matchLabels": {"tier": "a", "team": "b"}}]), false),
        (json!([{"matchLabels": {"tier": "b"}}, {"matchLabels": {"tier": "a"}}]), true),
        (json!([when("tier", "In", json!(["a", "b"]))]), true),
        (json!([when("tier", "NotIn", json!(["a"]))]), false),
        (json!([when("team", "NotIn", json!(["a"]))]), true),
        (json!([when("tier", "Exists", Value::Null)]), true),
        (json!([when("tier", "DoesNotExist", Value::Null)]), false),
    ] {
        let host = FakeHost::new()
            .with(cluster_role("bound", Value::Null, selectors.clone(), &[]))
            .with(cluster_role("part", json!({"tier": "a"}), Value::Null, &["get core pods"]));
        let excess = if is_selected { "get on pods (from 'part')" } else { "" };
        assert_eq!(excess_in(&host, &[]), excess, "{selectors}");
    }
}

#[test]
fn a_role_binding_finds_its_role_in_its_own_namespace_and_grants_no_urls() {
    let role = |namespace: &str, granted: &str| {
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role",
               "metadata": {"namespace": namespace, "name": "bound"}, "rules": [rule(granted)]})
    };
    let host = plain(&["get /metrics"]).with(role("bank", "* * *"));
    let host = host.with(role("shop", "get core pods"));
    assert_eq!(
        judge(&host, ["RoleBinding", "Role"], &allowing(&[])).unwrap(),
        "the Role 'bound' grants more than is allowed: get on pods"
    );
    assert_eq!(judge(&host, ["RoleBinding", "ClusterRole"], &allowing(&[])).unwrap(), "");
    assert_eq!(
        judge(&host, ["ClusterRoleBinding", "Role"], &allowing(&[])),
        Err(Error::new("a ClusterRoleBinding cannot bind a Role"))
    );
}

#[test]
fn a_missing_role_is_refused_unless_the_settings_allow_it() {
    for kind in ["Role", "ClusterRole"] {
        let judged = |settings| judge(&FakeHost::new(), ["RoleBinding", kind], &settings).unwrap();
        assert_eq!(
            judged(allowing(&["* * *"])),
            format!("the {kind} 'bound' does not exist, so what it will grant is unknown")
        );
        assert_eq!(judged(Settings { allow_missing_role: true, ..allowing(&[]) }), "");
    }
}

#[test]
fn a_mistake_in_the_allow_list_is_refused() {
    let plugin = Plugin::new().check("check", within_allow_list);
    let validate = |rule: Value| {
        let settings = json!({"allow": [rule]}).to_string();
        plugin.validate_settings("check", &settings).map_err(|error| error.to_string())
    };
    assert_eq!(validate(rule("get core pods")), Ok(()));
    assert_eq!(validate(rule("get /healthz")), Ok(()));
    let incomplete = validate(json!({"verbs": ["get"], "resources": ["pods"]})).unwrap_err();
    assert!(incomplete.starts_with("allow[0] needs verbs, and either"), "{incomplete}");
    let mistyped = validate(json!({"resourceName": ["a"]}));
    assert_eq!(mistyped.unwrap_err(), "unknown field `allow.0.resourceName`");
}
