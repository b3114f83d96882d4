//! Downloads an image's signatures or attestations, from both places in which cosign stores them.
//!
//! Nothing here is trusted. A type in an annotation only spares a download, and the signed one decides.

use std::sync::atomic::{AtomicUsize, Ordering};

use celgate::internal::Trust;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use sigstore_verify::types::Bundle;

use super::{SIGNATURE_TYPE, tag_format};
use crate::outbound::OutboundError;
use crate::outbound::metadata::{digest_in, parse};
use crate::{Error, IMAGE_MANIFEST_TYPES, Repository};

pub(crate) const MAX_DOCUMENT_BYTES: usize = 8 << 20;
const MAX_TOTAL_BYTES: usize = 16 << 20;
/// For each of the two places.
const MAX_SIGNATURES: usize = 100;
const PARALLEL_DOWNLOADS: usize = 4;

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
/// What an index under a tag gives as the type of a bundle.
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";

/// What to download.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub(crate) repository: String,
    pub(super) digest: String,
    tag_prefix: String,
    /// That of attestations. `None` for signatures of the image itself.
    pub(super) predicate_type: Option<String>,
}

pub(crate) struct Stored {
    pub(super) location: Location,
    /// The oldest first, by the registry's word. Each error says why one cannot be read.
    pub(super) signatures: Vec<Result<Signature, String>>,
}

/// A signature or an attestation that is yet to be verified.
pub(super) struct Signature {
    pub(super) bundle: Bundle,
    /// What is signed, where the bundle has no envelope that holds it.
    pub(super) message: Vec<u8>,
}

/// One image's downloads.
struct Downloader<'a> {
    location: &'a Location,
    bytes: AtomicUsize,
}

impl Signature {
    pub(super) fn of_bundle(json: &[u8]) -> Result<Signature, String> {
        let bundle = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        Ok(Signature { bundle, message: Vec::new() })
    }
}

impl Location {
    pub(crate) fn of(
        reference: &str,
        trust: &Trust,
        predicate_type: Option<&str>,
    ) -> Result<Location, OutboundError> {
        let (name, digest) = reference.split_once('@').ok_or(OutboundError::InvalidImage)?;
        Ok(Location {
            repository: if trust.repository.is_empty() { name } else { &trust.repository }
                .to_owned(),
            digest: digest.to_owned(),
            tag_prefix: trust.tag_prefix.clone(),
            predicate_type: predicate_type.map(str::to_owned),
        })
    }

    pub(crate) async fn download(
        &self,
        mut repository: Repository<'_>,
    ) -> Result<Stored, OutboundError> {
        let downloader = Downloader { location: self, bytes: AtomicUsize::new(0) };
        let mut signatures = downloader.under_tag(&mut repository).await?;
        signatures.extend(downloader.bundles(&mut repository).await?);
        Ok(Stored { location: self.clone(), signatures })
    }

    pub(super) fn wanted_type(&self) -> &str {
        self.predicate_type.as_deref().unwrap_or(SIGNATURE_TYPE)
    }
}

impl Downloader<'_> {
    async fn under_tag(
        &self,
        repository: &mut Repository<'_>,
    ) -> Result<Vec<Result<Signature, String>>, OutboundError> {
        let Location { digest, tag_prefix, predicate_type, .. } = self.location;
        let suffix = if predicate_type.is_some() { "att" } else { "sig" };
        let tag = format!("{tag_prefix}{}.{suffix}", digest.replace(':', "-"));
        let manifest = match repository.manifest(&tag, &IMAGE_MANIFEST_TYPES).await {
            Err(error) if error.is_not_found() => return Ok(Vec::new()),
            manifest => parse(&manifest?.bytes)?,
        };
        let layers = layers(&manifest).filter(|it| self.may_be_wanted(it, "predicateType"));
        let repository = &*repository;
        in_parallel(layers.cloned().collect(), |layer| async move {
            let blob = self.blob(&mut repository.clone(), &layer).await?;
            Ok(tag_format::signature(&layer["annotations"], blob, predicate_type.is_some()))
        })
        .await
    }

    async fn bundles(
        &self,
        repository: &mut Repository<'_>,
    ) -> Result<Vec<Result<Signature, String>>, OutboundError> {
        let mut referrers = repository.referrers(&self.location.digest).await?;
        let may_be_wanted =
            |it: &Value| self.may_be_wanted(it, "dev.sigstore.bundle.predicateType");
        referrers.retain(|it| {
            let artifact_type = it["artifactType"].as_str().unwrap_or(EMPTY_TYPE);
            (artifact_type == EMPTY_TYPE || artifact_type.starts_with(BUNDLE_TYPE))
                && may_be_wanted(it)
        });
        let repository = &*repository;
        let found = in_parallel(referrers, |referrer| async move {
            let mut repository = repository.clone();
            let manifest =
                match repository.manifest(digest_in(&referrer)?, &IMAGE_MANIFEST_TYPES).await {
                    // An index under a tag keeps listing what has been deleted.
                    Err(error) if error.is_not_found() => return Ok(None),
                    manifest => parse(&manifest?.bytes)?,
                };
            let is_bundle = |it: &&Value| {
                it["mediaType"].as_str().is_some_and(|it| it.starts_with(BUNDLE_TYPE))
            };
            let Some(layer) =
                layers(&manifest).find(is_bundle).filter(|_| may_be_wanted(&manifest))
            else {
                return Ok(None);
            };
            let signature = Signature::of_bundle(&self.blob(&mut repository, layer).await?);
            let created = manifest["annotations"]["org.opencontainers.image.created"].to_string();
            Ok(Some((created, signature)))
        });
        let mut found = Vec::from_iter(found.await?.into_iter().flatten());
        found.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(found.into_iter().map(|(_, signature)| signature).collect())
    }

    fn may_be_wanted(&self, descriptor: &Value, annotation: &str) -> bool {
        descriptor["annotations"][annotation]
            .as_str()
            .is_none_or(|it| it == self.location.wanted_type())
    }

    async fn blob(
        &self,
        repository: &mut Repository<'_>,
        layer: &Value,
    ) -> Result<Vec<u8>, OutboundError> {
        let blob = repository.blob(digest_in(layer)?, &[]).await?;
        match self.bytes.fetch_add(blob.len(), Ordering::Relaxed) + blob.len() > MAX_TOTAL_BYTES {
            true => Err(Error::BodyTooLarge(MAX_TOTAL_BYTES).into()),
            false => Ok(blob),
        }
    }
}

/// Too many is an error, since the one that is left out might be the attestation that a rule refuses.
async fn in_parallel<T, F: Future<Output = Result<T, OutboundError>>>(
    descriptors: Vec<Value>,
    download: impl FnMut(Value) -> F,
) -> Result<Vec<T>, OutboundError> {
    if descriptors.len() > MAX_SIGNATURES {
        let message = format!("the image has more signatures than the limit of {MAX_SIGNATURES}");
        return Err(OutboundError::Other(message));
    }
    let downloads = Vec::from_iter(descriptors.into_iter().map(download));
    stream::iter(downloads).buffered(PARALLEL_DOWNLOADS).try_collect().await
}

fn layers(manifest: &Value) -> impl Iterator<Item = &Value> {
    manifest["layers"].as_array().into_iter().flatten()
}
