//! Validates a ResourceLock that is being created or changed.
//!
//! The controller acts as the lock's ServiceAccount on the author's behalf. So the author must be
//! allowed to impersonate that account, or a lock would escalate their privileges.

use celgate::LookupError;
use kube::Client;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::client::{ApiError, authorization};
use crate::conditions::Problem;
use crate::locks::stored::StoredLock;
use crate::lookups::Lookups;

/// Why a lock is not admitted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LockError {
    #[error(
        "{user} may not impersonate the ServiceAccount {namespace}/{account}, as which the lock acts"
    )]
    CannotImpersonate { user: String, namespace: String, account: String },
    #[error(transparent)]
    Invalid(Problem),
    /// The author's permissions could not be checked, so there is no verdict.
    #[error(transparent)]
    AccessReview(LookupError),
}

/// Checks that the lock compiles, and that the author in `user_info` may write it. Moving a lock to
/// another account takes the right to impersonate both accounts.
///
/// Returns the compiler's warnings as one message, which is empty if there are none.
pub(crate) fn validate(
    user_info: &Value,
    object: DynamicObject,
    old_object: Option<DynamicObject>,
    lookups: &Lookups<'_>,
) -> Result<String, LockError> {
    let new = StoredLock::new(object);
    let old = old_object.map(StoredLock::new);
    let old_account =
        old.as_ref().map(StoredLock::service_account).filter(|old| *old != new.service_account());
    for account in [new.service_account()].into_iter().chain(old_account) {
        let review = may_impersonate(&lookups.cache.client, user_info, &new.namespace, account);
        if !lookups.wait(review).map_err(LockError::AccessReview)? {
            return Err(LockError::CannotImpersonate {
                user: user_info["username"].as_str().unwrap_or_default().to_owned(),
                namespace: new.namespace.clone(),
                account: account.to_owned(),
            });
        }
    }
    Ok(new.compile().map_err(LockError::Invalid)?.warnings)
}

async fn may_impersonate(
    client: &Client,
    user: &Value,
    namespace: &str,
    account: &str,
) -> Result<bool, ApiError> {
    let spec = json!({
        "user": user["username"],
        "uid": user["uid"],
        "groups": user["groups"],
        "extra": user["extra"],
        "resourceAttributes":
            {"verb": "impersonate", "resource": "serviceaccounts", "namespace": namespace, "name": account},
    });
    Ok(authorization::subject_access_review(client, spec).await?.allowed)
}
