//! `celgate locks`: stands for election, and while it leads keeps every lock.
//!
//! ```text
//! a watch on locks -> queue -> tracked (one lock) -> keeper (one resource or patch) -> account
//! watches on targets and sources, rival claims, timers -> queue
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

use futures_util::future::join_all;
use kube::Client;
use kube::api::PostParams;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::json;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::claims::Claims;
use super::proof::{self, Key};
use crate::Settings;
use crate::client::dynamic::{self as api, Objects};
use crate::election::lease;
use celgate_webhook::ServeError;
use celgate_webhook::components::{BackgroundRuntime, run_controller};

const KEY_PAUSE: Duration = Duration::from_secs(2);
/// Past this, the Lease is left to run out.
const LONGEST_RESIGNATION: Duration = Duration::from_secs(3);

/// How the lock controller runs. Start from [`ControllerSettings::default`] and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ControllerSettings {
    /// The webhook's namespace. By default that of the Pod, or of the kubeconfig's context.
    pub namespace: Option<String>,
    /// The webhook's name, `celgate` by default. The Lease and the Secret are `NAME-locks`.
    pub name: String,
    /// The only namespaces whose locks to keep. By default all.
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

/// What all locks share for one term of leadership.
struct Term {
    client: Client,
    key: Key,
    claims: Claims,
    repairs: Counter,
}

struct Controller {
    client: Client,
    namespace: String,
    /// Of the Lease and the Secret.
    name: String,
    watch_namespaces: Vec<String>,
    repairs: Counter,
    leader: Gauge,
}

/// Runs the lock controller until SIGTERM or SIGINT. Logs go to `tracing`.
///
/// It finds its cluster as [`serve`](crate::serve) does. This blocks, and brings its own
/// threads, so call it from outside any async runtime.
pub fn run(settings: &ControllerSettings) -> Result<(), ServeError> {
    let ControllerSettings { namespace, name, watch_namespaces, ops_listen } = settings.clone();
    let names = Settings { namespace, name, watch_namespaces, ..Settings::default() };
    names.check().map_err(ServeError::Cluster)?;
    let threads = BackgroundRuntime::start("locks", 2)?;
    let client = threads.handle().block_on(api::connect()).map_err(ServeError::Cluster)?;
    let controller = Controller {
        namespace: names.namespace.unwrap_or_else(|| client.default_namespace().to_owned()),
        name: super::controller_name(&names.name),
        watch_namespaces: names.watch_namespaces,
        client,
        repairs: Counter::default(),
        leader: Gauge::default(),
    };
    let mut registry = Registry::with_prefix("celgate");
    registry.register("lock_repairs", "Objects created or put right", controller.repairs.clone());
    registry.register("leader", "1 while this replica holds the Lease", controller.leader.clone());
    run_controller(&threads, ops_listen, registry, async |stop| controller.stand(stop).await)
}

impl Controller {
    /// Returns when the Lease has been given up.
    async fn stand(&self, stop: CancellationToken) {
        let leases = api::resource("coordination.k8s.io/v1", "Lease", "leases");
        let leases = Objects::new(&self.client, leases, &self.namespace);
        // Where no chart has made it. If this fails, the election says that it is missing.
        let made = async {
            if leases.find(&self.name).await == Ok(None) {
                let _ = leases.create(json!({"metadata": {"name": self.name}}), false).await;
            }
        };
        if stop.run_until_cancelled(made).await.is_none() {
            return;
        }
        let resign = CancellationToken::new();
        let mut leading =
            lease::elect(self.client.clone(), &self.namespace, &self.name, resign.clone());
        stop.run_until_cancelled(self.follow(leading.clone())).await;
        resign.cancel();
        let _ = timeout(LONGEST_RESIGNATION, leading.wait_for(|_| false)).await;
    }

    async fn follow(&self, mut leading: watch::Receiver<bool>) {
        while leading.wait_for(|leads| *leads).await.is_ok() {
            self.leader.set(1);
            tokio::select! {
                () = self.lead() => {}
                _ = leading.wait_for(|leads| !*leads) => {}
            }
            self.leader.set(0);
        }
    }

    /// Starts afresh if the key is replaced, since no earlier proof then counts.
    async fn lead(&self) {
        let mut logged = None;
        let secret = Key::watch(&self.client, &self.namespace, &self.name, Arc::new(Notify::new()));
        loop {
            let key = match self.key().await {
                Ok(key) => key,
                Err(cause) => {
                    if logged.replace(cause.clone()).as_ref() != Some(&cause) {
                        tracing::error!(secret = self.name, cause, "has no key; trying again");
                    }
                    sleep(KEY_PAUSE).await;
                    continue;
                }
            };
            let replaced = async {
                let mut contents = secret.contents.clone();
                for is_there in [true, false] {
                    let _ = contents
                        .wait_for(|it| {
                            let mut keys = it.objects.iter().flat_map(|all| all.values().flatten());
                            keys.any(|stored| *stored == key) == is_there
                        })
                        .await;
                }
            };
            let (client, repairs) = (self.client.clone(), self.repairs.clone());
            let term =
                Arc::new(Term { client, key: key.clone(), claims: Claims::default(), repairs });
            let scopes = super::scopes(&self.watch_namespaces).into_iter();
            tokio::select! {
                _ = join_all(scopes.map(|scope| queue::run(term.clone(), scope))) => {}
                () = replaced => tracing::info!("the key was replaced"),
            }
        }
    }

    async fn key(&self) -> Result<Key, String> {
        let secrets = Objects::new(&self.client, proof::secrets(), &self.namespace);
        let stored = secrets.find(&self.name).await?;
        if let Some(key) = stored.clone().and_then(Key::in_secret) {
            return Ok(key);
        }
        let data = json!({proof::FIELD: Key::generate().ok_or("there are no random numbers")?});
        let written = match stored {
            Some(mut secret) => {
                secret.data["data"] = data;
                api::call(secrets.api.replace(&self.name, &PostParams::default(), &secret)).await?
            }
            None => {
                secrets
                    .create(json!({"metadata": {"name": self.name}, "data": data}), false)
                    .await?
            }
        };
        Key::in_secret(written).ok_or_else(|| "the Secret did not keep it".to_owned())
    }
}
