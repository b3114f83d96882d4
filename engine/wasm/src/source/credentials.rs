//! What `docker login` has stored.

use docker_credential::CredentialRetrievalError as Missing;
use docker_credential::DockerCredential;
use oci_client::secrets::RegistryAuth;

/// The credentials for a registry, or why there are none. Many registries need none.
pub(super) fn find(registry: &str) -> Result<RegistryAuth, String> {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(_)) => {
            Err("Docker's identity tokens are not supported; log in with a password".to_owned())
        }
        // A helper's output may hold a secret.
        Err(Missing::HelperFailure { helper, .. }) => {
            Err(format!("the credential helper {helper} gave none"))
        }
        Err(
            Missing::NoCredentialConfigured | Missing::ConfigNotFound | Missing::ConfigReadError,
        ) => Err(format!("run `docker login {registry}`, or set DOCKER_CONFIG")),
        Err(error) => Err(error.to_string()),
    }
}
