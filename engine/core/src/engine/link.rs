//! Compiles the documents, and ties bindings, exceptions and parameters to their policies.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use celgate_cel::{Path, did_you_mean};

use super::Need;
use super::kinds::classify;
use super::status::NeverSent;
use crate::apiserver::State;
use crate::document::{Diagnostic, Manifest, Severity};
use crate::formats::{
    CompileBinding, CompileContext, CompileException, CompilePolicies, CompiledException, Compiler,
    Environments, Kind, Role, gatekeeper,
};
use crate::lookup::{LoadedPlugin, Plugins};
use crate::policy::{Action, BoundPolicy, Params, Policy, PolicySet};

/// A document, and what loading has found out about it.
pub(super) struct Document {
    /// `None` for an ordinary object, which may serve as a parameter.
    pub(super) kind: Option<&'static Kind>,
    pub(super) manifest: Manifest,
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) needs: Vec<Need>,
    pub(super) never_sent: NeverSent,
    pub(super) policy_count: usize,
    pub(super) has_broken_policy: bool,
    /// For a policy of a built-in pack, the action with which the pack was loaded.
    pub(super) pack_action: Option<Action>,
}

impl Document {
    pub(super) fn new(manifest: Manifest) -> Result<Document, Diagnostic> {
        let kind = classify(&manifest)?;
        let diagnostics = if kind.is_some() { manifest.repeated_keys() } else { Vec::new() };
        Ok(Document {
            kind,
            manifest,
            diagnostics,
            needs: Vec::new(),
            never_sent: NeverSent::default(),
            policy_count: 0,
            has_broken_policy: false,
            pack_action: None,
        })
    }

    pub(super) fn role(&self) -> Option<Role> {
        self.kind.map(Kind::role)
    }

    fn compiler(&self) -> Option<Compiler> {
        self.kind.map(|kind| kind.compiler)
    }

    fn context(&mut self) -> CompileContext<'_> {
        CompileContext::new(&self.manifest, &mut self.diagnostics)
    }

    fn first_error(&self) -> Option<String> {
        let error =
            self.diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error);
        error.map(|error| error.message.clone())
    }

    /// Runs a compiler, and drops its result if the document has an error.
    fn compile_valid<T>(
        &mut self,
        compile: impl FnOnce(&mut CompileContext<'_>) -> Option<T>,
    ) -> Option<T> {
        compile(&mut self.context()).filter(|_| self.first_error().is_none())
    }
}

/// A document that was given twice counts once. Two that differ cannot both be in a cluster, except
/// that packs may hold a policy once for each action, version and selector.
pub(super) fn drop_repeats(documents: &mut Vec<Document>, diagnostics: &mut Vec<Diagnostic>) {
    let mut seen: HashMap<[String; 4], (Vec<Manifest>, bool)> = HashMap::new();
    documents.retain(|Document { kind, manifest, pack_action, .. }| {
        if kind.is_none() || manifest.name().is_empty() {
            return true;
        }
        let identity = [manifest.group(), manifest.kind(), manifest.namespace(), manifest.name()]
            .map(str::to_owned);
        let (earlier, is_from_pack) =
            seen.entry(identity).or_insert((Vec::new(), pack_action.is_some()));
        if !earlier.iter().any(|other| is_same(other, manifest)) {
            let Some(first) = earlier.first().filter(|_| !*is_from_pack || pack_action.is_none())
            else {
                earlier.push(manifest.clone());
                return true;
            };
            let kind = manifest.kind();
            let name = manifest.name();
            let error = Diagnostic::error(format!(
                "{kind} '{name}' is already defined at {}",
                first.location()
            ));
            diagnostics.push(error.at(manifest.locate_field(&Path::of_keys("metadata.name"))));
        }
        false
    });
}

fn is_same(left: &Manifest, right: &Manifest) -> bool {
    left.node().to_json() == right.node().to_json()
}

/// Compiles all documents. Errors and warnings stay with the document that they are about.
pub(super) fn link(
    documents: &mut [Document],
    reusable: &[Arc<Policy>],
    mut environments: Environments,
) -> (PolicySet, Plugins) {
    environments.plugins.loaded = load_plugins(documents, &environments);
    for document in documents.iter_mut() {
        if let Some(Compiler::Shared(compile)) = document.compiler() {
            compile(&mut document.context(), &mut environments);
        }
    }
    let mut linker = Linker::new(&environments, reusable);
    for document in documents.iter_mut() {
        if let Some(Compiler::Policy(compile) | Compiler::DependentPolicy(compile)) =
            document.compiler()
        {
            linker.add_policies(document, compile);
        }
    }
    let mut parameters = State::default();
    let mut locks = Vec::new();
    for document in documents.iter_mut() {
        match document.compiler() {
            Some(Compiler::Binding(compile)) => linker.add_binding(document, compile),
            Some(Compiler::Exception(compile)) => linker.add_exception(document, compile),
            Some(Compiler::Lock(compile)) => locks.extend(document.compile_valid(compile)),
            None if linker.is_parameter(&document.manifest) => {
                parameters.add(&document.manifest);
            }
            Some(Compiler::Shared(_)) => {
                gatekeeper::warn_if_unused(&mut document.context(), &environments);
            }
            Some(Compiler::Policy(_) | Compiler::DependentPolicy(_) | Compiler::Plugin(_))
            | None => {}
        }
    }
    documents.iter_mut().for_each(|document| linker.warn_if_ineffective(document));
    let mut policies = linker.policies;
    policies.extend(locks.into_iter().map(|lock| BoundPolicy::new(Arc::new(lock))));
    let policies = PolicySet::new(policies, parameters);
    (policies.with_expansions(environments.gatekeeper.expansions), environments.plugins)
}

fn load_plugins(
    documents: &mut [Document],
    environments: &Environments,
) -> Arc<[Arc<LoadedPlugin>]> {
    let loaded = documents.iter_mut().filter_map(|document| {
        let Compiler::Plugin(compile) = document.compiler()? else { return None };
        let plugin = compile(&mut document.context(), environments)?;
        document.needs = Need::of_plugin(&plugin);
        Some(Arc::new(plugin))
    });
    loaded.collect()
}

struct Linker<'a> {
    environments: &'a Environments,
    /// The policies of each document of an earlier engine, by the document's name.
    reusable: HashMap<&'a str, &'a [Arc<Policy>]>,
    policies: Vec<BoundPolicy>,
    /// Where in `policies` those of each document that needs a binding are, by its kind and name.
    bindable: HashMap<(String, String), Range<usize>>,
}

impl<'a> Linker<'a> {
    fn new(environments: &'a Environments, earlier: &'a [Arc<Policy>]) -> Self {
        // A policy holds on to its plugins, which may have changed though it has not.
        let can_reuse = |policy: &Arc<Policy>| {
            policy.plugins.is_empty()
                && environments.plugins.is_empty()
                && policy.compile_error.is_none()
        };
        let reusable = earlier
            .chunk_by(|left, right| left.manifest.is_clone_of(&right.manifest))
            .filter(|policies| policies.iter().all(can_reuse))
            .map(|policies| (policies[0].name.as_str(), policies));
        Linker {
            environments,
            reusable: reusable.collect(),
            policies: Vec::new(),
            bindable: HashMap::new(),
        }
    }

    fn add_policies(&mut self, document: &mut Document, compile: CompilePolicies) {
        let policies = match self.unchanged(document) {
            Some(unchanged) => unchanged.to_vec(),
            None => {
                let earlier_error = document.first_error();
                let compiled = compile(&mut document.context(), self.environments);
                // A fault in one named rule leaves the document's other rules as they are.
                let share = |policy: Policy| {
                    let compile_error = match policy.rule {
                        Some(_) => earlier_error.clone().or(policy.compile_error),
                        None => document.first_error(),
                    };
                    Arc::new(Policy { compile_error, ..policy })
                };
                compiled.into_iter().map(share).collect()
            }
        };
        document.needs = Need::of_policies(&policies);
        document.never_sent = NeverSent::of(&policies);
        document.policy_count = policies.len();
        document.has_broken_policy = policies.iter().any(|it| it.compile_error.is_some());
        if let Some(first) = policies.first().filter(|first| first.dialect.needs_binding) {
            let start = self.policies.len();
            let key = (document.manifest.kind().to_owned(), first.name.clone());
            self.bindable.entry(key).or_insert(start..start + policies.len());
        }
        self.policies.extend(policies.into_iter().map(BoundPolicy::new));
    }

    /// A document that moved in its file counts as changed, since reports point at it.
    fn unchanged(&self, document: &Document) -> Option<&'a [Arc<Policy>]> {
        let Some(Compiler::Policy(_)) = document.compiler() else { return None };
        let manifest = &document.manifest;
        self.reusable.get(manifest.name()).copied().filter(|policies| {
            let earlier = &policies[0].manifest;
            earlier.location() == manifest.location() && is_same(earlier, manifest)
        })
    }

    /// An invalid binding is left out.
    fn add_binding(&mut self, document: &mut Document, compile: CompileBinding) {
        let Some((reference, binding)) = document.compile_valid(compile) else { return };
        let key = (reference.kind, reference.name);
        match self.bindable.get(&key) {
            Some(range) => {
                for bound in &mut self.policies[range.clone()] {
                    bound.bindings.push(binding.clone());
                }
            }
            None => document
                .context()
                .warn(&Path::of_keys("spec.policyName"), &self.not_loaded(&key.0, &key.1)),
        }
    }

    /// An invalid exception exempts nothing.
    fn add_exception(&mut self, document: &mut Document, compile: CompileException) {
        let compiled = document.compile_valid(|context| compile(context, self.environments));
        let Some(CompiledException { exception, policy_refs, ref_path, can_exempt }) = compiled
        else {
            return;
        };
        document.needs = Need::of_exception(&exception);
        let exception = Arc::new(exception);
        for (index, reference) in policy_refs.iter().enumerate() {
            let is_named = |BoundPolicy { policy, .. }: &&mut BoundPolicy| {
                can_exempt(policy.dialect)
                    && policy.name == reference.name
                    && policy.manifest.kind() == reference.kind
                    && policy
                        .rule
                        .as_ref()
                        .is_none_or(|rule| rule.names().any(|it| exception.is_for_rule(policy, it)))
            };
            let mut named = Vec::from_iter(self.policies.iter_mut().filter(is_named));
            for bound in &mut named {
                if !bound.exceptions.last().is_some_and(|last| Arc::ptr_eq(last, &exception)) {
                    bound.exceptions.push(Arc::clone(&exception));
                }
            }
            if named.is_empty() {
                document
                    .context()
                    .warn(&ref_path(index), &self.not_loaded(&reference.kind, &reference.name));
            }
        }
    }

    /// Whether `object` is of some policy's `paramKind`.
    fn is_parameter(&self, object: &Manifest) -> bool {
        self.policies.iter().any(|bound| match &bound.policy.params {
            Params::OfKind { api_version, kind } => {
                api_version == object.api_version() && kind == object.kind()
            }
            Params::None | Params::Inline(_) => false,
        })
    }

    fn not_loaded(&self, kind: &str, name: &str) -> String {
        let help = did_you_mean(name, self.policies.iter().map(|bound| bound.policy.name.as_str()));
        let help = help.map_or(String::new(), |help| format!("; {help}"));
        format!("names no {kind} that it can apply to{help}")
    }

    /// Warns of a document that would do nothing in a cluster.
    fn warn_if_ineffective(&self, document: &mut Document) {
        let Some(kind) = document.kind else { return };
        let is_stable = document.manifest.api_version().ends_with("/v1");
        if kind.runs_in_api_server() && !kind.mutates() && !is_stable {
            let problem = "is no longer served by Kubernetes 1.34; use v1";
            document.context().warn(&Path::of_keys("apiVersion"), problem);
        }
        let key = (kind.name.to_owned(), document.manifest.name().to_owned());
        if self
            .bindable
            .get(&key)
            .is_some_and(|range| self.policies[range.start].bindings.is_empty())
        {
            let problem =
                format!("is named by no {}Binding, so the policy does nothing", kind.name);
            document.context().warn(&Path::of_keys("metadata.name"), &problem);
        }
    }
}

#[cfg(test)]
mod tests;
