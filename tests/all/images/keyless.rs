//! Keyless signatures, and entries in a transparency log.

use std::fs;
use std::process::Command;

use super::sigstore::{SIGNATURE, SIGNED_AT, Signer, Sigstore, new_key};
use super::*;

const SUBJECT: &str = "https://ci.example/acme/app/release.yaml@refs/heads/main";
const ISSUER: &str = "https://tokens.ci.example";
const OWN_ROOT: &[&str] = &["--trusted-root=root.json"];

fn keyless(identity: Value) -> Value {
    json!({"keyless": {"identities": [identity]}})
}

fn release() -> Value {
    keyless(json!({"subject": SUBJECT, "issuer": ISSUER}))
}

fn start() -> (Images, Sigstore) {
    let (images, sigstore) = (Images::start(false), Sigstore::new());
    images.write("root.json", sigstore.trusted_root());
    (images, sigstore)
}

/// Pushes an image with one signature. `change` gets the JSON that holds its log entry.
fn push(
    images: &Images,
    (sigstore, signer): (&Sigstore, &Signer),
    format: Format,
    change: impl Fn(&mut Value),
) -> String {
    let digest = images.push(&fastrand::u64(..).to_string());
    if format == Format::Bundle {
        let mut bundle = sigstore.bundle(signer, &digest, SIGNATURE);
        change(&mut bundle["verificationMaterial"]["tlogEntries"]);
        images.put_bundle(&digest, &bundle);
    } else {
        let mut layer = sigstore.layer(images, signer, &digest, SIGNATURE);
        change(&mut layer["annotations"]["dev.sigstore.cosign/bundle"]);
        images.put_manifest(&tag_for(&digest, ".sig"), &images.manifest_of("", &[layer]));
    }
    digest
}

fn remove_entry(entry: &mut Value) {
    *entry = if entry.is_array() { json!([]) } else { json!("") };
}

#[track_caller]
fn assert_refused(images: &Images, attestor: Value, digest: &str, reason: &str) {
    let said = images.verdict(&signed_by(attestor), digest, OWN_ROOT);
    assert!(said.starts_with("fail spec.containers[0].image ") && said.contains(reason), "{said}");
}

#[test]
#[ignore = "needs cosign and a registry"]
fn both_subject_and_issuer_must_match() {
    let (images, sigstore) = start();
    for (format, subject) in FORMATS.into_iter().zip(["release@acme.example", SUBJECT]) {
        let digest =
            push(&images, (&sigstore, &sigstore.signer(subject, ISSUER, true)), format, |_| {});
        let identity =
            format!("--certificate-identity={subject} --certificate-oidc-issuer={ISSUER}");
        let (is_bundle, image) = (format == Format::Bundle, images.named(&digest));
        images
            .cosign(&format!(
                "verify {} {identity} --new-bundle-format={is_bundle} {image}",
                OWN_ROOT[0]
            ))
            .succeeded();

        let mut exact = keyless(json!({"subject": subject, "issuer": ISSUER}));
        exact["keyless"]["additionalExtensions"] = json!({"githubWorkflowRepository": "acme/app"});
        for attestor in [
            exact.clone(),
            keyless(json!({"subjectRegExp": "acme", "issuerRegExp": "^https://tokens"})),
        ] {
            assert_eq!(images.verdict(&signed_by(attestor), &digest, OWN_ROOT), "");
        }
        let other = format!("is signed by another signer: {subject} from {ISSUER}");
        let [wrong_issuer, wrong_subject] = [
            json!({"subject": subject, "issuer": "https://other.example"}),
            json!({"subject": "a@b.example", "issuer": ISSUER}),
        ];
        assert_refused(&images, keyless(wrong_issuer.clone()), &digest, &other);
        assert_refused(&images, keyless(wrong_subject.clone()), &digest, &other);
        assert_refused(
            &images,
            json!({"keyless": {"identities": [wrong_issuer, wrong_subject]}}),
            &digest,
            &other,
        );
        // The built-in root knows neither this authority nor this log.
        images.assert_denied(&signed_by(exact.clone()), &digest, "does not verify");
        exact["keyless"]["additionalExtensions"]["githubWorkflowRepository"] = "acme/fork".into();
        assert_refused(
            &images,
            exact,
            &digest,
            "without the required extension githubWorkflowRepository",
        );
    }
}

#[test]
#[ignore = "needs a registry"]
fn each_piece_of_evidence_is_verified() {
    let (images, mut sigstore) = start();
    let (signer, stranger) = (sigstore.signer(SUBJECT, ISSUER, true), Sigstore::new());
    for format in FORMATS {
        let refused = |digest: String, reason| assert_refused(&images, release(), &digest, reason);
        refused(
            push(&images, (&sigstore, &signer), format, remove_entry),
            "no entry in a transparency log",
        );
        refused(push(&images, (&stranger, &signer), format, |_| {}), "log");
        refused(
            push(&images, (&sigstore, &stranger.signer(SUBJECT, ISSUER, true)), format, |_| {}),
            "certificate",
        );

        let of_another_image = |entry: &mut Value| {
            let other = digest("another image");
            *entry = match format {
                Format::Bundle => sigstore.bundle(&signer, &other, SIGNATURE)["verificationMaterial"]["tlogEntries"].take(),
                Format::Tag => sigstore.layer(&images, &signer, &other, SIGNATURE)["annotations"]["dev.sigstore.cosign/bundle"].take(),
            };
        };
        refused(push(&images, (&sigstore, &signer), format, of_another_image), "does not verify");

        // Anyone can copy a certificate, but not its key.
        let impostor = Signer { key: new_key(), ..sigstore.signer(SUBJECT, ISSUER, true) };
        refused(push(&images, (&sigstore, &impostor), format, |_| {}), "does not verify");

        let without_sct =
            push(&images, (&sigstore, &sigstore.signer(SUBJECT, ISSUER, false)), format, |_| {});
        let mut lenient = release();
        lenient["ctlog"] = json!({"insecureIgnoreSCT": true});
        assert_eq!(images.verdict(&signed_by(lenient), &without_sct, OWN_ROOT), "");
        refused(without_sct, "has no signed certificate timestamp");

        sigstore.time += 24 * 60 * 60;
        refused(push(&images, (&sigstore, &signer), format, |_| {}), "does not verify");
        sigstore.time = SIGNED_AT;
    }
}

#[test]
#[ignore = "needs a registry"]
fn an_attestor_may_bring_its_own_root_or_parts_of_one() {
    let (images, sigstore) = start();
    let digest =
        push(&images, (&sigstore, &sigstore.signer(SUBJECT, ISSUER, true)), Format::Bundle, |_| {});
    let (mut whole, mut parts) = (release(), release());
    whole["trustedRoot"] = json!({"value": sigstore.trusted_root().to_string()});
    images.assert_allowed(&signed_by(whole), &digest);
    parts["keyless"]["roots"] = sigstore.authority.pem().into();
    parts["ctlog"] = json!({"rekorPubKey": sigstore.log.public_key_pem(), "ctLogPubKey": sigstore.ct_log.public_key_pem()});
    images.assert_allowed(&signed_by(parts.clone()), &digest);
    parts["keyless"]["roots"] = Sigstore::new().authority.pem().into();
    assert_refused(&images, parts, &digest, "does not verify");

    images
        .write("root.json", format!("\u{feff}{:#}", sigstore.trusted_root()).replace('\n', "\r\n"));
    assert_eq!(images.verdict(&signed_by(release()), &digest, OWN_ROOT), "");
    images.write("root.json", format!("{0}\n{0}", sigstore.trusted_root()));
    images.celgate(&["eval", "1", OWN_ROOT[0]], "").failed_with("it holds 2 documents");
    images.write("root.json", "{\n\"tlogs\": [");
    images
        .celgate(&["check", "-", "--policy=policy.json", OWN_ROOT[0]], "")
        .failed_with("cannot use root.json as the trusted root: root.json:2");
}

#[test]
#[ignore = "needs a registry"]
fn a_key_s_signature_and_an_attestation_are_found_in_the_log_too() {
    let (images, sigstore) = start();
    let keyed = Signer { key: new_key(), certificate: None };
    let by_key = json!({"key": {"data": keyed.key.public_key_pem()}});
    for format in FORMATS {
        let logged = push(&images, (&sigstore, &keyed), format, |_| {});
        assert_eq!(images.verdict(&signed_by(by_key.clone()), &logged, OWN_ROOT), "");
        assert_refused(&images, release(), &logged, "is signed by another signer");
        assert_refused(
            &images,
            by_key.clone(),
            &push(&images, (&Sigstore::new(), &keyed), format, |_| {}),
            "does not verify",
        );

        let (digest, signer) =
            (images.push(&format!("{format:?}")), sigstore.signer(SUBJECT, ISSUER, true));
        if format == Format::Bundle {
            images.put_bundle(&digest, &sigstore.bundle(&signer, &digest, SCAN));
        } else {
            let layer = sigstore.layer(&images, &signer, &digest, SCAN);
            images.put_manifest(&tag_for(&digest, ".att"), &images.manifest_of("", &[layer]));
        }
        let mut policy = signed_by(release());
        policy["spec"]["attestations"] = json!([{"name": "scan", "intoto": {"type": SCAN}}]);
        policy["spec"]["validations"][0]["expression"] =
            "allImages.all(image, verifyAttestationSignatures(image, attestations.scan, [attestors.release]) > 0)".into();
        assert_eq!(images.verdict(&policy, &digest, OWN_ROOT), "");
        assert_refused(&images, release(), &digest, "is unsigned");
    }
}

#[test]
#[ignore = "needs openssl and a registry"]
fn without_a_log_a_certificate_needs_a_signed_timestamp() {
    let (images, sigstore) = start();
    let openssl = |arguments: &str| {
        run(
            Command::new("openssl").args(arguments.split_whitespace()).current_dir(images.folder()),
            "",
        )
        .succeeded();
    };
    let read = |name| fs::read(images.folder().join(name)).unwrap();
    let digest = images.push("v1");
    let mut bundle =
        sigstore.bundle(&sigstore.signer_until(2100, SUBJECT, ISSUER, true), &digest, SIGNATURE);
    bundle["verificationMaterial"]["tlogEntries"] = json!([]);
    images.put_bundle(&digest, &bundle);
    let mut attestor = release();
    attestor["ctlog"] = json!({"insecureIgnoreTlog": true});
    assert_refused(&images, attestor.clone(), &digest, "timestamp");

    let signature =
        STANDARD.decode(bundle["dsseEnvelope"]["signatures"][0]["sig"].as_str().unwrap());
    fs::write(images.folder().join("signature"), signature.unwrap()).unwrap();
    images.write("ca.pem", sigstore.authority.pem() + &sigstore.authority.key().serialize_pem());
    images.write("serial", "01");
    images.write(
        "tsa.cnf",
        "[req]\ndistinguished_name=req\n[own]\nserial=serial\nsigner_digest=sha256\n\
        default_policy=1.3.6.1.4.1.57264.2\ndigests=sha256\ness_cert_id_alg=sha256\n",
    );
    openssl(
        "req -x509 -config tsa.cnf -nodes -subj /CN=clock -newkey ec -pkeyopt ec_paramgen_curve:P-256 -CA ca.pem \
        -addext extendedKeyUsage=critical,timeStamping -keyout tsa.key -out tsa.pem",
    );
    openssl("x509 -in tsa.pem -outform DER -out tsa.der");
    openssl("ts -query -data signature -sha256 -cert -out query");
    openssl(
        "ts -reply -config tsa.cnf -section own -queryfile query -signer tsa.pem -inkey tsa.key -out reply",
    );
    bundle["verificationMaterial"]["timestampVerificationData"] =
        json!({"rfc3161Timestamps": [{"signedTimestamp": base64(read("reply"))}]});
    images.put_bundle(&digest, &bundle);
    assert_refused(&images, attestor.clone(), &digest, "timestamp");

    let mut root = sigstore.trusted_root();
    root["timestampAuthorities"] = root["certificateAuthorities"].clone();
    let chain =
        root["timestampAuthorities"][0]["certChain"]["certificates"].as_array_mut().unwrap();
    chain.insert(0, json!({"rawBytes": base64(read("tsa.der"))}));
    images.write("root.json", root);
    assert_eq!(images.verdict(&signed_by(attestor), &digest, OWN_ROOT), "");
    assert_refused(&images, release(), &digest, "no entry in a transparency log");
}
