//! A layer under a `.sig` or `.att` tag, as the bundle that holds the same.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate::internal::pem_blocks;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sigstore_verify::types::TransparencyLogEntry;

use super::storage::Signature;

/// The version in which a log's signed promise stands in for a proof of inclusion.
const WITH_PROMISE: &str = "application/vnd.dev.sigstore.bundle+json;version=0.1";
const WITHOUT_PROMISE: &str = "application/vnd.dev.sigstore.bundle+json;version=0.2";

/// `blob` is what was signed, or for an attestation the envelope that holds its signature too.
pub(super) fn signature(
    annotations: &Value,
    blob: Vec<u8>,
    is_envelope: bool,
) -> Result<Signature, String> {
    let evidence = |name: &str| {
        annotations[format!("dev.sigstore.cosign/{name}")].as_str().unwrap_or_default()
    };
    let chain = Vec::from_iter(
        certificates(evidence("certificate")).chain(certificates(evidence("chain"))),
    );
    let mut material = match chain.is_empty() {
        true => json!({"publicKey": {}}),
        false => json!({"x509CertificateChain": {"certificates": chain}}),
    };
    let entry = log_entry(evidence("bundle"));
    let media_type = if entry.is_some() { WITH_PROMISE } else { WITHOUT_PROMISE };
    material["tlogEntries"] = entry.into_iter().collect();
    let mut bundle = json!({"mediaType": media_type, "verificationMaterial": material});
    let message = if is_envelope {
        bundle["dsseEnvelope"] =
            serde_json::from_slice(&blob).map_err(|error| error.to_string())?;
        Vec::new()
    } else {
        bundle["messageSignature"] = json!({
            "messageDigest": {"algorithm": "SHA2_256", "digest": STANDARD.encode(Sha256::digest(&blob))},
            "signature": annotations["dev.cosignproject.cosign/signature"],
        });
        blob
    };
    let bundle = serde_json::from_value(bundle).map_err(|error| error.to_string())?;
    Ok(Signature { bundle, message })
}

fn certificates(pem: &str) -> impl Iterator<Item = Value> {
    let blocks = pem_blocks("CERTIFICATE", pem).unwrap_or_default();
    blocks.into_iter().map(|block| json!({"rawBytes": block}))
}

/// `None` if there is none that can be verified. A policy that needs no log then still takes the
/// signature.
fn log_entry(annotation: &str) -> Option<Value> {
    let promise: Value = annotation.parse().ok()?;
    let entry = &promise["Payload"];
    let body: Value =
        serde_json::from_slice(&STANDARD.decode(entry["body"].as_str()?).ok()?).ok()?;
    let entry = json!({
        "logIndex": entry["logIndex"].to_string(),
        "logId": {"keyId": STANDARD.encode(hex::decode(entry["logID"].as_str()?).ok()?)},
        "kindVersion": {"kind": body["kind"], "version": body["apiVersion"]},
        "integratedTime": entry["integratedTime"].to_string(),
        "inclusionPromise": {"signedEntryTimestamp": promise["SignedEntryTimestamp"]},
        "canonicalizedBody": entry["body"],
    });
    TransparencyLogEntry::deserialize(&entry).is_ok().then_some(entry)
}
