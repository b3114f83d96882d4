//! The outcome of loading each document, and what an engine asks of the cluster that it runs in.

use std::collections::BTreeSet;
use std::sync::Arc;

use celgate_cel::Program;

use super::link::Document;
use crate::document::{Diagnostic, Manifest, Severity};
use crate::evaluate::RBAC_VERSION;
use crate::lookup::LoadedPlugin;
use crate::policy::{Exception, Policy};

/// The outcome of loading one policy, binding, exception or plugin.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DocumentStatus {
    /// The document's `apiVersion`.
    pub api_version: String,
    /// Its `kind`.
    pub kind: String,
    /// Its namespace, or "".
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Why it is not in force as written. Only [`build_leniently`](crate::EngineBuilder::build_leniently) leaves any.
    pub errors: Vec<Diagnostic>,
    /// For a plugin, any warning means that its code did not load.
    pub warnings: Vec<Diagnostic>,
    /// The lookups that are known without running it.
    pub needs: Vec<Need>,
    pub(crate) manifest: Manifest,
    pub(crate) never_sent: NeverSent,
    /// How many policies it compiled to.
    pub(crate) policy_count: usize,
    pub(crate) has_broken_policy: bool,
}

/// The resources that a policy lists, but that a cluster never puts to it.
#[derive(Clone, Debug, Default)]
pub struct NeverSent {
    /// Their plurals.
    pub resources: BTreeSet<String>,
    /// Whether the policy lists others too.
    pub has_others: bool,
}

impl NeverSent {
    pub(super) fn of(policies: &[Arc<Policy>]) -> NeverSent {
        let listed = policies.iter().flat_map(|policy| policy.listed_resources());
        let (sent, kept): (Vec<_>, Vec<_>) = listed.partition(|resource| resource.is_sent);
        let resources = kept.iter().map(|resource| resource.plural.to_owned()).collect();
        NeverSent { resources, has_others: !sent.is_empty() }
    }
}

/// Something that a document will ask the cluster for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Need {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Which resource of it.
    pub resource: Named,
    /// `get`, `list` or `create`.
    pub verb: &'static str,
    /// The one namespace that it asks in, if that is known.
    pub namespace: Option<String>,
}

/// How a document names a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Named {
    /// Such as `deployments`.
    Plural(String),
    /// Such as `Deployment`.
    Kind(String),
}

impl From<Document> for DocumentStatus {
    fn from(document: Document) -> Self {
        let Document { manifest, diagnostics, .. } = document;
        let (errors, warnings) =
            diagnostics.into_iter().partition(|diagnostic| diagnostic.severity == Severity::Error);
        let [api_version, kind, namespace, name] =
            [manifest.api_version(), manifest.kind(), manifest.namespace(), manifest.name()]
                .map(str::to_owned);
        DocumentStatus {
            api_version,
            kind,
            namespace,
            name,
            errors,
            warnings,
            needs: document.needs,
            manifest,
            never_sent: document.never_sent,
            policy_count: document.policy_count,
            has_broken_policy: document.has_broken_policy,
        }
    }
}

impl Need {
    pub(super) fn of_plugin(plugin: &LoadedPlugin) -> Vec<Need> {
        plugin.lookups.iter().map(|(api_version, kind)| Need::to_list(api_version, kind)).collect()
    }

    fn to_list(api_version: &str, kind: &str) -> Need {
        let resource = Named::Kind(kind.to_owned());
        Need { api_version: api_version.to_owned(), resource, verb: "list", namespace: None }
    }

    pub(super) fn of_exception(exception: &Exception) -> Vec<Need> {
        Need::of_programs(exception.conditions.iter().map(|(_, program)| program), None)
    }

    pub(super) fn of_policies(policies: &[Arc<Policy>]) -> Vec<Need> {
        let mut needs = Vec::new();
        for need in policies.iter().flat_map(|policy| Need::of_policy(policy)) {
            if !needs.contains(&need) {
                needs.push(need);
            }
        }
        needs
    }

    fn of_policy(policy: &Policy) -> Vec<Need> {
        let own_namespace = policy.own_namespace();
        let inventory = policy.expressions.rego_checks().flat_map(|check| &check.inventory);
        let listed = inventory.map(|it| Need::to_list(&it.api_version, &it.kind));
        listed.chain(Need::of_programs(policy.expressions.programs(), own_namespace)).collect()
    }

    /// A namespaced policy's lookups take no namespace, and go to its `own_namespace`.
    fn of_programs<'p>(
        programs: impl Iterator<Item = &'p Program>,
        own_namespace: Option<&str>,
    ) -> Vec<Need> {
        let mut needs = Vec::new();
        let calls = programs.flat_map(Program::calls).flat_map(|(function, arguments)| {
            let list = |plural| ("resource.List", vec![Some(RBAC_VERSION), Some(plural)]);
            match function {
                "rbac.roles" => vec![list("rolebindings")],
                "rbac.clusterRoles" => vec![list("rolebindings"), list("clusterrolebindings")],
                _ => vec![(function, arguments)],
            }
        });
        for (function, arguments) in calls {
            let [Some(api_version), Some(name), ref rest @ ..] = arguments[..] else { continue };
            let (resource, verb, namespace) = match function.to_ascii_lowercase().as_str() {
                "resource.get" => (Named::Plural(name.to_owned()), "get", rest.first()),
                "resource.list" => (Named::Plural(name.to_owned()), "list", rest.first()),
                "resource.post" => (Named::Plural(name.to_owned()), "create", rest.first()),
                "resource.togvr" => (Named::Kind(name.to_owned()), "list", None),
                _ => continue,
            };
            let namespace = own_namespace
                .or(namespace.copied().flatten())
                .filter(|namespace| !namespace.is_empty());
            let need = Need {
                api_version: api_version.to_owned(),
                resource,
                verb,
                namespace: namespace.map(str::to_owned),
            };
            if !needs.contains(&need) {
                needs.push(need);
            }
        }
        needs
    }
}
