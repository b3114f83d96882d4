//! Images' signatures in a cluster.

use super::*;
use crate::support::images::{Format, Images, pod_with, signed_by};
use crate::support::{Release, celgate, run};

#[test]
#[ignore = "needs a control plane, cosign and a registry"]
fn a_pod_is_stored_with_its_tag_pinned_and_an_unsigned_image_is_denied_wherever_it_stands() {
    let (plane, images) = (ControlPlane::start(&[]), Images::start(true));
    let digest = images.push_signed("signed", Format::Bundle);
    images.push("unsigned");
    let [signed, unsigned] = ["signed", "unsigned"].map(|tag| images.named(tag));
    let values = json!({
        "allowHosts": [&images.registry.address], "registrySecrets": ["pull"],
        "kyvernoPolicies": true, "crds": {"kyverno": true},
    });
    let release = Release::install(&plane, &values.to_string());
    let _replica = release.start_replica();
    apply(&plane, &images.secret("celgate", "pull")).succeeded();
    apply(&plane, &pod_with("old", std::slice::from_ref(&unsigned))).succeeded();

    let mut policy = signed_by(images.attestor("release"));
    policy["spec"]["credentials"] = json!({"secrets": ["pull"]});
    let mut with_kms = policy.clone();
    with_kms["spec"]["attestors"][0]["cosign"] = json!({"key": {"kms": "awskms:///release"}});
    apply(&plane, &with_kms).failed_with("celgate reaches no KMS");
    apply(&plane, &policy).succeeded();
    await_reason(&plane, "validatingpolicies.celgate.dev/signed", "InForce");
    let pinned = format!("{signed}@{digest}");
    let web = pod_with("web", std::slice::from_ref(&signed));
    let await_pinned = || {
        eventually("a tag is pinned", || plane.dry_run(&web.to_string()).stdout.contains(&pinned));
        let other = pod_with("other", &[signed.clone(), unsigned.clone()]).to_string();
        eventually("an unsigned image is denied", || {
            plane.dry_run(&other).stderr.contains("is unsigned")
        });
        plane.dry_run(&other).failed_with("spec.containers[1].image");
    };
    await_pinned();
    apply(&plane, &web).succeeded();
    let stored = |object: &str| {
        kubectl(&plane, &format!("get {object} --output=json")).json()["spec"].take()
    };
    assert_eq!(stored("pod/web")["containers"][0]["image"], pinned);

    let refused = |command: String, field| {
        plane
            .kubectl(&Vec::from_iter(command.split(' ')), "")
            .failed_with("is unsigned")
            .failed_with(field);
    };
    refused(
        format!("debug web --image={unsigned} --profile=baseline"),
        "spec.ephemeralContainers[0].image",
    );
    refused(format!("set image pod/web c0={unsigned}"), "spec.containers[0].image");
    refused(
        format!("create deployment bad --image={unsigned}"),
        "spec.template.spec.containers[0].image",
    );
    kubectl(&plane, &format!("debug web --image={signed} --profile=baseline"));
    assert_eq!(stored("pod/web")["ephemeralContainers"][0]["image"], pinned);
    kubectl(&plane, &format!("create deployment good --image={signed}"));
    assert_eq!(stored("deployment/good")["template"]["spec"]["containers"][0]["image"], pinned);

    let mut audit = celgate();
    audit.args([
        "audit",
        "--output=json",
        "--namespace=default",
        "--allow-host",
        &images.registry.address,
        "--kubeconfig",
    ]);
    let audited = run(audit.arg(plane.folder().join("kubeconfig")), "").json();
    let failed = audited["results"].as_array().unwrap().iter().filter(|it| it["outcome"] != "pass");
    assert_eq!(Vec::from_iter(failed.map(|it| &it["resource"]["name"])), ["old"], "{audited}");

    kubectl(&plane, "delete validatingpolicies.celgate.dev/signed");
    kubectl(&plane, "delete pod/web");
    eventually("nothing is pinned", || {
        plane.dry_run(&web.to_string()).json()["spec"]["containers"][0]["image"] == signed
    });
    policy["apiVersion"] = "policies.kyverno.io/v1".into();
    policy["kind"] = "ImageValidatingPolicy".into();
    policy["spec"]["validations"][0]["expression"] =
        "images.containers.all(image, verifyImageSignatures(image, [attestors.release]) > 0)"
            .into();
    apply(&plane, &policy).succeeded();
    await_reason(&plane, "ivpol/signed", "InForce");
    await_pinned();

    apply(&plane, &web).succeeded();
    // From here on the registry refuses every request.
    kubectl(&plane, "delete secret/pull --namespace=celgate");
    kubectl(&plane, "label pod/old pod/web checked=yes");
    apply(&plane, &web).succeeded();
    plane.dry_run(&pod_with("new", &[signed]).to_string()).failed_with("no answer for the image");
}
