//! Events for the violations that nobody would see otherwise: those that only warn or audit, and the
//! denials of a controller's Pods. A request only queues one, and what does not fit is dropped.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use celgate::{Decision, RuleResult};
use kube::Client;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::{Event, EventType, ObjectReference};
use crate::client::names::is_path_segment;
use crate::client::{DynamicApi, promptly, resources};
use crate::logging::LastError;

/// How long an object gets no second Event for the same policies.
const REPEAT_INTERVAL: Duration = Duration::from_secs(5 * 60);
const PAUSE_BETWEEN_EVENTS: Duration = Duration::from_millis(200);
const MAX_QUEUED: usize = 256;
const MAX_FIELDS: usize = 3;
/// The controllers that another one makes, which is the one that people look at.
const INTERMEDIATE_CONTROLLERS: [(&str, &str, &str); 2] =
    [("apps/v1", "ReplicaSet", "replicasets"), ("batch/v1", "Job", "jobs")];

pub(crate) struct ViolationEvents {
    queue: mpsc::Sender<Event>,
    /// When each Event was queued, by its object, reason and policies. The queue's pace bounds its size.
    recent: Mutex<HashMap<String, Instant>>,
    /// Whether celgate may write in `default`, where the Events of cluster-scoped objects go.
    covers_cluster_scope: bool,
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    dry_run: Option<bool>,
    object: Option<Object>,
    old_object: Option<Object>,
}

#[derive(Deserialize)]
struct Object {
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    uid: String,
    owner_references: Vec<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    controller: Option<bool>,
    #[serde(flatten)]
    reference: ObjectReference,
}

impl ViolationEvents {
    pub(crate) fn start(client: &Client, watch_namespaces: &[String]) -> Self {
        let (queue, events) = mpsc::channel(MAX_QUEUED);
        tokio::spawn(write_all(client.clone(), events));
        let covers_cluster_scope =
            watch_namespaces.is_empty() || watch_namespaces.iter().any(|it| it == "default");
        ViolationEvents { queue, recent: Mutex::default(), covers_cluster_scope }
    }

    /// Queues the Event for `decision`, if it needs one. `body` is the AdmissionReview.
    pub(crate) fn record(&self, decision: &Decision<'_>, body: &[u8]) {
        let is_allowed = decision.allowed();
        let is_shown = |result: &&RuleResult<'_>| {
            if is_allowed { result.is_violation() } else { result.denies() }
        };
        let violations = Vec::from_iter(decision.results().iter().filter(is_shown));
        let subject = decision.subject();
        // An Event about an Event would call the webhook without end.
        if violations.is_empty()
            || subject.kind == "Event"
            || subject.namespace.is_empty() && !self.covers_cluster_scope
        {
            return;
        }
        let Ok(slot) = self.queue.try_reserve() else { return };
        let Some(object) = involved_object(decision, body) else { return };
        let (reason, verb) = if is_allowed {
            ("PolicyViolation", "violates")
        } else {
            ("PolicyDenied", "was denied by")
        };
        let policies = Vec::from_iter(violations.iter().map(|result| result.policy()));
        let ObjectReference { kind, namespace, name, .. } = &object;
        if self.is_due(format!("{kind}/{namespace}/{name} {reason} {policies:?}")) {
            let details = Vec::from_iter(violations.into_iter().map(describe)).join("; ");
            slot.send(Event {
                object,
                event_type: EventType::Warning,
                reason: reason.to_owned(),
                message: format!("{} {} {verb} {details}", subject.kind, subject.name),
                component: "celgate",
            });
        }
    }

    fn is_due(&self, key: String) -> bool {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if recent.get(&key).is_some_and(|queued| queued.elapsed() < REPEAT_INTERVAL) {
            return false;
        }
        recent.retain(|_, queued| queued.elapsed() < REPEAT_INTERVAL);
        recent.insert(key, Instant::now());
        true
    }
}

/// A Pod's controller, or else the object if it was admitted. `None` for a dry run.
fn involved_object(decision: &Decision<'_>, body: &[u8]) -> Option<ObjectReference> {
    let Review { request } = serde_json::from_slice(body).ok()?;
    let metadata =
        request.object.or(request.old_object).filter(|_| request.dry_run != Some(true))?.metadata;
    let subject = decision.subject();
    let namespace = subject.namespace.clone();
    let controller =
        metadata.owner_references.into_iter().find(|owner| owner.controller == Some(true));
    match controller.filter(|_| subject.kind == "Pod" || !decision.allowed()) {
        Some(owner) => Some(ObjectReference { namespace, ..owner.reference }),
        None => decision.allowed().then(|| ObjectReference {
            api_version: subject.api_version.clone(),
            kind: subject.kind.clone(),
            namespace,
            name: subject.name.clone(),
            uid: metadata.uid,
        }),
    }
}

/// Without the fields' values, since an Event's readers may not be allowed to read the object.
fn describe(result: &RuleResult<'_>) -> String {
    let paths =
        Vec::from_iter(result.fields().iter().take(MAX_FIELDS).map(|field| field.path.as_str()));
    let paths = if paths.is_empty() { String::new() } else { format!(" ({})", paths.join(", ")) };
    format!("{}: {}{paths}", result.policy(), result.message())
}

async fn write_all(client: Client, mut events: mpsc::Receiver<Event>) {
    let mut last_error = LastError::default();
    while let Some(mut event) = events.recv().await {
        event.object = controller_of(&client, &event.object).await.unwrap_or(event.object);
        if let Some(cause) = last_error.track(&event.create(&client).await) {
            tracing::warn!(cause, "cannot write an Event");
        }
        sleep(PAUSE_BETWEEN_EVENTS).await;
    }
}

/// The Deployment of a ReplicaSet, or the CronJob of a Job.
async fn controller_of(client: &Client, object: &ObjectReference) -> Option<ObjectReference> {
    let (api_version, kind, plural) =
        (INTERMEDIATE_CONTROLLERS.into_iter()).find(|(api_version, kind, _)| {
            object.api_version == *api_version && object.kind == *kind
        })?;
    let api = DynamicApi::new(client, resources::new(api_version, kind, plural), &object.namespace);
    let name = Some(&object.name).filter(|name| is_path_segment(name))?;
    let owners = promptly(api.get_opt(name)).await.ok()??.metadata.owner_references?;
    let owner = owners.into_iter().find(|owner| owner.controller == Some(true))?;
    Some(ObjectReference {
        api_version: owner.api_version,
        kind: owner.kind,
        namespace: object.namespace.clone(),
        name: owner.name,
        uid: owner.uid,
    })
}
