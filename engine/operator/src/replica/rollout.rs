//! Holds a new replica back while it lacks a plugin that the replicas in service have, so that a
//! rollout does not replace them with one that denies every request.
//!
//! The statuses tell what those replicas have. A cold cluster has statuses too, so they count only
//! while the Lease shows that a replica is there. A replica that waits must not lead, or it would
//! write the statuses itself.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::client;
use crate::conditions::Reason;
use crate::election::lease::LEASE_DURATION_SECONDS;
use crate::policies::compiler::{CompiledPolicies, Compiler, failed_plugins};
use crate::policies::documents::StoredDocument;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Long enough for another replica to take over from a leader that was killed.
const SILENCE: Duration = Duration::from_secs(LEASE_DURATION_SECONDS as u64 + 5);

/// Sets `may_serve` once the policies have loaded, and this replica lacks no plugin that the others have.
pub(super) async fn await_plugins(
    client: Client,
    namespace: String,
    compiler: Arc<Compiler>,
    may_serve: watch::Sender<bool>,
) {
    let leases = Api::<Lease>::namespaced(client, &namespace);
    drop(compiler.compiled.subscribe().wait_for(Option::is_some).await);
    let mut last_renewal = None;
    let mut still_since = Instant::now();
    let mut logged = None;
    while let Some(plugin) = compiler.current().and_then(|it| lacking_plugin(&compiler, &it)) {
        match client::promptly(client::call(leases.get_opt(&compiler.settings.name))).await {
            Ok(lease) => match lease.and_then(|lease| lease.spec?.renew_time) {
                // No replica has ever led.
                None => break,
                renewal if renewal != last_renewal => {
                    last_renewal = renewal;
                    still_since = Instant::now();
                }
                Some(_) if still_since.elapsed() >= SILENCE => break,
                Some(_) => {}
            },
            // No replica can renew the Lease while the API server is away.
            Err(_) => still_since = Instant::now(),
        }
        if logged.replace(plugin.clone()).is_none_or(|earlier| earlier != plugin) {
            tracing::warn!(
                plugin,
                "not ready while other replicas have a plugin that this one lacks"
            );
        }
        sleep(POLL_INTERVAL).await;
    }
    may_serve.send_replace(true);
}

/// A plugin whose users end in an error here, though the leader's status for one of them says
/// otherwise. Plugins from celgate's own files have no status, so any that did not load counts.
fn lacking_plugin(compiler: &Compiler, compiled: &CompiledPolicies) -> Option<String> {
    let failed = Vec::from_iter(failed_plugins(&compiled.engine).map(|status| &status.name));
    let lacking_for = |StoredDocument { document, status }: &StoredDocument| {
        let reason = status["conditions"][0]["reason"].as_str()?;
        if [Reason::PluginNotLoaded, Reason::Invalid].map(Reason::as_str).contains(&reason) {
            return None;
        }
        let first_used = document.plugin_names().pop_first()?;
        let problem = compiled.status_of(document, &compiler.settings).err();
        let is_broken = problem.is_some_and(|problem| problem.reason == Reason::Invalid);
        let not_loaded = failed.iter().find(|name| document.uses_plugin(name));
        not_loaded.map(|name| name.to_string()).or(is_broken.then_some(first_used))
    };
    let local = failed.iter().find(|name| compiled.has_local_plugin(name));
    local
        .map(|name| name.to_string())
        .or_else(|| compiler.documents.all()?.iter().find_map(lacking_for))
}
