//! Reads and verifies what a Secret holds. No error quotes it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use rustls::RootCertStore;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use x509_parser::time::ASN1Time;

use super::{CertificateSettings, Served};
use celgate_webhook::components::crypto_provider;

pub(super) type Data = BTreeMap<String, ByteString>;

pub(super) const BUNDLE: &str = "ca.crt";
pub(super) const CURRENT: Slot = Slot { certificate: "tls.crt", key: "tls.key" };
/// A renewed certificate, while its CA becomes known.
pub(super) const NEXT: Slot = Slot { certificate: "next.crt", key: "next.key" };

/// The names of a certificate and its key in the Secret.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) certificate: &'static str,
    pub(super) key: &'static str,
}

pub(super) fn served(
    secret: &Secret,
    settings: &CertificateSettings,
    now: SystemTime,
) -> Result<Served, String> {
    let data = secret.data.as_ref().ok_or("it is empty")?;
    let Leaf { certified, validity } = Leaf::read(data, CURRENT, settings, now)?;
    let ca_bundle = Bundle::of(data).to_pem();
    Ok(Served { certified: Arc::new(certified), ca_bundle, not_after: validity.not_after })
}

/// A certificate that has its key, and that the API server would accept.
pub(super) struct Leaf {
    certified: CertifiedKey,
    pub(super) validity: Validity,
}

impl Leaf {
    pub(super) fn read(
        data: &Data,
        slot: Slot,
        settings: &CertificateSettings,
        now: SystemTime,
    ) -> Result<Self, String> {
        let Slot { certificate, key } = slot;
        let chain = Bundle::read(entry(data, certificate)).0;
        let validity = (chain.first().and_then(Validity::of))
            .ok_or_else(|| format!("{certificate} holds no certificate in PEM form"))?;
        let private = PrivateKeyDer::from_pem_slice(entry(data, key))
            .map_err(|_| format!("{key} holds no unencrypted private key in PEM form"))?;
        if now < validity.not_before || now >= validity.not_after {
            let state = if now < validity.not_before { "is not valid yet" } else { "has expired" };
            return Err(format!("{certificate} {state}"));
        }
        verify(&chain, &Bundle::of(data), settings, now)
            .map_err(|problem| format!("{certificate} {problem}"))?;
        match CertifiedKey::from_der(chain, private, &crypto_provider()) {
            Ok(certified) => Ok(Leaf { certified, validity }),
            Err(rustls::Error::InconsistentKeys(_)) => {
                Err(format!("{key} is not the key of {certificate}"))
            }
            Err(error) => Err(format!("cannot use {key}: {error}")),
        }
    }
}

fn entry<'d>(data: &'d Data, name: &str) -> &'d [u8] {
    data.get(name).map_or(&[], |bytes| &bytes.0)
}

fn verify(
    chain: &[CertificateDer<'static>],
    bundle: &Bundle,
    settings: &CertificateSettings,
    now: SystemTime,
) -> Result<(), String> {
    let (leaf, intermediates) = chain.split_first().ok_or("is empty")?;
    let parsed = ParsedCertificate::try_from(leaf)
        .map_err(|error| format!("is not a usable X.509 v3 certificate: {error}"))?;
    let covers = |name: &&str| {
        ServerName::try_from(*name).is_ok_and(|name| verify_server_name(&parsed, &name).is_ok())
    };
    let (covered, missing): (Vec<_>, Vec<_>) =
        settings.dns_names.iter().map(String::as_str).partition(covers);
    if covered.is_empty() || (settings.managed && !missing.is_empty()) {
        return Err(format!("does not name {}", missing.join(" or ")));
    }
    // The API server trusts a certificate that is itself in the bundle, even one marked as a CA.
    if bundle.0.contains(leaf) {
        return Ok(());
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(bundle.0.iter().cloned());
    let now = UnixTime::since_unix_epoch(now.duration_since(UNIX_EPOCH).unwrap_or_default());
    let algorithms = crypto_provider().signature_verification_algorithms.all;
    verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms)
        .map_err(|error| format!("is not trusted by {BUNDLE}: {error}"))
}

#[derive(Clone, Copy)]
pub(super) struct Validity {
    pub(super) not_before: SystemTime,
    pub(super) not_after: SystemTime,
}

impl Validity {
    pub(super) fn of(certificate: &CertificateDer<'_>) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let time = |time: ASN1Time| {
            UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or(0))
        };
        let validity = parsed.validity();
        Some(Validity {
            not_before: time(validity.not_before),
            not_after: time(validity.not_after),
        })
    }
}

/// Certificates, each once.
#[derive(Default)]
pub(super) struct Bundle(pub(super) Vec<CertificateDer<'static>>);

impl Bundle {
    pub(super) fn of(data: &Data) -> Self {
        Bundle::read(entry(data, BUNDLE))
    }

    /// Leaves out all else, since the registration is no place for a key that was pasted in.
    pub(super) fn read(pem: &[u8]) -> Self {
        let mut certificates = Vec::new();
        for certificate in CertificateDer::pem_slice_iter(pem).map_while(Result::ok) {
            if Validity::of(&certificate).is_some() && !certificates.contains(&certificate) {
                certificates.push(certificate);
            }
        }
        Bundle(certificates)
    }

    pub(super) fn to_pem(&self) -> Vec<u8> {
        let mut pem = String::new();
        for certificate in &self.0 {
            pem += "-----BEGIN CERTIFICATE-----\n";
            for line in certificate.chunks(48) {
                pem += &(BASE64_STANDARD.encode(line) + "\n");
            }
            pem += "-----END CERTIFICATE-----\n";
        }
        pem.into_bytes()
    }
}
