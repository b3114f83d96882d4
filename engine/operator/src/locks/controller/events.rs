//! What the controller tells people: Events on a lock, and the words in them.

use k8s_openapi::jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};

use super::lock_state::MANAGER;
use crate::client::dynamic::{self as api, Objects};
use crate::locks::stored::StoredLock;

const MOST_FIELDS: usize = 5;
const MOST_MESSAGE_CHARACTERS: usize = 1024;

/// Logs it too. `of_type` is `Normal` or `Warning`.
pub(super) async fn publish(
    client: &Client,
    lock: &StoredLock,
    of_type: &str,
    reason: &str,
    message: &str,
) {
    let message = String::from_iter(message.chars().take(MOST_MESSAGE_CHARACTERS));
    tracing::info!(lock = lock.title(), reason, detail = message, "lock event");
    let (resource, now) = (crate::locks::resource(), format!("{:.0}", Timestamp::now()));
    let event = json!({
        "metadata": {"generateName": format!("{}-", lock.name)},
        "involvedObject": {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "namespace": lock.namespace,
            "name": lock.name,
            "uid": lock.uid,
        },
        "type": of_type,
        "reason": reason,
        "message": message,
        "source": {"component": MANAGER},
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    });
    let events = Objects::new(client, api::resource("v1", "Event", "events"), &lock.namespace);
    if let Err(cause) = events.create(event, false).await {
        tracing::warn!(lock = lock.title(), cause, "cannot write an Event");
    }
}

/// A few paths, unless they `are_secret`.
pub(super) fn name_fields(paths: &[String], are_secret: bool) -> String {
    let more =
        paths.len().checked_sub(MOST_FIELDS + 1).map(|more| format!("and {} more", more + 1));
    match are_secret {
        true => "fields computed from a Secret".to_owned(),
        false => Vec::from_iter(paths.iter().take(MOST_FIELDS).cloned().chain(more)).join(", "),
    }
}

/// The manager that wrote the object last, if it is not this controller.
pub(super) fn last_writer(object: &Value) -> Option<String> {
    let managers = object["metadata"]["managedFields"].as_array()?.iter();
    let others = managers.filter(|it| {
        it["subresource"] != "status" && !it["manager"].as_str().unwrap_or("").starts_with(MANAGER)
    });
    others.max_by_key(|it| it["time"].as_str())?["manager"].as_str().map(str::to_owned)
}
