//! The rules of each webhook, and the size of the whole.

use super::*;

/// Each policy is its `failurePolicy`, group, resources and operations.
fn registered(policies: &[[&str; 4]]) -> [Vec<String>; 2] {
    let policies =
        policies.iter().enumerate().map(|(index, [failure, group, resources, operations])| {
            let mut rule = rule(group, &["*"], &Vec::from_iter(resources.split(' ')));
            rule["operations"] = operations.split(' ').collect();
            let mut policy = policy(&format!("p{index}"), rule);
            policy["spec"]["failurePolicy"] = (*failure).into();
            policy
        });
    let webhooks = webhooks(&Vec::from_iter(policies));
    let line = |rule: &Value| {
        format!("{} {} {}", rule["apiGroups"][0], rule["resources"], rule["operations"])
            .replace('"', "")
    };
    ["fail.celgate.dev", "ignore.celgate.dev"].map(|name| {
        let named = webhooks.iter().filter(|webhook| webhook["name"] == name);
        named.flat_map(|webhook| items(&webhook["rules"])).map(line).collect()
    })
}

#[test]
fn overlapping_rules_become_ones_that_the_api_server_accepts() {
    let [fail, ignore] = registered(&[
        ["Fail", "", "pods secrets", "CREATE"],
        ["Fail", "", "*", "CREATE"],
        ["Fail", "", "pods/exec", "CONNECT"],
        ["Fail", "", "pods/*", "CONNECT"],
        ["Fail", "", "secrets", "UPDATE"],
    ]);
    assert_eq!(fail, [" [pods/*] [CONNECT]", " [*] [CREATE]", " [secrets] [UPDATE]"]);
    assert!(ignore.is_empty());
}

#[test]
fn a_request_fails_open_only_if_no_fail_policy_matches_it() {
    let [fail, ignore] = registered(&[
        ["Fail", "apps", "deployments", "CREATE"],
        ["Ignore", "apps", "deployments", "CREATE UPDATE"],
    ]);
    assert_eq!(fail, ["apps [deployments] [CREATE]"]);
    assert_eq!(ignore, ["apps [deployments] [UPDATE]"]);
}

#[test]
fn a_wildcard_that_fails_open_does_not_replace_a_rule_that_fails_closed() {
    let [fail, ignore] =
        registered(&[["Ignore", "*", "*", "CREATE"], ["Fail", "", "pods", "CREATE"]]);
    assert_eq!(fail, [" [pods] [CREATE]"]);
    assert_eq!(ignore, ["* [*] [CREATE]"]);
}

#[test]
fn many_selectors_and_versions_give_a_bounded_number_of_webhooks_that_miss_nothing() {
    let policies = (0..300).map(|index| {
        let name = format!("p{index}");
        let policy = policy(&name, rule("shop.example", &[&format!("v{}", index % 40)], &[&name]));
        let policy = if index % 2 == 0 { policy } else { ignoring(policy) };
        match index % 3 {
            0 => selecting(policy, "tier", if index == 297 { "gold" } else { &name }),
            1 => selecting(policy, "kubernetes.io/metadata.name", &name),
            _ => in_namespace(policy, &name),
        }
    });
    let webhooks = webhooks(&Vec::from_iter(policies));
    assert!(webhooks.len() < 100, "{}", webhooks.len());
    let names = Vec::from_iter(webhooks.iter().map(|webhook| &webhook["name"]));
    assert!(names.iter().all(|name| names.iter().filter(|it| *it == name).count() == 1));
    let server = ApiServer::new();
    for (api_version, plural, namespace) in [
        ("shop.example/v17", "p297", "gold"),
        ("shop.example/v18", "p298", "p298"),
        ("shop.example/v19", "p299", "p299"),
    ] {
        let request = Request::create(api_version, plural, namespace);
        assert!(!server.calls(&webhooks, &request).is_empty(), "{request:?}");
    }
}

#[test]
fn a_tenant_s_large_policy_is_not_multiplied_out_and_stays_in_its_namespace() {
    let many = |prefix: &str| Vec::from_iter((0..300).map(|index| format!("{prefix}{index}")));
    let rule = json!({
        "apiGroups": many("g"), "apiVersions": many("v"), "resources": many("r"), "operations": ["*"],
    });
    let webhooks = webhooks(&[in_namespace(policy("large", rule), "gold")]);
    assert!(json!(webhooks).to_string().len() < 100_000);
    let server = ApiServer::new();
    assert!(server.refuses_while_down(&webhooks, &Request::create("g7/v299", "r3", "gold")));
    for namespace in ["plain", ""] {
        assert!(server.calls(&webhooks, &Request::create("g7/v299", "r3", namespace)).is_empty());
    }
}

#[test]
fn every_namespace_object_is_sent_although_only_some_namespaces_are_watched() {
    let settings = Settings { watch_namespaces: vec!["gold".to_owned()], ..Settings::default() };
    let engine = engine(&[policy("p", rule("", &["v1"], &["namespaces", "pods"]))]);
    let (webhooks, server) = (webhooks_with(&engine, &settings), ApiServer::new());
    let is_sent = |plural, namespace| {
        let request = Request { name: namespace, ..Request::create("v1", plural, namespace) };
        !server.calls(&webhooks, &request).is_empty()
    };
    assert!(is_sent("namespaces", "plain") && is_sent("pods", "gold"));
    assert!(!is_sent("pods", "plain"));
}
