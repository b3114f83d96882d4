//! Lists in pages, and an API server that expires, throttles, refuses or breaks them.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::server::{Call, Reply, Server, status};
use super::{covered, named, no_host_pid, object, pod, policy};

const PAGED: &str = "--page-size 3 -o json";

fn ten_pods() -> Vec<Value> {
    Vec::from_iter((0..10).map(|index| pod(&format!("ns{}/p{index}", index / 4), true)))
}

/// A server that gives `reply` to the first call for the third page of Pods.
fn failing_once(reply: impl Fn(&Call) -> Option<Reply> + Send + 'static) -> Server {
    let mut is_due = true;
    Server::faulty(ten_pods(), move |call| {
        (call.token == Some(6) && std::mem::take(&mut is_due)).then(|| reply(call))?
    })
}

#[track_caller]
fn assert_each_pod_is_reported_once(server: &Server) {
    let report = server.audit(&no_host_pid(), PAGED).ends(1, &[]).json();
    assert_eq!(named(&report, "fail"), Vec::from_iter((0..10).map(|it| format!("Pod p{it}"))));
    assert_eq!(report["coverage"]["complete"], true);
}

fn tokens(server: &Server) -> Vec<usize> {
    server.calls("/pods").iter().map(|call| call.token.unwrap_or(0)).collect()
}

#[test]
fn it_only_reads_and_lists_only_what_policies_match_in_pages() {
    let server = Server::with(ten_pods());
    assert_each_pod_is_reported_once(&server);
    assert_eq!(tokens(&server), [0, 3, 6, 9]);
    assert!(server.calls("").iter().all(|call| call.method == "GET"));
    assert_eq!(server.calls("/deployments").len(), 1);
    for unmatched in ["configmaps", "secrets", "example.com"] {
        assert!(server.calls(unmatched).is_empty(), "{unmatched}");
    }
}

#[test]
fn no_more_than_four_calls_are_under_way() {
    let server = Server::faulty(ten_pods(), |_| {
        std::thread::sleep(Duration::from_millis(100));
        None
    });
    assert_each_pod_is_reported_once(&server);
    assert!(server.calls("").iter().all(|call| call.beside < 4));
}

#[test]
fn large_objects_come_in_smaller_pages() {
    let data = json!({"data": {"text": "x".repeat(100_000)}});
    let large = |index| object("v1", "ConfigMap", &format!("shop/c{index}"), data.clone());
    let server = Server::with((0..70).map(large).collect());
    server.audit(&policy("any", "configmaps", "true", Value::Null), "").ends(0, &["70 allowed"]);
    let limits = server.calls("/configmaps").into_iter().map(|call| call.limit.unwrap());
    assert_eq!(Vec::from_iter(limits), [50, 10, 10]);
}

#[test]
fn an_expired_token_is_exchanged_for_the_one_on_offer() {
    let server = failing_once(|_| status(410, "too old", json!({"continue": "6"})));
    assert_each_pod_is_reported_once(&server);
    assert_eq!(tokens(&server), [0, 3, 6, 6, 9]);
}

#[test]
fn with_no_token_on_offer_the_list_starts_again_and_repeats_nothing() {
    let server = failing_once(|_| status(410, "too old", json!({})));
    assert_each_pod_is_reported_once(&server);
    assert_eq!(tokens(&server), [0, 3, 6, 0, 3, 6, 9]);
}

#[test]
fn a_lost_connection_and_a_server_error_are_tried_again() {
    assert_each_pod_is_reported_once(&failing_once(|_| Some(Reply::HangUp)));
    assert_each_pod_is_reported_once(&failing_once(|_| status(500, "no leader", json!({}))));
}

#[test]
fn it_waits_as_long_as_a_429_asks() {
    let mut refused = Vec::<Instant>::new();
    let server = Server::faulty(ten_pods(), move |call| match refused.last() {
        _ if call.token != Some(3) => None,
        Some(last) if last.elapsed() < Duration::from_secs(1) => status(403, "too soon", json!({})),
        _ if refused.len() == 2 => None,
        _ => {
            refused.push(Instant::now());
            status(429, "too many requests", json!({}))
        }
    });
    assert_each_pod_is_reported_once(&server);
    assert_eq!(tokens(&server), [0, 3, 3, 3, 6, 9]);
}

#[test]
fn an_empty_list_may_lack_its_items() {
    let empty = || Reply::Json(200, json!({"kind": "PodList", "metadata": {}}));
    let server = Server::faulty(ten_pods(), move |call| call.path.ends_with("/pods").then(empty));
    let report = server.audit(&no_host_pid(), PAGED).ends(0, &[]).json();
    assert_eq!(covered(&report, "pods")["status"], "complete");
}

#[test]
fn a_list_that_breaks_off_keeps_its_findings_and_exits_2() {
    let list = |body| Some(Reply::Json(200, body));
    type Fault = Box<dyn Fn() -> Option<Reply> + Send>;
    let faults: [(Fault, _, _); 5] = [
        (Box::new(|| status(403, "not for you", json!({}))), "forbidden", "not for you"),
        (Box::new(|| status(401, "Unauthorized", json!({}))), "failed", "Unauthorized"),
        (Box::new(|| status(410, "too old", json!({}))), "failed", "the list expired"),
        (Box::new(move || list(json!({"metadata": {}}))), "failed", "could not be read"),
        (
            Box::new(move || list(json!({"metadata": {"continue": "6"}, "items": []}))),
            "failed",
            "the same page twice",
        ),
    ];
    for (fault, reach, cause) in faults {
        let server = Server::faulty(ten_pods(), move |it| (it.token == Some(6)).then(&fault)?);
        let run = server.audit(&no_host_pid(), &format!("{PAGED} --exit-zero"));
        let report = run.ends(2, &["cannot audit all pods", cause]).json();
        assert_eq!(named(&report, "fail").len(), 6);
        assert_eq!(covered(&report, "pods")["status"], reach);
        assert_eq!(report["coverage"]["complete"], false);
    }
}

#[test]
fn an_api_that_cannot_be_asked_what_it_serves_exits_2() {
    let fault =
        |call: &Call| (call.path == "/apis/apps/v1").then(|| status(403, "no", json!({})))?;
    let run = Server::faulty(vec![pod("shop/web", false)], fault).audit(&no_host_pid(), "");
    run.ends(2, &["cannot tell what apps/v1 serves: no", "left the audit incomplete"]);
}

#[test]
fn a_failed_lookup_exits_2_even_where_the_policy_ignores_errors() {
    let lookup = "resource.List('v1', 'configmaps', 'shop').items.size() > 0";
    let policy = policy("looks", "pods", lookup, json!({"failurePolicy": "Ignore"}));
    let fault =
        |call: &Call| call.path.contains("configmaps").then(|| status(403, "no", json!({})))?;
    let server = Server::faulty(vec![pod("shop/a", false), pod("shop/b", false)], fault);
    server.audit(&policy, "").ends(2, &["a lookup failed for 2 of the objects"]);
    assert_eq!(server.calls("configmaps").len(), 1);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let server = Server::with(vec![object("v1", "Namespace", "/shop", json!({}))]);
    for (more, cause) in [
        ("-n shpo", "the cluster has no namespace 'shpo'"),
        ("-n a/b", "\"a/b\" cannot"),
        ("--context other", "cannot use the kubeconfig"),
        ("--state policy.yaml", "leave --state out"),
        ("--kyverno-policies", "need --cluster-policies"),
        ("--page-size 0", "--page-size"),
    ] {
        server.audit(&no_host_pid(), more).ends(2, &[cause]);
    }
    let folder = server.folder("");
    folder.run("audit --kubeconfig kubeconfig").ends(2, &["no policy was found in the cluster"]);
    folder.run("audit --kubeconfig absent").ends(2, &["cannot use the kubeconfig", "absent"]);
    let refusing = Server::faulty(Vec::new(), |_| status(401, "Unauthorized", json!({})));
    refusing.audit(&no_host_pid(), "").ends(2, &["cannot audit the cluster at", "Unauthorized"]);
}
