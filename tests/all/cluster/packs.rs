//! The built-in packs, enforced through the chart.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::chart_values::MANY_VALUES;
use super::{apply, kubectl};
use crate::support::{ControlPlane, Finished, Release, celgate, eventually, helm, run};

const TESTKUBE: &str = "testworkflows.testkube.io";
const TENANT: &str = "system:serviceaccount:app-web-shop-cicd:pipeline-runner";
const REFUSAL: &str =
    "only to the Secret web-shop-app-secrets; use it in place of mail-app-secrets";

/// Serves a kind whose `spec` may hold anything.
fn define(plane: &ControlPlane, group: &str, kind: &str) {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    define_as(plane, group, kind, &anything);
}

/// Serves a kind, and lets everybody write it.
pub(super) fn define_as(plane: &ControlPlane, group: &str, kind: &str, schema: &Value) {
    let plural = format!("{}s", kind.to_lowercase());
    let name = format!("{plural}.{group}");
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
            ],
        },
    });
    apply(plane, &definition).succeeded();
    kubectl(plane, &format!("wait --for=condition=Established --timeout=60s crd/{name}"));
    kubectl(plane, &format!("create role {plural} --verb=get,create,patch --resource={name}"));
    let everybody = "--group=system:authenticated";
    kubectl(plane, &format!("create rolebinding {plural} --role={plural} {everybody}"));
}

fn reading(group: &str, kind: &str, name: &str, secret: &str) -> Value {
    let env = json!([{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": secret, "key": "a"}}}]);
    json!({
        "apiVersion": format!("{group}/v1"),
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"steps": [{"steps": [{"run": {"env": env}}]}]},
    })
}

fn send(plane: &ControlPlane, user: &str, command: &str, object: &Value) -> Finished {
    let arguments = Vec::from_iter(command.split(' ').chain(["--as", user, "--filename=-"]));
    plane.kubectl(&arguments, &object.to_string())
}

#[track_caller]
fn await_refusal(plane: &ControlPlane, object: &Value, reason: &str) {
    eventually(&format!("the tenant is told {reason:?}"), || {
        send(plane, TENANT, "create --dry-run=server", object).stderr.contains(reason)
    });
}

#[test]
#[ignore = "needs a control plane"]
fn a_tenant_can_name_only_its_own_secret() {
    let plane = ControlPlane::start(&[]);
    let kinds = ["TestWorkflow", "TestWorkflowTemplate"];
    kinds.iter().for_each(|kind| define(&plane, TESTKUBE, kind));
    let release = Release::install(&plane, "packs: [tenant-secrets]");
    let _replica = release.start_replica();

    for kind in kinds {
        let foreign = |name| reading(TESTKUBE, kind, name, "mail-app-secrets");
        await_refusal(&plane, &foreign("shop"), REFUSAL);
        send(&plane, TENANT, "create", &foreign("shop")).failed_with(REFUSAL);

        let own = reading(TESTKUBE, kind, "shop", "web-shop-app-secrets");
        send(&plane, TENANT, "apply", &own).succeeded();
        for update in ["apply", "apply --server-side --force-conflicts"] {
            send(&plane, TENANT, update, &foreign("shop")).failed_with(REFUSAL);
        }
        let volume =
            r#"{"spec":{"pod":{"volumes":[{"secret":{"secretName":"mail-app-secrets"}}]}}}"#;
        send(&plane, TENANT, &format!("patch --type=merge --patch={volume}"), &own)
            .failed_with(REFUSAL);
        let stored = kubectl(&plane, &format!("get {kind}/shop --output=json")).json();
        assert_eq!(stored["spec"], own["spec"]);

        for (name, user) in [
            ("owner", "system:serviceaccount:infra-mail-cicd:pipeline-runner"),
            ("person", "admin@example.com"),
            ("other-account", "system:serviceaccount:app-web-shop-cicd:default"),
        ] {
            send(&plane, user, "create", &foreign(name)).succeeded();
        }
    }
}

#[test]
#[ignore = "needs a control plane"]
fn the_documented_values_point_a_pack_at_another_resource() {
    let page = include_str!("../../../docs/packs.md");
    let values = page.split("```yaml").find(|block| block.starts_with("\npacks:")).unwrap();
    let plane = ControlPlane::start(&[]);
    define(&plane, "example.com", "Pipeline");
    let release = Release::install(&plane, values.split_once("```").unwrap().0);
    let _replica = release.start_replica();

    let pipeline = |secret| reading("example.com", "Pipeline", "shop", secret);
    await_refusal(&plane, &pipeline("mail-keys"), "only to the Secret web-shop-keys");
    send(&plane, TENANT, "create", &pipeline("web-shop-keys")).succeeded();
}

#[test]
#[ignore = "needs a control plane"]
fn least_privilege_binds_administrators_and_spares_the_control_plane() {
    let plane = ControlPlane::start(&[]);
    let values = "
packs: [least-privilege, operator-workloads]
lookups: [{apiGroups: [''], resources: [serviceaccounts]}]";
    let release = Release::install(&plane, values);
    let _replica = release.start_replica();
    let attempt = |command: &str| plane.kubectl(&Vec::from_iter(command.split(' ')), "");

    let wildcard = "create clusterrole all --verb=* --resource=pods --dry-run=server";
    eventually("a wildcard is refused", || attempt(wildcard).stderr.contains("name the verbs"));
    attempt(&format!("{wildcard} --as=system:apiserver --as-group=system:masters")).succeeded();

    let binding = "create clusterrolebinding ci --serviceaccount=default:ci --clusterrole";
    attempt(&format!("{binding}=cluster-admin")).failed_with("must not have cluster-admin");
    let warned = attempt(&format!("{binding}=view")).succeeded();
    assert!(warned.stderr.contains("there is no service account default/ci"), "{warned:?}");

    attempt("create secret generic a-auth-signing").failed_with("choose another");

    define(&plane, "example.com", "Pipeline");
    let stop = r#"[{"op":"replace","path":"/spec/versions/0/served","value":false}]"#;
    attempt(&format!("patch crd pipelines.example.com --type=json --patch={stop}"))
        .failed_with("objects may still be stored as v1");

    // The chart's own roles now pass through the pack.
    release.upgrade(&format!("{values}\nkyvernoPolicies: true"));
}

#[test]
#[ignore = "needs helm"]
fn the_chart_passes_least_privilege_as_a_controller() {
    // The wildcards are those for Gatekeeper's constraints, and for their status.
    for (values, wildcards) in [("", &[][..]), (MANY_VALUES, &["*", "*/status"])] {
        let arguments = ["template", "celgate", "deploy/chart", "--values=-"];
        let chart = helm(TempDir::new().unwrap().path(), &arguments, values).succeeded().stdout;
        let arguments = ["check", "-", "--pack=least-privilege", "--output=json", "--exit-zero"];
        let report = run(celgate().args(arguments), &chart).succeeded().json();
        let results = report["results"].as_array().unwrap();
        let failed = Vec::from_iter(results.iter().filter(|result| result["outcome"] != "pass"));
        assert!(failed.iter().all(|result| result["policy"] == "rbac-wildcards"), "{report}");
        let fields = failed.iter().flat_map(|result| result["fields"].as_array().unwrap());
        assert_eq!(Vec::from_iter(fields.map(|it| it["value"].as_str().unwrap())), wildcards);

        let judged_by =
            |policy: &str| results.iter().filter(|result| result["policy"] == policy).count();
        assert!(judged_by("rbac-controller") >= 3);
        assert_eq!(
            judged_by("rbac-controller"),
            judged_by("rbac-wildcards"),
            "a role has no profile"
        );
    }
}
