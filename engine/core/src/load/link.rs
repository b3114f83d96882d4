//! Compiles the documents, and ties bindings, exceptions and parameters to their policies.

use std::collections::HashMap;
use std::sync::Arc;

use celgate_cel::{Path, did_you_mean};

use super::classify::Role;
use super::{Document, Need};
use crate::apiserver::State;
use crate::compile::{self, Environments, Site};
use crate::document::{Content, Diagnostic, Manifest};
use crate::lock::Lock;
use crate::lookup::{PluginLoader, Plugins};
use crate::model::{Binding, Enforced, Format, Params, Policy};

/// A document that was given twice counts once. Two that differ cannot both be in a cluster.
pub(super) fn drop_repeats(documents: &mut Vec<Document>, diagnostics: &mut Vec<Diagnostic>) {
    let mut seen: HashMap<[String; 4], Manifest> = HashMap::new();
    documents.retain(|Document { role, manifest, .. }| {
        let identity = [manifest.group(), manifest.kind(), manifest.namespace(), manifest.name()]
            .map(str::to_owned);
        let is_named = *role != Role::Other && !manifest.name().is_empty();
        let Some(first) = seen.get(&identity).filter(|_| is_named) else {
            seen.insert(identity, manifest.clone());
            return true;
        };
        if !is_same(first, manifest) {
            let (kind, name) = (manifest.kind(), manifest.name());
            let fault = Diagnostic::error(format!(
                "{kind} '{name}' is already defined at {}",
                first.location()
            ));
            diagnostics.push(fault.at(manifest.locate_field(&Path::of_keys("metadata.name"))));
        }
        false
    });
}

fn is_same(left: &Manifest, right: &Manifest) -> bool {
    left.node().to_json() == right.node().to_json()
}

/// The policies in force, and the parameters found beside them. Faults stay with their documents.
pub(super) fn link(
    documents: &mut [Document],
    reusable: &[Arc<Policy>],
    loader: Option<&dyn PluginLoader>,
) -> (Vec<Enforced>, State) {
    let environments = Environments::with(load_plugins(documents, loader));
    // A policy holds on to its plugins, which may have changed though it has not.
    let can_reuse = |policy: &&Arc<Policy>| {
        policy.plugins.0.is_empty() && environments.plugins.0.is_empty() && policy.fault.is_none()
    };
    let reusable: HashMap<&str, _> =
        reusable.iter().filter(can_reuse).map(|policy| (policy.name.as_str(), policy)).collect();
    let mut policies = Vec::from_iter(documents.iter_mut().filter_map(|document| {
        let earlier = reusable.get(document.manifest.name()).copied();
        enforce(document, earlier, &environments)
    }));
    let bindable = Bindable::among(&policies);
    let mut parameters = State::default();
    for document in documents.iter_mut() {
        match document.role {
            Role::Binding => bind(document, &bindable, &mut policies),
            Role::Exception(format) => except(document, &environments, format, &mut policies),
            Role::Other
                if policies.iter().any(|enforced| takes(&enforced.policy, &document.manifest)) =>
            {
                parameters.add(&document.manifest);
            }
            Role::Other | Role::Policy(_) | Role::Plugin | Role::Lock => {}
        }
    }
    documents.iter_mut().for_each(|document| warn_as_kubernetes(document, &bindable, &policies));
    (policies, parameters)
}

/// One with a fault holds nothing.
pub(super) fn locks(documents: &mut [Document]) -> Vec<Lock> {
    let compile = |document: &mut Document| {
        compile::lock(&mut document.site()).filter(|_| document.first_error().is_none())
    };
    documents.iter_mut().filter(|it| it.role == Role::Lock).filter_map(compile).collect()
}

fn load_plugins(documents: &mut [Document], loader: Option<&dyn PluginLoader>) -> Plugins {
    let loaded = documents.iter_mut().filter(|document| document.role == Role::Plugin).filter_map(
        |document| {
            let plugin = compile::plugin(&mut document.site(), loader)?;
            document.needs = Need::of_plugin(&plugin);
            Some(Arc::new(plugin))
        },
    );
    Plugins(loaded.collect())
}

fn enforce(
    document: &mut Document,
    earlier: Option<&Arc<Policy>>,
    environments: &Environments,
) -> Option<Enforced> {
    let Role::Policy(format) = document.role else { return None };
    let compile = |site: &mut Site<'_>| match format {
        Format::Kubernetes => compile::admission_policy(site, environments),
        _ => compile::validating_policy(site, environments, format),
    };
    // Its place in the file is part of a policy, since reports point at it.
    let is_unchanged = |old: &&Arc<Policy>| {
        old.manifest.location() == document.manifest.location()
            && is_same(&old.manifest, &document.manifest)
    };
    let policy = match earlier.filter(is_unchanged) {
        Some(unchanged) => Arc::clone(unchanged),
        None => {
            let compiled = compile(&mut document.site());
            let policy = compiled.or_else(|| {
                compile(&mut Site::new(&scope_only(&document.manifest), &mut Vec::new()))
            })?;
            Arc::new(Policy { fault: document.first_error(), ..policy })
        }
    };
    document.needs = Need::of_policy(&policy);
    let bindings =
        Vec::from_iter((format != Format::Kubernetes).then(|| Binding::implied(policy.actions)));
    Some(Enforced { policy, bindings, exceptions: Vec::new() })
}

/// A policy that cannot be read, cut down to the fields that say what it was meant to guard.
fn scope_only(policy: &Manifest) -> Manifest {
    const SCOPE: [&str; 5] =
        ["matchConstraints", "failurePolicy", "validationActions", "autogen", "evaluation"];
    let spec = policy.node().get("spec").map_or(&[][..], |spec| spec.entries());
    let kept = spec.iter().filter(|entry| SCOPE.contains(&entry.key.as_str()));
    let mut node = policy.node().clone();
    node.set_at(&["spec"], Some(Content::Map(kept.cloned().collect())));
    policy.with_node(node)
}

/// Whether `object` is of the policy's `paramKind`.
fn takes(policy: &Policy, object: &Manifest) -> bool {
    let Params::OfKind { api_version, kind } = &policy.params else { return false };
    api_version == object.api_version() && kind == object.kind()
}

/// The index of each ValidatingAdmissionPolicy, by its name.
struct Bindable(HashMap<String, usize>);

impl Bindable {
    fn among(policies: &[Enforced]) -> Bindable {
        let all = policies.iter().map(|enforced| &enforced.policy).enumerate().rev();
        let bindable = all.filter(|(_, policy)| policy.format == Format::Kubernetes);
        Bindable(bindable.map(|(index, policy)| (policy.name.clone(), index)).collect())
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.0.get(name).copied()
    }
}

fn bind(document: &mut Document, bindable: &Bindable, policies: &mut [Enforced]) {
    let compiled = compile::binding(&mut document.site());
    let Some((name, binding)) = compiled.filter(|_| document.first_error().is_none()) else {
        return;
    };
    match bindable.find(&name) {
        Some(index) => policies[index].bindings.push(binding),
        None => document.site().warn(
            &Path::of_keys("spec.policyName"),
            &not_loaded("ValidatingAdmissionPolicy", &name, policies),
        ),
    }
}

/// Kyverno's exceptions do not reach a ValidatingAdmissionPolicy; ours do. One with a fault
/// exempts nothing.
fn except(
    document: &mut Document,
    environments: &Environments,
    format: Format,
    policies: &mut [Enforced],
) {
    let compiled = compile::exception(&mut document.site(), environments, format);
    let Some((references, exception)) = compiled.filter(|_| document.first_error().is_none())
    else {
        return;
    };
    document.needs =
        Need::of_programs(exception.conditions.iter().map(|(_, program)| program), None);
    let exception = Arc::new(exception);
    for (index, reference) in references.iter().enumerate() {
        let is_meant = |Enforced { policy, .. }: &&mut Enforced| {
            let can_reach = format == Format::Celgate || policy.format != Format::Kubernetes;
            can_reach && policy.name == reference.name && policy.manifest.kind() == reference.kind
        };
        let mut meant = Vec::from_iter(policies.iter_mut().filter(is_meant));
        meant.iter_mut().for_each(|enforced| enforced.exceptions.push(Arc::clone(&exception)));
        if meant.is_empty() {
            let path = Path::of_keys("spec.policyRefs").index(index).key("name");
            document.site().warn(&path, &not_loaded(&reference.kind, &reference.name, policies));
        }
    }
}

fn not_loaded(kind: &str, name: &str, policies: &[Enforced]) -> String {
    let help = did_you_mean(name, policies.iter().map(|enforced| enforced.policy.name.as_str()));
    let help = help.map_or(String::new(), |help| format!("; {help}"));
    format!("names no {kind} that it can apply to{help}")
}

fn warn_as_kubernetes(document: &mut Document, bindable: &Bindable, policies: &[Enforced]) {
    let is_policy = document.role == Role::Policy(Format::Kubernetes);
    if (is_policy || document.role == Role::Binding)
        && !document.manifest.api_version().ends_with("/v1")
    {
        document
            .site()
            .warn(&Path::of_keys("apiVersion"), "is no longer served by Kubernetes 1.34; use v1");
    }
    if is_policy
        && bindable
            .find(document.manifest.name())
            .is_some_and(|index| policies[index].bindings.is_empty())
    {
        let problem = "is named by no ValidatingAdmissionPolicyBinding, so the policy does nothing";
        document.site().warn(&Path::of_keys("metadata.name"), problem);
    }
}
