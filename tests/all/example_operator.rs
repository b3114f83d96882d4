//! `examples/operator`, against a real API server.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::plugins::documents;
use crate::support::{ControlPlane, KillOnDrop, eventually, root};

/// `cargo test --workspace` builds the examples beside the folder of this test's own binary.
fn program() -> PathBuf {
    let program =
        std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/operator");
    assert!(program.exists(), "run `cargo test --workspace --no-run` first");
    program
}

/// The example's policies, and one for the Pod "shopper" whose plugin wants the Namespace "shop".
fn policies_with_a_plugin(folder: &Path) -> PathBuf {
    let module = root().join("engine/wasm/tests/guests/v1.wasm");
    let plugin = json!({"source": module, "lookups": [{"apiVersion": "v1", "kind": "Namespace"}]});
    let with_plugin = documents(
        plugin,
        json!({
            "matchConditions": [{"name": "named", "expression": "object.metadata.name == 'shopper'"}],
            "validations": [{"plugin": {"name": "tested"}}],
        }),
    );
    let own = fs::read_to_string(root().join("examples/operator/policies.yaml")).unwrap();
    fs::write(folder.join("policies.yaml"), own + &with_plugin).unwrap();
    folder.join("policies.yaml")
}

fn pod(team: &str) -> String {
    let metadata = json!({"name": "web", "labels": {"team": team}});
    let spec = json!({"containers": [{"name": "app", "image": "nginx"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string()
}

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn it_judges_its_own_pods_and_answers_the_api_server() {
    let plane = ControlPlane::start(&[]);
    let kubectl =
        |command: &str| plane.kubectl(&Vec::from_iter(command.split(' ')), "").succeeded();
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(plane.folder().join("example.crt"), certified.cert.pem()).unwrap();
    fs::write(plane.folder().join("example.key"), certified.signing_key.serialize_pem()).unwrap();
    let mut operator = Command::new(program());
    operator
        .current_dir(plane.folder())
        .env("KUBECONFIG", plane.folder().join("kubeconfig"))
        .env("NO_PROXY", "127.0.0.1");
    operator.env("CELGATE_CACHE_DIR", plane.folder().join("cache"));
    operator.arg(policies_with_a_plugin(plane.folder()));
    operator.args(["example.crt", "example.key", "127.0.0.1:0"]).stdout(Stdio::piped());
    let mut operator = KillOnDrop(operator.spawn().unwrap());
    let announcement =
        BufReader::new(operator.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let url = announcement.strip_prefix("listening on ").unwrap();

    let decision_for = |team: &str| {
        let metadata = json!({"name": team, "labels": {"example.com/worker": ""}});
        let data = json!({"team": team, "image": "worker:1"});
        let worker =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        plane.apply(&worker.to_string()).succeeded();
        let mut decision = Value::Null;
        eventually("the worker has its decision", || {
            let mut stored = kubectl(&format!("get configmap/{team} --output=json")).json();
            decision = stored["metadata"]["annotations"]["example.com/decision"].take();
            decision.is_string()
        });
        serde_json::from_str::<Value>(decision.as_str().unwrap()).unwrap()
    };
    assert_eq!(decision_for("search")["changes"][0]["path"], "spec.automountServiceAccountToken");
    let stored = kubectl("get pod/search --output=json").json();
    assert_eq!(stored["spec"]["automountServiceAccountToken"], false);
    let denied = decision_for("nobody");
    assert_eq!(denied["results"][1]["fields"][0]["path"], "metadata.labels.team", "{denied}");
    assert_eq!(kubectl("get pods --output=name").stdout, "pod/search\n");

    for (kind, path) in [("Mutating", "mutate"), ("Validating", "validate")] {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
        let client = json!({"url": format!("{url}/admission/{path}"), "caBundle": BASE64_STANDARD.encode(certified.cert.pem())});
        let webhook = json!({
            "name": "pods.example.com", "clientConfig": client, "rules": [rule],
            "admissionReviewVersions": ["v1"], "sideEffects": "None",
        });
        let registration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": "example"}, "webhooks": [webhook],
        });
        plane.apply(&registration.to_string()).succeeded();
    }
    eventually("a Pod of no team is denied", || {
        plane.dry_run(&pod("nobody")).stderr.contains("must name a team")
    });
    plane.apply(&pod("search")).succeeded();
    assert_eq!(
        kubectl("get pod/web --output=json").json()["spec"]["automountServiceAccountToken"],
        false
    );
    plane.apply(&pod("search").replace("web", "shopper")).failed_with("there is no shop");
    kubectl("delete pod/web");
    kubectl("label namespace/default frozen=yes");
    plane.apply(&pod("search")).failed_with("the namespace is frozen");
}
