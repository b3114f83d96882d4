//! The chart as helm renders it, with no cluster.

use std::process::Command;

use tempfile::TempDir;

use crate::support::{Finished, celgate, helm, root, run};

/// Switches on all that a plain API server has the kinds for.
pub(super) const MANY_VALUES: &str = "
image: {repository: registry.example/celgate, tag: '1', pullSecrets: [pull]}
packs: [pod-security/baseline]
watchNamespaces: [default]
exceptionNamespaces: [kube-public]
excludeNamespaces: []
kyvernoPolicies: true
kyvernoAudit: true
skipUnsupported: true
gatekeeperPolicies: true
gatekeeperAudit: true
gatekeeperNamespace: gate
crds: {kyverno: true, gatekeeper: true}
allowHosts: [api.example]
lookups: [{apiGroups: [''], resources: [services]}]
webhook: {timeoutSeconds: 5, annotations: {registration: '1'}}
tls: {existingSecret: mine, clientCA: {configMap: clients, revocationList: true}}
podLabels: {team: platform, app.kubernetes.io/name: other}
podAnnotations: {note: '1'}
priorityClassName: system-cluster-critical
tolerations: [{operator: Exists}]
disruptionBudget: {maxUnavailable: 50%}
networkPolicy:
  webhookFrom: [{ipBlock: {cidr: 10.0.0.0/24}}]
  metricsFrom: [{namespaceSelector: {}}]
  egress: [{ports: [{port: 6443}]}]
dashboard: {enabled: true}
pluginHosts: [registry.example]
registryCredentials: pull
registrySecrets: [team]
trustedRoot: sigstore
trustedCAs: company
extraEnv: [{name: HTTPS_PROXY, value: 'http://proxy.example:3128'}]
extraVolumes: [{name: more, emptyDir: {}}]
extraVolumeMounts: [{name: more, mountPath: /more}]
deploymentAnnotations: {deployment: '1'}
serviceAnnotations: {service: '1'}
serviceAccountAnnotations: {account: '1'}
";

fn offline(arguments: &[&str], values: &str) -> Finished {
    helm(TempDir::new().unwrap().path(), &[arguments, &["--values=-"]].concat(), values)
}

fn render(values: &str) -> Finished {
    offline(&["template", "celgate", "deploy/chart"], values)
}

#[test]
#[ignore = "needs helm"]
fn the_generated_files_are_up_to_date() {
    let mut generate = Command::new(root().join("deploy/generate"));
    run(generate.arg("--check").env("CELGATE_BINARY", celgate().get_program()), "").succeeded();
}

#[test]
#[ignore = "needs helm"]
fn it_is_clean_under_helm_lint_and_has_celgate_s_version() {
    let operators = "{serviceMonitor: {enabled: true}, alerts: {enabled: true}, tls: {certManager: {enabled: true}}}";
    for values in ["", MANY_VALUES, operators] {
        offline(&["lint", "--strict", "deploy/chart"], values).succeeded();
    }
    let image = format!("image: \"celgate:{}\"", env!("CARGO_PKG_VERSION"));
    assert!(render("").succeeded().stdout.contains(&image));
}

#[test]
#[ignore = "needs helm"]
fn the_deployment_passes_the_restricted_pack() {
    for values in ["", MANY_VALUES] {
        let arguments = ["check", "-", "--pack=pod-security/restricted", "--output=json"];
        let checked = run(celgate().args(arguments), &render(values).succeeded().stdout);
        let summary = checked.succeeded().json()["summary"].take();
        assert!(summary["pass"].as_u64() > Some(10), "{summary}");
        assert!(summary["fail"] == 0 && summary["error"] == 0, "{summary}");
    }
}

#[test]
#[ignore = "needs helm"]
fn values_become_arguments() {
    let params = "params: {limits: {most: 3000000, hosts: [a, b], text: 'cost $(HOME)'}}";
    let rendered = render(&format!("{MANY_VALUES}{params}")).succeeded().stdout;
    for argument in [
        "--pack=pod-security/baseline",
        "--watch-namespace=default",
        "--exception-namespace=kube-public",
        "--exclude-namespace=celgate",
        "--kyverno-policies",
        "--kyverno-audit",
        "--kyverno-status",
        "--gatekeeper-policies",
        "--gatekeeper-audit",
        "--gatekeeper-controller",
        "--gatekeeper-namespace=gate",
        "--skip-unsupported",
        "--allow-host=api.example",
        "--trusted-root=/etc/celgate/sigstore/trusted_root.json",
        "--plugin-host=registry.example",
        "--webhook-timeout=5",
        "--tls-secret=mine",
        "--client-crl=/etc/celgate/client-ca/ca.crl",
        "--set=limits.most=3000000",
        r#"--set=limits.hosts=["a","b"]"#,
        "--set=limits.text=cost $$(HOME)",
    ] {
        assert!(rendered.contains(&format!("- {argument:?}\n")), "no {argument} in {rendered}");
    }
    for text in [
        r#""deployment":"1""#,
        r#""service":"1""#,
        r#""account":"1""#,
        r#""registration":"1""#,
        "HTTPS_PROXY",
        "mountPath: /more",
    ] {
        assert!(rendered.contains(text), "no {text} in {rendered}");
    }
    let without_events = render("events: false").succeeded().stdout;
    assert!(without_events.contains("--no-events") && !without_events.contains("[events]"));
    assert!(!rendered.contains("kube-system") && !rendered.contains("\nkind: Secret"));
}

#[test]
#[ignore = "needs helm"]
fn bad_values_are_refused() {
    for (values, reason) in [
        ("pack: [pod-security/baseline]", "'pack' not allowed"),
        ("webhook: {timeoutSeconds: 31}", "/webhook/timeoutSeconds"),
        ("excludeNamespaces: ['*']", "/excludeNamespaces/0"),
        ("packs: [{name: least-privilege, action: block}]", "/packs/0/action"),
        ("crds: {kyverno: true}", "need kyvernoPolicies"),
        ("gatekeeperAudit: true", "need gatekeeperPolicies"),
        ("watchNamespaces: ['a,b']", "/watchNamespaces/0"),
        ("lookups: [{apiGroups: [''], resources: ['*']}]", "/lookups/0/resources/0"),
        ("tls: {existingSecret: mine, certManager: {enabled: true}}", "set only one of"),
        ("tls: {existingSecret: celgate-tls}", "the chart's own Secret"),
        ("tls: {clientCA: {revocationList: true}}", "needs tls.clientCA.configMap"),
    ] {
        render(values).failed_with(reason);
    }
}
