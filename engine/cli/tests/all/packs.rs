//! The built-in packs. What each rule refuses is tested beside it, in its `test.yaml`.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use crate::support::{Folder, celgate_in, project};

const PLAIN_POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]}}";

fn policies_with(outcome: &str, pack: &str) -> BTreeSet<String> {
    let report =
        Folder::with(&[]).pipe(PLAIN_POD, &format!("check - -o json --pack {pack}")).json();
    let results =
        report["results"].as_array().unwrap().iter().filter(|result| result["outcome"] == outcome);
    results.map(|result| result["policy"].as_str().unwrap().to_owned()).collect()
}

fn rules_in(folder: &Path) -> Vec<String> {
    if folder.join("policy.yaml").is_file() {
        return vec![folder.file_name().unwrap().to_string_lossy().into_owned()];
    }
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).flat_map(|path| rules_in(&path)).collect()
}

#[test]
fn every_pack_passes_its_tests_and_they_make_every_validation_fail() {
    celgate_in(&project(), &["test", "policies", "--strict", "--coverage"], b"")
        .ends(0, &[" 0 failed."]);
}

#[test]
fn restricted_builds_on_baseline() {
    let baseline = policies_with("pass", "pod-security/baseline");
    assert_eq!(baseline.len(), 12);
    assert!(policies_with("pass", "pod-security/restricted").is_superset(&baseline));
    assert_eq!(
        Vec::from_iter(policies_with("fail", "pod-security/restricted")),
        ["drop-capabilities", "privilege-escalation", "run-as-non-root", "seccomp-required"]
    );
}

#[test]
fn the_docs_list_every_rule() {
    let page = std::fs::read_to_string(project().join("docs/packs.md")).unwrap();
    let rules = rules_in(&project().join("policies"));
    assert!(rules.len() >= 37);
    for rule in rules {
        assert!(page.contains(&format!("\n| `{rule}` |")), "{rule}");
    }
}

#[test]
fn all_packs_load_together_and_leave_other_kinds_alone() {
    let packs = "--pack tenant-secrets --pack operator-workloads --pack least-privilege";
    let command = format!("check - {packs} --pack pod-security/baseline -o json");
    let report = Folder::with(&[]).pipe(PLAIN_POD, &command).json();
    assert_eq!(report["summary"], json!({"pass": 12, "fail": 0, "error": 0, "skip": 0}));
}

#[test]
fn a_tenant_s_large_workflow_is_searched_to_its_end() {
    let step = json!({"name": "test", "shell": "echo {{ config.word }}\n".repeat(10)});
    let mut deepest = json!({"run": {"envFrom": [{"secretRef": {"name": "mail-app-secrets"}}]}});
    for _ in 0..100 {
        deepest = json!({"steps": [deepest]});
    }
    let workflow = json!({
        "apiVersion": "testworkflows.testkube.io/v1",
        "kind": "TestWorkflow",
        "metadata": {"name": "large"},
        "spec": {"steps": vec![step; 2000], "after": [deepest]},
    });
    for (tenant, code, says) in [("mail", 0, "1 allowed"), ("shop", 1, "of mail-app-secrets")] {
        let user = format!("system:serviceaccount:app-{tenant}-cicd:pipeline-runner");
        Folder::with(&[])
            .pipe(&workflow.to_string(), &format!("check - --pack tenant-secrets --as {user}"))
            .ends(code, &[says]);
    }
}

#[test]
fn a_rule_can_be_pointed_at_other_resources() {
    let database = "{apiVersion: example.com/v1, kind: Database, metadata: {name: orders},
        spec: {template: {spec: {containers: [{name: engine, command: [sh]}]}}}}";
    let check = |rules: &str| {
        let setting = format!("--set=operator-owned-fields.matchConstraints.resourceRules={rules}");
        let arguments = ["check", "-", "--pack=operator-workloads", &setting];
        celgate_in(&project(), &arguments, database.as_bytes())
    };
    let rule = "apiGroups: [example.com], apiVersions: [v1], operations: [CREATE]";
    check(&format!("[{{{rule}, resources: [databases]}}]")).ends(1, &["containers[0].command"]);
    check(&format!("[{{{rule}, resource: [databases]}}]")).ends(2, &["did you mean `resources`"]);
    check("databases").ends(2, &["it takes a list"]);
    check("[]").ends(2, &["resourceRules"]);
}

/// Each violation as `policy action`.
fn violations(pod: &serde_json::Value, packs: &str) -> Vec<String> {
    let report =
        Folder::with(&[]).pipe(&pod.to_string(), &format!("check - -o json {packs}")).json();
    let failed = report["results"].as_array().unwrap().iter().filter(|it| it["outcome"] == "fail");
    failed.map(|it| format!("{} {}", it["policy"], it["action"]).replace('"', "")).collect()
}

/// A Pod that restricted allows, with `more` in its `spec` and `container` in its container's `securityContext`.
fn restricted_pod(more: serde_json::Value, container: serde_json::Value) -> serde_json::Value {
    let mut context = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    context.as_object_mut().unwrap().extend(container.as_object().cloned().unwrap_or_default());
    let mut spec = json!({"containers": [{"name": "a", "image": "a", "securityContext": context}]});
    spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
}

#[test]
fn a_pack_takes_an_action_and_the_strongest_of_two_packs_counts() {
    let pod = restricted_pod(json!({"hostPID": true}), json!({"runAsUser": 0}));
    for (packs, expected) in [
        ("--pack pod-security/baseline:warn", &["host-namespaces warn"][..]),
        ("--pack pod-security/restricted:audit", &["host-namespaces audit", "run-as-user audit"]),
        (
            "--pack pod-security/restricted:warn --pack pod-security/baseline",
            &["run-as-user warn", "host-namespaces deny"],
        ),
    ] {
        assert_eq!(violations(&pod, packs), expected, "{packs}");
    }
    Folder::with(&[])
        .pipe(&pod.to_string(), "check - --pack pod-security/baseline:warn")
        .ends(0, &["warn[host-namespaces]"]);
}

#[test]
fn a_pack_s_version_decides_what_it_allows() {
    let sysctl = |name: &str| {
        restricted_pod(
            json!({"securityContext": {"sysctls": [{"name": name, "value": "1"}]}}),
            json!({}),
        )
    };
    let in_user_namespace = |context| restricted_pod(json!({"hostUsers": false}), context);
    for (pod, pack, first_allowed, policy) in [
        (
            restricted_pod(json!({}), json!({"seLinuxOptions": {"type": "container_engine_t"}})),
            "baseline",
            31,
            "selinux",
        ),
        (sysctl("net.ipv4.tcp_rmem"), "baseline", 32, "sysctls"),
        (sysctl("net.ipv4.tcp_notsent_lowat"), "restricted", 37, "sysctls"),
        (in_user_namespace(json!({"procMount": "Unmasked"})), "baseline", 35, "proc-mount"),
        (in_user_namespace(json!({"procMount": "Unmasked"})), "restricted", 99, "proc-mount"),
        (in_user_namespace(json!({"runAsUser": 0})), "restricted", 35, "run-as-user"),
        (in_user_namespace(json!({"runAsNonRoot": false})), "restricted", 35, "run-as-non-root"),
        (restricted_pod(json!({}), json!({"runAsUser": 0})), "restricted", 99, "run-as-user"),
    ] {
        for (suffix, minor) in
            (30..=37).map(|minor| (format!("@1.{minor}"), minor)).chain([(String::new(), 34)])
        {
            let expected =
                Vec::from_iter((minor < first_allowed).then(|| format!("{policy} deny")));
            assert_eq!(
                violations(&pod, &format!("--pack pod-security/{pack}{suffix}")),
                expected,
                "{pack}{suffix}"
            );
        }
    }
    let mut probing = restricted_pod(json!({}), json!({}));
    probing["spec"]["containers"][0]["livenessProbe"] =
        json!({"tcpSocket": {"host": "a", "port": 1}});
    assert_eq!(violations(&probing, "--pack pod-security/baseline@v1.33"), [""; 0]);
    assert_eq!(violations(&probing, "--pack pod-security/baseline@v1.34"), ["probe-hosts deny"]);
}

#[test]
fn a_malformed_pack_is_refused() {
    for (pack, reason) in [
        ("pod-security/baseline:block", "its action must be deny, warn or audit, not 'block'"),
        ("pod-security/baseline@1.29", "its version must be from 1.30 to 1.37"),
        ("least-privilege@1.34", "it takes no version"),
        ("pod-security/baseline:warn:env=prod", "write its namespace selector as"),
        (r#"pod-security/baseline:warn:{"matchLabel":{}}"#, "did you mean `matchLabels`"),
    ] {
        Folder::with(&[]).pipe(PLAIN_POD, &format!("check - --pack {pack}")).ends(2, &[reason]);
    }
}
