//! Compiles the documents, and ties bindings, exceptions and parameters to their policies.

use std::collections::HashMap;
use std::sync::Arc;

use celgate_cel::{Path, did_you_mean};

use super::classify::Role;
use crate::compile::{self, Environments, Site};
use crate::model::{Binding, Enforced, Format, Params, Policy};
use crate::plugin::Plugins;
use crate::{Diagnostic, Manifest, Object, PluginLoader, State};

/// A document that was given twice counts once. Two that differ cannot both be in a cluster.
pub(super) fn drop_repeats(
    documents: &mut Vec<(Role, Manifest)>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut seen: HashMap<[String; 4], Manifest> = HashMap::new();
    documents.retain(|(role, manifest)| {
        let identity = [manifest.group(), manifest.kind(), manifest.namespace(), manifest.name()]
            .map(str::to_owned);
        let Some(first) =
            seen.get(&identity).filter(|_| *role != Role::Other && !manifest.name().is_empty())
        else {
            seen.insert(identity, manifest.clone());
            return true;
        };
        if !is_same(first, manifest) {
            let message = format!(
                "{} '{}' is already defined at {}",
                manifest.kind(),
                manifest.name(),
                first.location()
            );
            diagnostics.push(
                Diagnostic::error(message)
                    .at(manifest.locate_field(&Path::of_keys("metadata.name"))),
            );
        }
        false
    });
}

fn is_same(left: &Manifest, right: &Manifest) -> bool {
    Object::from_node(left.node()).to_json() == Object::from_node(right.node()).to_json()
}

pub(super) fn link(
    documents: &[(Role, Manifest)],
    reusable: &[Arc<Policy>],
    loader: Option<&dyn PluginLoader>,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Vec<Enforced>, State) {
    let plugins = documents.iter().filter(|(role, _)| *role == Role::Plugin);
    let plugins = plugins.filter_map(|(_, manifest)| {
        compile::plugin(&mut Site::new(manifest, diagnostics), loader).map(Arc::new)
    });
    let environments = Environments::with(Plugins(plugins.collect()));
    // A policy holds on to its plugins, which may have changed though it has not.
    let reusable = reusable
        .iter()
        .filter(|policy| policy.plugins.0.is_empty() && environments.plugins.0.is_empty());
    let reusable: HashMap<&str, &Arc<Policy>> =
        reusable.map(|policy| (policy.name.as_str(), policy)).collect();
    let mut policies = Vec::new();
    for (role, manifest) in documents {
        let Role::Policy(format) = *role else { continue };
        let site = &mut Site::new(manifest, diagnostics);
        // Its place in the file is part of a policy, since reports point at it.
        let unchanged = reusable.get(manifest.name()).filter(|old| {
            old.manifest.location() == manifest.location() && is_same(&old.manifest, manifest)
        });
        let policy = unchanged.map(|policy| Arc::clone(policy)).or_else(|| match format {
            Format::Kubernetes => compile::admission_policy(site, &environments).map(Arc::new),
            _ => compile::validating_policy(site, &environments, format).map(Arc::new),
        });
        policies.extend(policy.map(|policy| {
            let bindings = Vec::from_iter(
                (format != Format::Kubernetes).then(|| Binding::implied(policy.actions)),
            );
            Enforced { policy, bindings, exceptions: Vec::new() }
        }));
    }
    let mut parameters = State::default();
    for (role, manifest) in documents {
        let site = &mut Site::new(manifest, diagnostics);
        match *role {
            Role::Binding => bind(site, &mut policies),
            Role::Exception(format) => except(site, &environments, format, &mut policies),
            Role::Other
                if policies
                    .iter()
                    .any(|enforced| takes_as_parameter(&enforced.policy, manifest)) =>
            {
                parameters.add(manifest);
            }
            Role::Other | Role::Policy(_) | Role::Plugin => {}
        }
        if matches!(role, Role::Binding | Role::Policy(Format::Kubernetes))
            && !manifest.api_version().ends_with("/v1")
        {
            site.warn(
                &Path::of_keys("apiVersion"),
                "is no longer served by Kubernetes 1.34; use v1",
            );
        }
    }
    for unbound in policies.iter().filter(|enforced| enforced.bindings.is_empty()) {
        let problem = "is named by no ValidatingAdmissionPolicyBinding, so the policy does nothing";
        Site::new(&unbound.policy.manifest, diagnostics)
            .warn(&Path::of_keys("metadata.name"), problem);
    }
    (policies, parameters)
}

fn takes_as_parameter(policy: &Policy, object: &Manifest) -> bool {
    matches!(&policy.params, Params::OfKind { api_version, kind } if api_version == object.api_version() && kind == object.kind())
}

fn bind(site: &mut Site<'_>, policies: &mut [Enforced]) {
    let Some((name, binding)) = compile::binding(site) else { return };
    match policies.iter_mut().find(|enforced| {
        enforced.policy.format == Format::Kubernetes && enforced.policy.name == name
    }) {
        Some(enforced) => enforced.bindings.push(binding),
        None => site.warn(
            &Path::of_keys("spec.policyName"),
            &not_loaded("ValidatingAdmissionPolicy", &name, policies),
        ),
    }
}

/// Kyverno's exceptions do not reach a ValidatingAdmissionPolicy; ours do.
fn except(
    site: &mut Site<'_>,
    environments: &Environments,
    format: Format,
    policies: &mut [Enforced],
) {
    let Some((references, exception)) = compile::exception(site, environments, format) else {
        return;
    };
    let exception = Arc::new(exception);
    for (index, reference) in references.iter().enumerate() {
        let mut is_used = false;
        for Enforced { policy, exceptions, .. } in policies.iter_mut() {
            let can_reach = format == Format::Celgate || policy.format != Format::Kubernetes;
            if can_reach
                && policy.name == reference.name
                && policy.manifest.kind() == reference.kind
            {
                exceptions.push(Arc::clone(&exception));
                is_used = true;
            }
        }
        if !is_used {
            site.warn(
                &Path::of_keys("spec.policyRefs").index(index).key("name"),
                &not_loaded(&reference.kind, &reference.name, policies),
            );
        }
    }
}

fn not_loaded(kind: &str, name: &str, policies: &[Enforced]) -> String {
    let help = did_you_mean(name, policies.iter().map(|enforced| enforced.policy.name.as_str()));
    format!(
        "names no {kind} that it can apply to{}",
        help.map_or(String::new(), |help| format!("; {help}"))
    )
}
