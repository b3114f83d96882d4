//! Real traffic through a real API server, from the chart's journal and from the audit log.

use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::support::{ControlPlane, Release, Replica, eventually, helm};

const LENIENT: &str = "!object.spec.containers[0].image.startsWith('legacy')";
const STRICT: &str = "!object.spec.containers[0].image.endsWith(':latest')";
const CLEAR: &str = "hunter2-value";
const ENCODED: &str = "aHVudGVyMi12YWx1ZQ==";

/// Starts a control plane that logs every change at this level to the path that it gives.
fn audited_plane(folder: &TempDir, level: &str) -> (ControlPlane, PathBuf) {
    let (rules, log) = (folder.path().join("audit.json"), folder.path().join("audit.log"));
    let rule = json!({"level": level, "verbs": ["create", "update", "patch", "delete"]});
    let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]});
    fs::write(&rules, policy.to_string()).unwrap();
    let flags = [("audit-policy-file", &rules), ("audit-log-path", &log)];
    let flags = flags.map(|(flag, path)| format!("--{flag}={}", path.display()));
    (ControlPlane::start(&[&flags[0], &flags[1]]), log)
}

fn apply_as(plane: &ControlPlane, user: &str, object: &Value) -> Finished {
    let arguments = ["apply", "--filename=-", "--as", user, "--as-group=system:masters"];
    plane.kubectl(&arguments, &object.to_string())
}

/// Where the chart's arguments made it write.
fn journal_of(replica: &Replica) -> PathBuf {
    replica.logged("recording to the journal", "folder").into()
}

fn await_verdict(plane: &ControlPlane, object: &Value, words: &str) {
    eventually(words, || plane.dry_run(&object.to_string()).stderr.contains(words));
}

fn stop(replica: &mut Replica) {
    replica.signal("TERM");
    assert_eq!(replica.exit_code(), Some(0));
}

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn a_replay_finds_exactly_what_a_stricter_policy_then_denies() {
    let folder = TempDir::new().unwrap();
    let (plane, log) = audited_plane(&folder, "RequestResponse");
    let release = Release::install(&plane, "journal: {enabled: true, size: 16Mi}");
    plane.apply(&pod_policy("images", LENIENT)).succeeded();
    let mut first = release.start_replica();
    await_verdict(&plane, &pod("probe", "legacy:1"), "Policy images failed");
    let since = format!("--since={}", jiff::Timestamp::now());

    let traffic = [
        ("ann", pod("a", "web:1")),
        ("ann", pod("b", "web:latest")),
        ("bob", pod("c", "legacy:1")),
        ("bob", pod("d", "legacy:latest")),
        ("bob", pod("a", "web:latest")),
        ("bob", pod("e", "db:latest")),
        ("ann", pod("f", "db:2")),
    ];
    let send = |(user, pod): &(&str, Value)| apply_as(&plane, user, pod).code == Some(0);
    let mut before = Vec::from_iter(traffic[..3].iter().map(send));
    let mut second = release.start_replica();
    stop(&mut first);
    before.extend(traffic[3..].iter().map(send));
    let until = format!("--until={}", jiff::Timestamp::now());

    // The truth: the same requests, with the candidate in force.
    plane.kubectl(&["delete", "pods", "--all"], "").succeeded();
    plane.apply(&pod_policy("images", STRICT)).succeeded();
    await_verdict(&plane, &pod("probe", "web:latest"), "Policy images failed");
    let after = Vec::from_iter(traffic.iter().map(send));
    stop(&mut second);
    let turned = |to: bool| {
        let turned = (0..traffic.len()).filter(|at| (before[*at], after[*at]) == (!to, to));
        let line = |(user, pod): &(&str, Value)| {
            format!("images {user} {}", pod["metadata"]["name"].as_str().unwrap())
        };
        Vec::from_iter(turned.map(|at| line(&traffic[at])))
    };
    assert_eq!(turned(false), ["images ann b", "images bob a", "images bob e"]);
    assert_eq!(turned(true), ["images bob c"]);

    let candidate = pod_policy("images", STRICT)
        + &policy("ports", &["services"], json!({"expression": "true"}));
    let journals = [&first, &second].map(|replica| journal_flag(&journal_of(replica)));
    let audit_log = format!("--audit-log={}", log.display());
    for (sources, reason) in
        [(&[&*journals[0], &journals[1]][..], "notRegistered"), (&[&audit_log], "notSeen")]
    {
        let finished = replay(&candidate, &[sources, &[&since, &until]].concat());
        let report = finished.json();
        assert_eq!(finished.code, Some(1), "{report:#}");
        assert_eq!(listed(&report, "newlyDenied"), turned(false), "{sources:?}");
        assert_eq!(listed(&report, "newlyAllowed"), turned(true), "{sources:?}");
        assert_eq!(report["summary"]["undetermined"], 0);
        let operations = ["CREATE", "UPDATE"];
        let unsent = json!({"group": "", "resource": "services", "operations": operations, "reason": reason});
        assert_eq!(report["unsent"], json!([unsent]));
        let unchanged =
            replay(&pod_policy("images", LENIENT), &[sources, &[&since, &until]].concat());
        unchanged.succeeded();
    }
    let alone = replay(&candidate, &[&journals[0], &since, &until]);
    assert_eq!((alone.code, &gaps(&alone.json())[0]["cause"]), (Some(2), &json!("downtime")));
}

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn a_secret_s_value_is_in_no_journal_log_or_report() {
    let folder = TempDir::new().unwrap();
    let (plane, log) = audited_plane(&folder, "Request");
    let values = "{journal: {enabled: true, keep: [configmaps, env]}, log: {level: debug},
                   lookups: [{apiGroups: [''], resources: [secrets, services]}]}";
    let release = Release::install(&plane, values);
    let telling = |value: &str, allowed: &str| {
        let value = format!("string(base64.decode({value}))");
        let lookup = format!("resource.Get('v1', 'services', 'default', {value}) == null");
        let expression = format!("{lookup} && object.metadata.name {allowed}");
        json!({"expression": expression, "messageExpression": format!("'found ' + {value}")})
    };
    let looked_up = "resource.Get('v1', 'secrets', 'default', 'db').data.password";
    let policies = |allowed| {
        policy("own", &["secrets"], telling("object.data.password", allowed))
            + &policy("looked-up", &["pods"], telling(looked_up, allowed))
    };
    plane.apply(&policies("!= 'bad'")).succeeded();
    let mut replica = release.start_replica();

    let secret = |name, tier| {
        let metadata = json!({"namespace": "default", "name": name, "labels": {"tier": tier}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": CLEAR}})
    };
    await_verdict(&plane, &secret("bad", "a"), "Policy own failed");
    apply_as(&plane, "ann", &secret("db", "a")).succeeded();
    apply_as(&plane, "ann", &secret("db", "b")).succeeded();
    await_verdict(&plane, &pod("bad", "web:1"), "Policy looked-up failed");
    apply_as(&plane, "ann", &pod("good", "web:1")).succeeded();
    stop(&mut replica);

    let journal = journal_of(&replica);
    let mut texts = vec![contents(&journal), replica.log()];
    for kept in
        ["last-applied-configuration", "oldObject.data.password", r#"["get","v1","secrets""#]
    {
        assert!(texts[0].contains(kept), "no {kept} in {}", texts[0]);
    }
    assert!(fs::read_to_string(&log).unwrap().contains(ENCODED));
    let revealing = json!({"expression": "object.data.password == ''", "messageExpression": "object.data.password"});
    let candidate = policies("!= 'x'") + &policy("revealing", &["secrets"], revealing);
    for (source, verdict) in [
        (journal_flag(&journal), "Undetermined under revealing"),
        (format!("--audit-log={}", log.display()), "Newly denied by revealing"),
    ] {
        let text = run(celgate().args(["replay", "--policy=-", &source]), &candidate);
        assert!(text.stdout.contains(verdict), "{text:?}");
        assert!(text.stdout.contains("Undetermined under looked-up"), "{text:?}");
        texts.extend([format!("{text:?}"), format!("{:?}", replay(&candidate, &[&source]))]);
    }
    for text in texts {
        assert!(!text.contains(CLEAR) && !text.contains(ENCODED), "{text}");
    }
}

#[test]
#[ignore = "needs helm"]
fn the_chart_keeps_the_journal_in_a_claim_if_there_is_one() {
    let home = TempDir::new().unwrap();
    let render =
        |values| helm(home.path(), &["template", "celgate", "deploy/chart", "--values=-"], values);
    assert!(!render("").succeeded().stdout.contains("journal"));
    let rendered = render("journal: {enabled: true, existingClaim: shared}").succeeded().stdout;
    assert!(rendered.contains(r#"persistentVolumeClaim: {claimName: "shared"}"#), "{rendered}");
    run(celgate().args(["check", "-", "--pack=pod-security/restricted"]), &rendered).succeeded();
    render("journal: {keep: [secrets]}").failed_with("/journal/keep/0");
}
