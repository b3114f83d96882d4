//! celgate's one client for OCI registries, which also makes rules' HTTP calls.
//!
//! ```text
//! Outbound (rules' lookups: time limits, sharing, cache) -> signatures ->
//! Repository (manifests, blobs, tokens) -> Client (allow-list, redirects, limits) -> reqwest
//! ```
//!
//! A rule may build a URL or an image reference from the object under review, so that object's
//! author chooses where the request goes. [`Client::send`] therefore follows redirects itself, and
//! checks each URL against the [`AllowList`]. A [`Repository`] sends everything through it,
//! including the request to the token service that a registry names.
//!
//! Only [`Outbound`] limits the total time. Other callers have their own deadlines, and drop the future.

mod auth;
mod client;
mod credentials;
mod digest;
mod error;
mod hosts;
mod outbound;
mod repository;
mod request;
#[cfg(feature = "signatures")]
mod signatures;
mod tls;

pub use auth::Access;
pub use client::{Client, Response, USER_AGENT};
pub use credentials::{Credentials, CredentialsError};
pub use error::Error;
pub use hosts::AllowList;
pub use outbound::{Outbound, TrustedRootError};
pub use repository::{Descriptor, IMAGE_INDEX_TYPES, IMAGE_MANIFEST_TYPES, Manifest, Repository};
pub use request::Request;
#[cfg(fuzzing)]
pub use signatures::verify_layer;
