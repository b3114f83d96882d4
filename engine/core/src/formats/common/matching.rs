//! Resource rules and label selectors.

use celgate_cel::Path;
use celgate_types::{LabelSelector, Operator, Requirement};

use super::spec::matching::{
    self as written, LabelOperator, MatchPolicy, MatchResources, ResourceRule, RuleOperation, Scope,
};
use super::{CompileContext, Syntax, names};
use crate::policy::{Matcher, ObjectSource, Rule};

pub(crate) fn matcher(
    context: &mut CompileContext<'_>,
    written: &MatchResources,
    path: &Path,
    syntax: &Syntax,
) -> Matcher {
    let mut rules = |key, rules: &[ResourceRule]| -> Vec<Rule> {
        rules
            .iter()
            .enumerate()
            .map(|(index, written)| rule(context, written, &path.key(key).index(index), syntax))
            .collect()
    };
    Matcher {
        rules: rules("resourceRules", &written.resource_rules),
        excluded: rules("excludeResourceRules", &written.exclude_resource_rules),
        namespaces: selector(
            context,
            written.namespace_selector.as_ref(),
            &path.key("namespaceSelector"),
        ),
        objects: selector(context, written.object_selector.as_ref(), &path.key("objectSelector")),
        equivalent: syntax.dialect.has_match_policy
            && written.match_policy != Some(MatchPolicy::Exact),
        source: ObjectSource::All,
    }
}

pub(crate) fn rule(
    context: &mut CompileContext<'_>,
    written: &ResourceRule,
    path: &Path,
    syntax: &Syntax,
) -> Rule {
    let lengths = [
        ("operations", written.operations.len()),
        ("apiGroups", written.api_groups.len()),
        ("apiVersions", written.api_versions.len()),
        ("resources", written.resources.len()),
    ];
    for (key, _) in lengths.into_iter().filter(|(_, length)| *length == 0) {
        context.error(&path.key(key), "must have at least one item");
    }
    if let Some(validator) = syntax.validator {
        validator.resource_rule(context, written, path);
    }
    let resources = written.split_resources();
    for (index, (plural, _)) in resources.iter().enumerate() {
        if plural != "*"
            && plural.contains(|character: char| character == '*' || character.is_ascii_uppercase())
        {
            let problem =
                "can match nothing: a resource is a lower-case plural such as `pods`, or `*` alone";
            context.warn(&path.key("resources").index(index), problem);
        }
    }
    Rule {
        operations: RuleOperation::resolve(&written.operations),
        groups: written.api_groups.clone(),
        versions: written.api_versions.clone(),
        resources,
        names: written.resource_names.clone(),
        namespaced: written
            .scope
            .filter(|scope| *scope != Scope::All)
            .map(|scope| scope == Scope::Namespaced),
        kind: None,
    }
}

pub(crate) fn selector(
    context: &mut CompileContext<'_>,
    written: Option<&written::LabelSelector>,
    path: &Path,
) -> LabelSelector {
    let Some(written) = written else { return LabelSelector::default() };
    let mut requirements = Vec::new();
    for (key, value) in &written.match_labels {
        context.require(
            names::qualified(key).and(names::label_value(value)),
            &path.key("matchLabels").key(key),
        );
        requirements.push(Requirement::equals(key.clone(), value.clone()));
    }
    for (index, requirement) in written.match_expressions.iter().enumerate() {
        let path = path.key("matchExpressions").index(index);
        context.require(names::qualified(&requirement.key), &path.key("key"));
        match (requirement.operator, requirement.values.is_empty()) {
            (LabelOperator::In | LabelOperator::NotIn, true) => {
                context.error(&path.key("values"), "must be given for In and NotIn")
            }
            (LabelOperator::Exists | LabelOperator::DoesNotExist, false) => {
                context.error(&path.key("values"), "must be left out for Exists and DoesNotExist");
            }
            _ => {}
        }
        for (index, value) in requirement.values.iter().enumerate() {
            context.require(names::label_value(value), &path.key("values").index(index));
        }
        // An invalid requirement still decides which requests its policy's error applies to, and
        // there its values count for more than its operator.
        let operator = match (requirement.operator, requirement.values.is_empty()) {
            (LabelOperator::In | LabelOperator::Exists, false) => Operator::In,
            (LabelOperator::In | LabelOperator::Exists, true) => Operator::Exists,
            (LabelOperator::NotIn | LabelOperator::DoesNotExist, false) => Operator::NotIn,
            (LabelOperator::NotIn | LabelOperator::DoesNotExist, true) => Operator::DoesNotExist,
        };
        requirements.push(Requirement {
            key: requirement.key.clone(),
            operator,
            values: requirement.values.clone(),
        });
    }
    LabelSelector { requirements }
}
