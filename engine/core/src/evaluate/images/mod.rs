//! A policy's images: which they are, who has signed them, and the pinning of their tags.
//!
//! ```text
//! mutation:    tag -> digest, written into the object
//! validation:  digest -> signatures -> the rule's verdict -> `verifyDigest` -> `required`
//! ```
//!
//! Validation trusts nothing that mutation did: it verifies whatever the object names.

mod functions;
mod listing;
mod lookups;
mod pinning;
mod results;

pub(super) use self::lookups::ImageCache;
pub(super) use self::results::Unverified;
