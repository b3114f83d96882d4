//! Chooses, from the engine's table of kinds, the resources that each part of the operator reads.

use celgate::internal::{KINDS, Kind, Role};
use kube::api::ApiResource;

use crate::Settings;
use crate::client::resources;

pub(crate) const CELGATE_GROUP: &str = "celgate.dev";
pub(crate) const CLUSTER_POLICY_GROUP: &str = "kyverno.io";
/// The groups that [`Settings::kyverno_policies`] enables.
const KYVERNO_GROUPS: [&str; 2] = ["policies.kyverno.io", CLUSTER_POLICY_GROUP];
pub(crate) const TEMPLATE_GROUP: &str = "templates.gatekeeper.sh";
pub(crate) const CONSTRAINT_GROUP: &str = "constraints.gatekeeper.sh";
/// The groups that [`Settings::gatekeeper_policies`] enables.
const GATEKEEPER_GROUPS: [&str; 6] = [
    TEMPLATE_GROUP,
    CONSTRAINT_GROUP,
    "expansion.gatekeeper.sh",
    "mutations.gatekeeper.sh",
    "config.gatekeeper.sh",
    "syncset.gatekeeper.sh",
];

/// The kinds whose objects make up the webhook's engine of policies, with celgate's own first.
/// Locks are not among them, since they have an engine of their own. One entry, whose name is
/// [`Kind::ANY`], stands for the constraints of every template.
pub(crate) fn enabled(settings: &Settings) -> impl Iterator<Item = &'static Kind> {
    let kyverno =
        KYVERNO_GROUPS.into_iter().flat_map(in_group).filter(|_| settings.kyverno_policies);
    let gatekeeper =
        GATEKEEPER_GROUPS.into_iter().flat_map(in_group).filter(|_| settings.gatekeeper_policies);
    in_group(CELGATE_GROUP)
        .chain(kyverno)
        .chain(gatekeeper)
        .filter(|kind| kind.role() != Role::Lock)
}

pub(crate) fn is_gatekeeper(group: &str) -> bool {
    GATEKEEPER_GROUPS.contains(&group)
}

/// Whether celgate writes the status of `kind`. Otherwise the project that defines it does.
pub(crate) fn has_own_status(kind: &Kind, settings: &Settings) -> bool {
    match kind.group {
        "config.gatekeeper.sh" | "syncset.gatekeeper.sh" => false,
        group if is_gatekeeper(group) => settings.gatekeeper_controller,
        group => group == CELGATE_GROUP || settings.kyverno_status,
    }
}

/// Whether the policies of `group` only audit, whatever their actions.
pub(crate) fn is_only_audited(group: &str, settings: &Settings) -> bool {
    settings.kyverno_audit && KYVERNO_GROUPS.contains(&group)
        || settings.gatekeeper_audit && is_gatekeeper(group)
}

/// The kinds with which the API server validates by itself. The webhook ignores them, but an audit runs them.
pub(crate) fn run_by_api_server() -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().copied().filter(|kind| kind.runs_in_api_server() && !kind.mutates())
}

pub(crate) fn with_role(role: Role) -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().copied().filter(move |kind| kind.role() == role)
}

pub(crate) fn find(group: &str, name: &str) -> Option<&'static Kind> {
    KINDS.iter().copied().find(|kind| kind.is(group, name))
}

/// The resource of `kind`, in its preferred version.
pub(crate) fn resource(kind: &Kind) -> ApiResource {
    let version = kind.versions.first().unwrap_or(&"v1");
    resources::new(&format!("{}/{version}", kind.group), kind.name, kind.plural)
}

/// The resource of the objects of `kind` whose own kind is `name`. That differs only for constraints.
pub(crate) fn resource_named(kind: &Kind, name: &str) -> ApiResource {
    match kind.name {
        Kind::ANY => {
            ApiResource { kind: name.to_owned(), plural: name.to_lowercase(), ..resource(kind) }
        }
        _ => resource(kind),
    }
}

/// The group of an `apiVersion`, which is empty for the core group.
pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

fn in_group(group: &'static str) -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().copied().filter(move |kind| kind.group == group)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(kinds: impl Iterator<Item = &'static Kind>) -> Vec<String> {
        kinds.map(|kind| resources::qualified_name(&resource(kind))).collect()
    }

    /// A new kind also needs a CRD and RBAC rules in the chart, so it must not appear unnoticed.
    #[test]
    fn the_webhook_watches_celgate_s_kinds_and_those_of_others_on_request() {
        let own = [
            "validatingpolicies.celgate.dev",
            "mutatingpolicies.celgate.dev",
            "policyexceptions.celgate.dev",
            "plugins.celgate.dev",
        ];
        let kyverno = [
            "validatingpolicies.policies.kyverno.io",
            "namespacedvalidatingpolicies.policies.kyverno.io",
            "mutatingpolicies.policies.kyverno.io",
            "namespacedmutatingpolicies.policies.kyverno.io",
            "imagevalidatingpolicies.policies.kyverno.io",
            "namespacedimagevalidatingpolicies.policies.kyverno.io",
            "policyexceptions.policies.kyverno.io",
            "clusterpolicies.kyverno.io",
            "policies.kyverno.io",
            "policyexceptions.kyverno.io",
        ];
        assert_eq!(names(enabled(&Settings::default())), own);
        let settings = Settings { kyverno_policies: true, ..Settings::default() };
        assert_eq!(names(enabled(&settings)), [&own[..], &kyverno].concat());
        let gatekeeper = [
            "constrainttemplates.templates.gatekeeper.sh",
            "*.constraints.gatekeeper.sh",
            "expansiontemplate.expansion.gatekeeper.sh",
            "assign.mutations.gatekeeper.sh",
            "assignimage.mutations.gatekeeper.sh",
            "assignmetadata.mutations.gatekeeper.sh",
            "modifyset.mutations.gatekeeper.sh",
            "configs.config.gatekeeper.sh",
            "syncsets.syncset.gatekeeper.sh",
        ];
        let settings = Settings { gatekeeper_policies: true, ..Settings::default() };
        assert_eq!(names(enabled(&settings)), [&own[..], &gatekeeper].concat());
    }
}
