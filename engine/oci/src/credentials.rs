//! The credentials that `docker login` has stored, or that a Secret holds.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate_types::ImageRef;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde_json::Value;

/// The name under which Docker stores the credentials for Docker Hub.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

/// A user and password for a registry. It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct Credentials {
    /// The value of an `Authorization` header.
    pub(crate) basic: String,
}

/// Why Docker has no usable credentials for a registry. Many registries need none.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CredentialsError {
    /// Nothing is stored for this registry.
    #[error("run `docker login {0}`, or set DOCKER_CONFIG")]
    NotFound(String),
    /// The stored credentials are an identity token.
    #[error("Docker's identity tokens are not supported; log in with a password")]
    IdentityToken,
    /// This credential helper failed. Its output is left out, since that may hold a secret.
    #[error("the credential helper {0} gave none")]
    HelperFailed(String),
    /// The stored credentials or a helper's answer could not be read.
    #[error(transparent)]
    Unreadable(CredentialRetrievalError),
}

impl Credentials {
    /// Credentials for HTTP basic authentication.
    pub fn new(user: &str, password: &str) -> Credentials {
        Credentials { basic: format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))) }
    }

    /// The entry for `image` in a Secret of the type `kubernetes.io/dockerconfigjson`. As for the
    /// kubelet, an entry may name a path, and the longest one wins.
    ///
    /// Only `auths` is read. Whoever writes a Secret must not get to run a credential helper.
    pub(crate) fn from_secret(secret: &Value, image: &ImageRef<'_>) -> Option<Credentials> {
        let config = STANDARD.decode(secret["data"][".dockerconfigjson"].as_str()?).ok()?;
        let config: Value = serde_json::from_slice(&config).ok()?;
        let name = format!("{}/{}/", image.registry(), image.repository());
        let covers = |key: &str| {
            let key = key.rsplit("://").next().unwrap_or(key).trim_end_matches('/');
            let key = key.trim_end_matches("/v1").trim_end_matches("/v2");
            let prefix = if key.split('/').next() == Some("docker.io") { "index." } else { "" };
            name.starts_with(&format!("{prefix}{key}/")).then_some(key.len())
        };
        let entries = config["auths"].as_object()?.iter();
        let (_, entry) =
            entries.filter_map(|(key, entry)| Some((covers(key)?, entry))).max_by_key(|it| it.0)?;
        match entry["auth"].as_str().filter(|it| !it.is_empty()) {
            Some(encoded) => Some(Credentials { basic: format!("Basic {}", encoded.trim()) }),
            None => {
                Some(Credentials::new(entry["username"].as_str()?, entry["password"].as_str()?))
            }
        }
    }

    /// Looks up the image's registry in Docker's `config.json`. This may run a credential helper.
    pub fn from_docker(image: &ImageRef<'_>) -> Result<Credentials, CredentialsError> {
        use CredentialRetrievalError::{
            ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured,
        };
        let (key, registry) = match image.is_on_docker_hub() {
            true => (DOCKER_HUB_KEY, "docker.io"),
            false => (image.registry(), image.registry()),
        };
        match docker_credential::get_credential(key) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                Ok(Credentials::new(&user, &password))
            }
            Ok(DockerCredential::IdentityToken(_)) => Err(CredentialsError::IdentityToken),
            Err(HelperFailure { helper, .. }) => Err(CredentialsError::HelperFailed(helper)),
            Err(NoCredentialConfigured | ConfigNotFound | ConfigReadError) => {
                Err(CredentialsError::NotFound(registry.to_owned()))
            }
            Err(error) => Err(CredentialsError::Unreadable(error)),
        }
    }
}
