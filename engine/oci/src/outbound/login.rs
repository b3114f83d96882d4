//! Chooses the credentials for a registry: from a policy's Secrets, or else from Docker's configuration.

use std::sync::Arc;

use celgate::Collection;
use celgate_types::{ImageGrammar, ImageRef};
use serde_json::Value;

use super::{GetSecret, OutboundError};
use crate::{Access, Client, Credentials, CredentialsError, Repository};

/// The Secrets that a policy names.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct SecretNames {
    pub(super) namespace: String,
    pub(super) names: Vec<String>,
}

/// Each Secret, or why it could not be read. The registry may not need it, so that is no error yet.
#[derive(Clone)]
pub(super) struct Login(Arc<[Result<Value, String>]>);

impl Login {
    pub(super) fn read(secrets: &SecretNames, get: GetSecret<'_>) -> Login {
        let SecretNames { namespace, names } = secrets;
        let each = names.iter().map(|name| {
            let cause = match get(&Collection::new("v1", "secrets", namespace), name) {
                Ok(Some(secret)) => return Ok(serde_json::to_value(secret).unwrap_or_default()),
                Ok(None) => "there is none".to_owned(),
                Err(error) => error.to_string(),
            };
            Err(format!("the Secret {namespace}/{name} was not read: {cause}"))
        });
        Login(each.collect())
    }

    /// Runs `read` on the repository of `reference`. If the registry refuses, the error says what went
    /// wrong with the credentials.
    pub(super) async fn with_repository<'c, T, F: Future<Output = Result<T, OutboundError>>>(
        &self,
        client: &'c Client,
        reference: &str,
        read: impl FnOnce(Repository<'c>) -> F,
    ) -> Result<T, OutboundError> {
        let image = parse(reference)?;
        client.check_registry(&image)?;
        let mut problems =
            Vec::from_iter(self.0.iter().filter_map(|it| it.as_ref().err().cloned()));
        let mut credentials =
            self.0.iter().flatten().find_map(|it| Credentials::from_secret(it, &image));
        if credentials.is_none() {
            match from_docker(reference).await {
                Ok(found) => credentials = found,
                Err(problem) => problems.push(problem),
            }
        }
        let repository = match credentials {
            Some(_) => Repository::log_in(client, &image, credentials, Access::Pull).await?,
            None => Repository::anonymous(client, &image)?,
        };
        read(repository).await.map_err(|error| match error {
            OutboundError::Client(error) if error.is_unauthorized() && !problems.is_empty() => {
                OutboundError::Other(format!("{error}; {}", problems.join("; ")))
            }
            error => error,
        })
    }
}

pub(super) fn parse(reference: &str) -> Result<ImageRef<'_>, OutboundError> {
    ImageRef::parse(reference, ImageGrammar::Kyverno).map_err(|_| OutboundError::InvalidImage)
}

/// This may run a credential helper, which blocks.
async fn from_docker(reference: &str) -> Result<Option<Credentials>, String> {
    let reference = reference.to_owned();
    let found = tokio::task::spawn_blocking(move || {
        match parse(&reference).map(|image| Credentials::from_docker(&image)) {
            Ok(Ok(credentials)) => Ok(Some(credentials)),
            Ok(Err(CredentialsError::NotFound(_))) | Err(_) => Ok(None),
            Ok(Err(error)) => Err(error.to_string()),
        }
    });
    found.await.map_err(|error| error.to_string())?
}
