//! `match` and `exclude`, as resource rules and as CEL for what those cannot say.
//!
//! The CEL calls the object `subject`: the new one, or on a delete the old.

mod filter;
mod kinds;

use celgate_cel::Path;
use celgate_types::{Glob, LabelSelector, Operator, Requirement};

use self::filter::{FilterTest, has_only_namespaces, namespace_labels, plain_selector, selects};
pub(crate) use self::kinds::KindSelector;
use super::spec::{ActionOverride, FailureAction, Filter};
use super::syntax::{Body, Check, ClusterPolicy, Rule as WrittenRule, RuleError};
use crate::codegen::{Expr, FALSE, TRUE, literal, name};
use crate::formats::common::spec::matching::RuleOperation;
use crate::policy::{CONTROLLERS, Controller, NAME_LABEL, REPLICATION_CONTROLLER, Rule};
use crate::request::Operation;

pub(crate) struct Selection {
    pub(crate) kinds: Vec<KindSelector>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) namespaces: LabelSelector,
    /// The controllers whose templates the rule sees as Pods.
    pub(crate) controllers: Vec<&'static Controller>,
    /// Whether it covers them because it is for Pods, rather than because it lists them.
    pub(crate) is_autogen: bool,
    /// What is left of `match`.
    pub(crate) is_matched: Expr,
    /// What is left of `exclude`.
    pub(crate) is_excluded: Expr,
    /// Whether the rule's action is Enforce.
    is_enforced: Expr,
}

/// Whether a request may have no user, as in `kyverno test`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum User {
    Always,
    Optional,
}

/// The filters of a `match` or an `exclude`, and whether one of them is enough.
fn filters<'f>(written: &'f Filter, path: &Path) -> Result<(Vec<&'f Filter>, bool), RuleError> {
    let has_lists = |filter: &Filter| !filter.any.is_empty() || !filter.all.is_empty();
    let listed = Vec::from_iter(written.any.iter().chain(&written.all));
    if !written.any.is_empty() && !written.all.is_empty()
        || listed.iter().any(|filter| has_lists(filter))
        || !listed.is_empty() && !filter::is_empty(written)
    {
        return Err(RuleError::invalid(
            path,
            "must have only one of `any`, `all` and a filter's own fields",
        ));
    }
    let all = if listed.is_empty() { vec![written] } else { listed };
    Ok((
        all.into_iter().filter(|filter| !filter::is_empty(filter)).collect(),
        written.all.is_empty(),
    ))
}

fn operations(filter: &Filter) -> Vec<Operation> {
    let written = &filter.resources.operations;
    let names = [
        RuleOperation::Create,
        RuleOperation::Update,
        RuleOperation::Delete,
        RuleOperation::Connect,
    ];
    let is_listed = |name| {
        written.is_empty() || written.contains(&name) || written.contains(&RuleOperation::All)
    };
    Operation::ALL
        .into_iter()
        .zip(names)
        .filter(|(_, name)| is_listed(*name))
        .map(|(it, _)| it)
        .collect()
}

fn combine(tests: impl IntoIterator<Item = Expr>, one_is_enough: bool) -> Expr {
    if one_is_enough { Expr::any(tests) } else { Expr::all(tests) }
}

impl Selection {
    pub(crate) fn of(
        policy: &ClusterPolicy,
        rule: &WrittenRule,
        user: User,
    ) -> Result<Selection, RuleError> {
        let match_path = rule.path.key("match");
        let (matching, one_matches) = filters(&rule.spec.r#match, &match_path)?;
        let (excluding, one_excludes) = filters(&rule.spec.exclude, &rule.path.key("exclude"))?;
        let kinds = KindSelector::parse_all(
            matching.iter().flat_map(|it| &it.resources.kinds),
            &match_path,
        )?;
        if kinds.is_empty() {
            return Err(RuleError::invalid(
                &match_path,
                "must list `kinds`, or the rule would match nothing",
            ));
        }
        let autogen =
            if kinds.iter().any(KindSelector::is_pod) { &policy.controllers[..] } else { &[] };
        // The Pod Security Standards are for the Pod template of a controller that is listed too.
        let is_template = |controller: &&Controller| {
            matches!(rule.body, Body::PodSecurity(_))
                && kinds.iter().any(|it| it.kind == controller.kind)
        };
        let templates =
            Vec::from_iter(CONTROLLERS.iter().chain([&REPLICATION_CONTROLLER]).filter(is_template));
        let judges_deletes = !matches!(
            rule.body,
            Body::PodSecurity(_)
                | Body::Mutate(_)
                | Body::Images(..)
                | Body::Check(Check::Pattern(_) | Check::AnyPattern(_))
        );
        let mut rules = Vec::new();
        for filter in matching.iter().take(if one_matches { usize::MAX } else { 1 }) {
            let mut listed = operations(filter);
            listed.retain(|operation| {
                (judges_deletes || *operation != Operation::Delete)
                    && (*operation != Operation::Connect
                        || !rule.mutates()
                        || !filter.resources.operations.is_empty())
                    && (one_matches || matching.iter().all(|it| operations(it).contains(operation)))
            });
            // A filter with no kinds is for those that the others list.
            let own = KindSelector::parse_all(&filter.resources.kinds, &match_path)?;
            for kind in if own.is_empty() { &kinds } else { &own } {
                let is_template = templates.iter().any(|it| it.kind == kind.kind);
                rules.extend(
                    if is_template { KindSelector::pod() } else { kind.clone() }.to_rules(&listed),
                );
            }
        }
        let mut selection = Selection {
            rules,
            namespaces: LabelSelector::default(),
            controllers: autogen.iter().chain(&templates).copied().collect(),
            is_autogen: !autogen.is_empty(),
            is_matched: TRUE,
            is_excluded: FALSE,
            is_enforced: FALSE,
            kinds: kinds.clone(),
        };
        let mut tests = FilterTest {
            kinds: &kinds,
            operations: selection.operations(),
            autogen,
            is_namespaced: selection.is_namespaced(),
            user,
        };
        tests.is_namespaced |= selection.narrow_to_namespaces(&matching, one_matches);
        let rests = matching
            .iter()
            .map(|it| {
                Ok(tests
                    .rest(it, &match_path, selection.namespaces.is_empty())?
                    .and(tests.user(it, true)))
            })
            .collect::<Result<Vec<_>, _>>()?;
        let rules_say_kinds = templates.is_empty()
            && !kinds.iter().any(KindSelector::has_partial_glob)
            && (matching.len() == 1 || one_matches && rests.iter().all(|rest| *rest == rests[0]));
        let each = matching.iter().zip(rests).map(|(filter, rest)| {
            Ok(match rules_say_kinds {
                true => rest,
                false => Expr::all([
                    tests.kinds(filter, &match_path, !templates.is_empty())?,
                    tests.operations(filter),
                    rest,
                ]),
            })
        });
        selection.is_matched = combine(each.collect::<Result<Vec<_>, _>>()?, one_matches);
        selection.is_excluded =
            selection.exclude(&excluding, one_excludes, &tests, &rule.path.key("exclude"))?;
        selection.is_enforced =
            if rule.mutates() { TRUE } else { is_enforced(policy, rule, &tests)? };
        Ok(selection)
    }

    /// Whether the action is Enforce, for the rule or for that `item` of its `verifyImages`.
    pub(crate) fn enforces(&self, rule: &WrittenRule, item: usize) -> Expr {
        match rule.image_item(item).and_then(|it| it.action) {
            Some(action) => literal(action == FailureAction::Enforce),
            None => self.is_enforced.clone(),
        }
    }

    pub(crate) fn operations(&self) -> Vec<Operation> {
        let is_listed = |it: &Operation| self.rules.iter().any(|rule| rule.operations.contains(it));
        Operation::ALL.into_iter().filter(is_listed).collect()
    }

    fn is_namespaced(&self) -> bool {
        self.kinds.iter().all(KindSelector::is_namespaced)
    }

    /// A selector for namespaces would also test a Namespace's own labels, where Kyverno does not.
    fn can_select_namespaces(&self) -> bool {
        !self.kinds.iter().any(|it| Glob::new(&it.kind).matches("Namespace"))
    }

    /// Moves the namespaces of `match` into the selector, which narrows the webhook's registration
    /// too. Says whether that leaves only namespaced objects.
    fn narrow_to_namespaces(&mut self, matching: &[&Filter], one_matches: bool) -> bool {
        let selector_of = |filter: &&Filter| {
            let written = &filter.resources;
            let mut selector = written
                .namespace_selector
                .as_ref()
                .map_or(Some(LabelSelector::default()), plain_selector)?;
            written.namespaces.iter().all(|it| Glob::new(it).is_exact()).then_some(())?;
            selector.requirements.extend(by_name(Operator::In, &written.namespaces));
            Some(selector)
        };
        let selectors = Vec::from_iter(matching.iter().map(selector_of));
        let Some(selector) = selectors[0].clone().filter(|first| {
            self.can_select_namespaces()
                && (one_matches || matching.len() == 1)
                && selectors.iter().all(|it| it.as_ref() == Some(first))
        }) else {
            return false;
        };
        // A cluster-scoped object has no namespace to take labels from, but passes any selector.
        let is_for_namespaced = !selector.matches(|_| None);
        if is_for_namespaced && !self.is_namespaced() {
            self.rules.iter_mut().for_each(|rule| rule.namespaced = Some(true));
        }
        self.namespaces = selector;
        is_for_namespaced
    }

    fn exclude(
        &mut self,
        excluding: &[&Filter],
        one_excludes: bool,
        tests: &FilterTest<'_>,
        path: &Path,
    ) -> Result<Expr, RuleError> {
        let (mut names, mut others) = (Vec::new(), Vec::new());
        for filter in excluding {
            let scope = tests.kinds(filter, path, false)?.and(tests.operations(filter));
            if scope == TRUE
                && (one_excludes || excluding.len() == 1)
                && self.can_select_namespaces()
                && has_only_namespaces(filter)
            {
                names.extend_from_slice(&filter.resources.namespaces);
            } else {
                let rest = tests.rest(filter, path, true)?;
                others.push(Expr::all([scope, rest, tests.user(filter, false)]));
            }
        }
        self.namespaces.requirements.extend(by_name(Operator::NotIn, &names));
        Ok(if others.is_empty() { FALSE } else { combine(others, one_excludes) })
    }

    /// The Pod spec within `object`, as an optional. `None` if no kind has one.
    pub(crate) fn pod_spec(&self, object: &Expr) -> Option<Expr> {
        let all = CONTROLLERS.iter().chain([&REPLICATION_CONTROLLER]);
        let controllers =
            all.filter(|controller| self.kinds.iter().any(|it| it.kind == controller.kind));
        let mut paths = Vec::from_iter(controllers.map(|it| it.template.join(".") + ".spec"));
        paths.sort();
        paths.dedup();
        paths.extend(self.kinds.iter().any(KindSelector::is_pod).then(|| "spec".to_owned()));
        let specs = paths.iter().map(|path| object.clone().optional_field(path));
        specs.reduce(|first, second| first.method("or", [second]))
    }
}

fn by_name(operator: Operator, names: &[String]) -> Option<Requirement> {
    (!names.is_empty()).then(|| Requirement {
        key: NAME_LABEL.to_owned(),
        operator,
        values: names.to_vec(),
    })
}

/// The first that is given decides: the rule's overrides and action, and then the policy's.
fn is_enforced(
    policy: &ClusterPolicy,
    rule: &WrittenRule,
    tests: &FilterTest<'_>,
) -> Result<Expr, RuleError> {
    let validate = &rule.spec.validate;
    let mut overrides = Vec::from_iter(&validate.failure_action_overrides);
    if validate.failure_action.is_none() {
        overrides.extend(&policy.spec.validation_failure_action_overrides);
    }
    let action = validate.failure_action.or(policy.spec.validation_failure_action);
    overrides.into_iter().try_rfold(
        literal(action == Some(FailureAction::Enforce)),
        |otherwise, written| {
            let ActionOverride { action, namespaces, namespace_selector } = written;
            let by_labels = namespace_selector
                .as_ref()
                .map(|it| selects(it, &namespace_labels(), &rule.path))
                .transpose()?;
            let by_name = (!namespaces.is_empty()).then(|| tests.in_namespaces(namespaces));
            let applies = by_name.into_iter().chain(by_labels).reduce(Expr::and).unwrap_or(FALSE);
            Ok(if *action == FailureAction::Enforce {
                applies.or(otherwise)
            } else {
                (!applies).and(otherwise)
            })
        },
    )
}

/// Whether an exception's `match` holds. Kyverno ignores its operations.
pub(crate) fn exception_matches(
    written: &Filter,
    path: &Path,
    policy_kinds: &[KindSelector],
) -> Result<Expr, RuleError> {
    let (matching, one_matches) = filters(written, path)?;
    if matching.is_empty() {
        return Err(RuleError::invalid(path, "must have a filter"));
    }
    let tests = FilterTest {
        kinds: policy_kinds,
        operations: Vec::new(),
        autogen: &[],
        is_namespaced: false,
        user: User::Always,
    };
    let each = matching.iter().map(|filter| {
        let rest = tests.rest(filter, path, true)?;
        Ok(Expr::all([tests.kinds(filter, path, true)?, rest, tests.user(filter, false)]))
    });
    Ok(combine(each.collect::<Result<Vec<_>, _>>()?, one_matches))
}

pub(crate) fn subject() -> Expr {
    name("subject")
}
