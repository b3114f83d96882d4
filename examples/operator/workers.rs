//! Runs a Pod for each worker ConfigMap, unless the policies would deny it.

use std::time::{Duration, Instant};

use celgate::{Manifest, OwnedDecision, Request, State};
use celgate_axum::Webhook;
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Container, Pod, PodSpec};
use kube::api::{Api, ObjectMeta, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, ResourceExt};
use serde_json::json;

use crate::Error;
use crate::lookups::Lookups;

const TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn run(client: Client, webhook: Webhook) {
    let workers = watcher::Config::default().labels("example.com/worker");
    let changes = watcher(Api::<ConfigMap>::all(client.clone()), workers).default_backoff();
    let mut changes = std::pin::pin!(changes.applied_objects());
    while let Some(change) = changes.next().await {
        if let Err(error) = async { reconcile(&client, &webhook, change?).await }.await {
            eprintln!("cannot reconcile a worker: {error}");
        }
    }
}

/// Writes the decision to the ConfigMap's annotation, so that its author sees why there is no Pod.
async fn reconcile(client: &Client, webhook: &Webhook, worker: ConfigMap) -> Result<(), Error> {
    let (name, namespace) = (worker.name_any(), worker.namespace().unwrap_or_default());
    let wanted = pod_for(&worker);
    let decision = judge(client, webhook, &wanted).await?;
    if decision.allowed {
        let pod: Pod = decision.mutated.as_ref().map_or(Ok(wanted), Manifest::decode)?;
        let pods = Api::<Pod>::namespaced(client.clone(), &namespace);
        pods.patch(&name, &PatchParams::apply("workers"), &Patch::Apply(pod)).await?;
    }
    let annotations = json!({"example.com/decision": serde_json::to_string(&decision)?});
    let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
    let config_maps = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
    config_maps.patch(&name, &PatchParams::default(), &patch).await?;
    Ok(())
}

/// Mutates and validates `pod` as admission would.
async fn judge(client: &Client, webhook: &Webhook, pod: &Pod) -> Result<OwnedDecision, Error> {
    let deadline = Instant::now() + TIMEOUT;
    let request = Request::new(&Manifest::from_serialize(pod)?).deadline(deadline);
    let (engine, lookups) = (webhook.engine(), Lookups::new(client, deadline));
    let evaluate =
        move || engine.judge_with(&request, &State::default(), &lookups).map(|it| it.into_owned());
    Ok(tokio::task::spawn_blocking(evaluate).await??)
}

fn pod_for(worker: &ConfigMap) -> Pod {
    let field = |key: &str| worker.data.as_ref()?.get(key).cloned();
    let container =
        Container { name: "worker".to_owned(), image: field("image"), ..Container::default() };
    Pod {
        metadata: ObjectMeta {
            name: worker.metadata.name.clone(),
            namespace: worker.namespace(),
            labels: field("team").map(|team| [("team".to_owned(), team)].into()),
            ..ObjectMeta::default()
        },
        spec: Some(PodSpec { containers: vec![container], ..PodSpec::default() }),
        status: None,
    }
}
