//! The one table of the kinds that celgate runs, and which of them a document is.

use celgate_cel::Path;

use crate::document::{Diagnostic, Manifest, split_api_version};
use crate::formats::{
    Kind, Role, celgate, cluster_policy, gatekeeper, kubernetes, kubewarden, kyverno, lock,
};

/// Every kind of document that celgate runs.
pub static KINDS: &[&Kind] = &[
    &kubernetes::POLICY,
    &kubernetes::BINDING,
    &kubernetes::MUTATING_POLICY,
    &kubernetes::MUTATING_BINDING,
    &kyverno::POLICY,
    &kyverno::NAMESPACED_POLICY,
    &kyverno::MUTATING_POLICY,
    &kyverno::NAMESPACED_MUTATING_POLICY,
    &kyverno::IMAGE_POLICY,
    &kyverno::NAMESPACED_IMAGE_POLICY,
    &kyverno::EXCEPTION,
    &cluster_policy::POLICY,
    &cluster_policy::NAMESPACED_POLICY,
    &cluster_policy::EXCEPTION,
    &gatekeeper::TEMPLATE,
    &gatekeeper::CONSTRAINT,
    &gatekeeper::EXPANSION,
    &gatekeeper::CONFIG,
    &gatekeeper::SYNC_SET,
    &gatekeeper::ASSIGN,
    &gatekeeper::ASSIGN_IMAGE,
    &gatekeeper::ASSIGN_METADATA,
    &gatekeeper::MODIFY_SET,
    &kubewarden::POLICY,
    &kubewarden::NAMESPACED_POLICY,
    &celgate::POLICY,
    &celgate::MUTATING_POLICY,
    &celgate::EXCEPTION,
    &celgate::PLUGIN,
    &lock::LOCK,
];

pub(super) const SKIP_HELP: &str = "rewrite it, or run the rest with --skip-unsupported";

/// The group of the ResourceLocker, which a ResourceLock replaces.
const LOCKER: &str = "redhatcop.redhat.io";

/// Groups that hold nothing but policies.
const POLICY_GROUPS: [&str; 10] = [
    kubernetes::GROUP,
    kyverno::GROUP,
    celgate::GROUP,
    cluster_policy::GROUP,
    gatekeeper::TEMPLATE.group,
    gatekeeper::CONSTRAINT.group,
    gatekeeper::EXPANSION.group,
    gatekeeper::ASSIGN.group,
    kubewarden::GROUP,
    "policy.jspolicy.com",
];

/// Kinds of those groups that state no rule.
const NOT_POLICIES: [&str; 5] = [
    "Test",
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "GlobalContextEntry",
    "PolicyServer",
];

/// The document's kind, or `None` for an ordinary object, which may serve as a parameter.
///
/// A policy that would not be run is an error: passing over it would allow what it denies.
pub(crate) fn classify(manifest: &Manifest) -> Result<Option<&'static Kind>, Diagnostic> {
    let kind = manifest.kind();
    let (group, version) = split_api_version(manifest.api_version());
    let named = KINDS.iter().filter(|known| known.name == kind || known.is(group, kind));
    if let Some(known) =
        named.clone().find(|known| known.group == group && known.versions.contains(&version))
    {
        return Ok(Some(known));
    }
    if let Some(incomplete) = manifest.missing_type() {
        return Err(incomplete);
    }
    let unsupported = Some(format!("{kind} '{}'", manifest.name()).into());
    if (group, kind) == (LOCKER, "ResourceLocker") {
        let help = "make it a ResourceLock of celgate.dev/v1, which has the same fields".to_owned();
        let error = Diagnostic::error(format!("{kind} '{}' is unsupported", manifest.name()));
        let error = error.at(manifest.locate_field(&Path::of_keys("kind"))).with_help(help);
        return Err(Diagnostic { unsupported, ..error });
    }
    let is_policy = POLICY_GROUPS.contains(&group) && !NOT_POLICIES.contains(&kind);
    let is_near = |known| strsim::osa_distance(group, known) <= 3;
    // Many operators have a kind with a plain name, such as Plugin, Policy or Config.
    let is_meant = |known: &&Kind| match known.role() {
        Role::Plugin => false,
        Role::Lock => group == LOCKER,
        Role::Exception => true,
        _ if [kubernetes::GROUP, kyverno::GROUP, celgate::GROUP].contains(&known.group) => true,
        _ => known.name == gatekeeper::TEMPLATE.name || is_near(known.group),
    };
    if !is_policy && !named.clone().any(is_meant) && !is_near(gatekeeper::CONSTRAINT.group) {
        return Ok(None);
    }
    let versions =
        Vec::from_iter(named.map(|known| format!("{}/{}", known.group, known.versions[0])));
    let (field, help) = match KINDS.iter().find(|known| strsim::osa_distance(kind, known.name) <= 2)
    {
        _ if versions.is_empty() && is_near(gatekeeper::CONSTRAINT.group) => {
            ("apiVersion", format!("did you mean `{}/v1beta1`?", gatekeeper::CONSTRAINT.group))
        }
        _ if !versions.is_empty() => {
            ("apiVersion", format!("celgate runs the {kind} of {}", versions.join(" and ")))
        }
        Some(similar) => ("kind", format!("did you mean `{}`?", similar.name)),
        None => ("kind", SKIP_HELP.to_owned()),
    };
    let message =
        format!("{kind} '{}' of {} is unsupported", manifest.name(), manifest.api_version());
    // A misspelt kind or version is a mistake, which must not be skipped.
    let error = Diagnostic {
        unsupported: unsupported.filter(|_| help == SKIP_HELP),
        ..Diagnostic::error(message)
    };
    Err(error.at(manifest.locate_field(&Path::of_keys(field))).with_help(help))
}
