//! An HTTPS server that answers AdmissionReviews. See [`serve`].
//!
//! ```text
//! socket -> limiter -> connections (TLS, HTTP) -> handler -> body -> executor -> reviewer
//! files  -> reload -> a whole new set of policies, or a new certificate
//! ops address -> probes and metrics, on a thread that no review can occupy
//! ```

mod body;
pub mod components;
mod config;
mod connections;
mod controller;
mod endpoint;
mod error;
mod executor;
mod handler;
mod limiter;
mod metrics;
mod ops;
mod policies;
mod recording;
mod reload;
mod reviewer;
mod router;
mod runtime;
mod server;
mod signals;
#[cfg(test)]
mod tests;
mod tls;

use std::path::PathBuf;

use celgate::{Cluster, Diagnostic, Engine};
pub use config::{Config, Tls};
pub use error::ServeError;

use self::server::Server;

/// Runs the webhook until SIGTERM or SIGINT, drains it, and returns. Logs go to `tracing`.
///
/// `load` returns the policies and the cluster state that they see. It is called at startup with
/// `None`. Whenever the files under `watched` change, it is called again with the current engine,
/// so that it can reuse what is already compiled. If a reload fails, the current engine stays in
/// use.
///
/// This function blocks and starts its own threads, so call it from outside any async runtime.
///
/// ```no_run
/// use celgate::{Engine, State};
/// use celgate_webhook::{Config, serve};
///
/// serve(&Config::default(), vec!["policies".into()], |_current| {
///     let engine = Engine::builder().path("policies").build();
///     Ok((engine.map_err(|error| error.diagnostics().to_vec())?, State::default()))
/// })?;
/// # Ok::<(), celgate_webhook::ServeError>(())
/// ```
pub fn serve<C: Cluster + 'static>(
    config: &Config,
    watched: Vec<PathBuf>,
    load: impl FnMut(Option<&Engine>) -> Result<(Engine, C), Vec<Diagnostic>> + Send + 'static,
) -> Result<(), ServeError> {
    Server::from_files(config, watched, load)?.run(async {})
}
