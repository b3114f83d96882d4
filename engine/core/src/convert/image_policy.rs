//! Kyverno's ImageValidatingPolicy and its exceptions. Ours have all their fields, so they are copied.

use std::collections::HashSet;

use celgate_types::Requirement;
use serde_json::json;

use super::document::{items, map, metadata, text, with_comment};
use super::matching::selector_node;
use super::{ConvertedPolicy, load, unique, unique_in};
use crate::document::edit::{self, Edit};
use crate::document::{Diagnostic, Manifest, Node, Severity, Source};
use crate::engine::Engine;
use crate::formats::{CompileContext, kyverno};
use crate::policy::{CONTROLLERS, NAME_LABEL, Policy, Rule, Target};

/// The policies that `exception` names and that are ImageValidatingPolicies, by kind and name.
pub(super) fn image_policy_refs(exception: &Manifest) -> impl Iterator<Item = (&str, &str)> {
    let refs = exception.node().at(&["spec", "policyRefs"]).map_or(&[][..], Node::items);
    let refs = refs.iter().map(|it| (it.text_at(&["kind"]), it.text_at(&["name"])));
    refs.filter(|(kind, _)| is_image_policy(kind))
}

pub(super) fn is_image_policy(kind: &str) -> bool {
    [kyverno::IMAGE_POLICY.name, kyverno::NAMESPACED_IMAGE_POLICY.name].contains(&kind)
}

/// `names` are those that are taken.
pub(super) fn convert(
    original: &Manifest,
    exceptions: &[&Manifest],
    names: &mut HashSet<String>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<ConvertedPolicy> {
    let loaded = load(original, diagnostics);
    let policy = &loaded.policies.all().first()?.policy;
    policy.compile_error.is_none().then_some(())?;
    let prefix = if names.contains(original.name()) { original.namespace() } else { "" };
    let name = unique(names, &format!("{prefix}-{}", original.name()));
    let mut notes = Vec::new();
    let fields =
        vec![("metadata", metadata(original, &name, None)), ("spec", spec(policy, &mut notes)?)];
    let heading = format!("From the {} {}.", original.kind(), original.name());
    let policies = with_comment(&heading, &notes, "ValidatingPolicy", fields);

    let is_for_it =
        |it: &&&Manifest| image_policy_refs(it).any(|it| it == (original.kind(), original.name()));
    let companions = Vec::from_iter(exceptions.iter().filter(is_for_it).map(|it| (*it).clone()));
    let exceptions = companions.iter().filter_map(|it| exception(it, &name, names));
    let exceptions = Vec::from_iter(exceptions).join("---\n");

    let source = Source::new("", [&*policies, &exceptions].join("---\n"));
    let engine = Engine::builder().source(source).build_leniently();
    if let Some(error) = engine.warnings().iter().find(|it| it.severity == Severity::Error) {
        let error = Diagnostic::error(format!("cannot be converted: {}", error.message));
        CompileContext::new(original, diagnostics).report(error.at(original.location()));
        return None;
    }
    let rules = vec![(name.clone(), Vec::new())];
    Some(ConvertedPolicy {
        name,
        policies,
        exceptions,
        original: original.clone(),
        companions,
        rules,
    })
}

fn spec(policy: &Policy, notes: &mut Vec<String>) -> Option<Node> {
    let mut spec = edit::copy(policy.manifest.node().get("spec")?);
    spec.set_at(&["webhookConfiguration"], None);
    notes
        .push("Every validation is reported. Kyverno stopped at the first that failed.".to_owned());
    let Target::Requests { matcher, controllers, namespace } = &policy.target else {
        return Some(spec);
    };
    // Ours covers controllers whenever it lists Pods, and Kyverno's only if it lists nothing else.
    if matcher.rules.iter().any(Rule::lists_pods) && controllers.len() < CONTROLLERS.len() {
        let plurals = Vec::from_iter(controllers.iter().map(|it| it.plural));
        let autogen = text(json!({"podControllers": {"controllers": plurals}}));
        spec.set_at(&["autogen"], Some(autogen.content));
    }
    if let Some(own) = namespace.as_ref().filter(|it| !it.is_empty()) {
        let mut selector = matcher.namespaces.clone();
        selector.requirements.push(Requirement::equals(NAME_LABEL.to_owned(), own.clone()));
        spec.set_at(
            &["matchConstraints", "namespaceSelector"],
            Some(selector_node(&selector).content),
        );
        if !policy.expressions.registry_secrets.is_empty() {
            notes
                .push(format!("Its Secrets must now be in celgate's namespace, and not in {own}."));
        }
    }
    Some(spec)
}

fn exception(original: &Manifest, policy: &str, names: &mut HashSet<String>) -> Option<String> {
    let heading = format!("From Kyverno's PolicyException {}.", original.name());
    let mut spec = edit::copy(original.node().get("spec")?);
    let policy = map([("kind", text("ValidatingPolicy")), ("name", text(policy))]);
    spec.set_at(&["policyRefs"], Some(items([policy]).content));
    spec.set_at(&["reason"], Some(text(&*heading).content));
    let name = unique_in(names, original.namespace(), original.name());
    let namespace = Some(original.namespace()).filter(|it| !it.is_empty());
    let fields = vec![("metadata", metadata(original, &name, namespace)), ("spec", spec)];
    Some(with_comment(&heading, &[], "PolicyException", fields))
}
