//! Builds the mutating configuration's `webhooks`, of which no request matches more than one.
//!
//! A call runs every policy, so a second one would apply them twice. A [`Plan`] has webhooks that
//! overlap. Here its label selectors divide the namespaces into partitions that do not. Each partition
//! gets a webhook for either `failurePolicy`, and conditions that choose between the two.

use std::collections::BTreeSet;

use celgate::internal::ScopedInterest;
use serde_json::{Value, json};

use super::namespaces::{Expression, Namespaces};
use super::plan::{Failure, Key, Plan, Version, Webhook};
use super::rules::Rules;
use super::webhooks::{WebhookBuilder, condition, is_tenant_resource, selected_namespace};
use super::{MAX_EXPRESSION_LENGTH, MUTATION_PATH, recovery};

/// A selector that would make more partitions is taken to select every namespace.
const MAX_PARTITIONS: usize = 16;

pub(crate) struct MutatingPlan {
    plan: Plan,
    /// Whether the API server may call again after another webhook's change.
    is_reinvoked: bool,
}

/// Some namespaces, and the parts of the plan that apply in them.
#[derive(Clone, Default)]
struct Partition<'p> {
    selector: BTreeSet<Expression>,
    parts: Vec<(&'p Key, &'p Webhook)>,
}

impl MutatingPlan {
    pub(super) fn new(policies: &[ScopedInterest]) -> MutatingPlan {
        let mut plan = Plan::new(policies);
        plan.0.retain(|key, _| key.version == Version::Requested);
        MutatingPlan { plan, is_reinvoked: policies.iter().all(|it| it.expects_own_output) }
    }

    pub(super) fn webhooks(&self, builder: &WebhookBuilder<'_>) -> Vec<Value> {
        let partitions = self.partitions();
        if partitions.len() <= 1 {
            return partitions
                .iter()
                .flat_map(|only| self.for_partition(builder, "", only, None))
                .collect();
        }
        // Every selector selects a cluster-scoped object.
        let has_namespace = |is_so: bool| {
            Some(condition("scope", format!("({} != '') == {is_so}", selected_namespace())))
        };
        let cluster = Partition { parts: self.plan.0.iter().collect(), ..Partition::default() };
        let mut webhooks = self.for_partition(builder, "cluster.", &cluster, has_namespace(false));
        for (index, partition) in partitions.iter().enumerate() {
            let prefix = format!("scoped-{}.", index + 1);
            webhooks.extend(self.for_partition(builder, &prefix, partition, has_namespace(true)));
        }
        webhooks
    }

    /// The selectors of `Fail` policies divide first, so that they are the last to be dropped at
    /// [`MAX_PARTITIONS`].
    fn partitions(&self) -> Vec<Partition<'_>> {
        let mut parts = Vec::from_iter(&self.plan.0);
        parts.sort_by_key(|(key, _)| key.failure);
        let mut partitions = vec![Partition::default()];
        for part in parts {
            if let Namespaces::Selected(selector) = &part.0.namespaces {
                let divided =
                    Vec::from_iter(partitions.iter().flat_map(|it| it.divide(selector, part)));
                if divided.len() <= MAX_PARTITIONS {
                    partitions = divided;
                    continue;
                }
            }
            partitions.iter_mut().for_each(|partition| partition.parts.push(part));
        }
        partitions.retain(|partition| !partition.parts.is_empty());
        partitions
    }

    fn for_partition(
        &self,
        builder: &WebhookBuilder<'_>,
        prefix: &str,
        partition: &Partition<'_>,
        scope: Option<Value>,
    ) -> Vec<Value> {
        // With the same rules, both webhooks would get the object in the same version.
        let mut rules = Rules::default();
        partition.parts.iter().for_each(|(_, part)| rules.merge(part.rules.clone()));
        let is_recovery = recovery::expression(builder.settings);
        let (ignoring, failing): (Vec<_>, Vec<_>) =
            partition.parts.iter().partition(|(key, _)| key.failure == Failure::Ignore);
        let for_recovery = failing.iter().any(|(key, part)| {
            key.failure == Failure::Fail && !recovery::rules_within(&part.rules).is_empty()
        });
        let fails = matches_any(&failing, for_recovery.then_some(&is_recovery));
        let is_wanted = matches_any(&partition.parts, None);
        let is_only_part =
            matches!(partition.parts[..], [(key, _)] if names(key).is_none()) && !for_recovery;

        let mut webhooks = Vec::new();
        let mut add = |name, failure, conditions: Vec<Value>| {
            let namespaces = Namespaces::Selected(partition.selector.clone());
            let key = Key { namespaces, failure, version: Version::Requested };
            let conditions = scope
                .iter()
                .cloned()
                .chain(conditions.into_iter().filter(|_| !is_only_part))
                .collect();
            let mut webhook = builder.for_objects(
                &format!("{prefix}{name}"),
                &self.plan,
                &key,
                &rules,
                conditions,
            );
            webhook["clientConfig"] = builder.client_config(MUTATION_PATH);
            webhook["reinvocationPolicy"] =
                if self.is_reinvoked { "IfNeeded" } else { "Never" }.into();
            webhooks.push(webhook);
        };
        if !failing.is_empty() {
            add("fail", Failure::Fail, vec![condition("fails-closed", fails.clone())]);
        }
        if !ignoring.is_empty() || for_recovery {
            let fails_open =
                (!failing.is_empty()).then(|| condition("fails-open", format!("!({fails})")));
            add(
                "ignore",
                Failure::Ignore,
                fails_open.into_iter().chain([condition("matched", is_wanted)]).collect(),
            );
        }
        webhooks
    }
}

impl<'p> Partition<'p> {
    /// The namespaces that `selector` selects, with `part`, and those that fail each of its expressions.
    fn divide(
        &self,
        selector: &BTreeSet<Expression>,
        part: (&'p Key, &'p Webhook),
    ) -> Vec<Partition<'p>> {
        if selector.iter().any(|expression| self.selector.contains(&expression.negated())) {
            return vec![self.clone()];
        }
        let mut selected = self.clone();
        let mut divided = Vec::new();
        for expression in selector.difference(&self.selector) {
            let mut other = selected.clone();
            other.selector.insert(expression.negated());
            divided.push(other);
            selected.selector.insert(expression.clone());
        }
        selected.parts.push(part);
        divided.push(selected);
        divided
    }
}

fn names(key: &Key) -> Option<&BTreeSet<String>> {
    match &key.namespaces {
        Namespaces::Named(names) | Namespaces::Tenants(names) => Some(names),
        Namespaces::All | Namespaces::Selected(_) => None,
    }
}

/// CEL that is true of the requests that any of `parts` matches. If that is too long, tenants'
/// policies match their whole namespaces, and if it still is, every request matches.
fn matches_any(parts: &[(&Key, &Webhook)], is_recovery: Option<&String>) -> String {
    let expression = |has_tenant_rules: bool| {
        let each = parts.iter().map(|(key, part)| {
            let has_rules = has_tenant_rules || !matches!(key.namespaces, Namespaces::Tenants(_));
            let is_named = |names: &BTreeSet<String>| {
                let cluster = matches!(key.namespaces, Namespaces::Named(_)).then_some("");
                let names = Vec::from_iter(names.iter().map(String::as_str).chain(cluster));
                format!("{} in {}", selected_namespace(), json!(names))
            };
            let terms = [
                names(key).map(is_named),
                has_rules.then(|| part.rules.to_cel()),
                is_tenant_resource(&part.tenant_plurals).filter(|_| has_rules),
            ];
            (key.failure, Vec::from_iter(terms.into_iter().flatten()).join(" && "))
        });
        let (for_nodes, others): (Vec<_>, Vec<_>) =
            each.partition(|it| it.0 == Failure::FailForNodes);
        let any = |terms: Vec<(Failure, String)>| {
            Vec::from_iter(terms.into_iter().map(|it| it.1)).join(" || ")
        };
        let others = match is_recovery {
            Some(is_recovery) => format!("({}) && !({is_recovery})", any(others)),
            None => any(others),
        };
        Vec::from_iter([any(for_nodes), others].into_iter().filter(|it| !it.is_empty()))
            .join(" || ")
    };
    let fitting =
        [true, false].into_iter().map(expression).find(|it| it.len() <= MAX_EXPRESSION_LENGTH);
    fitting.unwrap_or_else(|| is_recovery.map_or("true".to_owned(), |it| format!("!({it})")))
}
