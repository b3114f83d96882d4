//! The policies of one engine, with what is derived from them.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use super::index::Index;
use super::unread::unread_fields;
use super::{Actions, Binding, BoundPolicy, Enforcement, Expansion, ObjectSource, Target};
use crate::apiserver::State;
use crate::request::{AdmissionRequest, SkippedFields};
use crate::schema::plausible_plurals;

/// The fields are private so that the index cannot fall out of step with the policies.
pub(crate) struct PolicySet {
    policies: Vec<BoundPolicy>,
    parameters: State,
    expansions: Vec<Expansion>,
    index: Index,
    mutating: MutationOrder,
    enforcements: Vec<Enforcement>,
    unread: SkippedFields,
    /// By plural, without any hyphen.
    listed: OnceLock<HashMap<String, BTreeSet<Listed>>>,
}

/// The positions of the mutating policies, in the one order in which they run. It depends on nothing
/// but their kinds and names, so it is the same in every replica and in CI.
pub(crate) struct MutationOrder {
    pub(crate) in_api_server: Vec<usize>,
    /// The webhook's first policies, which run until nothing changes.
    pub(crate) until_stable: Vec<usize>,
    pub(crate) in_webhook: Vec<usize>,
    /// Whether any is for Pods, other than to pin tags.
    pub(crate) lists_pods: bool,
}

impl MutationOrder {
    fn of(policies: &[BoundPolicy]) -> MutationOrder {
        let policy = |position: &usize| &*policies[*position].policy;
        let mut all = Vec::from_iter(
            (0..policies.len()).filter(|it| policy(it).mutates() && !policy(it).is_audit_only),
        );
        // The sort is stable, so a document's rules stay in their order. Tags are pinned last, since
        // other policies may add or rename images.
        all.sort_by_key(|position| {
            let manifest = &policy(position).manifest;
            let identity =
                (manifest.name(), manifest.namespace(), manifest.group(), manifest.kind());
            (policy(position).only_pins_tags(), identity)
        });
        let lists_pods = all.iter().filter(|it| !policy(it).only_pins_tags()).any(|position| {
            let Target::Requests { matcher, .. } = &policy(position).target else { return false };
            let mut resources = matcher.rules.iter().flat_map(|rule| &rule.resources);
            resources.any(|(plural, _)| plural == "pods" || plural == "*")
        });
        let (in_api_server, others): (_, Vec<_>) =
            all.iter().partition(|it| policy(it).dialect.runs_in_api_server);
        let (mut until_stable, in_webhook): (Vec<_>, _) = others.iter().partition(|it| {
            policy(it).dialect.mutation.as_ref().is_some_and(|it| it.runs_until_stable)
        });
        until_stable.sort_by_key(|position| policy(position).manifest.kind());
        MutationOrder { in_api_server, until_stable, in_webhook, lists_pods }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = usize> {
        self.in_api_server.iter().chain(&self.until_stable).chain(&self.in_webhook).copied()
    }
}

/// A resource as a rule names it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    group: String,
    plural: String,
    namespaced: Option<bool>,
}

impl PolicySet {
    pub(crate) fn new(policies: Vec<BoundPolicy>, parameters: State) -> PolicySet {
        PolicySet {
            index: Index::of(&policies),
            mutating: MutationOrder::of(&policies),
            enforcements: enforcements(&policies),
            unread: unread_fields(&policies),
            listed: OnceLock::new(),
            policies,
            parameters,
            expansions: Vec::new(),
        }
    }

    pub(crate) fn with_expansions(mut self, expansions: Vec<Expansion>) -> PolicySet {
        for BoundPolicy { policy, parents, .. } in &mut self.policies {
            if let Target::Requests { matcher, .. } = &policy.target
                && policy.dialect.judges_generated
                && matcher.source != ObjectSource::Original
            {
                let leading = Expansion::leading_to(&expansions, &matcher.rules);
                *parents = leading.into_iter().flat_map(|it| it.parents.clone()).collect();
            }
        }
        PolicySet { expansions, ..self }
    }

    pub(crate) fn expansions(&self) -> &[Expansion] {
        &self.expansions
    }

    /// Every policy, in the order of loading.
    pub(crate) fn all(&self) -> &[BoundPolicy] {
        &self.policies
    }

    /// The policies that are not a native check.
    pub(crate) fn with_expressions(&self) -> impl Iterator<Item = &BoundPolicy> {
        self.policies.iter().filter(|bound| !matches!(bound.policy.target, Target::Native(_)))
    }

    /// The positions in [`PolicySet::all`] of the policies that may match a request.
    pub(crate) fn candidates(&self, admission: &AdmissionRequest<'_>) -> Cow<'_, [usize]> {
        self.index.candidates(admission)
    }

    pub(crate) fn validating(&self) -> impl Iterator<Item = &BoundPolicy> {
        self.policies.iter().filter(|bound| !bound.policy.mutates())
    }

    pub(crate) fn mutating(&self) -> &MutationOrder {
        &self.mutating
    }

    /// The strongest enforcement among the rules of the policy at `position`.
    pub(crate) fn enforcement(&self, position: usize) -> Enforcement {
        self.enforcements[position]
    }

    /// For a kind that has no CRD, the plural by which some rule, binding or exclusion names it, and
    /// whether it is namespaced, if those that give a scope agree.
    pub(crate) fn listed_resource(&self, group: &str, kind: &str) -> Option<(&str, Option<bool>)> {
        let listed = self.listed.get_or_init(|| listed_resources(&self.policies));
        plausible_plurals(kind).iter().find_map(|plural| {
            let rules =
                listed.get(plural)?.iter().filter(|it| it.group == group || it.group == "*");
            let mut scopes = rules.clone().filter_map(|it| it.namespaced);
            let scope = scopes.next().filter(|first| scopes.all(|other| other == *first));
            Some((rules.min_by_key(|it| it.group == "*")?.plural.as_str(), scope))
        })
    }

    /// The parameter objects that were found among the policy files.
    pub(crate) fn parameters(&self) -> &State {
        &self.parameters
    }

    /// The fields of a review that no policy can read.
    pub(crate) fn unread(&self) -> SkippedFields {
        self.unread
    }

    /// As in Kyverno's tests, puts the policies that have no binding in force, and mutates in the
    /// order of loading.
    pub(crate) fn adapt_to_kyverno_test(&mut self) {
        for unbound in self.policies.iter_mut().filter(|bound| bound.bindings.is_empty()) {
            unbound.bindings.push(Binding::implied(Actions::DENY));
        }
        self.index = Index::of(&self.policies);
        self.mutating.in_webhook.sort_unstable();
        self.enforcements = enforcements(&self.policies);
    }
}

fn listed_resources(policies: &[BoundPolicy]) -> HashMap<String, BTreeSet<Listed>> {
    let mut listed: HashMap<_, BTreeSet<_>> = HashMap::new();
    for BoundPolicy { policy, bindings, .. } in policies {
        let Target::Requests { matcher, .. } = &policy.target else { continue };
        let matchers = bindings.iter().filter_map(|it| it.matcher.as_ref()).chain([matcher]);
        // A rule that is written with a kind has only guesses itself.
        for rule in matchers
            .flat_map(|it| it.rules.iter().chain(&it.excluded))
            .filter(|it| it.kind.is_none())
        {
            for (plural, _) in &rule.resources {
                listed.entry(plural.replace('-', "")).or_default().extend(rule.groups.iter().map(
                    |group| Listed {
                        group: group.clone(),
                        plural: plural.clone(),
                        namespaced: rule.namespaced,
                    },
                ));
            }
        }
    }
    listed
}

fn enforcements(policies: &[BoundPolicy]) -> Vec<Enforcement> {
    let of = |BoundPolicy { policy, bindings, .. }: &BoundPolicy| {
        // Alternatives must keep their order, so they share the first turn.
        if policy.rule.as_ref().is_some_and(|rule| rule.is_alternative) {
            return Enforcement::FailClosed;
        }
        policy.enforcement(policy.possible_actions(bindings))
    };
    policies.iter().map(of).collect()
}
