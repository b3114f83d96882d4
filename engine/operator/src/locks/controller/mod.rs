//! The lock controller, `celgate locks`. It joins a leader election, and while it leads it
//! reconciles every lock.
//!
//! ```text
//! watch on locks -> queue -> lock_state (one lock) -> reconciler (one entry) -> impersonation
//! watches on targets and sources, conflicting claims, timers -> queue
//! ```

mod backoff;
mod claims;
mod events;
mod impersonation;
mod lock_state;
mod queue;
mod reader;
mod reconciler;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use celgate_webhook::ServeError;
use celgate_webhook::components::{BackgroundRuntime, run_controller};
use futures_util::future::join_all;
use kube::Client;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::json;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::claims::Claims;
use super::proof::{self, ProofKey};
use crate::Settings;
use crate::client::watch_cache::Contents;
use crate::client::{self, ApiError, DynamicApi, Retries, resources};
use crate::election::{RELEASE_TIMEOUT, lease};
use crate::logging::LastError;

const KEY_RETRY_DELAY: Duration = Duration::from_secs(2);
/// The controller's name as a field manager, and as the source of Events.
const FIELD_MANAGER: &str = "celgate-locks";
/// How often to check for changes that no watch reports, such as a new permission.
const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// The type of the condition that the controller writes.
const READY: &str = "Ready";

/// How the lock controller runs. Start from [`ControllerSettings::default`] and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ControllerSettings {
    /// The webhook's namespace. Defaults to the namespace of the controller's Pod, or of the
    /// kubeconfig's context.
    pub namespace: Option<String>,
    /// The webhook's name, `celgate` by default. The Lease and the Secret are `NAME-locks`.
    pub name: String,
    /// Limits the controller to the locks in these namespaces. Empty, the default, means all.
    pub watch_namespaces: Vec<String>,
    /// Where to serve `/livez`, `/readyz` and `/metrics`. By default nowhere.
    pub ops_listen: Option<SocketAddr>,
}

impl Default for ControllerSettings {
    fn default() -> Self {
        let Settings { namespace, name, watch_namespaces, .. } = Settings::default();
        ControllerSettings { namespace, name, watch_namespaces, ops_listen: None }
    }
}

/// Why the controller has no key to seal proofs with.
#[derive(Debug, thiserror::Error)]
enum KeyError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("there are no random numbers")]
    NoRandomness,
    /// The Secret came back without the key, as it can from a mutating webhook.
    #[error("the Secret did not keep it")]
    NotStored,
}

/// What all locks share. It is made anew whenever this replica becomes the leader or the key
/// changes.
struct SharedState {
    client: Client,
    key: ProofKey,
    claims: Claims,
    repairs: Counter,
}

struct Controller {
    client: Client,
    namespace: String,
    /// The name of the Lease and of the Secret.
    name: String,
    watch_namespaces: Vec<String>,
    repairs: Counter,
    leader: Gauge,
}

/// Runs the lock controller until SIGTERM or SIGINT. Logs go to `tracing`.
///
/// The cluster is chosen as [`serve`](crate::serve) chooses it. This blocks, and starts its own
/// threads, so call it from outside any async runtime.
pub fn run(settings: &ControllerSettings) -> Result<(), ServeError> {
    let ControllerSettings { namespace, name, watch_namespaces, ops_listen } = settings.clone();
    let settings = Settings { namespace, name, watch_namespaces, ..Settings::default() };
    settings.validate()?;
    let runtime = BackgroundRuntime::start("locks", 2)?;
    let client = runtime.handle().block_on(client::connect(None, None, Retries::Brief))?.client;
    let controller = Controller {
        namespace: settings.namespace.unwrap_or_else(|| client.default_namespace().to_owned()),
        name: super::controller_name(&settings.name),
        watch_namespaces: settings.watch_namespaces,
        client,
        repairs: Counter::default(),
        leader: Gauge::default(),
    };
    let mut registry = Registry::with_prefix("celgate");
    registry.register("lock_repairs", "Objects created or put right", controller.repairs.clone());
    registry.register("leader", "1 while this replica holds the Lease", controller.leader.clone());
    run_controller(&runtime, ops_listen, registry, async |stop| controller.run_election(stop).await)
}

impl Controller {
    /// Takes part in the election until `stop`. Returns when the Lease has been released.
    async fn run_election(&self, stop: CancellationToken) {
        let release = CancellationToken::new();
        let mut leading =
            lease::elect(self.client.clone(), &self.namespace, &self.name, release.clone()).leading;
        stop.run_until_cancelled(self.lead_when_elected(leading.clone())).await;
        release.cancel();
        let _ = timeout(RELEASE_TIMEOUT, leading.wait_for(|_| false)).await;
    }

    async fn lead_when_elected(&self, mut leading: watch::Receiver<bool>) {
        while leading.wait_for(|is_leader| *is_leader).await.is_ok() {
            self.leader.set(1);
            tokio::select! {
                () = self.lead() => {}
                _ = leading.wait_for(|is_leader| !*is_leader) => {}
            }
            self.leader.set(0);
        }
    }

    /// Reconciles every lock. Starts again from scratch if the key is replaced, since that
    /// invalidates every proof.
    async fn lead(&self) {
        let mut last_error = LastError::default();
        let secret =
            ProofKey::watch(&self.client, &self.namespace, &self.name, Arc::new(Notify::new()));
        loop {
            let key = match self.load_or_create_key().await {
                Ok(key) => key,
                Err(error) => {
                    if let Some(cause) = last_error.if_new(&error) {
                        tracing::error!(secret = self.name, cause, "has no key; trying again");
                    }
                    sleep(KEY_RETRY_DELAY).await;
                    continue;
                }
            };
            let replaced = async {
                let has_key = |contents: &Contents<Option<ProofKey>>| {
                    let mut keys =
                        contents.objects.iter().flat_map(|secrets| secrets.values().flatten());
                    keys.any(|stored| *stored == key)
                };
                // The watch may not show a new key yet, so wait for the key to appear before
                // waiting for it to go.
                let mut contents = secret.contents.clone();
                let _ = contents.wait_for(has_key).await;
                let _ = contents.wait_for(|contents| !has_key(contents)).await;
            };
            let shared = Arc::new(SharedState {
                client: self.client.clone(),
                key: key.clone(),
                claims: Claims::default(),
                repairs: self.repairs.clone(),
            });
            let scopes = super::scopes(&self.watch_namespaces).into_iter();
            tokio::select! {
                _ = join_all(scopes.map(|scope| queue::run(shared.clone(), scope))) => {}
                () = replaced => tracing::info!("the key was replaced"),
            }
        }
    }

    async fn load_or_create_key(&self) -> Result<ProofKey, KeyError> {
        let secrets = DynamicApi::new(&self.client, resources::secrets(), &self.namespace);
        let stored = secrets.get_opt(&self.name).await?;
        if let Some(key) = stored.clone().and_then(ProofKey::from_secret) {
            return Ok(key);
        }
        let data =
            json!({proof::SECRET_ENTRY: ProofKey::generate().ok_or(KeyError::NoRandomness)?});
        let written = match stored {
            Some(mut secret) => {
                secret.data["data"] = data;
                secrets.replace(&self.name, &secret).await?
            }
            None => secrets.create(json!({"metadata": {"name": self.name}, "data": data})).await?,
        };
        ProofKey::from_secret(written).ok_or(KeyError::NotStored)
    }
}
