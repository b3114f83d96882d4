//! Resource rules and label selectors.

use celgate_cel::Path;

use super::{Site, first_repeat, names};
use crate::model::{Format, Matcher, Requirement, Rule, Selector};
use crate::request::Operation;
use crate::spec::matching::{
    LabelOperator, LabelSelector, MatchPolicy, MatchResources, ResourceRule, RuleOperation, Scope,
};

pub(super) fn matcher(
    site: &mut Site<'_>,
    written: &MatchResources,
    path: &Path,
    format: Format,
) -> Matcher {
    let mut rules = |key, rules: &[ResourceRule]| -> Vec<Rule> {
        rules
            .iter()
            .enumerate()
            .map(|(index, written)| rule(site, written, &path.key(key).index(index), format))
            .collect()
    };
    Matcher {
        rules: rules("resourceRules", &written.resource_rules),
        excluded: rules("excludeResourceRules", &written.exclude_resource_rules),
        namespaces: selector(
            site,
            written.namespace_selector.as_ref(),
            &path.key("namespaceSelector"),
        ),
        objects: selector(site, written.object_selector.as_ref(), &path.key("objectSelector")),
        equivalent: format != Format::Kyverno && written.match_policy != Some(MatchPolicy::Exact),
    }
}

fn rule(site: &mut Site<'_>, written: &ResourceRule, path: &Path, format: Format) -> Rule {
    let is_all = |list: &[String]| list.iter().any(|item| item == "*");
    let lists = [
        ("operations", written.operations.len(), written.operations.contains(&RuleOperation::All)),
        ("apiGroups", written.api_groups.len(), is_all(&written.api_groups)),
        ("apiVersions", written.api_versions.len(), is_all(&written.api_versions)),
        ("resources", written.resources.len(), written.resources.iter().any(|item| item == "*/*")),
    ];
    for (key, length, has_wildcard) in lists {
        if length == 0 {
            site.error(&path.key(key), "must have at least one item");
        } else if has_wildcard && length > 1 && format == Format::Kubernetes {
            site.error(&path.key(key), "must have no other item beside its wildcard");
        }
    }
    let resources = written.resources.iter().map(|item| item.split_once('/').unwrap_or((item, "")));
    let resources: Vec<_> =
        resources.map(|(plural, sub)| (plural.to_owned(), sub.to_owned())).collect();
    if format == Format::Kubernetes {
        check_as_kubernetes(site, written, &resources, path);
    }
    for (index, (plural, _)) in resources.iter().enumerate() {
        if plural != "*"
            && plural.contains(|character: char| character == '*' || character.is_ascii_uppercase())
        {
            let problem =
                "can match nothing: a resource is a lower-case plural such as `pods`, or `*` alone";
            site.warn(&path.key("resources").index(index), problem);
        }
    }
    let operations = Operation::ALL.into_iter().zip([
        RuleOperation::Create,
        RuleOperation::Update,
        RuleOperation::Delete,
        RuleOperation::Connect,
    ]);
    let is_listed = |listed| {
        written.operations.iter().any(|item| *item == listed || *item == RuleOperation::All)
    };
    Rule {
        operations: operations
            .filter(|(_, listed)| is_listed(*listed))
            .map(|(operation, _)| operation)
            .collect(),
        groups: written.api_groups.clone(),
        versions: written.api_versions.clone(),
        resources,
        names: written.resource_names.clone(),
        namespaced: written
            .scope
            .filter(|scope| *scope != Scope::All)
            .map(|scope| scope == Scope::Namespaced),
    }
}

fn check_as_kubernetes(
    site: &mut Site<'_>,
    written: &ResourceRule,
    resources: &[(String, String)],
    path: &Path,
) {
    for (key, list) in [("apiVersions", &written.api_versions), ("resources", &written.resources)] {
        if let Some(index) = list.iter().position(String::is_empty) {
            site.error(&path.key(key).index(index), "must not be empty");
        }
    }
    // The API server looks only backwards here, and at the last plain resource.
    for (index, (plural, sub)) in
        resources.iter().enumerate().filter(|(_, (_, sub))| !sub.is_empty())
    {
        if resources[..index].iter().any(|earlier| {
            (&earlier.0, earlier.1.as_str()) == (plural, "*")
                || (earlier.0.as_str(), &earlier.1) == ("*", sub)
        }) {
            site.error(
                &path.key("resources").index(index),
                "is already covered by a wildcard before it",
            );
        }
    }
    let last_plain = written.resources.iter().rfind(|item| !item.contains('/'));
    if written.resources.iter().any(|item| item == "*")
        && last_plain.is_some_and(|last| last != "*")
    {
        site.error(
            &path.key("resources"),
            "must have no other resource beside `*`, except with a subresource",
        );
    }
    for (index, name) in written.resource_names.iter().enumerate() {
        site.require(names::path_segment(name), &path.key("resourceNames").index(index));
    }
    if let Some(index) = first_repeat(&written.resource_names) {
        site.error(&path.key("resourceNames").index(index), "is listed twice");
    }
}

pub(super) fn selector(
    site: &mut Site<'_>,
    written: Option<&LabelSelector>,
    path: &Path,
) -> Selector {
    let Some(written) = written else { return Selector::default() };
    let mut requirements = Vec::new();
    for (key, value) in &written.match_labels {
        site.require(
            names::qualified(key).and(names::label_value(value)),
            &path.key("matchLabels").key(key),
        );
        requirements.push(Requirement {
            key: key.clone(),
            values: vec![value.clone()],
            wanted: true,
        });
    }
    for (index, requirement) in written.match_expressions.iter().enumerate() {
        let path = path.key("matchExpressions").index(index);
        site.require(names::qualified(&requirement.key), &path.key("key"));
        match (requirement.operator, requirement.values.is_empty()) {
            (LabelOperator::In | LabelOperator::NotIn, true) => {
                site.error(&path.key("values"), "must be given for In and NotIn")
            }
            (LabelOperator::Exists | LabelOperator::DoesNotExist, false) => {
                site.error(&path.key("values"), "must be left out for Exists and DoesNotExist");
            }
            _ => {}
        }
        for (index, value) in requirement.values.iter().enumerate() {
            site.require(names::label_value(value), &path.key("values").index(index));
        }
        let wanted = matches!(requirement.operator, LabelOperator::In | LabelOperator::Exists);
        requirements.push(Requirement {
            key: requirement.key.clone(),
            values: requirement.values.clone(),
            wanted,
        });
    }
    Selector(requirements)
}
