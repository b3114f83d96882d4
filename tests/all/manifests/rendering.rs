//! `check --render`, with the real kubectl and helm.

use std::{env, fs};

use crate::support::{celgate, run, tool};

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n";

#[test]
#[ignore = "needs kubectl and helm; use tests/run"]
fn what_an_overlay_or_a_chart_s_values_add_is_judged() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("base/kustomization.yaml", "resources: [web.yaml]");
    write("base/web.yaml", &format!("{POD}  containers: [{{name: web, image: web}}]"));
    write("prod/kustomization.yaml", "resources: [../base]\npatches: [{path: pid.yaml}]");
    write("prod/pid.yaml", &format!("{POD}  hostPID: true"));
    write("charts/web/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    write("charts/web/values.yaml", "ipc: true");
    write("charts/web/templates/pod.yaml", &format!("{POD}  hostIPC: {{{{ .Values.ipc }}}}"));
    let check = |tools: &[&str]| {
        let path =
            env::join_paths(tools.iter().map(|name| tool(name).parent().unwrap().to_owned()))
                .unwrap();
        let mut command = celgate();
        command
            .args(["check", ".", "--render", "--strict", "--output=short"])
            .current_dir(folder.path());
        run(command.env("PATH", path).env("HOME", folder.path()).env("KUBECONFIG", "/dev/null"), "")
    };
    let report = check(&["kubectl", "helm"]);
    assert_eq!(report.code, Some(1), "{}", report.stderr);
    for says in [
        "charts/web/templates/pod.yaml:5:12: deny",
        "prod/kustomization.yaml:",
        "spec.hostPID",
        "Judged 2 objects",
    ] {
        assert!(report.stdout.contains(says), "{}", report.stdout);
    }
    check(&[]).failed_with("install kustomize or kubectl").failed_with("install helm");
    write("base/web.yaml", "{apiVersion: v1, kind: Secret, stringData: {password: hunter2}}");
    let failed = check(&["kubectl", "helm"]).failed_with("`kubectl kustomize ./prod` failed");
    assert!(!failed.stderr.contains("hunter2"), "{}", failed.stderr);
}
