//! The webhook inside a cluster: policies, state and its own registration all go through the API
//! server. See [`serve`].
//!
//! ```text
//! documents (watched) + local (files, packs) -> compiler -> the engine in force
//! request -> admission -> the engine -> lookups -> state (watched, else asked), outbound
//! lease -> leader -> registration, then statuses
//! lease -> audit -> metrics, PolicyReports
//! locks (watched) -> their own engine, and their own entries in the registration
//! lease -> certificates (one Secret) -> TLS on every replica, and the registration's CA
//! ```

mod admission;
pub mod audit;
mod certificates;
mod client;
mod election;
pub mod locks;
mod lookups;
mod outbound;
mod policies;
mod registration;
mod replica;
mod settings;

pub use self::policies::local::LocalPolicies;
use self::replica::Replica;
pub use self::settings::Settings;
use celgate_webhook::components::{BackgroundRuntime, Server};
use celgate_webhook::{Config, ServeError};

/// Runs the webhook until SIGTERM or SIGINT, drains it, and returns. Logs go to `tracing`.
///
/// The cluster is that of `KUBECONFIG`, or else of the Pod, or else of `~/.kube/config`. The
/// certificate comes from a Secret, so `config.tls` is not used. The addresses open at once, and
/// `/readyz` fails until everything has loaded.
///
/// This blocks, and brings its own threads, so call it from outside any async runtime.
///
/// ```no_run
/// use celgate_operator::{LocalPolicies, Settings, serve};
/// use celgate_webhook::Config;
///
/// let mut local = LocalPolicies::default();
/// local.packs.push("pod-security/baseline".to_owned());
/// serve(&Config::default(), &Settings::default(), local)?;
/// # Ok::<(), celgate_webhook::ServeError>(())
/// ```
pub fn serve(config: &Config, settings: &Settings, local: LocalPolicies) -> Result<(), ServeError> {
    settings.check().map_err(ServeError::Cluster)?;
    // Apart from the reviews' threads, so that no load of requests can cost a watch or the Lease.
    let threads = BackgroundRuntime::start("cluster", 2)?;
    let _on_those_threads = threads.handle().enter();
    let (replica, parts) = Replica::new(config, settings, local)?;
    let server = Server::start(config, parts)?;
    server.run(replica.start())
}
