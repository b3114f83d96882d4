//! What rules can learn from the cluster.

use std::net::{Ipv4Addr, TcpListener};

use super::*;
use crate::support::Release;

fn grant(plane: &ControlPlane, resource: &str, verbs: &[&str]) {
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": resource, "labels": {"celgate.dev/aggregate-to-lookups": "true"}},
        "rules": [{"apiGroups": [""], "resources": [resource], "verbs": verbs}],
    });
    apply(plane, &role).succeeded();
}

#[test]
#[ignore = "needs a control plane"]
fn a_missing_permission_is_an_error_and_is_named_until_it_is_granted() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replica = release.start_replica();
    // If "could not tell" were taken for "not found", this would allow everything.
    let unbanned = HAS_TICKET.replace("!=", "==");
    apply(&plane, &policy("unbanned", "pods", &unbanned, Value::Null)).succeeded();

    let missing = await_reason(&plane, "validatingpolicy/unbanned", "MissingPermissions");
    assert_says(&missing, "celgate may not get, list, watch configmaps");
    assert_says(&missing, "celgate.dev/aggregate-to-lookups");
    await_denied(&plane, "default", "web", r#"cannot get resource "configmaps""#);

    grant(&plane, "configmaps", &["get", "list", "watch"]);
    await_reason(&plane, "validatingpolicy/unbanned", "InForce");
    try_pod(&plane, "default", "web").succeeded();
    apply(&plane, &config_map("default", "web")).succeeded();
    try_pod(&plane, "default", "web").failed_with("Policy unbanned failed");
    eventually("they are cached", || {
        replica.metric(r#"celgate_cache_objects{resource="configmaps"}"#) >= Some(1.0)
    });
    kubectl(&plane, "delete configmap web");
    await_allowed(&plane, "default", "web");

    let unknown = "size(resource.List('shop.example/v1', 'carts', '').items) == 0";
    apply(&plane, &policy("unbanned", "pods", unknown, Value::Null)).succeeded();
    await_reason(&plane, "validatingpolicy/unbanned", "UnknownResource");
    try_pod(&plane, "default", "web").failed_with("the cluster serves no carts in shop.example/v1");
}

#[test]
#[ignore = "needs a control plane"]
fn what_was_made_a_moment_ago_is_found_and_lists_are_whole() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, MAY_READ_CONFIG_MAPS);
    let more_than_a_page = (0..520).map(|index| config_map("default", &format!("old-{index}")));
    create_all(&plane, more_than_a_page).succeeded();
    let replica = release.start_replica();
    let expressions = [
        HAS_TICKET,
        "['', '..', '../configmaps/old-1', 'old-1?', 'old%2D1', 'old-1#'].all(name, \
           resource.Get('v1', 'configmaps', 'default', name) == null)",
        "['default/', 'a/../default'].all(space, \
           resource.Get('v1', 'configmaps', space, 'old-1') == null)",
        "namespaceObject.metadata.labels.tier == 'gold'",
        "!has(dyn(namespaceObject).metadata.managedFields)",
        "resource.List('v1', 'configmaps', 'default').items.filter(each, each.kind == 'ConfigMap' \
           && !has(each.metadata.managedFields)).size() == 520",
    ];
    let validations = expressions.map(|expression| json!({"expression": expression}));
    apply(&plane, &policy("ticket", "pods", "", json!({"validations": validations}))).succeeded();
    await_denied(&plane, "default", "web", "Policy ticket failed");
    eventually("they are cached", || {
        replica.metric(r#"celgate_cache_objects{resource="configmaps"}"#) >= Some(520.0)
    });

    let teams = (0..20).map(|index| format!("team-{index}")).flat_map(|name| {
        let metadata = json!({"name": name, "labels": {"tier": "gold"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        [namespace, config_map(&name, "web"), pod(&name, "web")]
    });
    create_all(&plane, teams).succeeded();
    try_pod(&plane, "team-0", "other").failed_with("Policy ticket failed");
}

#[test]
#[ignore = "needs a control plane"]
fn only_the_watched_namespaces_are_judged_and_read() {
    let plane = ControlPlane::start(&[]);
    let values =
        "{watchNamespaces: [default], lookups: [{apiGroups: [''], resources: [configmaps]}]}";
    let release = Release::install(&plane, values);
    let replica = release.start_replica();
    apply(&plane, &policy("ticket", "pods", HAS_TICKET, Value::Null)).succeeded();
    await_reason(&plane, "validatingpolicy/ticket", "InForce");
    await_denied(&plane, "default", "web", "Policy ticket failed");
    try_pod(&plane, "kube-public", "web").succeeded();
    apply(&plane, &config_map("default", "web")).succeeded();
    try_pod(&plane, "default", "web").succeeded();
    eventually("only that one is cached", || {
        replica.metric(r#"celgate_cache_objects{resource="configmaps"}"#) == Some(1.0)
    });
    assert!(!replica.log().contains("a watch failed"));
}

#[test]
#[ignore = "needs a control plane"]
fn the_authorizer_is_the_clusters_own() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();
    let may_read = "authorizer.group('').resource('secrets').namespace(object.metadata.namespace)\
                    .check('get').allowed() && authorizer.path('/version').check('get').allowed()";
    apply(&plane, &policy("may-read", "pods", may_read, Value::Null)).succeeded();
    kubectl(&plane, "create role deploy --verb=create --resource=pods");
    kubectl(&plane, "create rolebinding deploy --role=deploy --user=developer");
    let as_developer = || {
        let command = ["create", "--dry-run=server", "--as=developer", "--as-group=shop", "-f=-"];
        plane.kubectl(&command, &pod("default", "web").to_string())
    };
    eventually("it is denied", || as_developer().stderr.contains("Policy may-read failed"));

    kubectl(&plane, "create role read --verb=get --resource=secrets");
    kubectl(&plane, "create rolebinding read --role=read --group=shop");
    eventually("it is allowed", || as_developer().code == Some(0));
}

#[test]
#[ignore = "needs a control plane"]
fn a_post_is_answered_but_stores_nothing() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();
    let post = "resource.Post('v1', 'configmaps', 'default', {'metadata': {'name': 'posted'}})";
    let has_no_uid = format!("!has({post}.metadata.uid)");
    apply(&plane, &policy("posts", "pods", &has_no_uid, Value::Null)).succeeded();
    let missing = await_reason(&plane, "validatingpolicy/posts", "MissingPermissions");
    assert_says(&missing, "celgate may not create configmaps in default");

    grant(&plane, "configmaps", &["create"]);
    await_denied(&plane, "default", "web", "Policy posts failed");
    plane.kubectl(&["get", "configmap", "posted"], "").failed_with("NotFound");
}

#[test]
#[ignore = "needs a control plane"]
fn a_host_that_never_answers_is_an_error_of_the_one_policy() {
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = silent.local_addr().unwrap();
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, &format!("allowHosts: ['{address}']"));
    let _replica = release.start_replica();
    let calling = |host: &str, failure_policy: &str| {
        let call = format!("http.Get('http://{host}/').statusCode == 200");
        policy("calls", "pods", &call, json!({"failurePolicy": failure_policy}))
    };

    apply(&plane, &calling(&format!("localhost:{}", address.port()), "Fail")).succeeded();
    await_denied(&plane, "default", "web", "is not among the hosts that --allow-host lists");

    apply(&plane, &calling(&address.to_string(), "Ignore")).succeeded();
    apply(&plane, &policy_against("no-bad", "bad")).succeeded();
    await_reason(&plane, "validatingpolicy/no-bad", "InForce");
    try_pod(&plane, "default", "web").succeeded();
    try_pod(&plane, "default", "bad").failed_with("Policy no-bad failed");
}
