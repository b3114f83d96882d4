//! Talks to the API server: connecting, single calls, discovery, access reviews and watches.

pub(crate) mod authorization;
mod connect;
pub(crate) mod discovery;
mod dynamic;
mod error;
pub(crate) mod names;
pub(crate) mod resources;
pub(crate) mod watch_cache;

use std::time::Duration;

pub(crate) use self::connect::{ConnectError, Connection, connect};
pub(crate) use self::dynamic::DynamicApi;
pub(crate) use self::error::ApiError;

const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Awaits a call to the API server with a timeout, since kube's client would wait for ever.
pub(crate) async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    call_within(CALL_TIMEOUT, request).await
}

/// Like [`call`], with another timeout.
pub(crate) async fn call_within<T>(
    timeout: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, ApiError> {
    Ok(tokio::time::timeout(timeout, request).await.map_err(|_| ApiError::Timeout(timeout))??)
}

#[cfg(test)]
mod tests;
