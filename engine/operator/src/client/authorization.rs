//! Asks the API server who may do what.

use std::collections::BTreeMap;

use celgate::{Access, Authorization};
use kube::Client;
use kube::api::ApiResource;
use serde_json::{Value, json};

use super::{ApiError, DynamicApi, resources};

/// Answers a rule's `authorizer` check with a SubjectAccessReview.
pub(crate) async fn authorize(
    client: &Client,
    access: &Access<'_>,
) -> Result<Authorization, ApiError> {
    let extra = BTreeMap::from_iter(access.extra.iter().cloned());
    let mut spec =
        json!({"user": access.user, "uid": access.uid, "groups": access.groups, "extra": extra});
    if access.path.is_empty() {
        spec["resourceAttributes"] = resource_attributes(access);
    } else {
        spec["nonResourceAttributes"] = json!({"verb": access.verb, "path": access.path});
    }
    subject_access_review(client, spec).await
}

/// Whether celgate itself may use `verb` on `resource`. An empty `namespace` means all namespaces.
pub(crate) async fn is_self_allowed(
    client: &Client,
    verb: &str,
    resource: &ApiResource,
    namespace: &str,
) -> Result<bool, ApiError> {
    let ApiResource { group, plural, .. } = resource;
    let attributes =
        json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace});
    Ok(self_subject_access_review(client, attributes).await?.allowed)
}

/// Asks about the user that `spec` names.
pub(crate) async fn subject_access_review(
    client: &Client,
    spec: Value,
) -> Result<Authorization, ApiError> {
    review(client, "SubjectAccessReview", spec).await
}

/// Asks about the user that `client` acts as.
pub(crate) async fn self_subject_access_review(
    client: &Client,
    resource_attributes: Value,
) -> Result<Authorization, ApiError> {
    review(client, "SelfSubjectAccessReview", json!({"resourceAttributes": resource_attributes}))
        .await
}

fn resource_attributes(access: &Access<'_>) -> Value {
    let mut attributes = json!({
        "verb": access.verb,
        "group": access.group,
        "version": "*",
        "resource": access.resource,
        "subresource": access.subresource,
        "namespace": access.namespace,
        "name": access.name,
    });
    let selectors =
        [("fieldSelector", access.field_selector), ("labelSelector", access.label_selector)];
    for (field, selector) in selectors.into_iter().filter(|(_, selector)| !selector.is_empty()) {
        attributes[field] = json!({"rawSelector": selector});
    }
    attributes
}

async fn review(client: &Client, kind: &str, spec: Value) -> Result<Authorization, ApiError> {
    let resource = resources::new("authorization.k8s.io/v1", kind, &(kind.to_lowercase() + "s"));
    let response = DynamicApi::new(client, resource, "").create(json!({"spec": spec})).await?;
    let status = &response.data["status"];
    let allowed = status["allowed"].as_bool().ok_or(ApiError::IncompleteReview)?;
    let text = |field| status[field].as_str().unwrap_or_default();
    let mut authorization = Authorization::new(allowed, text("reason"));
    authorization.error = text("evaluationError").to_owned();
    Ok(authorization)
}
