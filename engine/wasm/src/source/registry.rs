//! Modules as OCI artifacts with one layer.

use std::error::Error;
use std::io::Cursor;
use std::net::IpAddr;
use std::time::Duration;

use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest,
    WASM_CONFIG_MEDIA_TYPE, WASM_LAYER_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

use super::{check_size, credentials};
use crate::sandbox::clipped;
use crate::{apart, sha256_hex};

const MANIFEST_TYPES: [&str; 2] = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];
const LAYER_TYPES: [&str; 2] = [WASM_LAYER_MEDIA_TYPE, "application/wasm"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);

type Fallible<T> = Result<T, Box<dyn Error>>;

pub(crate) fn parse(text: &str) -> Result<Reference, String> {
    let reference: Reference =
        text.parse().map_err(|error| format!("'{text}' is not an OCI reference: {error}"))?;
    // Without a host, the parser would quietly choose Docker Hub.
    let host = text.split_once('/').map_or("", |(host, _)| host);
    if !host.contains(['.', ':']) && host != "localhost" {
        return Err(format!("'{text}' must start with a registry's host"));
    }
    Ok(reference)
}

pub(super) fn pull(reference: &Reference) -> Result<Vec<u8>, String> {
    connect(reference, async |client, auth| {
        let (manifest, _) = client.pull_manifest_raw(reference, auth, &MANIFEST_TYPES).await?;
        let digest = format!("sha256:{}", sha256_hex(&manifest));
        if reference.digest().is_some_and(|pin| pin != digest) {
            return Err(format!("the registry sent a manifest whose digest is {digest}").into());
        }
        let layer = module_layer(&manifest)?;
        let size = u64::try_from(layer.size)?;
        check_size(size)?;
        // The client checks the layer's digest, and a buffer that cannot grow bounds its size.
        let mut bytes = vec![0; usize::try_from(size)?];
        let mut buffer = Cursor::new(bytes.as_mut_slice());
        client.pull_blob(reference, &layer, &mut buffer).await?;
        if buffer.position() != size {
            return Err("the layer is shorter than its manifest says".into());
        }
        Ok(bytes)
    })
}

fn module_layer(manifest: &[u8]) -> Result<OciDescriptor, String> {
    let manifest: OciImageManifest = serde_json::from_slice(manifest)
        .map_err(|error| format!("it is not a single artifact's manifest: {error}"))?;
    let is_module = |layer: &OciDescriptor| LAYER_TYPES.contains(&layer.media_type.as_str());
    match <[_; 1]>::try_from(Vec::from_iter(manifest.layers.into_iter().filter(is_module))) {
        Ok([layer]) => Ok(layer),
        Err(layers) => Err(format!("it has {} WebAssembly layers, not one", layers.len())),
    }
}

/// Gives the manifest's digest.
pub(crate) fn push(reference: &Reference, module: Vec<u8>) -> Result<String, String> {
    connect(reference, async move |client, auth| {
        let layers = [ImageLayer::new(module, WASM_LAYER_MEDIA_TYPE.to_owned(), None)];
        let config = Config::new("{}", WASM_CONFIG_MEDIA_TYPE.to_owned(), None);
        let mut manifest = OciImageManifest::build(&layers, &config, None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());
        client.store_auth_if_needed(reference.resolve_registry(), auth).await;
        let [layer] = layers;
        client.push_blob(reference, layer.data, &manifest.layers[0].digest).await?;
        client.push_blob(reference, config.data, &manifest.config.digest).await?;
        // The digest is of the bytes sent, not the registry's word for it.
        let manifest = serde_json::to_vec(&manifest)?;
        let digest = format!("sha256:{}", sha256_hex(&manifest));
        client.push_manifest_raw(reference, manifest, OCI_IMAGE_MEDIA_TYPE.parse()?).await?;
        Ok(digest)
    })
}

fn connect<T: Send>(
    reference: &Reference,
    transfer: impl AsyncFnOnce(&Client, &RegistryAuth) -> Fallible<T> + Send,
) -> Result<T, String> {
    let credentials = credentials::find(reference.registry());
    let auth = credentials.clone().unwrap_or(RegistryAuth::Anonymous);
    let attempt = || {
        let client = client(reference.registry())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let timed =
            async { tokio::time::timeout(TRANSFER_TIMEOUT, transfer(&client, &auth)).await };
        runtime.block_on(timed).map_err(|_| format!("it took over {TRANSFER_TIMEOUT:?}"))?
    };
    apart(|| {
        attempt().map_err(|error| match (is_refusal(&*error), credentials) {
            (true, Ok(_)) => "the registry refused Docker's stored credentials".to_owned(),
            (true, Err(reason)) => format!("the registry wants credentials: {reason}"),
            (false, _) => with_root_cause(&*error),
        })
    })
}

fn client(registry: &str) -> Fallible<Client> {
    // The HTTP client takes the process's provider. One that is there already will do.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(Client::try_from(ClientConfig {
        protocol: if is_loopback(registry) { ClientProtocol::Http } else { ClientProtocol::Https },
        connect_timeout: Some(CONNECT_TIMEOUT),
        use_monolithic_push: true,
        user_agent: concat!("celgate/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })?)
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.split_once(':').map_or(registry, |(host, _)| host);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_refusal(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref() {
        Some(OciDistributionError::UnauthorizedError { .. })
        | Some(OciDistributionError::AuthenticationFailure(_))
        | Some(OciDistributionError::ServerError { code: 401, .. }) => true,
        Some(OciDistributionError::RegistryError { envelope, .. }) => {
            envelope.errors.iter().any(|error| error.code == OciErrorCode::Unauthorized)
        }
        _ => false,
    }
}

fn with_root_cause(error: &(dyn Error + 'static)) -> String {
    clipped(&match std::iter::successors(error.source(), |cause| (*cause).source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        for registry in ["localhost", "localhost:5000", "127.0.0.1:5000"] {
            assert!(is_loopback(registry), "{registry}");
        }
        for registry in ["localhost.example", "127.0.0.1.example:5000", "192.0.2.1"] {
            assert!(!is_loopback(registry), "{registry}");
        }
    }

    #[test]
    fn a_reference_needs_its_host() {
        assert_eq!(parse("registry.example/a/b:1").unwrap().registry(), "registry.example");
        for text in ["team/plugin:1", "plugin:1.0"] {
            assert_eq!(parse(text), Err(format!("'{text}' must start with a registry's host")));
        }
    }

    #[test]
    fn a_container_image_is_no_plugin() {
        let manifest = serde_json::to_vec(&OciImageManifest {
            layers: vec![OciDescriptor::default()],
            ..OciImageManifest::default()
        });
        let reason = module_layer(&manifest.unwrap()).unwrap_err();
        assert_eq!(reason, "it has 0 WebAssembly layers, not one");
    }
}
