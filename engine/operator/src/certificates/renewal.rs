//! Decides what a managed Secret should hold next, from the Secret and the time alone.
//!
//! Each certificate has a CA of its own, whose key signs once and is never stored. The schedule, in
//! fractions of the current certificate's lifetime:
//!
//! ```text
//! 1/2  the next certificate is issued, and its CA joins the bundle
//! 2/3  the next certificate is served
//!  1   the old certificate expires, and its CA leaves the bundle
//! ```

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

use super::CertificateSettings;
use super::error::RenewalError;
use super::secret::{BUNDLE, Bundle, CURRENT, Leaf, NEXT, SecretData, Slot, Validity};

/// A certificate is valid from this long before it is issued, for API servers and replicas whose
/// clocks are behind the leader's.
const BACKDATING: Duration = Duration::from_secs(3600);
/// Keeps a huge configured lifetime within X.509's dates, which end with the year 9999.
const MAX_LIFETIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub(super) enum Step {
    WaitUntil(SystemTime),
    /// The Secret's new data, and a description of the change for the log.
    Write(SecretData, &'static str),
}

pub(super) fn next_step(
    secret: &Secret,
    settings: &CertificateSettings,
    now: SystemTime,
) -> Result<Step, RenewalError> {
    let mut data = secret.data.clone().unwrap_or_default();
    let read = |slot| Leaf::read(&data, slot, settings, now).ok().map(|leaf| leaf.validity);
    let due = match (read(CURRENT), read(NEXT)) {
        (None, None) => {
            // The Secret is new or damaged. It may have been tampered with, so no earlier CA stays
            // trusted.
            for name in [BUNDLE, NEXT.certificate, NEXT.key] {
                data.remove(name);
            }
            return Ok(Step::Write(issue(data, CURRENT, settings, now)?, "made a certificate"));
        }
        (None, Some(_)) => return Ok(promote(data)),
        (Some(current), Some(next)) => {
            let overlap = between(issued_at(next), current.not_after);
            let due = issued_at(next) + (overlap / 3).min(settings.lifetime / 6);
            if now >= due {
                return Ok(promote(data));
            }
            due
        }
        (Some(current), None) => {
            let lifetime = between(issued_at(current), current.not_after).min(settings.lifetime);
            let due = (issued_at(current) + lifetime / 2).min(current.not_after);
            if now >= due {
                let data = issue(data, NEXT, settings, now)?;
                return Ok(Step::Write(data, "announced the next certificate's CA"));
            }
            due
        }
    };
    Ok(drop_expired(data, now).unwrap_or(Step::WaitUntil(due)))
}

fn issued_at(validity: Validity) -> SystemTime {
    validity.not_before + BACKDATING
}

fn between(earlier: SystemTime, later: SystemTime) -> Duration {
    later.duration_since(earlier).unwrap_or_default()
}

/// Makes the next certificate the current one.
fn promote(mut data: SecretData) -> Step {
    for (from, to) in [(NEXT.certificate, CURRENT.certificate), (NEXT.key, CURRENT.key)] {
        let moved = data.remove(from).unwrap_or_default();
        data.insert(to.into(), moved);
    }
    Step::Write(data, "renewed the certificate")
}

/// Removes expired CAs from the bundle. `None` if there are none.
fn drop_expired(mut data: SecretData, now: SystemTime) -> Option<Step> {
    let mut bundle = Bundle::of(&data);
    let count = bundle.0.len();
    bundle.0.retain(|ca| Validity::of(ca).is_some_and(|validity| now < validity.not_after));
    data.insert(BUNDLE.into(), ByteString(bundle.to_pem()));
    (bundle.0.len() < count).then_some(Step::Write(data, "dropped an expired CA"))
}

/// Puts a new certificate into the slot, and its CA into the bundle.
fn issue(
    mut data: SecretData,
    slot: Slot,
    settings: &CertificateSettings,
    now: SystemTime,
) -> Result<SecretData, RenewalError> {
    let [ca, certificate, key] = generate(settings, now)?.map(String::into_bytes);
    let bundle = [Bundle::of(&data).to_pem(), ca].concat();
    for (name, bytes) in [(BUNDLE, bundle), (slot.certificate, certificate), (slot.key, key)] {
        data.insert(name.into(), ByteString(bytes));
    }
    // Verify before writing. If a configured host name is invalid, every new certificate would be
    // rejected and issued again, for ever.
    Leaf::read(&data, slot, settings, now)?;
    Ok(data)
}

/// Returns a new CA's certificate, a serving certificate that the CA signed, and the serving key,
/// all in PEM.
fn generate(settings: &CertificateSettings, now: SystemTime) -> Result<[String; 3], rcgen::Error> {
    let since_epoch = between(UNIX_EPOCH, now);
    let now = rcgen::date_time_ymd(1970, 1, 1) + since_epoch;
    let parameters = |names: &[String], common_name: String| {
        let mut parameters = CertificateParams::new(names)?;
        parameters.distinguished_name.push(DnType::CommonName, common_name);
        parameters.not_before = now - BACKDATING;
        parameters.not_after = now + settings.lifetime.min(MAX_LIFETIME);
        Ok::<_, rcgen::Error>(parameters)
    };
    let mut ca = parameters(&[], format!("celgate CA {}", since_epoch.as_millis()))?;
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    let mut leaf = parameters(&settings.dns_names, "celgate".into())?;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    Ok([ca.pem(), leaf.signed_by(&key, &ca)?.pem(), key.serialize_pem()])
}
