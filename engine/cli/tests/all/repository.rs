//! Files as people keep them: overlays, charts, environments and placeholders.

use crate::check::{POLICY, policy_with, whole_pod};
use crate::support::Folder;

fn namespace(labels: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {{{labels}}}}}}}"
    )
}

#[test]
fn patches_and_templates_are_no_objects_and_are_counted_as_not_rendered() {
    let folder = Folder::with(&[
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", &whole_pod("web", false)),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\npatches: [{path: patches/a.yaml}]\npatchesStrategicMerge: [./b.yaml]",
        ),
        ("prod/patches/a.yaml", &whole_pod("web", true)),
        ("prod/b.yaml", &whole_pod("web", true)),
        ("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
        ("chart/templates/web.yaml", "{{ if .Values.web }}\nkind: Pod\n"),
        (
            "release.yaml",
            "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}}",
        ),
    ]);
    let unrendered = "1 kustomization and 1 chart and 1 HelmRelease were not rendered";
    assert!(
        !folder.run("check .").ends(0, &["Judged 2 objects", unrendered]).stderr.contains("CRD")
    );
    folder
        .run("check . --strict")
        .ends(2, &[&format!("{unrendered}, which --strict does not allow")]);
    folder
        .run("check base prod/kustomization.yaml prod/patches/a.yaml")
        .ends(0, &["Judged 1 object "]);
    folder.run("check chart").ends(2, &["no Kubernetes object", "--render"]);
    folder.write("also/kustomization.yaml", "resources: [../prod/b.yaml]");
    folder.run("check .").ends(1, &["prod/b.yaml:6"]);
}

#[test]
fn rendering_hides_no_resource_of_a_component_that_nothing_builds() {
    let folder = Folder::with(&[
        (
            "debug/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [pod.yaml]}",
        ),
        ("debug/pod.yaml", &whole_pod("debug", true)),
    ]);
    folder.run("check . --render").ends(1, &["debug/pod.yaml:6"]);
}

#[test]
fn a_finding_in_helm_s_output_names_its_template_in_every_format() {
    let pulled = "Pulled: example.com/shop:1\nDigest: sha256:00\n";
    let part = |name: &str, is_bad| {
        format!("{pulled}---\n# Source: shop/templates/{name}.yaml\n{}", whole_pod(name, is_bad))
    };
    let output = part("good", false) + &part("bad", true) + "---\n" + &whole_pod("plain", true);
    let check = |format: &str| Folder::with(&[]).pipe(&output, &format!("check - -o {format}"));
    for format in ["text", "short", "github", "json", "sarif", "junit", "html"] {
        check(format).ends(1, &["shop/templates/bad.yaml"]);
    }
    check("text").ends(
        1,
        &["shop/templates/bad.yaml:6:12", "as rendered, in <stdin>:16", "--> <stdin>:29:12"],
    );
}

#[test]
fn each_environment_has_its_own_namespace_and_a_tie_is_judged_under_each() {
    let folder = Folder::with(&[
        (
            "policy.yaml",
            &POLICY.replace(
                "    resourceRules:",
                "    namespaceSelector: {matchLabels: {tier: prod}}\n    resourceRules:",
            ),
        ),
        ("envs/live/namespace.yaml", &namespace("tier: prod")),
        ("envs/live/apps/web.yaml", &whole_pod("live", true)),
        ("envs/test/namespace.yaml", &namespace("tier: test")),
        ("envs/test/apps/web.yaml", &whole_pod("test", true)),
    ]);
    let run = folder.run("check envs -p policy.yaml --strict");
    assert_eq!(run.ends(1, &["Pod default/live", " 1 denied"]).stderr, "");
    folder.write("envs/base/web.yaml", whole_pod("base", true));
    let tie = "judged under each: envs/live/namespace.yaml:1:1, envs/test/namespace.yaml:1:1";
    folder.run("check envs -p policy.yaml").ends(1, &["Pod default/base", tie]);
    folder.run("check envs -p policy.yaml --strict").ends(2, &["the verdicts rest on 1 guess"]);

    folder.write("input/namespace.yaml", namespace("team: a"));
    folder.write("input/web.yaml", whole_pod("web", true));
    folder
        .run("check input -p policy.yaml --state envs/live/namespace.yaml")
        .ends(1, &["Pod default/web"]);
}

#[test]
fn an_object_replaces_the_old_one_of_its_own_environment() {
    let folder = Folder::with(&[
        ("policy.yaml", &policy_with("object.spec == oldObject.spec")),
        ("main/live/web.yaml", &whole_pod("web", true)),
        ("main/test/web.yaml", &whole_pod("web", false)),
        ("branch/live/web.yaml", &whole_pod("web", true)),
        ("branch/test/web.yaml", &whole_pod("web", false)),
    ]);
    folder.run("check branch --old main -p policy.yaml").ends(0, &["2 allowed"]);
}

#[test]
fn an_undetermined_rule_leaves_the_run_incomplete_if_it_could_have_failed_it() {
    let folder =
        Folder::with(&[("apps/web.yaml", &whole_pod("web", true).replace("true", "${PID}"))]);
    let says = [
        "undetermined[host-namespaces]: the value of ${PID} on line 6 is not known",
        "0 allowed, 0 denied, 1 undetermined",
    ];
    folder.run("check apps --exit-zero").ends(2, &says);
    folder.run("check apps --pack pod-security/baseline:warn").ends(0, &[says[0]]);
    folder.run("check apps --pack pod-security/baseline:warn --fail-on warn").ends(2, &[says[0]]);
    folder.run("check apps -o json").ends(2, &[r#""undetermined": true"#]);
    folder.run("check apps --write-baseline known.json").ends(0, &["1 finding is in the baseline"]);
    folder.write("apps/web.yaml", whole_pod("web", true));
    folder.run("check apps --baseline known.json").ends(1, &["deny[host-namespaces]"]);
}
