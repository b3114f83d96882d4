//! Parses and verifies the certificates and keys in the Secret.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate_webhook::components::crypto_provider;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use rustls::RootCertStore;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use x509_parser::time::ASN1Time;

use super::error::CertificateError;
use super::{CertificateSettings, ServingCertificate};

pub(super) type SecretData = BTreeMap<String, ByteString>;

pub(super) const BUNDLE: &str = "ca.crt";
pub(super) const CURRENT: Slot = Slot { certificate: "tls.crt", key: "tls.key" };
/// Holds the next certificate until the API server has had time to trust its CA.
pub(super) const NEXT: Slot = Slot { certificate: "next.crt", key: "next.key" };

/// The names of the Secret's entries for one certificate and its private key.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) certificate: &'static str,
    pub(super) key: &'static str,
}

/// Loads the current certificate and the CA bundle from `secret`.
pub(super) fn load(
    secret: &Secret,
    settings: &CertificateSettings,
    now: SystemTime,
) -> Result<ServingCertificate, CertificateError> {
    let data = secret.data.as_ref().ok_or(CertificateError::EmptySecret)?;
    let Leaf { certified, validity } = Leaf::read(data, CURRENT, settings, now)?;
    let ca_bundle = Bundle::of(data).to_pem();
    Ok(ServingCertificate {
        certified: Arc::new(certified),
        ca_bundle,
        not_after: validity.not_after,
    })
}

/// A verified certificate with its private key: one that the API server would accept from celgate.
pub(super) struct Leaf {
    certified: CertifiedKey,
    pub(super) validity: Validity,
}

impl Leaf {
    pub(super) fn read(
        data: &SecretData,
        slot: Slot,
        settings: &CertificateSettings,
        now: SystemTime,
    ) -> Result<Self, CertificateError> {
        let chain = Bundle::parse(entry(data, slot.certificate)).0;
        let validity =
            chain.first().and_then(Validity::of).ok_or(CertificateError::NoCertificate(slot))?;
        let key = PrivateKeyDer::from_pem_slice(entry(data, slot.key))
            .map_err(|_| CertificateError::NoKey(slot))?;
        if now < validity.not_before {
            return Err(CertificateError::NotYetValid(slot));
        } else if now >= validity.not_after {
            return Err(CertificateError::Expired(slot));
        }
        verify(slot, &chain, &Bundle::of(data), settings, now)?;
        match CertifiedKey::from_der(chain, key, &crypto_provider()) {
            Ok(certified) => Ok(Leaf { certified, validity }),
            Err(rustls::Error::InconsistentKeys(_)) => Err(CertificateError::KeyMismatch(slot)),
            Err(error) => Err(CertificateError::UnusableKey(slot, error)),
        }
    }
}

fn entry<'d>(data: &'d SecretData, name: &str) -> &'d [u8] {
    data.get(name).map_or(&[], |bytes| &bytes.0)
}

/// Checks that `chain` covers celgate's host names, and that `bundle` trusts it.
fn verify(
    slot: Slot,
    chain: &[CertificateDer<'static>],
    bundle: &Bundle,
    settings: &CertificateSettings,
    now: SystemTime,
) -> Result<(), CertificateError> {
    let (leaf, intermediates) = chain.split_first().ok_or(CertificateError::NoCertificate(slot))?;
    let parsed = ParsedCertificate::try_from(leaf)
        .map_err(|error| CertificateError::Malformed(slot, error))?;
    let covers = |name: &&str| {
        ServerName::try_from(*name).is_ok_and(|name| verify_server_name(&parsed, &name).is_ok())
    };
    let (covered, missing): (Vec<_>, Vec<_>) =
        settings.dns_names.iter().map(String::as_str).partition(covers);
    if covered.is_empty() || (settings.managed && !missing.is_empty()) {
        return Err(CertificateError::MissingNames(
            slot,
            missing.into_iter().map(str::to_owned).collect(),
        ));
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
        .map_err(|error| CertificateError::Untrusted(slot, error))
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

/// A list of certificates without duplicates.
#[derive(Default)]
pub(super) struct Bundle(pub(super) Vec<CertificateDer<'static>>);

impl Bundle {
    pub(super) fn of(data: &SecretData) -> Self {
        Bundle::parse(entry(data, BUNDLE))
    }

    /// Keeps only the certificates in `pem`. The bundle is published in the webhook configuration,
    /// so a private key that was pasted into it must be dropped.
    pub(super) fn parse(pem: &[u8]) -> Self {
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
