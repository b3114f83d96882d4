//! Writes Kubernetes Events.

mod violations;

use k8s_openapi::jiff::Timestamp;
use kube::Client;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::violations::ViolationEvents;
use crate::client::{ApiError, DynamicApi, promptly, resources};

const MAX_MESSAGE_CHARACTERS: usize = 1024;

#[derive(Clone, Copy, Serialize)]
pub(crate) enum EventType {
    Normal,
    Warning,
}

/// The object that an Event is about. It also decodes from an owner reference, without its namespace.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct ObjectReference {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    /// Empty for a cluster-scoped object.
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) uid: String,
}

pub(crate) struct Event {
    pub(crate) object: ObjectReference,
    pub(crate) event_type: EventType,
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) component: &'static str,
}

impl Event {
    pub(crate) async fn create(&self, client: &Client) -> Result<(), ApiError> {
        let Event { object, event_type, reason, message, component } = self;
        let now = format!("{:.0}", Timestamp::now());
        // A role's name, for one, may hold characters that an Event's may not.
        let prefix = if celgate_types::names::is_dns_subdomain(&object.name) {
            &object.name
        } else {
            *component
        };
        let event = json!({
            "metadata": {"generateName": format!("{prefix}-")},
            "involvedObject": object,
            "type": event_type,
            "reason": reason,
            "message": String::from_iter(message.chars().take(MAX_MESSAGE_CHARACTERS)),
            "source": {"component": component},
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        let namespace = if object.namespace.is_empty() { "default" } else { &object.namespace };
        promptly(DynamicApi::new(client, resources::events(), namespace).create(event))
            .await
            .map(drop)
    }
}
