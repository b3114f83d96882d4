//! An HTTPS server that answers AdmissionReviews. See [`serve`].
//!
//! ```text
//! socket -> seats -> connections (TLS, HTTP) -> validate -> bodies -> workers -> policies -> response
//! files  -> reload -> a whole new set of policies, or a new certificate
//! ops address -> probes and metrics, on a thread that no review can occupy
//! ```

mod bodies;
pub mod components;
mod config;
mod connections;
mod controller;
mod decisions;
mod error;
mod metrics;
mod ops;
mod policies;
mod recording;
mod reload;
mod seats;
mod server;
mod signals;
#[cfg(test)]
mod tests;
mod tls;
mod validate;
mod workers;

use std::path::PathBuf;

use celgate::{Cluster, Diagnostic, Engine};
pub use config::{Config, Tls};
pub use error::ServeError;

use self::server::Server;

/// Runs the webhook until SIGTERM or SIGINT, drains it, and returns. Logs go to `tracing`.
///
/// `load` gives the policies and the state that they see. It is called at the start, and again
/// whenever the files under `watched` have changed, then with the engine in force so that it can
/// reuse what is compiled. If it fails then, the engine in force stays.
///
/// This blocks, and brings its own threads, so call it from outside any async runtime.
///
/// ```no_run
/// use celgate::{Engine, State};
/// use celgate_webhook::{Config, serve};
///
/// serve(&Config::default(), vec!["policies".into()], |_in_force| {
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
