//! What cosign signs with a key, in both of its formats.

use std::process::Command;

use super::*;

impl Images {
    /// The bundle that cosign has stored for an image.
    fn bundle(&self, digest: &str) -> Value {
        let referrer = &self.manifest(&tag_for(digest, ""))["manifests"][0];
        let manifest = self.manifest(referrer["digest"].as_str().unwrap());
        self.blob(&manifest["layers"][0]).parse().unwrap()
    }

    /// Gives `to` the signature of `from`, with `change` made to what is signed.
    fn copy_signature(
        &self,
        format: Format,
        from: &str,
        to: &str,
        change: impl Fn(String) -> String,
    ) {
        if format == Format::Bundle {
            let mut bundle = self.bundle(from);
            let payload = &mut bundle["dsseEnvelope"]["payload"];
            let text = String::from_utf8(STANDARD.decode(payload.as_str().unwrap()).unwrap());
            *payload = base64(change(text.unwrap())).into();
            return self.put_bundle(to, &bundle);
        }
        let mut manifest = self.manifest(&tag_for(from, ".sig"));
        let old = manifest["layers"][0].take();
        manifest["layers"][0] =
            self.put_blob(old["mediaType"].as_str().unwrap(), &change(self.blob(&old)));
        manifest["layers"][0]["annotations"] = old["annotations"].clone();
        self.put_manifest(&tag_for(to, ".sig"), &manifest);
    }
}

fn only_a_signature_of_the_image_itself_by_the_key_is_accepted(format: Format) {
    let images = Images::start(false);
    let policy = signed_by(images.attestor("release"));
    let signed = images.push_signed("signed", format);
    images.assert_allowed(&policy, "signed");
    images.assert_allowed(&policy, &signed);

    images.push("unsigned");
    images.assert_denied(&policy, "unsigned", "is unsigned");
    images.assert_denied(&policy, "absent", "is not in its registry");

    let other = images.push("other");
    images.sign_with("sign", "stranger", format, &other);
    images.assert_denied(&policy, "other", "is signed by another signer");
    images.sign_with("sign", "release", format, &other);
    images.assert_allowed(&policy, "other");

    images.copy_signature(format, &signed, &images.push("copied"), |same| same);
    images.assert_denied(&policy, "copied", "has a signature that was made for another image");

    let altered = images.push("altered");
    images.copy_signature(format, &signed, &altered, |text| {
        text.replace(&signed[7..], &altered[7..])
    });
    images.assert_denied(&policy, "altered", "its signature was altered");

    let attested = images.push("attested");
    images.attest("release", format, &attested, json!({}));
    images.assert_denied(&policy, "attested", "is unsigned");
    // Only the signed type counts, and not the place or the label that an attestation is stored under.
    match format {
        Format::Bundle => images.put_bundle(&attested, &images.bundle(&attested)),
        Format::Tag => {
            let mut manifest = images.manifest(&tag_for(&attested, ".att"));
            manifest["layers"][0]["annotations"].as_object_mut().unwrap().remove("predicateType");
            images.put_manifest(&tag_for(&attested, ".sig"), &manifest);
        }
    }
    images.assert_denied(&policy, "attested", "Images must be signed");

    images.put_manifest("signed", &images.manifest_of("moved", &[]));
    images.assert_denied(&policy, "signed", "is unsigned");
    images.assert_allowed(&policy, &signed);

    let logged = signed_by(json!({"key": {"data": images.key("release")}}));
    images.assert_denied(&logged, &signed, "has a signature with no entry in a transparency log");
}

#[test]
#[ignore = "needs cosign and a registry"]
fn under_a_tag_only_the_key_s_signature_of_the_image_is_accepted() {
    only_a_signature_of_the_image_itself_by_the_key_is_accepted(Format::Tag);
}

#[test]
#[ignore = "needs cosign and a registry"]
fn in_a_bundle_only_the_key_s_signature_of_the_image_is_accepted() {
    only_a_signature_of_the_image_itself_by_the_key_is_accepted(Format::Bundle);
}

#[test]
#[ignore = "needs cosign and a registry"]
fn an_attestation_s_payload_is_open_to_cel_once_it_is_verified() {
    let images = Images::start(false);
    let mut policy = signed_by(images.attestor("release"));
    policy["spec"]["attestations"] = json!([{"name": "scan", "intoto": {"type": SCAN}}]);
    policy["spec"]["validations"] = json!([{"message": "A clean scan is needed", "expression":
        "allImages.all(image, verifyAttestationSignatures(image, attestations.scan, [attestors.release]) > 0
           && extractPayload(image, attestations.scan).predicate.critical == 0)"}]);
    for format in FORMATS {
        let tag = |name| format!("{name}-{format:?}");
        for (name, key, critical) in
            [("clean", "release", 0), ("risky", "release", 2), ("other", "stranger", 0)]
        {
            images.attest(key, format, &images.push(&tag(name)), json!({"critical": critical}));
        }
        images.push_signed(&tag("signed"), format);
        images.assert_allowed(&policy, &tag("clean"));
        images.assert_denied(&policy, &tag("risky"), "A clean scan is needed");
        images.assert_denied(&policy, &tag("other"), "is attested by another signer");
        images.assert_denied(&policy, &tag("signed"), "has no attestation of the type");
    }
}

#[test]
#[ignore = "needs cosign and a registry"]
fn signed_annotations_are_compared() {
    let images = Images::start(false);
    for format in FORMATS {
        let digest = images.push(&format!("{format:?}"));
        images.sign_with("sign -a env=prod", "release", format, &digest);
        let wanting = |value| {
            let mut attestor = images.attestor("release");
            attestor["annotations"] = json!({"env": value});
            signed_by(attestor)
        };
        images.assert_allowed(&wanting("prod"), &digest);
        images.assert_denied(&wanting("test"), &digest, "without the required annotation env");
    }
}

#[test]
#[ignore = "needs cosign and a registry"]
fn each_kind_of_key_verifies_also_from_a_certificate() {
    let images = Images::start(false);
    let kinds = [
        ("p384", "ec -pkeyopt ec_paramgen_curve:P-384"),
        ("rsa", "rsa:2048"),
        ("ed25519", "ed25519"),
    ];
    for (name, kind) in kinds {
        let arguments = format!(
            "req -x509 -nodes -subj /CN=release -newkey {kind} -keyout key.pem -out cert.pem"
        );
        run(Command::new("openssl").args(arguments.split(' ')).current_dir(images.folder()), "")
            .succeeded();
        images
            .cosign(&format!("import-key-pair --key=key.pem --output-key-prefix={name}"))
            .succeeded();
        let pem = std::fs::read_to_string(images.folder().join("cert.pem")).unwrap();
        let certificate =
            json!({"certificate": {"cert": {"value": pem}}, "ctlog": {"insecureIgnoreTlog": true}});
        for format in FORMATS {
            let digest = images.push(&format!("{name}-{format:?}"));
            images.sign_with("sign", name, format, &digest);
            assert_eq!(
                images.verdict(&signed_by(images.attestor(name)), &digest, &[]),
                "",
                "{name} {format:?}"
            );
            images.assert_allowed(&signed_by(certificate.clone()), &digest);
            images.assert_denied(&signed_by(images.attestor("release")), &digest, "another signer");
        }
    }
}

#[test]
#[ignore = "needs cosign and a registry"]
fn kyverno_s_policies_and_their_conversions_verify_the_same() {
    let images = Images::start(false);
    let mut image_policy = signed_by(images.attestor("release"));
    image_policy["apiVersion"] = "policies.kyverno.io/v1".into();
    image_policy["kind"] = "ImageValidatingPolicy".into();
    image_policy["spec"]["validations"][0]["expression"] =
        "images.containers.map(image, verifyImageSignatures(image, [attestors.release])).all(e, e > 0)".into();
    let keys = json!({"publicKeys": images.key("release"), "rekor": {"ignoreTlog": true}});
    let item = json!({"imageReferences": ["*"], "failureAction": "Enforce", "attestors": [{"entries": [{"keys": keys}]}]});
    let rule = json!({"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, "verifyImages": [item]});
    let cluster_policy = json!({
        "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "signed"}, "spec": {"rules": [rule]},
    });
    images.push_signed("signed", Format::Tag);
    images.push("unsigned");
    for policy in [image_policy, cluster_policy] {
        images.assert_allowed(&policy, "signed");
        images.assert_denied(&policy, "unsigned", "is unsigned");
        images.write(
            "converted.yaml",
            images.celgate(&["convert", "policy.json"], "").succeeded().stdout,
        );
        let converted = images.celgate(&["eval", "object", "--object=converted.yaml"], "").json();
        assert_eq!(converted["apiVersion"], "celgate.dev/v1");
        images.assert_allowed(&converted, "signed");
        images.assert_denied(&converted, "unsigned", "is unsigned");
    }
}

#[test]
#[ignore = "needs cosign and a registry"]
fn signatures_may_be_stored_apart_from_their_image() {
    let (images, apart) = (Images::start(false), Images::start(false));
    let digest = images.push("v1");
    apart.push("v1");
    apart.sign_with("sign --attachment-tag-prefix=team-", "release", Format::Tag, &digest);
    let mut attestor = apart.attestor("release");
    images.assert_denied(&signed_by(attestor.clone()), "v1", "is unsigned");
    attestor["source"] =
        json!({"repository": format!("{}/app", apart.registry.address), "tagPrefix": "team-"});
    let policy = signed_by(attestor);
    assert!(
        images
            .verdict(&policy, "v1", &[])
            .contains("is not among the hosts that --allow-host lists")
    );
    assert_eq!(images.verdict(&policy, "v1", &["--allow-host", &apart.registry.address]), "");
}
