//! Who may write a lock: whoever may impersonate its account, which the lock will then do for them.

use kube::Client;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::authorization;
use crate::locks::KIND;
use crate::locks::stored::StoredLock;
use crate::lookups::Lookups;
use crate::policies::documents::{Document, OWN_GROUP};
use celgate_webhook::components::RequestError;

#[derive(Deserialize)]
struct Review {
    request: Change,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    user_info: Value,
    object: DynamicObject,
    old_object: Option<DynamicObject>,
}

pub(crate) fn is_lock(document: &Document) -> bool {
    (document.group(), document.kind_name()) == (OWN_GROUP, KIND)
}

/// Gives the warnings of the lock that the review `body` writes, or why it is refused. To move a
/// lock to another account takes the right to both.
pub(crate) fn vet(
    body: &[u8],
    lookups: &Lookups<'_>,
) -> Result<Result<Vec<String>, String>, RequestError> {
    let Review { request } =
        serde_json::from_slice(body).map_err(|_| RequestError::NotAPolicyDocument)?;
    let (new, old) = (StoredLock::new(request.object), request.old_object.map(StoredLock::new));
    let other = old.as_ref().map(StoredLock::account).filter(|old| *old != new.account());
    for account in [new.account()].into_iter().chain(other) {
        let asked =
            may_impersonate(&lookups.state.client, &request.user_info, &new.namespace, account);
        if !lookups.wait(asked).map_err(|error| RequestError::Unavailable(error.to_string()))? {
            let user = request.user_info["username"].as_str().unwrap_or_default();
            return Ok(Err(format!(
                "{user} may not impersonate the ServiceAccount {}/{account}, as which the lock acts",
                new.namespace
            )));
        }
    }
    let warnings = new.compile().map(|(_, all)| Vec::from_iter((!all.is_empty()).then_some(all)));
    Ok(warnings.map_err(|problem| problem.message))
}

async fn may_impersonate(
    client: &Client,
    user: &Value,
    namespace: &str,
    account: &str,
) -> Result<bool, String> {
    let spec = json!({
        "user": user["username"],
        "uid": user["uid"],
        "groups": user["groups"],
        "extra": user["extra"],
        "resourceAttributes":
            {"verb": "impersonate", "resource": "serviceaccounts", "namespace": namespace, "name": account},
    });
    Ok(authorization::review(client, "SubjectAccessReview", spec).await?.allowed)
}
