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
