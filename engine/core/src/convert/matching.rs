//! A rule's selection as `matchConstraints` and `autogen`.

use celgate_types::{LabelSelector, Operator, Requirement};
use serde_json::{Value as Json, json};

use super::document::map;
use super::readable::Output;
use crate::document::{Content, Node};
use crate::formats::cluster_policy::selection::{KindSelector, Selection};
use crate::formats::cluster_policy::syntax::ClusterPolicy;
use crate::policy::{CONTROLLERS, Controller, NAME_LABEL, Rule};
use crate::request::Operation;
use crate::schema::{Kinds, english_plural};

#[derive(Default, PartialEq)]
pub(super) struct Constraints {
    pub(super) kinds: Vec<KindSelector>,
    rules: Vec<ResourceRule>,
    namespaces: LabelSelector,
    /// The plurals of the controllers that are shown as Pods. `None` for the default.
    pub(super) controllers: Option<Vec<&'static str>>,
    /// The controller that the rule is spelt out for.
    pub(super) controller: Option<&'static str>,
}

#[derive(PartialEq)]
struct ResourceRule {
    groups: Vec<String>,
    versions: Vec<String>,
    operations: Vec<Operation>,
    is_namespaced: bool,
    resources: Vec<String>,
}

/// The kinds of `object`.
pub(super) fn kinds(selection: &Selection, controllers: &[&Controller]) -> Vec<KindSelector> {
    match controllers {
        [] => selection.kinds.clone(),
        _ => controllers
            .iter()
            .filter_map(|it| KindSelector::parse(&format!("{}/v1/{}", it.group, it.kind)))
            .collect(),
    }
}

impl Constraints {
    /// With `controllers`, it is for those in the place of Pods.
    pub(super) fn of(
        policy: &ClusterPolicy,
        selection: &Selection,
        controllers: &[&'static Controller],
        covers_controllers: bool,
        operations: &[Operation],
        output: &mut Output,
    ) -> Constraints {
        let mut constraints = Constraints {
            kinds: kinds(selection, controllers),
            namespaces: selection.namespaces.clone(),
            controller: controllers.first().map(|it| it.kind),
            ..Constraints::default()
        };
        let own_namespace = policy.namespace.iter().filter(|it| !it.is_empty());
        constraints
            .namespaces
            .requirements
            .extend(own_namespace.map(|it| Requirement::equals(NAME_LABEL.to_owned(), it.clone())));
        for rule in &selection.rules {
            let operations = Vec::from_iter(
                rule.operations.iter().copied().filter(|it| operations.contains(it)),
            );
            let each = match controllers {
                [] => vec![rule.clone()],
                _ if !rule.lists_pods() => continue,
                _ => constraints.kinds.iter().flat_map(|kind| kind.to_rules(&operations)).collect(),
            };
            for own in each.iter().filter(|_| !operations.is_empty()) {
                let is_namespaced = rule.namespaced.is_some() || policy.namespace.is_some();
                constraints.add(ResourceRule::of(own, operations.clone(), is_namespaced, output));
            }
        }
        let covered = selection.controllers.iter().filter(|_| covers_controllers);
        let (known, others): (Vec<_>, Vec<_>) = covered
            .map(|it| it.plural)
            .partition(|plural| CONTROLLERS.iter().any(|it| it.plural == *plural));
        if !others.is_empty() {
            output.note(
                "A ReplicationController is not covered, though its Pods are. Kyverno covered both.",
            );
        }
        constraints.controllers = (constraints.lists_pods()
            && !CONTROLLERS.iter().all(|it| known.contains(&it.plural)))
        .then_some(known);
        constraints
    }

    pub(super) fn lists_pods(&self) -> bool {
        self.rules.iter().any(|rule| rule.resources.iter().any(|it| it == "pods" || it == "pods/*"))
    }

    fn add(&mut self, rule: ResourceRule) {
        let is_alike = |it: &&mut ResourceRule| {
            (&it.groups, &it.versions, &it.operations, it.is_namespaced)
                == (&rule.groups, &rule.versions, &rule.operations, rule.is_namespaced)
        };
        match self.rules.iter_mut().find(is_alike) {
            Some(alike) => {
                let new = Vec::from_iter(
                    rule.resources.into_iter().filter(|it| !alike.resources.contains(it)),
                );
                alike.resources.extend(new);
            }
            None => self.rules.push(rule),
        }
    }

    pub(super) fn operations(&self) -> impl Iterator<Item = Operation> {
        self.rules.iter().flat_map(|rule| rule.operations.iter().copied())
    }

    pub(super) fn to_node(&self) -> Node {
        let rules = self.rules.iter().map(|rule| {
            map([
                ("apiGroups", json!(rule.groups).into()),
                ("apiVersions", json!(rule.versions).into()),
                (
                    "operations",
                    Json::from_iter(rule.operations.iter().map(|it| it.as_str())).into(),
                ),
                ("resources", json!(rule.resources).into()),
                ("scope", json!(rule.is_namespaced.then_some("Namespaced")).into()),
            ])
        });
        map([
            ("resourceRules", Content::List(rules.collect()).into()),
            ("namespaceSelector", selector_node(&self.namespaces)),
        ])
    }
}

pub(super) fn selector_node(LabelSelector { requirements }: &LabelSelector) -> Node {
    let is_label = |it: &&Requirement| {
        it.operator == Operator::In
            && it.values.len() == 1
            && requirements.iter().filter(|other| other.key == it.key).count() == 1
    };
    let (labels, others): (Vec<_>, Vec<_>) = requirements.iter().partition(is_label);
    let expressions = others.iter().map(|it| {
        map([
            ("key", json!(it.key).into()),
            ("operator", json!(format!("{:?}", it.operator)).into()),
            ("values", json!(it.values).into()),
        ])
    });
    map([
        ("matchLabels", Json::from_iter(labels.iter().map(|it| (&it.key, &*it.values[0]))).into()),
        ("matchExpressions", Content::List(expressions.collect()).into()),
    ])
}

impl ResourceRule {
    /// A built-in kind gets its own group, since the CEL relies on its schema.
    fn of(
        rule: &Rule,
        operations: Vec<Operation>,
        is_namespaced: bool,
        output: &mut Output,
    ) -> ResourceRule {
        let joined = |(plural, subresource): &(String, String)| {
            if subresource.is_empty() { plural.clone() } else { format!("{plural}/{subresource}") }
        };
        let mut own = ResourceRule {
            groups: rule.groups.clone(),
            versions: rule.versions.clone(),
            operations,
            is_namespaced,
            resources: rule.resources.iter().map(joined).collect(),
        };
        own.resources.retain(|it| {
            it != "pods/ephemeralcontainers"
                || own.operations.contains(&Operation::Update)
                || rule.resources.len() == 1
        });
        let mut built_in = Kinds::built_in();
        built_in.retain(|it| rule.resources.iter().any(|(plural, _)| plural == it.plural));
        if let Some(kind) = &rule.kind {
            let plural = english_plural(kind);
            let group =
                if rule.groups == ["*"] { ", and put its group in `apiGroups`" } else { "" };
            output.note(format!("Check that the CRD of {kind} has the plural {plural}{group}."));
            own.resources = vec![joined(&(plural, rule.resources[0].1.clone()))];
        } else if let Some(first) = built_in.first().filter(|_| rule.groups == ["*"]) {
            own.groups = built_in.iter().map(|it| it.group.to_owned()).collect();
            own.groups.dedup();
            if own.groups == [""] {
                own.versions = vec!["v1".to_owned()];
            }
            own.is_namespaced &= !first.namespaced;
            if SHARED_KIND_NAMES.contains(&first.kind) {
                output.note(format!("Only the built-in {} is matched. Kyverno also matched custom resources of that name.", first.kind));
            }
        }
        own
    }
}

/// Built-in kinds whose names well-known CRDs have too, such as Knative's Service and Calico's NetworkPolicy.
const SHARED_KIND_NAMES: [&str; 11] = [
    "ClusterRole",
    "ClusterRoleBinding",
    "Deployment",
    "Ingress",
    "Job",
    "Namespace",
    "NetworkPolicy",
    "Node",
    "Role",
    "RoleBinding",
    "Service",
];
