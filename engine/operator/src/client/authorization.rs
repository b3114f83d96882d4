//! Asks the API server who may do what.

use std::collections::BTreeMap;

use celgate::{Access, Authorization};
use kube::Client;
use kube::api::ApiResource;
use serde_json::{Value, json};

use crate::client::dynamic::{self as api, Objects};

/// Answers `authorizer` with a SubjectAccessReview.
pub(crate) async fn may_user(
    client: &Client,
    access: &Access<'_>,
) -> Result<Authorization, String> {
    let extra = BTreeMap::from_iter(access.extra.iter().cloned());
    let mut spec =
        json!({"user": access.user, "uid": access.uid, "groups": access.groups, "extra": extra});
    if access.path.is_empty() {
        spec["resourceAttributes"] = resource_attributes(access);
    } else {
        spec["nonResourceAttributes"] = json!({"verb": access.verb, "path": access.path});
    }
    review(client, "SubjectAccessReview", spec).await
}

/// Whether celgate itself may, in a namespace or with "" in all.
pub(crate) async fn may_self(
    client: &Client,
    verb: &str,
    resource: &ApiResource,
    namespace: &str,
) -> Result<bool, String> {
    let ApiResource { group, plural, .. } = resource;
    let asked = json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace});
    let answer = review(client, "SelfSubjectAccessReview", json!({"resourceAttributes": asked}));
    Ok(answer.await?.allowed)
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

pub(crate) async fn review(
    client: &Client,
    kind: &str,
    spec: Value,
) -> Result<Authorization, String> {
    let resource = api::resource("authorization.k8s.io/v1", kind, &(kind.to_lowercase() + "s"));
    let answer = Objects::new(client, resource, "").create(json!({"spec": spec}), false).await?;
    let status = &answer.data["status"];
    let allowed = status["allowed"].as_bool().ok_or("the API server's answer has no verdict")?;
    let text = |field| status[field].as_str().unwrap_or_default();
    let mut authorization = Authorization::new(allowed, text("reason"));
    authorization.error = text("evaluationError").to_owned();
    Ok(authorization)
}
