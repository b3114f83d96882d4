//! Which requests the API server refuses while celgate is down.

use super::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn everything() -> Value {
    policy("all", rule("*", &["*"], &["*"]))
}

#[test]
fn a_wildcard_judges_what_recovery_needs_but_does_not_hold_it_up() {
    let (webhooks, server) = (webhooks(&[everything()]), ApiServer::new());
    let named =
        |api_version, plural, name| Request { name, ..Request::create(api_version, plural, "") };
    for request in [
        named("v1", "nodes", "worker"),
        named("storage.k8s.io/v1", "csinodes", "worker"),
        named(RBAC, "clusterroles", "celgate"),
        named(RBAC, "clusterrolebindings", "celgate-lookups"),
        named("apiextensions.k8s.io/v1", "customresourcedefinitions", "plugins.celgate.dev"),
    ] {
        assert_eq!(server.calls(&webhooks, &request).len(), 1, "{request:?}");
        assert!(!server.refuses_while_down(&webhooks, &request), "{request:?}");
    }
    for request in [
        named(RBAC, "clusterroles", "celgate-mine"),
        named("shop.example/v1", "nodes", "worker"),
        named("apiextensions.k8s.io/v1", "customresourcedefinitions", "others.celgate.dev"),
        Request { namespace: "plain", ..named(RBAC, "rolebindings", "celgate") },
    ] {
        assert!(server.refuses_while_down(&webhooks, &request), "{request:?}");
    }
}

#[test]
fn a_policy_that_names_nodes_still_fails_closed() {
    let webhooks = webhooks(&[everything(), policy("nodes", rule("", &["v1"], &["nodes"]))]);
    assert!(ApiServer::new().refuses_while_down(&webhooks, &Request::create("v1", "nodes", "")));
}

#[test]
fn the_api_server_s_own_requests_are_never_sent() {
    let request = Request { user: "system:apiserver", ..Request::create(RBAC, "clusterroles", "") };
    assert!(ApiServer::new().calls(&webhooks(&[everything()]), &request).is_empty());
}

#[test]
fn a_policy_for_some_namespaces_holds_up_no_other() {
    let pods = || policy("p", rule("", &["v1"], &["pods"]));
    let server = ApiServer::new();
    for narrow in [
        selecting(pods(), "tier", "gold"),
        selecting(pods(), "kubernetes.io/metadata.name", "gold"),
        in_namespace(pods(), "gold"),
    ] {
        let webhooks = webhooks(&[narrow, ignoring(policy("wide", rule("", &["v1"], &["pods"])))]);
        let refused = ["gold", "plain"].map(|namespace| {
            server.refuses_while_down(&webhooks, &Request::create("v1", "pods", namespace))
        });
        assert_eq!(refused, [true, false]);
    }
}
