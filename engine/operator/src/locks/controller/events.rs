//! Records Kubernetes Events on a lock.

use kube::Client;

use super::FIELD_MANAGER;
pub(super) use crate::events::EventType;
use crate::events::{Event, ObjectReference};
use crate::locks::stored::StoredLock;

/// Creates an Event, and logs the same message. A failure to create the Event is only logged.
pub(super) async fn publish(
    client: &Client,
    lock: &StoredLock,
    event_type: EventType,
    reason: &str,
    message: &str,
) {
    tracing::info!(lock = lock.display_name(), reason, detail = message, "lock event");
    let resource = crate::locks::resource();
    let object = ObjectReference {
        api_version: resource.api_version,
        kind: resource.kind,
        namespace: lock.namespace.clone(),
        name: lock.name.clone(),
        uid: lock.uid.clone(),
    };
    let event = Event {
        object,
        event_type,
        reason: reason.to_owned(),
        message: message.to_owned(),
        component: FIELD_MANAGER,
    };
    if let Err(error) = event.create(client).await {
        let cause = error.to_string();
        tracing::warn!(lock = lock.display_name(), cause, "cannot write an Event");
    }
}
