//! Renewal, repair and rollover, on a clock that the tests move.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

use super::renewal::{Step, next_step};
use super::secret::{Bundle, load};
use super::{CertificateSettings, ServingCertificate, rollover_stages};

const NAME: &str = "celgate.celgate.svc";

fn settings() -> CertificateSettings {
    CertificateSettings {
        namespace: "celgate".into(),
        secret: "celgate-tls".into(),
        managed: true,
        dns_names: [NAME, "127.0.0.1", "::1"].map(String::from).to_vec(),
        lifetime: Duration::from_secs(60),
    }
}

fn at(second: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_900_000_000 + second)
}

/// Applies every renewal step that is due at `second`, and returns the steps' descriptions.
fn renew(secret: &mut Secret, settings: &CertificateSettings, second: u64) -> Vec<&'static str> {
    let mut changes = Vec::new();
    while let Step::Write(data, change) = next_step(secret, settings, at(second)).unwrap() {
        secret.data = Some(data);
        changes.push(change);
        assert!(changes.len() < 5, "{changes:?}");
    }
    changes
}

fn fresh() -> Secret {
    let mut secret = Secret::default();
    assert_eq!(renew(&mut secret, &settings(), 0), ["made a certificate"]);
    secret
}

fn entry(secret: &Secret, name: &str) -> Vec<u8> {
    secret.data.as_ref().unwrap()[name].0.clone()
}

fn with_entry(secret: &Secret, name: &str, bytes: impl Into<Vec<u8>>) -> Secret {
    let mut changed = secret.clone();
    changed.data.get_or_insert_default().insert(name.into(), ByteString(bytes.into()));
    changed
}

#[test]
fn each_certificate_is_trusted_by_the_bundles_from_well_before_and_well_after() {
    let mut secret = fresh();
    let mut history = Vec::new();
    for second in 0..150 {
        renew(&mut secret, &settings(), second);
        assert!(Bundle::parse(&entry(&secret, "ca.crt")).0.len() <= 3);
        history.push(secret.clone());
    }
    for second in 10..140 {
        for other in [second - 10, second + 10] {
            let mixed = with_entry(&history[second], "ca.crt", entry(&history[other], "ca.crt"));
            load(&mixed, &settings(), at(second as u64)).unwrap();
        }
    }
    let renewed = |second: &usize| {
        entry(&history[*second], "tls.key") != entry(&history[second - 1], "tls.key")
    };
    assert_eq!(Vec::from_iter((1..150).filter(renewed)), [40, 70, 100, 130]);
}

#[test]
fn a_late_leader_still_announces_first_unless_the_certificate_has_expired() {
    let mut secret = fresh();
    assert_eq!(renew(&mut secret, &settings(), 54), ["announced the next certificate's CA"]);
    assert_eq!(renew(&mut secret.clone(), &settings(), 56), ["renewed the certificate"]);
    let changes = renew(&mut secret, &settings(), 61);
    assert_eq!(changes, ["renewed the certificate", "dropped an expired CA"]);
    assert_eq!(renew(&mut secret, &settings(), 1000), ["made a certificate"]);
}

#[test]
fn changed_settings_take_effect() {
    let shorter = CertificateSettings { lifetime: Duration::from_secs(12), ..settings() };
    let mut secret = fresh();
    assert_eq!(renew(&mut secret, &shorter, 6), ["announced the next certificate's CA"]);
    assert_eq!(renew(&mut secret, &shorter, 8), ["renewed the certificate"]);

    let mut renamed = settings();
    renamed.dns_names.push("gate.example.com".into());
    assert_eq!(renew(&mut fresh(), &renamed, 1), ["made a certificate"]);
    renamed.dns_names.push("no name".into());
    let problem = next_step(&fresh(), &renamed, at(1)).err().unwrap().to_string();
    assert_eq!(problem, "tls.crt does not name no name");
}

#[test]
fn damage_is_named_and_repaired() {
    let [good, other] = [fresh(), fresh()];
    for (name, bytes, problem) in [
        ("tls.crt", Vec::new(), "tls.crt holds no certificate"),
        ("tls.crt", entry(&good, "tls.key"), "tls.crt holds no certificate"),
        ("tls.key", b"-----BEGIN".into(), "tls.key holds no unencrypted private key"),
        ("tls.key", entry(&other, "tls.key"), "tls.key is not the key of tls.crt"),
        ("ca.crt", Vec::new(), "tls.crt is not trusted by ca.crt"),
        ("ca.crt", entry(&other, "ca.crt"), "tls.crt is not trusted by ca.crt"),
    ] {
        let mut damaged = with_entry(&good, name, bytes);
        let found = load(&damaged, &settings(), at(1)).unwrap_err().to_string();
        assert!(found.starts_with(problem), "{found}");
        assert_eq!(renew(&mut damaged, &settings(), 1), ["made a certificate"]);
        assert_ne!(entry(&damaged, "tls.key"), entry(&good, "tls.key"));
        load(&damaged, &settings(), at(1)).unwrap();
    }
    assert_eq!(load(&good, &settings(), at(60)).unwrap_err().to_string(), "tls.crt has expired");
}

#[test]
fn a_user_s_certificate_may_be_its_own_ca_and_no_key_reaches_the_bundle() {
    let mut parameters = CertificateParams::new([NAME.into()]).unwrap();
    let key = KeyPair::generate().unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = parameters.self_signed(&key).unwrap().pem();
    let secret = with_entry(&Secret::default(), "tls.crt", certificate.clone());
    let secret = with_entry(&secret, "tls.key", key.serialize_pem());
    let secret = with_entry(&secret, "ca.crt", key.serialize_pem() + &certificate);

    let mut settings = CertificateSettings { managed: false, ..settings() };
    assert_eq!(load(&secret, &settings, at(0)).unwrap().ca_bundle, certificate.as_bytes());
    settings.dns_names = vec!["other.celgate.svc".into()];
    let problem = load(&secret, &settings, at(0)).unwrap_err().to_string();
    assert_eq!(problem, "tls.crt does not name other.celgate.svc");
}

#[test]
fn an_unannounced_ca_is_trusted_before_its_leaf_is_served() {
    let [old, new] = [fresh(), fresh()].map(|secret| load(&secret, &settings(), at(0)).unwrap());
    let summary = |second| {
        let is_new = |stage: &ServingCertificate| stage.certified.cert == new.certified.cert;
        let stages = rollover_stages(Some(&old), new.clone(), at(second));
        Vec::from_iter(stages.iter().map(|stage| (is_new(stage), stage.ca_bundle.clone())))
    };
    let both = [&old.ca_bundle[..], &new.ca_bundle].concat();
    let last = new.ca_bundle.clone();
    assert_eq!(summary(1), [(false, both.clone()), (true, both), (true, last.clone())]);
    assert_eq!(summary(60), [(true, last)]);
    assert!(rollover_stages(Some(&old), old.clone(), at(1)).is_empty());
}
