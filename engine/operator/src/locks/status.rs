//! Builds and writes a lock's status. The controller and the webhook both write to it, so each uses
//! server-side apply for its own fields only.

use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::stored::StoredLock;
use crate::client::{self, ApiError, DynamicApi};
use crate::conditions::{IN_FORCE, Problem};

/// A lock can have 256 conditions, and the whole object must fit in about 1 MiB.
const MAX_MESSAGE_CHARACTERS: usize = 2048;

/// Finds a condition in a lock's status, or in the status of one entry. Returns null if there is
/// none.
pub(super) fn find_condition<'v>(status: &'v Value, condition_type: &str) -> &'v Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == condition_type).unwrap_or(&Value::Null)
}

/// Builds a condition: `False` with the `problem`, or else `True` with `note` as its message.
/// `lastTransitionTime` is kept from the `previous` status unless the condition flips.
pub(super) fn condition(
    previous: &Value,
    condition_type: &str,
    generation: i64,
    problem: Option<&Problem>,
    note: &str,
) -> Value {
    let (status, reason, message) = match problem {
        None => ("True", IN_FORCE, note),
        Some(Problem { reason, message }) => ("False", reason.as_str(), message.as_str()),
    };
    let previous = find_condition(previous, condition_type);
    let since = previous["lastTransitionTime"].as_str().filter(|_| previous["status"] == status);
    json!({
        "type": condition_type,
        "status": status,
        "reason": reason,
        "message": String::from_iter(message.chars().take(MAX_MESSAGE_CHARACTERS)),
        "observedGeneration": generation,
        "lastTransitionTime": since.map_or_else(|| format!("{:.0}", Timestamp::now()), Into::into),
    })
}

/// Applies `status` as the field manager `manager`. If the lock has been deleted or replaced
/// meanwhile, nothing is written and that is no error.
pub(super) async fn apply(
    client: &Client,
    lock: &StoredLock,
    manager: &str,
    status: &Value,
) -> Result<(), ApiError> {
    let resource = super::resource();
    // The uid keeps the patch from landing on a newer lock of the same name.
    let patch = Patch::Apply(json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": lock.name, "uid": lock.uid},
        "status": status,
    }));
    let api = DynamicApi::new(client, resource, &lock.namespace).api;
    let params = PatchParams::apply(manager).force();
    match client::call(api.patch_status(&lock.name, &params, &patch)).await {
        Ok(_) | Err(ApiError::NotFound(_) | ApiError::Conflict(_)) => Ok(()),
        Err(error) => Err(error),
    }
}
