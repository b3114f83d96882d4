//! Records Kubernetes Events on a lock.

use k8s_openapi::jiff::Timestamp;
use kube::Client;
use serde_json::json;

use super::FIELD_MANAGER;
use crate::client::{DynamicApi, resources};
use crate::locks::stored::StoredLock;

const MAX_MESSAGE_CHARACTERS: usize = 1024;

#[derive(Clone, Copy, serde::Serialize)]
pub(super) enum EventType {
    Normal,
    Warning,
}

/// Creates an Event, and logs the same message. A failure to create the Event is only logged.
pub(super) async fn publish(
    client: &Client,
    lock: &StoredLock,
    event_type: EventType,
    reason: &str,
    message: &str,
) {
    let message = String::from_iter(message.chars().take(MAX_MESSAGE_CHARACTERS));
    tracing::info!(lock = lock.display_name(), reason, detail = message, "lock event");
    let resource = crate::locks::resource();
    let now = format!("{:.0}", Timestamp::now());
    let event = json!({
        "metadata": {"generateName": format!("{}-", lock.name)},
        "involvedObject": {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "namespace": lock.namespace,
            "name": lock.name,
            "uid": lock.uid,
        },
        "type": event_type,
        "reason": reason,
        "message": message,
        "source": {"component": FIELD_MANAGER},
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    });
    let events = DynamicApi::new(client, resources::events(), &lock.namespace);
    if let Err(error) = events.create(event).await {
        let cause = error.to_string();
        tracing::warn!(lock = lock.display_name(), cause, "cannot write an Event");
    }
}
