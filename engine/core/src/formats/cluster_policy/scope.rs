//! Reads what a rule guards when the rule cannot be compiled.
//!
//! Such a rule can be stored in a cluster, and dropping it would admit what it denies. So it is an
//! error for the kinds that it lists, under its own action and `failurePolicy`.

use celgate_cel::Path;
use celgate_types::{Glob, LabelSelector, Operator, Requirement};
use serde_json::Value as Json;

use super::dialect::MUTATING_DIALECT;
use super::selection::KindSelector;
use super::syntax::{is_mutate_rule, verifies_images};
use super::{DIALECT, NAMESPACED_POLICY};
use crate::document::Manifest;
use crate::policy::{Actions, FailurePolicy, Matcher, NAME_LABEL, NamedRule, Policy, Target};
use crate::request::Operation;

/// `None` if the rule neither validates, mutates nor verifies images, or lists no kind.
pub(super) fn of_rule(manifest: &Manifest, path: &Path) -> Option<Policy> {
    let spec = manifest.node().get("spec")?.to_json();
    let rule = manifest.node_at(path)?.to_json();
    let mutates = is_mutate_rule(manifest.node_at(path)?);
    let validate = match verifies_images(manifest.node_at(path)?) {
        true => {
            let items = rule["verifyImages"].as_array().map_or(&[][..], Vec::as_slice).iter();
            let actions = items.filter(|it| it["failureAction"].is_string());
            actions.max_by_key(|it| it["failureAction"] != "Audit").unwrap_or(&Json::Null)
        }
        false => rule.get(if mutates { "mutate" } else { "validate" })?,
    };
    let matching = resources(&rule["match"]);
    // A broken rule must not keep anyone from deleting an object, unless it is about that.
    let names_delete = matching.iter().any(|it| strings(&it["operations"]).contains(&"DELETE"));
    let operations = Vec::from_iter(
        Operation::ALL
            .into_iter()
            .filter(|it| *it != Operation::Delete || names_delete && !mutates),
    );
    let kinds =
        matching.iter().flat_map(|it| strings(&it["kinds"])).filter_map(KindSelector::parse);
    let rules = Vec::from_iter(kinds.flat_map(|kind| kind.to_rules(&operations)));
    let overrides =
        [&validate["failureActionOverrides"], &spec["validationFailureActionOverrides"]];
    let overrides =
        overrides.into_iter().filter_map(Json::as_array).flatten().map(|it| &it["action"]);
    let action = validate.get("failureAction").unwrap_or(&spec["validationFailureAction"]);
    let is_audit =
        |action: &Json| action.as_str().is_none_or(|it| it.eq_ignore_ascii_case("Audit"));
    let is_audit = !mutates && overrides.chain([action]).all(is_audit);
    let ignores_errors = is_audit
        || spec["failurePolicy"] == "Ignore"
        || spec["webhookConfiguration"]["failurePolicy"] == "Ignore";
    let matcher =
        Matcher { rules, namespaces: not_excluded(&rule["exclude"]), ..Matcher::default() };
    let namespace =
        (manifest.kind() == NAMESPACED_POLICY.name).then(|| manifest.namespace().to_owned());
    (!matcher.rules.is_empty()).then(|| Policy {
        rule: Some(NamedRule {
            name: rule["name"].as_str().unwrap_or_default().to_owned(),
            path: path.clone(),
            ..NamedRule::default()
        }),
        failure_policy: if ignores_errors { FailurePolicy::Ignore } else { FailurePolicy::Fail },
        actions: if is_audit { Actions::AUDIT } else { Actions::DENY },
        is_audit_only: spec["admission"] == false,
        ..Policy::new(
            manifest,
            if mutates { &MUTATING_DIALECT } else { &DIALECT },
            Target::Requests { matcher, controllers: Vec::new(), namespace },
        )
    })
}

/// The `resources` of each filter.
fn resources(side: &Json) -> Vec<&Json> {
    let listed = ["any", "all"].into_iter().filter_map(|list| side[list].as_array()).flatten();
    listed.chain([side]).filter_map(|filter| filter.get("resources")).collect()
}

/// Leaves out the namespaces that are excluded whole and by name.
fn not_excluded(exclude: &Json) -> LabelSelector {
    let has_one_field = |map: &Json| map.as_object().is_some_and(|it| it.len() == 1);
    let filters = exclude["any"].as_array().into_iter().flatten().chain([exclude]);
    let whole = filters.filter(|it| has_one_field(it) && has_one_field(&it["resources"]));
    let names = whole.flat_map(|it| strings(&it["resources"]["namespaces"]));
    let values = Vec::from_iter(names.filter(|it| Glob::new(it).is_exact()).map(str::to_owned));
    let requirement = Requirement { key: NAME_LABEL.to_owned(), operator: Operator::NotIn, values };
    Some(requirement).filter(|it| !it.values.is_empty()).into_iter().collect()
}

/// A string on its own counts as a list of one.
fn strings(list: &Json) -> Vec<&str> {
    let items = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
    items.iter().filter_map(Json::as_str).collect()
}
