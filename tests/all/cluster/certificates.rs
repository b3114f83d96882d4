//! Certificates and the election, between real replicas and a real API server.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::REGISTRATION;
use super::chart::{BASELINE, await_enforcement, pod};
use crate::support::{ControlPlane, Release, Replica, eventually, run};

fn bundle(release: &Release<'_>) -> Value {
    let mut registration = release.get(REGISTRATION);
    registration["webhooks"][0]["clientConfig"]["caBundle"].take()
}

fn secret(release: &Release<'_>, name: &str) -> Value {
    release.get(&format!("secret/{name}"))["data"].take()
}

fn loads(replica: &Replica) -> usize {
    replica.log().matches("certificate loaded").count()
}

/// Asks for a good Pod and a bad one, again and again.
fn judge_until(plane: &ControlPlane, what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || {
        let held = holds();
        plane.dry_run(&pod("default", false)).succeeded();
        plane.dry_run(&pod("default", true)).failed_with("denied the request");
        held
    });
}

/// Writes `NAME.crt` and `NAME.key`: a certificate that is its own CA, unless `more` names one.
fn make_certificate(folder: &Path, name: &str, more: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
         -keyout {name}.key -out {name}.crt {more}"
    );
    run(Command::new("openssl").current_dir(folder).args(arguments.split_whitespace()), "")
        .succeeded();
}

#[test]
#[ignore = "needs a control plane"]
fn a_damaged_secret_is_repaired_with_a_new_key_and_no_request_fails() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, BASELINE);
    let replicas = [release.start_replica(), release.start_replica()];
    await_enforcement(&plane);
    let before = secret(&release, "celgate-tls");
    assert_eq!(bundle(&release), before["ca.crt"]);

    let emptied = r#"--patch={"data": null}"#;
    release.kubectl(&["patch", "secret", "celgate-tls", "--type=merge", emptied]).succeeded();
    judge_until(&plane, "only the new CA is trusted", || {
        let now = secret(&release, "celgate-tls");
        now["tls.key"] != before["tls.key"] && bundle(&release) == now["ca.crt"]
    });
    assert_eq!(replicas.each_ref().map(loads), [2, 2]);
    let key = before["tls.key"].as_str().unwrap();
    assert!(replicas.iter().all(|it| !it.log().contains(key) && !it.log().contains("PRIVATE")));
}

#[test]
#[ignore = "needs a control plane"]
fn a_user_s_secret_is_awaited_followed_and_never_written() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, &format!("{BASELINE}tls: {{existingSecret: mine}}"));
    let replica = release.spawn_replica(&[]);
    replica.await_line("it does not exist");
    assert!(!replica.is_ready());

    let store = |certificate: &str, key: &str| {
        let read = |file: String| fs::read_to_string(plane.folder().join(file)).unwrap();
        let (certificate, key) = (read(format!("{certificate}.crt")), read(format!("{key}.key")));
        let data = json!({"tls.crt": certificate, "tls.key": key, "ca.crt": certificate});
        let metadata = json!({"name": "mine", "namespace": "celgate"});
        let whole =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data});
        plane.apply(&whole.to_string()).succeeded();
        secret(&release, "mine")
    };
    for name in ["first", "second"] {
        let names = "-addext subjectAltName=DNS:celgate.celgate.svc,IP:127.0.0.1";
        make_certificate(plane.folder(), name, names);
    }
    store("first", "first");
    await_enforcement(&plane);

    let mismatched = store("second", "first");
    judge_until(&plane, "it is noticed", || replica.log().contains("is not the key of tls.crt"));
    assert_eq!(secret(&release, "mine"), mismatched);

    let second = store("second", "second");
    judge_until(&plane, "only the new CA is trusted", || bundle(&release) == second["ca.crt"]);
    assert_eq!(loads(&replica), 2);
}

#[test]
#[ignore = "needs a control plane"]
fn the_api_server_gets_in_with_its_client_certificate_and_not_with_another() {
    let files = TempDir::new().unwrap();
    let path = |name: &str| files.path().join(name).display().to_string();
    make_certificate(files.path(), "ca", "");
    make_certificate(files.path(), "other", "");
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    make_certificate(files.path(), "client", signed);
    let user = json!({"client-certificate": path("client.crt"), "client-key": path("client.key")});
    let users =
        json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": "*", "user": user}]});
    let admission = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "ValidatingAdmissionWebhook", "configuration": {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "WebhookAdmissionConfiguration",
            "kubeConfigFile": path("users.json"),
        }}],
    });
    fs::write(path("users.json"), users.to_string()).unwrap();
    fs::write(path("admission.json"), admission.to_string()).unwrap();

    let flag = format!("--admission-control-config-file={}", path("admission.json"));
    let plane = ControlPlane::start(&[&flag]);
    let values = format!("{BASELINE}tls: {{clientCA: {{configMap: clients}}}}");
    let release = Release::install(&plane, &values);
    let start_trusting = |ca: &str| {
        release.kubectl(&["delete", "configmap", "clients", "--ignore-not-found"]).succeeded();
        let file = format!("--from-file=ca.crt={}", path(ca));
        release.kubectl(&["create", "configmap", "clients", &file]).succeeded();
        release.start_replica()
    };
    let replica = start_trusting("ca.crt");
    await_enforcement(&plane);
    plane.dry_run(&pod("default", false)).succeeded();

    drop(replica);
    let replica = start_trusting("other.crt");
    plane.dry_run(&pod("default", false)).failed_with("failed calling webhook");
    assert!(replica.await_line("TLS handshake failed").contains("UnknownIssuer"));
}

#[test]
#[ignore = "needs a control plane"]
fn a_leader_that_cannot_renew_steps_down_and_one_that_stops_gives_the_lease_up() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let holder = || release.get("lease/celgate")["spec"]["holderIdentity"].take();
    let mut first = release.start_replica();
    let mut second = release.start_replica();
    assert!(first.leads() && !second.leads());

    first.signal("TERM");
    assert_eq!(first.exit_code(), Some(0));
    eventually("the other leads", || second.leads());

    let binding = release.get("rolebinding/celgate");
    release.kubectl(&["delete", "rolebinding/celgate"]).succeeded();
    eventually("it steps down", || !second.leads());
    plane.apply(&binding.to_string()).succeeded();
    eventually("it leads again", || second.leads());

    assert!(holder().is_string());
    second.signal("TERM");
    assert_eq!(second.exit_code(), Some(0));
    assert_eq!(holder(), Value::Null);
}
