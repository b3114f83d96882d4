//! The fields of one filter, as CEL.

use std::collections::BTreeMap;

use celgate_cel::Path;
use celgate_types::names::{is_label_value, is_qualified_name};
use celgate_types::{Glob, LabelSelector, Operator, Requirement};

use super::{KindSelector, User, operations, subject};
use crate::codegen::{
    Expr, TRUE, call, has_value, literal, matches_any_glob, matches_glob, meets_all, name,
};
use crate::formats::cluster_policy::spec::{Filter, Resources, SubjectKind};
use crate::formats::cluster_policy::syntax::RuleError;
use crate::formats::common::spec::matching::{self as written, LabelOperator};
use crate::policy::Controller;
use crate::request::Operation;

/// What is known of the requests that get as far as a filter.
pub(super) struct FilterTest<'a> {
    pub(super) kinds: &'a [KindSelector],
    pub(super) operations: Vec<Operation>,
    /// The controllers that the kind Pod also stands for.
    pub(super) autogen: &'a [&'static Controller],
    pub(super) is_namespaced: bool,
    pub(super) user: User,
}

fn request() -> Expr {
    name("request")
}

pub(super) fn namespace_labels() -> Expr {
    name("namespaceObject").optional_field("metadata.labels")
}

/// Whether the filter's own fields are all left out.
pub(super) fn is_empty(filter: &Filter) -> bool {
    let Resources { kinds, namespaces, operations, .. } = &filter.resources;
    kinds.is_empty() && namespaces.is_empty() && operations.is_empty() && !has_other_fields(filter)
}

/// Whether it lists namespaces with no wildcard, and otherwise only kinds and operations.
pub(super) fn has_only_namespaces(filter: &Filter) -> bool {
    let namespaces = &filter.resources.namespaces;
    !namespaces.is_empty()
        && namespaces.iter().all(|it| Glob::new(it).is_exact())
        && !has_other_fields(filter)
}

fn has_other_fields(Filter { resources, subjects, roles, cluster_roles, .. }: &Filter) -> bool {
    !(resources.name.is_empty() && resources.names.is_empty() && resources.annotations.is_empty())
        || resources.selector.is_some()
        || resources.namespace_selector.is_some()
        || !(subjects.is_empty() && roles.is_empty() && cluster_roles.is_empty())
}

impl FilterTest<'_> {
    /// Unless it `is_needed`, the test is left out where the filter lists every kind that can come.
    pub(super) fn kinds(
        &self,
        filter: &Filter,
        path: &Path,
        is_needed: bool,
    ) -> Result<Expr, RuleError> {
        let own = KindSelector::parse_all(&filter.resources.kinds, path)?;
        let lists_all =
            self.kinds.iter().all(|kind| own.contains(kind) && !kind.has_partial_glob());
        if own.is_empty() || lists_all && !is_needed {
            return Ok(TRUE);
        }
        let has_subresources = self.kinds.iter().any(|it| !it.subresource.is_empty());
        Ok(KindSelector::test_any(&own, self.autogen, has_subresources))
    }

    pub(super) fn operations(&self, filter: &Filter) -> Expr {
        let own = operations(filter);
        if self.operations.iter().all(|operation| own.contains(operation)) {
            return TRUE;
        }
        let listed = self.operations.iter().filter(|it| own.contains(it)).map(|it| it.as_str());
        request().field("operation").binary("in", literal(Vec::from_iter(listed)))
    }

    pub(super) fn in_namespaces(&self, globs: &[String]) -> Expr {
        let namespace = match self.is_namespaced {
            true => request().field("namespace"),
            false => request().optional_field("namespace").or_value(literal("")),
        };
        matches_any_glob(namespace, globs)
    }

    /// Names, annotations and labels, and if `with_namespaces` the namespace's name and labels.
    pub(super) fn rest(
        &self,
        filter: &Filter,
        path: &Path,
        with_namespaces: bool,
    ) -> Result<Expr, RuleError> {
        let written = &filter.resources;
        let metadata = |field| subject().optional_field("metadata").optional_field(field);
        let own_name = request()
            .optional_field("name")
            .or_value(metadata("generateName").or_value(literal("")));
        let mut tests = Vec::new();
        if !written.name.is_empty() {
            tests.push(matches_glob(own_name.clone(), &written.name));
        }
        if !written.names.is_empty() {
            tests.push(matches_any_glob(own_name, &written.names));
        }
        tests.push(has_entries(&metadata("annotations"), &written.annotations));
        if let Some(selector) = &written.selector {
            tests.push(selects(selector, &metadata("labels"), path)?);
        }
        if with_namespaces && !written.namespaces.is_empty() {
            tests.push(self.in_namespaces(&written.namespaces));
        }
        if let Some(selector) = written.namespace_selector.as_ref().filter(|_| with_namespaces) {
            if !self.is_namespaced {
                tests.push(request().field("kind.kind").binary("!=", literal("Namespace")));
            }
            tests.push(selects(selector, &namespace_labels(), path)?);
        }
        Ok(Expr::all(tests))
    }

    /// Subjects and roles. `if_absent` is the result for a request with no user.
    pub(super) fn user(&self, filter: &Filter, if_absent: bool) -> Expr {
        let user_info = || request().field("userInfo");
        let field = |field, default: Expr| match self.user {
            User::Always if field == "username" => user_info().field(field),
            _ => user_info().optional_field(field).or_value(default),
        };
        let names = |kinds: &[SubjectKind]| {
            let subjects = filter.subjects.iter().filter(|it| kinds.contains(&it.kind));
            Vec::from_iter(subjects.map(|subject| match subject.kind {
                SubjectKind::ServiceAccount => {
                    format!("system:serviceaccount:{}:{}", subject.namespace, subject.name)
                }
                _ => subject.name.clone(),
            }))
        };
        let mut tests = Vec::new();
        if !filter.subjects.is_empty() {
            let users = names(&[SubjectKind::User, SubjectKind::ServiceAccount]);
            let is_listed = matches_any_glob(name("group"), &names(&[SubjectKind::Group]));
            let in_group = field("groups", Expr::List(Vec::new())).exists("group", is_listed);
            tests.push(matches_any_glob(field("username", literal("")), &users).or(in_group));
        }
        for (function, listed) in
            [("rbac.roles", &filter.roles), ("rbac.clusterRoles", &filter.cluster_roles)]
        {
            let is_listed = name("role").binary("in", literal(listed.clone()));
            tests.extend(
                (!listed.is_empty())
                    .then(|| call(function, [user_info()]).exists("role", is_listed)),
            );
        }
        match Expr::all(tests) {
            test if self.user == User::Optional && if_absent => {
                user_info().equals(Expr::Map(Vec::new())).or(test)
            }
            test => test,
        }
    }
}

/// Whether the optional `map` has an entry for each of `wanted`, whose keys and values are globs.
fn has_entries(map: &Expr, wanted: &BTreeMap<String, String>) -> Expr {
    Expr::all(wanted.iter().map(|(key, value)| match Glob::new(key) {
        Glob::Exact(key) => has_value(map, key, &[value.as_str()]),
        _ => {
            let test = matches_glob(name("key"), key).and(matches_glob(name("value"), value));
            map.clone()
                .or_value(Expr::Map(Vec::new()))
                .method("exists", [name("key"), name("value"), test])
        }
    }))
}

/// Whether `selector` selects the optional `labels`. Its `matchLabels` may have wildcards.
pub(super) fn selects(
    selector: &written::LabelSelector,
    labels: &Expr,
    path: &Path,
) -> Result<Expr, RuleError> {
    let problem = "has a selector whose `values` do not fit its operator, or have a wildcard";
    let requirements = requirements(selector).ok_or_else(|| RuleError::invalid(path, problem))?;
    Ok(has_entries(labels, &selector.match_labels).and(meets_all(labels, &requirements)))
}

/// Those of `matchExpressions`. `None` if one is invalid.
fn requirements(selector: &written::LabelSelector) -> Option<Vec<Requirement>> {
    let each = selector.match_expressions.iter().map(|it| {
        let operator = match (it.operator, it.values.is_empty()) {
            _ if !it.values.iter().all(|value| Glob::new(value).is_exact()) => return None,
            (LabelOperator::In, false) => Operator::In,
            (LabelOperator::NotIn, false) => Operator::NotIn,
            (LabelOperator::Exists, true) => Operator::Exists,
            (LabelOperator::DoesNotExist, true) => Operator::DoesNotExist,
            _ => return None,
        };
        Some(Requirement { key: it.key.clone(), operator, values: it.values.clone() })
    });
    each.collect()
}

/// The selector as Kubernetes has it. `None` if it has a wildcard or is invalid.
pub(super) fn plain_selector(selector: &written::LabelSelector) -> Option<LabelSelector> {
    let labels = selector
        .match_labels
        .iter()
        .map(|(key, value)| Requirement::equals(key.clone(), value.clone()));
    let all = Vec::from_iter(labels.chain(requirements(selector)?));
    let is_valid = |it: &Requirement| {
        is_qualified_name(&it.key) && it.values.iter().all(|it| is_label_value(it))
    };
    all.iter().all(is_valid).then_some(LabelSelector { requirements: all })
}
