//! Answers rules' `http` and `image.GetMetadata` calls, within a time limit.
//!
//! The client in `celgate-oci` holds each request to the `--allow-host` list and limits its size.

mod registry;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use celgate::{HttpRequest, LookupError, Object};
use celgate_oci::{AllowList, Client, Request};
use serde::Deserialize;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// Makes the lookups that leave the cluster.
pub(crate) struct Outbound {
    client: Client,
}

/// Why a lookup has no answer. The message becomes the rule's error.
#[derive(Debug, thiserror::Error)]
enum OutboundError {
    #[error(transparent)]
    Client(#[from] celgate_oci::Error),
    #[error("no answer came in time")]
    Timeout,
    #[error("the answer is not JSON")]
    NotUtf8,
    #[error("the answer is not JSON: {reason}")]
    NotJson { reason: String },
    #[error("the image reference is malformed")]
    InvalidImage,
    #[error("the registry's manifest has no sha256 digest where one belongs")]
    MissingDigest,
}

impl Outbound {
    /// Each allowed host is `host`, `host:port` or `*.domain`.
    pub(crate) fn new(allowed_hosts: Vec<String>) -> Outbound {
        Outbound { client: Client::for_lookups(AllowList::new(allowed_hosts)) }
    }

    /// Returns the status and the parsed body. A body that is not JSON is an error, unless it is
    /// empty or the status already reports a failure; the body is then null.
    pub(crate) async fn http(
        &self,
        request: &HttpRequest<'_>,
        deadline: Instant,
    ) -> Result<(u16, Object), LookupError> {
        self.fetch(client_request(request)?, deadline).await
    }

    /// Reads an image's manifest and configuration from its registry, anonymously.
    pub(crate) async fn image_metadata(
        &self,
        reference: &str,
        deadline: Instant,
    ) -> Result<Object, LookupError> {
        with_deadline(deadline, async {
            Object::deserialize(registry::metadata(&self.client, reference).await?)
                .map_err(|error| OutboundError::NotJson { reason: error.to_string() })
        })
        .await
    }

    async fn fetch(
        &self,
        request: Request,
        deadline: Instant,
    ) -> Result<(u16, Object), LookupError> {
        with_deadline(deadline, async {
            let response = self.client.send(request).await?;
            let expects_json = response.status.is_success() && !response.body.is_empty();
            let body = match parse_json(&response.body) {
                Err(_) if !expects_json => parse_json(b"null"),
                parsed => parsed,
            };
            Ok((response.status.as_u16(), body?))
        })
        .await
    }
}

impl From<OutboundError> for LookupError {
    fn from(error: OutboundError) -> LookupError {
        LookupError::Failed(error.to_string())
    }
}

fn client_request(lookup: &HttpRequest<'_>) -> Result<Request, OutboundError> {
    let mut request = match lookup.body {
        Some(json) => Request::post_json(lookup.url, json)?,
        None => Request::get(lookup.url)?,
    };
    for (name, value) in &lookup.headers {
        request = request.with_header(name, value)?;
    }
    Ok(request.with_ca_bundle(lookup.ca_bundle))
}

/// Runs `lookup` until `deadline`, and for no longer than `LOOKUP_TIMEOUT`.
async fn with_deadline<T>(
    deadline: Instant,
    lookup: impl Future<Output = Result<T, OutboundError>>,
) -> Result<T, LookupError> {
    let deadline = deadline.min(Instant::now() + LOOKUP_TIMEOUT);
    let result = tokio::time::timeout_at(deadline.into(), lookup).await;
    Ok(result.unwrap_or(Err(OutboundError::Timeout))?)
}

fn parse_json(body: &[u8]) -> Result<Object, OutboundError> {
    let text = str::from_utf8(body).map_err(|_| OutboundError::NotUtf8)?;
    Object::from_json(text).map_err(|error| OutboundError::NotJson { reason: error.to_string() })
}
