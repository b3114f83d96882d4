//! The credentials that `docker login` has stored.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate_types::ImageRef;
use docker_credential::{CredentialRetrievalError, DockerCredential};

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
