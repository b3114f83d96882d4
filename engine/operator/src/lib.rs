//! celgate inside a cluster: the webhook's [cluster mode](serve), the [`audit`] of existing
//! objects, and the controller for [`locks`].
//!
//! ```text
//! client/        calls, discovery and watches against the API server
//! policies/      watches the policy resources, compiles them, and writes their status
//! lookups/       answers what rules ask: objects, authorization, HTTP, images
//! admission/     the handlers of the webhook's paths
//! registration/  writes the webhook configurations
//! certificates/  the serving certificate, shared through a Secret
//! election/      leader election through a Lease
//! audit/         evaluates existing objects, and writes PolicyReports
//! locks/         ResourceLocks: prevention in the webhook, repair in the controller
//! replica/       wires the parts above into one webhook replica
//! ```
//!
//! Every replica answers requests. Only the leader writes to the cluster.

mod admission;
pub mod audit;
mod certificates;
mod client;
mod conditions;
mod election;
mod events;
pub mod locks;
mod logging;
mod lookups;
mod policies;
mod registration;
mod replica;
mod settings;

use celgate_webhook::components::{BackgroundRuntime, Server};
use celgate_webhook::{Config, ServeError};

pub use self::policies::local::LocalPolicies;
use self::replica::Replica;
pub use self::settings::Settings;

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
    settings.validate()?;
    // Watches and the Lease get threads of their own, so that a flood of admission requests cannot
    // starve them.
    let runtime = BackgroundRuntime::start("cluster", 2)?;
    let _runtime_guard = runtime.handle().enter();
    let (replica, components) = Replica::new(config, settings, local)?;
    let server = Server::start(config, components)?;
    server.run(replica.start())
}
