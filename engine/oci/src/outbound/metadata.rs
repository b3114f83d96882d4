//! An image's digest, and the answer to `image.GetMetadata` with the fields that Kyverno gives.

use serde_json::{Value, json};

use super::{OutboundError, login};
use crate::{Error, IMAGE_INDEX_TYPES, IMAGE_MANIFEST_TYPES, Repository};

const MANIFEST_TYPES: [&str; 4] =
    [IMAGE_INDEX_TYPES[0], IMAGE_MANIFEST_TYPES[0], IMAGE_INDEX_TYPES[1], IMAGE_MANIFEST_TYPES[1]];

/// The digest of the manifest that the tag names, or null if there is none.
pub(super) async fn digest(
    mut repository: Repository<'_>,
    reference: &str,
) -> Result<Value, OutboundError> {
    match repository.manifest(login::parse(reference)?.identifier(), &MANIFEST_TYPES).await {
        Err(error) if error.is_not_found() => Ok(Value::Null),
        // The digest of a proxy's login page must not be written into a Pod.
        manifest => Ok(manifest.and_then(|it| parse(&it.bytes).map(|_| it.digest))?.into()),
    }
}

/// For an image with several platforms, `manifest` and `config` are those of linux/amd64, or else
/// of the first platform.
pub(super) async fn metadata(
    mut repository: Repository<'_>,
    reference: &str,
) -> Result<Value, OutboundError> {
    let image = login::parse(reference)?;
    let root = repository.manifest(image.identifier(), &MANIFEST_TYPES).await?;
    let document = parse(&root.bytes)?;
    let (index, manifest) = match document["manifests"].as_array() {
        Some(platforms) => {
            let chosen = platforms.iter().find(|entry| is_linux_amd64(entry)).or(platforms.first());
            let digest = digest_in(chosen.unwrap_or(&Value::Null))?;
            let manifest = repository.manifest(digest, &MANIFEST_TYPES).await?;
            (document, parse(&manifest.bytes)?)
        }
        None => (Value::Null, document),
    };
    let config = parse(&repository.blob(digest_in(&manifest["config"])?, &[]).await?)?;

    // Kyverno ignores the tag of a reference that also has a digest.
    let tag = image.tag().filter(|_| image.digest().is_none());
    let name = format!("{}/{}", image.registry(), image.repository());
    let resolved = match tag {
        Some(tag) => format!("{name}:{tag}@{}", root.digest),
        None => format!("{name}@{}", root.digest),
    };
    Ok(json!({
        "image": reference,
        "resolvedImage": resolved,
        "registry": image.registry(),
        "repository": image.repository(),
        "identifier": image.identifier(),
        "tag": tag.unwrap_or(""),
        "digest": root.digest,
        "imageIndex": index,
        "manifest": manifest,
        "config": config,
    }))
}

fn is_linux_amd64(descriptor: &Value) -> bool {
    descriptor["platform"]["os"] == "linux" && descriptor["platform"]["architecture"] == "amd64"
}

/// A descriptor's digest. It becomes part of a URL, so only hex digits are accepted.
pub(crate) fn digest_in(descriptor: &Value) -> Result<&str, OutboundError> {
    let is_digest = |text: &&str| {
        text.strip_prefix("sha256:")
            .is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    descriptor["digest"].as_str().filter(is_digest).ok_or(OutboundError::MissingDigest)
}

pub(crate) fn parse(json: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(json).map_err(|_| Error::NotJson)
}
