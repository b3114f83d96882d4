//! Which of the stored signatures are valid, and why the others are not.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate::internal::Trust;
use serde_json::{Value, json};
use sigstore_verify::crypto::{self, KeyAlgorithm, SigningScheme};
use sigstore_verify::types::bundle::{PublicKeyIdentifier, VerificationMaterialContent};
use sigstore_verify::types::{
    Artifact, DerCertificate, DerPublicKey, Sha256Hash, SignatureBytes, SignatureContent,
};
use sigstore_verify::{PublicKeyVerificationPolicy, VerificationPolicy, Verifier};

use super::storage::{Location, Signature, Stored};
use super::{provider, verifier};

const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";

/// Why a signature does not count. Of several, the last in this order is reported, since it came
/// nearest to counting.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Refusal {
    /// It is an attestation where a signature is asked for, or one of another type.
    OtherType,
    Malformed(String),
    OtherSigner,
    OtherImage,
    NotLogged,
    Invalid(String),
}

/// What a signature says, before it is verified.
struct Claim<'s> {
    /// The bytes that are signed.
    signed: Vec<u8>,
    signature: &'s SignatureBytes,
    /// `None` if it is about another image.
    annotations: Option<Value>,
    statement: Option<Value>,
}

struct Verification<'v> {
    location: &'v Location,
    trust: &'v Trust,
    /// `None` for a keyless signer.
    key: Option<DerPublicKey>,
    verifier: Verifier,
}

impl Stored {
    /// The answer to [`ImageQuestion::Signatures`](celgate::internal::ImageQuestion::Signatures). An error
    /// means that the key or the trusted root cannot be used.
    pub(crate) fn verify(
        &self,
        trust: &Trust,
        trusted_root: Option<&Path>,
    ) -> Result<Value, String> {
        let verifier = verifier(trust, trusted_root);
        let verification = Verification {
            location: &self.location,
            trust,
            verifier: verifier.map_err(|cause| format!("the trusted root is unusable: {cause}"))?,
            key: public_key(trust).map_err(|_| "the attestor's key is unusable")?,
        };
        let (mut signatures, mut nearest) = (Vec::new(), Refusal::OtherType);
        for stored in &self.signatures {
            let stored = stored.as_ref().map_err(|cause| Refusal::Malformed(cause.clone()));
            match stored.and_then(|it| verification.verify(it)) {
                Ok(signature) => signatures.push(signature),
                Err(refusal) => nearest = nearest.max(refusal),
            }
        }
        let reason = nearest.describe(self.location.predicate_type.as_deref());
        Ok(
            json!({"reason": if signatures.is_empty() { &reason } else { "" }, "signatures": signatures}),
        )
    }
}

fn public_key(trust: &Trust) -> Result<Option<DerPublicKey>, Box<dyn std::error::Error>> {
    let key = match (trust.key.as_str(), trust.certificate.as_str()) {
        ("", "") => return Ok(None),
        ("", certificate) => {
            crypto::parse_certificate_info(&DerCertificate::new(STANDARD.decode(certificate)?))?
                .public_key
        }
        (key, _) => DerPublicKey::new(STANDARD.decode(key)?),
    };
    KeyAlgorithm::from_spki(&key)?;
    Ok(Some(key))
}

impl Verification<'_> {
    fn verify(&self, stored: &Signature) -> Result<Value, Refusal> {
        let claim = Claim::of(stored, self.location)?;
        let is_signed = match &self.key {
            Some(key) => has_signed(key, &claim),
            None => stored.bundle.signing_certificate().is_some(),
        };
        if !is_signed {
            return Err(Refusal::OtherSigner);
        }
        let annotations = claim.annotations.ok_or(Refusal::OtherImage)?;
        if !self.trust.ignores_log && stored.bundle.verification_material.tlog_entries.is_empty() {
            return Err(Refusal::NotLogged);
        }
        let artifact = match stored.bundle.content {
            SignatureContent::MessageSignature(_) => Artifact::from_blob(&stored.message),
            _ => {
                let digest =
                    Sha256Hash::from_hex(self.location.digest.trim_start_matches("sha256:"));
                Artifact::from_digest(digest.map_err(|_| Refusal::OtherImage)?)
            }
        };
        let verified = provider::with_message(&stored.message, || match &self.key {
            Some(_) if self.trust.ignores_log => Ok(json!({})),
            Some(key) => self.verify_log_entry(stored, artifact, key).map(|()| json!({})),
            None => self.verify_keyless(stored, artifact),
        });
        let mut signature = verified.map_err(|error| Refusal::Invalid(error.to_string()))?;
        signature["annotations"] = annotations;
        if let Some(statement) = claim.statement.filter(|_| self.location.predicate_type.is_some())
        {
            signature["statement"] = statement;
        }
        Ok(signature)
    }

    /// A key is trusted at any time, so the bundle's certificate and timestamps do not matter.
    fn verify_log_entry(
        &self,
        stored: &Signature,
        artifact: Artifact<'_>,
        key: &DerPublicKey,
    ) -> sigstore_verify::Result<()> {
        let mut bundle = stored.bundle.clone();
        let material = &mut bundle.verification_material;
        material.content = VerificationMaterialContent::PublicKey(PublicKeyIdentifier::new(""));
        material.timestamp_verification_data = Default::default();
        self.verifier
            .verify(artifact, &bundle, &PublicKeyVerificationPolicy::new(key.clone()))
            .map(drop)
    }

    /// Gives who has signed. Whether that is who the policy wants is for the caller to say.
    fn verify_keyless(
        &self,
        stored: &Signature,
        artifact: Artifact<'_>,
    ) -> sigstore_verify::Result<Value> {
        let mut policy = VerificationPolicy::any_identity();
        if self.trust.ignores_log {
            policy = policy.skip_tlog_unsafe();
        }
        if self.trust.ignores_sct {
            policy = policy.skip_sct();
        }
        let verified = self.verifier.verify(artifact, &stored.bundle, &policy)?;
        let github = verified.certificate().map(|it| it.ci_claims.deprecated_github.clone());
        let github = github.unwrap_or_default();
        Ok(json!({
            "subject": verified.identity().map(|it| it.as_str()),
            "issuer": verified.issuer(),
            "extensions": {
                "oidcIssuer": verified.issuer(),
                "githubWorkflowTrigger": github.workflow_trigger,
                "githubWorkflowSha": github.workflow_sha,
                "githubWorkflowName": github.workflow_name,
                "githubWorkflowRepository": github.workflow_repository,
                "githubWorkflowRef": github.workflow_ref,
            },
        }))
    }
}

/// `sigstore-verify` takes no bundle without a log entry or a timestamp, so a key is checked here.
/// cosign's choice of hash for some keys differs between its versions and formats.
fn has_signed(key: &DerPublicKey, claim: &Claim<'_>) -> bool {
    let schemes: &[_] = match KeyAlgorithm::from_spki(key) {
        Ok(KeyAlgorithm::EcdsaP256) => &[SigningScheme::EcdsaP256Sha256],
        Ok(KeyAlgorithm::EcdsaP384) => {
            &[SigningScheme::EcdsaP384Sha384, SigningScheme::EcdsaP384Sha256]
        }
        Ok(KeyAlgorithm::Rsa) => &[SigningScheme::RsaPkcs1Sha256],
        Ok(KeyAlgorithm::Ed25519) => &[SigningScheme::Ed25519, SigningScheme::Ed25519Ph],
        _ => &[],
    };
    schemes
        .iter()
        .any(|it| crypto::verify_signature(key, &claim.signed, claim.signature, *it).is_ok())
}

impl<'s> Claim<'s> {
    fn of(stored: &'s Signature, location: &Location) -> Result<Claim<'s>, Refusal> {
        let parse = |json: &[u8]| {
            serde_json::from_slice::<Value>(json)
                .map_err(|error| Refusal::Malformed(error.to_string()))
        };
        match &stored.bundle.content {
            SignatureContent::MessageSignature(own) if location.predicate_type.is_none() => {
                let payload = parse(&stored.message)?;
                let digest = &payload["critical"]["image"]["docker-manifest-digest"];
                let annotations = (*digest == location.digest).then(|| payload["optional"].clone());
                Ok(Claim {
                    signed: stored.message.clone(),
                    signature: &own.signature,
                    annotations,
                    statement: None,
                })
            }
            SignatureContent::DsseEnvelope(envelope) if envelope.payload_type == STATEMENT_TYPE => {
                let statement = parse(envelope.payload.as_bytes())?;
                if statement["predicateType"] != location.wanted_type() {
                    return Err(Refusal::OtherType);
                }
                let hex = location.digest.strip_prefix("sha256:").ok_or(Refusal::OtherImage)?;
                let mut subjects = statement["subject"].as_array().into_iter().flatten();
                let subject = subjects.find(|it| it["digest"]["sha256"] == hex);
                Ok(Claim {
                    signed: envelope.pae(),
                    signature: &envelope.signature.sig,
                    annotations: subject.map(|it| it["annotations"].clone()),
                    statement: Some(statement),
                })
            }
            _ => Err(Refusal::OtherType),
        }
    }
}

impl Refusal {
    /// A phrase that follows the image's name.
    fn describe(&self, predicate_type: Option<&str>) -> String {
        let one = if predicate_type.is_some() { "an attestation" } else { "a signature" };
        // A cause may quote whatever the registry holds.
        let brief = |cause: &str| cause[..cause.floor_char_boundary(200)].to_owned();
        match (self, predicate_type) {
            (Refusal::OtherType, None) => "is unsigned".to_owned(),
            (Refusal::OtherType, Some(wanted)) => {
                format!("has no attestation of the type {wanted}")
            }
            (Refusal::OtherSigner, None) => {
                "is signed by another signer, or its signature was altered".to_owned()
            }
            (Refusal::OtherSigner, _) => {
                "is attested by another signer, or its attestation was altered".to_owned()
            }
            (Refusal::OtherImage, _) => format!("has {one} that was made for another image"),
            (Refusal::NotLogged, _) => format!("has {one} with no entry in a transparency log"),
            (Refusal::Malformed(cause), _) => {
                format!("has {one} that is malformed: {}", brief(cause))
            }
            (Refusal::Invalid(cause), _) => {
                format!("has {one} that does not verify: {}", brief(cause))
            }
        }
    }
}
