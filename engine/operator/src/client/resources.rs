//! Descriptions of API resources, for calls that need no discovery.

use kube::api::ApiResource;

pub(crate) fn new(api_version: &str, kind: &str, plural: &str) -> ApiResource {
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    let [group, version, api_version, kind, plural] =
        [group, version, api_version, kind, plural].map(str::to_owned);
    ApiResource { group, version, api_version, kind, plural }
}

/// The resource's name as kubectl and RBAC's messages write it, such as `deployments.apps`.
pub(crate) fn qualified_name(resource: &ApiResource) -> String {
    match resource.group.as_str() {
        "" => resource.plural.clone(),
        group => format!("{}.{group}", resource.plural),
    }
}

pub(crate) fn config_maps() -> ApiResource {
    new("v1", "ConfigMap", "configmaps")
}

pub(crate) fn custom_resource_definitions() -> ApiResource {
    new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
}

pub(crate) fn events() -> ApiResource {
    new("v1", "Event", "events")
}

pub(crate) fn namespaces() -> ApiResource {
    new("v1", "Namespace", "namespaces")
}

pub(crate) fn secrets() -> ApiResource {
    new("v1", "Secret", "secrets")
}

pub(crate) fn self_subject_reviews() -> ApiResource {
    new("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews")
}

pub(crate) fn validating_webhook_configurations() -> ApiResource {
    new(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
    )
}

pub(crate) fn mutating_webhook_configurations() -> ApiResource {
    new(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        "mutatingwebhookconfigurations",
    )
}
