//! A lock's status has two writers, each of which applies only its own fields.

use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::stored::StoredLock;
use crate::client::dynamic::{self as api, Objects};
use crate::policies::compiler::Problem;

/// A lock has up to 256 conditions, and an object may have about 1 MiB.
const MOST_MESSAGE_CHARACTERS: usize = 2048;

/// The condition of this type in a status or in one of its entries, or null.
pub(super) fn find<'v>(status: &'v Value, of_type: &str) -> &'v Value {
    let mut all = status["conditions"].as_array().into_iter().flatten();
    all.find(|condition| condition["type"] == of_type).unwrap_or(&Value::Null)
}

/// The condition that follows the one in `earlier`. With no problem, its message is `note`.
pub(super) fn next(
    earlier: &Value,
    of_type: &str,
    generation: i64,
    problem: Option<&Problem>,
    note: &str,
) -> Value {
    let (status, reason, message) = match problem {
        None => ("True", "InForce", note),
        Some(Problem { reason, message }) => ("False", *reason, message.as_str()),
    };
    let earlier = find(earlier, of_type);
    let since = earlier["lastTransitionTime"].as_str().filter(|_| earlier["status"] == status);
    json!({
        "type": of_type,
        "status": status,
        "reason": reason,
        "message": String::from_iter(message.chars().take(MOST_MESSAGE_CHARACTERS)),
        "observedGeneration": generation,
        "lastTransitionTime": since.map_or_else(|| format!("{:.0}", Timestamp::now()), Into::into),
    })
}

/// The first one's reason, and the message of each after what it is about.
pub(super) fn join(problems: impl IntoIterator<Item = (String, Problem)>) -> Option<Problem> {
    let titled = problems.into_iter().map(|(title, Problem { reason, message })| Problem {
        reason,
        message: format!("{title}: {message}"),
    });
    titled.reduce(|first, next| Problem {
        message: format!("{}; {}", first.message, next.message),
        ..first
    })
}

pub(super) async fn apply(
    client: &Client,
    lock: &StoredLock,
    manager: &str,
    status: &Value,
) -> Result<(), String> {
    let resource = super::resource();
    // The uid keeps it from landing on a newer lock of the same name.
    let patch = Patch::Apply(json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": lock.name, "uid": lock.uid},
        "status": status,
    }));
    let (locks, options) =
        (Objects::new(client, resource, &lock.namespace), PatchParams::apply(manager));
    let written = async {
        match locks.api.patch_status(&lock.name, &options.force(), &patch).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
            written => written.map(drop),
        }
    };
    api::call(written).await
}
