//! What a document among the policies is.

use celgate_cel::Path;

use crate::document::{Diagnostic, Manifest, split_api_version};
use crate::model::Format;

const KUBERNETES: &str = "admissionregistration.k8s.io";
const KYVERNO: &str = "policies.kyverno.io";
const CELGATE: &str = "celgate.dev";
const LOCKER: &str = "redhatcop.redhat.io";
const EVERY_VERSION: &[&str] = &["v1", "v1beta1", "v1alpha1"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Policy(Format),
    Binding,
    Plugin,
    Exception(Format),
    Lock,
    /// Anything else, which may serve as a parameter.
    Other,
}

/// Each kind's group, versions, name and role.
const KINDS: [(&str, &[&str], &str, Role); 9] = [
    (KUBERNETES, EVERY_VERSION, "ValidatingAdmissionPolicy", Role::Policy(Format::Kubernetes)),
    (KUBERNETES, EVERY_VERSION, "ValidatingAdmissionPolicyBinding", Role::Binding),
    (KYVERNO, EVERY_VERSION, "ValidatingPolicy", Role::Policy(Format::Kyverno)),
    (KYVERNO, EVERY_VERSION, "NamespacedValidatingPolicy", Role::Policy(Format::Kyverno)),
    (KYVERNO, EVERY_VERSION, "PolicyException", Role::Exception(Format::Kyverno)),
    (CELGATE, &["v1"], "ValidatingPolicy", Role::Policy(Format::Celgate)),
    (CELGATE, &["v1"], "PolicyException", Role::Exception(Format::Celgate)),
    (CELGATE, &["v1"], "Plugin", Role::Plugin),
    (CELGATE, &["v1"], "ResourceLock", Role::Lock),
];

/// Groups that hold nothing but policies.
const POLICY_GROUPS: [&str; 9] = [
    KUBERNETES,
    KYVERNO,
    CELGATE,
    "kyverno.io",
    "templates.gatekeeper.sh",
    "constraints.gatekeeper.sh",
    "mutations.gatekeeper.sh",
    "policies.kubewarden.io",
    "policy.jspolicy.com",
];

/// Kinds of those groups that state no rule.
const HARMLESS: [&str; 5] = [
    "Test",
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "GlobalContextEntry",
    "PolicyServer",
];

/// A policy that would not be run is an error: passing over it would allow what it denies.
pub(super) fn classify(manifest: &Manifest) -> Result<Role, Diagnostic> {
    let (kind, (group, version)) = (manifest.kind(), split_api_version(manifest.api_version()));
    let named = KINDS.iter().filter(|known| known.2 == kind);
    if let Some(known) = named.clone().find(|known| known.0 == group && known.1.contains(&version))
    {
        return Ok(known.3);
    }
    if let Some(incomplete) = manifest.incomplete() {
        return Err(incomplete);
    }
    if (group, kind) == (LOCKER, "ResourceLocker") {
        let help = "make it a ResourceLock of celgate.dev/v1, which has the same fields".to_owned();
        let error = Diagnostic::error(format!("{kind} '{}' is unsupported", manifest.name()));
        return Err(error.at(manifest.locate_field(&Path::of_keys("kind"))).with_help(help));
    }
    let is_policy = POLICY_GROUPS.contains(&group) && !HARMLESS.contains(&kind);
    // Many operators have a kind named Plugin or ResourceLock.
    let is_meant = |role| role != Role::Plugin && (role != Role::Lock || group == LOCKER);
    if !is_policy && !named.clone().any(|known| is_meant(known.3)) {
        return Ok(Role::Other);
    }
    let versions = Vec::from_iter(named.map(|known| format!("{}/v1", known.0)));
    let (field, help) = match KINDS.iter().find(|known| strsim::osa_distance(kind, known.2) <= 2) {
        _ if !versions.is_empty() => ("apiVersion", format!("celgate runs the {kind} of {}", versions.join(" and "))),
        Some(similar) => ("kind", format!("did you mean `{}`?", similar.2)),
        None => ("kind", "celgate runs ValidatingAdmissionPolicy and ValidatingPolicy; leave this one out, or rewrite it".to_owned()),
    };
    let message =
        format!("{kind} '{}' of {} is unsupported", manifest.name(), manifest.api_version());
    Err(Diagnostic::error(message).at(manifest.locate_field(&Path::of_keys(field))).with_help(help))
}
