//! `http.Get` and `http.Post`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use celgate::{HttpRequest, Object};

use super::{OutboundError, tasks};
use crate::{Client, Request};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Returns the status and the parsed body. A body that is not JSON is an error, unless it is
/// empty or the status already reports a failure; the body is then null.
pub(super) fn call(
    client: &Arc<Client>,
    lookup: &HttpRequest<'_>,
) -> Result<(u16, Object), OutboundError> {
    let mut request = match lookup.body {
        Some(json) => Request::post_json(lookup.url, json)?,
        None => Request::get(lookup.url)?,
    };
    for (name, value) in &lookup.headers {
        request = request.with_header(name, value)?;
    }
    let (client, request) = (client.clone(), request.with_ca_bundle(lookup.ca_bundle));
    let latest = Instant::now() + TIMEOUT;
    let deadline = lookup.deadline.map_or(latest, |it| it.min(latest));
    let mut responses =
        tasks::wait_for_all(vec![async move { client.send(request).await }], deadline)?;
    let response = responses.pop().flatten().ok_or(OutboundError::Timeout)??;
    let expects_json = response.status.is_success() && !response.body.is_empty();
    let body = match parse_json(&response.body) {
        Err(_) if !expects_json => parse_json(b"null"),
        parsed => parsed,
    };
    Ok((response.status.as_u16(), body?))
}

fn parse_json(body: &[u8]) -> Result<Object, OutboundError> {
    let text = str::from_utf8(body).map_err(|_| OutboundError::NotUtf8)?;
    Object::from_json(text).map_err(|error| OutboundError::NotJson { reason: error.to_string() })
}
