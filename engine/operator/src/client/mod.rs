//! Talks to the API server: connecting, single calls, discovery, access reviews and watches.

pub(crate) mod authorization;
mod connect;
pub(crate) mod discovery;
mod dynamic;
mod error;
mod list;
pub(crate) mod memory;
pub(crate) mod names;
mod reflector;
pub(crate) mod resources;
pub(crate) mod watch_cache;

use std::time::Duration;

pub(crate) use self::connect::{ConnectError, Connection, Retries, connect};
pub(crate) use self::dynamic::DynamicApi;
pub(crate) use self::error::ApiError;
pub(crate) use self::list::list_items;
pub(crate) use self::reflector::{WatchError, is_established};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// For the calls of a loop that must get past a dead connection soon.
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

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

/// Gives up on one or several calls after [`SHORT_TIMEOUT`].
pub(crate) async fn promptly<T>(
    calls: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    tokio::time::timeout(SHORT_TIMEOUT, calls)
        .await
        .map_err(|_| ApiError::Timeout(SHORT_TIMEOUT))?
}

#[cfg(test)]
pub(crate) mod tests;
