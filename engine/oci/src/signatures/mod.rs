//! cosign's signatures and attestations.
//!
//! ```text
//! storage (tags, referrers) -> bundles -> verification -> the answer that core compares identities in
//! ```
//!
//! A signature that is stored under a tag is first written as a bundle, so that there is one way to
//! verify. `sigstore-verify` does that, on ring.

mod provider;
mod storage;
mod tag_format;
mod trusted_root;
mod verification;

pub(crate) use self::storage::{Location, MAX_DOCUMENT_BYTES, Stored};
pub(crate) use self::trusted_root::verifier;

/// The predicate type of a bundle that signs the image itself. Without this check, any attestation
/// would pass for a signature.
const SIGNATURE_TYPE: &str = "https://sigstore.dev/cosign/sign/v1";

/// For the fuzzer: the answers about `reference`, if `blob` is stored as a bundle and under a tag.
#[cfg(fuzzing)]
pub fn verify_layer(
    reference: &str,
    trust: &celgate::internal::Trust,
    predicate_type: Option<&str>,
    (annotations, blob): (&serde_json::Value, &[u8]),
) -> Option<serde_json::Value> {
    let under_tag = tag_format::signature(annotations, blob.to_vec(), predicate_type.is_some());
    let signatures = vec![storage::Signature::of_bundle(blob), under_tag];
    let location = Location::of(reference, trust, predicate_type).ok()?;
    Stored { location, signatures }.verify(trust, None).ok()
}
