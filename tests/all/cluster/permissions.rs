//! What the chart's ServiceAccount may do. The table is the one in docs/security.md.

use crate::support::{ControlPlane, Release, eventually};

const ACCOUNT: &str = "--as=system:serviceaccount:celgate:celgate";

/// The cells of each row: verbs, resource, namespace, and an answer for each set of values.
fn documented() -> Vec<Vec<&'static str>> {
    let page = include_str!("../../../docs/security.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("| Verbs |")).skip(2);
    let cells = |row: &'static str| {
        row.trim_matches('|').split('|').map(|cell| cell.trim_matches([' ', '`'])).collect()
    };
    rows.take_while(|line| line.starts_with('|')).map(cells).collect()
}

fn can(plane: &ControlPlane, verb: &str, resource: &str, namespace: &str) -> String {
    let place = match namespace {
        "" | "all" => "--all-namespaces".into(),
        name => format!("--namespace={name}"),
    };
    let mut arguments = vec!["auth", "can-i", ACCOUNT, &place, verb];
    arguments.extend(resource.split(' '));
    let answer = plane.kubectl(&arguments, "");
    // A misspelt verb or resource would be a "no" too.
    assert!(!answer.stderr.contains("Warning"), "{answer:?}");
    answer.stdout.trim().into()
}

fn assert_column(column: usize, values: &str) {
    let plane = ControlPlane::start(&[]);
    plane.kubectl(&["create", "namespace", "shop"], "").succeeded();
    let release = Release::install(&plane, values);
    let rows = documented();
    assert!(rows.len() > 20);
    for row in rows {
        for verb in row[0].split(", ") {
            assert_eq!(can(&plane, verb, row[1], row[2]), row[column], "{verb} in {row:?}");
        }
    }

    let selector = "--selector=app.kubernetes.io/name=celgate";
    let roles = release.kubectl(&["get", "clusterroles,roles", "-A", selector, "--output=json"]);
    let roles = roles.succeeded().json();
    assert!(roles["items"].as_array().unwrap().len() >= 3);
    for role in roles["items"].as_array().unwrap() {
        let rules = role["rules"].to_string();
        assert!(!rules.contains('*') && !rules.contains("delete"), "{rules}");
    }

    let role = ["create", "clusterrole", "more", "--verb=get", "--resource=services"];
    release.kubectl(&role).succeeded();
    let label = "celgate.dev/aggregate-to-lookups=true";
    release.kubectl(&["label", "clusterrole", "more", label]).succeeded();
    eventually("the role is aggregated", || can(&plane, "get", "services", "shop") == "yes");
    let elsewhere = if values.is_empty() { "yes" } else { "no" };
    assert_eq!(can(&plane, "get", "services", "default"), elsewhere);
}

#[test]
#[ignore = "needs a control plane"]
fn by_default_it_may_do_what_the_docs_say() {
    assert_column(3, "");
}

#[test]
#[ignore = "needs a control plane"]
fn with_watched_namespaces_it_may_do_what_the_docs_say() {
    assert_column(4, "watchNamespaces: [shop]");
}
