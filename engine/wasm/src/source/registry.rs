//! Modules as OCI artifacts with one layer.

use std::io;
use std::time::Duration;

use celgate::PluginSpec;
use celgate_oci::{
    Access, AllowList, Client, Credentials, CredentialsError, Descriptor, IMAGE_MANIFEST_TYPES,
    Repository,
};
use celgate_types::{ImageGrammar, ImageRef, ImageRefError};
use serde::{Deserialize, Serialize};

use super::{MAX_MODULE_BYTES, ModuleTooLarge, Sources, Wasm, check_size};
use crate::cache::EntryKind;
use crate::error::{LoadError, ThreadError, one_line};
use crate::{on_own_thread, sha256_hex};

const OCI_MANIFEST_TYPE: &str = IMAGE_MANIFEST_TYPES[0];
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v1+json";
const LAYER_TYPE: &str = "application/vnd.wasm.content.layer.v1+wasm";
/// Other tools publish modules with the second type.
const ACCEPTED_LAYER_TYPES: [&str; 2] = [LAYER_TYPE, "application/wasm"];
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);

/// Why a module could not be pulled or pushed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RegistryError {
    #[error("'{text}' is not an OCI reference: {source}")]
    InvalidReference { text: String, source: ImageRefError },
    #[error("'{0}' must start with a registry's host")]
    MissingHost(String),
    #[error("a module is pushed to a tag; its digest follows from its bytes")]
    PushToDigest,
    #[error("the registry wants credentials: {0}")]
    NoCredentials(CredentialsError),
    #[error("the registry refused Docker's stored credentials")]
    CredentialsRefused,
    #[error("{}", one_line(&describe(.0)))]
    Transfer(#[from] celgate_oci::Error),
    #[error("it took over {TRANSFER_TIMEOUT:?}")]
    Timeout,
    #[error("{}", one_line(&format!("it is not a single artifact's manifest: {}", .0)))]
    InvalidManifest(#[from] serde_json::Error),
    #[error("it has {0} WebAssembly layers, not one")]
    LayerCount(usize),
    #[error("the layer is {0} than its manifest says")]
    LayerSize(&'static str),
    #[error(transparent)]
    TooLarge(#[from] ModuleTooLarge),
    #[error(transparent)]
    Runtime(io::Error),
    #[error(transparent)]
    Thread(#[from] ThreadError),
}

impl RegistryError {
    /// Whether the reference is known to name no module, as opposed to one that is out of reach.
    pub(crate) fn is_permanent(&self) -> bool {
        match self {
            RegistryError::Transfer(celgate_oci::Error::Status { status, .. }) => *status == 404,
            RegistryError::Transfer(celgate_oci::Error::HostNotAllowed { .. })
            | RegistryError::LayerCount(_)
            | RegistryError::TooLarge(_) => true,
            _ => false,
        }
    }
}

/// The order of the fields decides the digest of a pushed manifest.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ArtifactManifest {
    schema_version: u8,
    media_type: Option<String>,
    config: Descriptor,
    layers: Vec<Descriptor>,
}

pub(crate) fn parse(text: &str) -> Result<ImageRef<'_>, RegistryError> {
    let image = ImageRef::parse(text, ImageGrammar::Plugin)
        .map_err(|source| RegistryError::InvalidReference { text: text.to_owned(), source })?;
    // A reference with no host would quietly mean Docker Hub.
    match image.host() {
        Some(_) => Ok(image),
        None => Err(RegistryError::MissingHost(text.to_owned())),
    }
}

/// The module from the cache, or else from its registry.
pub(super) fn download(
    reference: &str,
    spec: &PluginSpec,
    sources: &Sources,
) -> Result<Wasm, LoadError> {
    let parsed = parse(reference)?;
    let pin = parsed.digest().or(spec.sha256.as_deref());
    let key = pin.map(|pin| sha256_hex(pin.as_bytes()));
    let cached = key.as_ref().and_then(|key| sources.cache.get(EntryKind::Downloaded, key));
    if let Some(bytes) = cached {
        return Wasm::verified(bytes, spec);
    }
    let bytes = pull(&parsed, sources.allowed_hosts.as_ref())
        .map_err(|source| LoadError::Pull { reference: reference.to_owned(), source })?;
    let wasm = Wasm::verified(bytes, spec)?;
    if let Some(key) = key {
        sources.cache.put(EntryKind::Downloaded, &key, &wasm.bytes);
    }
    Ok(wasm)
}

fn pull(image: &ImageRef<'_>, hosts: Option<&AllowList>) -> Result<Vec<u8>, RegistryError> {
    with_repository(image, hosts, Access::Pull, async |repository| {
        let manifest = repository.manifest(image.identifier(), &IMAGE_MANIFEST_TYPES).await?;
        let layer = module_layer(&manifest.bytes)?;
        check_size(layer.size)?;
        let module = repository.blob(&layer.digest, &layer.urls.unwrap_or_default()).await?;
        match module.len() as u64 {
            size if size < layer.size => Err(RegistryError::LayerSize("shorter")),
            size if size > layer.size => Err(RegistryError::LayerSize("longer")),
            _ => Ok(module),
        }
    })
}

fn module_layer(manifest: &[u8]) -> Result<Descriptor, RegistryError> {
    let ArtifactManifest { mut layers, .. } = serde_json::from_slice(manifest)?;
    layers.retain(|layer| ACCEPTED_LAYER_TYPES.contains(&layer.media_type.as_str()));
    match <[_; 1]>::try_from(layers) {
        Ok([layer]) => Ok(layer),
        Err(layers) => Err(RegistryError::LayerCount(layers.len())),
    }
}

/// Returns the manifest's digest.
pub(crate) fn push(image: &ImageRef<'_>, module: Vec<u8>) -> Result<String, RegistryError> {
    with_repository(image, None, Access::Push, async move |repository| {
        let manifest = serde_json::to_vec(&ArtifactManifest {
            schema_version: 2,
            media_type: Some(OCI_MANIFEST_TYPE.to_owned()),
            layers: vec![repository.push_blob(LAYER_TYPE, module).await?],
            config: repository.push_blob(CONFIG_TYPE, "{}".into()).await?,
        })?;
        Ok(repository.push_manifest(image.identifier(), OCI_MANIFEST_TYPE, manifest).await?)
    })
}

/// Logs in with Docker's credentials, if it has any, and runs `transfer` to its end.
fn with_repository<T: Send>(
    image: &ImageRef<'_>,
    hosts: Option<&AllowList>,
    access: Access,
    transfer: impl AsyncFnOnce(&mut Repository<'_>) -> Result<T, RegistryError> + Send,
) -> Result<T, RegistryError> {
    let credentials = Credentials::from_docker(image);
    let login = credentials.as_ref().ok().cloned();
    // The caller may be inside a tokio runtime, where a second one cannot block.
    let result = on_own_thread(|| {
        let client = Client::for_plugins(hosts.cloned(), MAX_MODULE_BYTES);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(RegistryError::Runtime)?.block_on(async {
            let work = async {
                transfer(&mut Repository::log_in(&client, image, login, access).await?).await
            };
            tokio::time::timeout(TRANSFER_TIMEOUT, work)
                .await
                .map_err(|_| RegistryError::Timeout)?
        })
    });
    result.map_err(|error| match error {
        RegistryError::Transfer(error) if error.is_unauthorized() => match credentials {
            Ok(_) => RegistryError::CredentialsRefused,
            Err(reason) => RegistryError::NoCredentials(reason),
        },
        error => error,
    })
}

/// The client's message, with details that help whoever publishes a plugin.
fn describe(error: &celgate_oci::Error) -> String {
    match error {
        celgate_oci::Error::Status { message, .. } if !message.is_empty() => {
            format!("{error}: {message}")
        }
        celgate_oci::Error::DigestMismatch { expected, actual } => {
            format!("Invalid digest. Expected {expected}, got {actual}")
        }
        _ => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reference_needs_its_host() {
        assert_eq!(parse("registry.example/a/b:1").unwrap().registry(), "registry.example");
        for text in ["team/plugin:1", "plugin:1.0"] {
            let reason = parse(text).unwrap_err().to_string();
            assert_eq!(reason, format!("'{text}' must start with a registry's host"));
        }
    }

    #[test]
    fn a_container_image_is_no_plugin() {
        let blob =
            json!({"mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": "", "size": 0});
        let manifest = json!({"schemaVersion": 2, "config": blob, "layers": [blob]});
        let reason = module_layer(manifest.to_string().as_bytes()).unwrap_err();
        assert_eq!(reason.to_string(), "it has 0 WebAssembly layers, not one");
    }
}
