//! The requests that a webhook must be sent.

use celgate_types::LabelSelector;

use super::{Binding, BoundPolicy, FailurePolicy, ObjectSource, Rule, Target};
use crate::request::Operation;

/// Requests that a policy may match, as in a rule of a webhook's registration. `*` stands for all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Interest {
    /// Whether the policy's `failurePolicy` is Ignore, or it could deny nothing anyway.
    pub ignores_errors: bool,
    /// API groups.
    pub groups: Vec<String>,
    /// Their versions.
    pub versions: Vec<String>,
    /// Such as `pods` or `pods/exec`.
    pub resources: Vec<String>,
    /// Operations.
    pub operations: Vec<Operation>,
    /// `None` for either scope.
    pub namespaced: Option<bool>,
    /// Set where the policy names a custom kind rather than its plural. `resources` then holds the
    /// likely plurals, and API discovery has the true one.
    pub kind: Option<String>,
}

/// One policy's [`Interest`]s, with what narrows them in a registration.
pub struct ScopedInterest {
    /// The resources and operations.
    pub interests: Vec<Interest>,
    /// Where they apply.
    pub namespaces: Namespaces,
    /// Whether the policy is written to see its own output, as when a webhook is called twice.
    pub expects_own_output: bool,
}

/// The namespaces in which a policy applies.
pub enum Namespaces {
    /// Those that the selector selects. Cluster-scoped objects other than Namespaces always match.
    Selected(LabelSelector),
    /// A namespaced policy's own. No cluster-scoped object matches.
    Own(String),
}

impl ScopedInterest {
    /// One for each binding.
    pub(crate) fn of(bound: &BoundPolicy) -> impl Iterator<Item = ScopedInterest> {
        let policy = &*bound.policy;
        let (matcher, own) = match &policy.target {
            Target::Requests { matcher, namespace, .. } => (Some(matcher), namespace.as_deref()),
            Target::Native(_) | Target::Payloads => (None, None),
        };
        let namespaces = move |binding: &Binding| match own.filter(|own| !own.is_empty()) {
            Some(own) => Namespaces::Own(own.to_owned()),
            None => {
                let matchers = matcher.into_iter().chain(&binding.matcher);
                let requirements = matchers.flat_map(|it| &it.namespaces.requirements);
                Namespaces::Selected(requirements.cloned().collect())
            }
        };
        bound.bindings.iter().map(move |binding| ScopedInterest {
            interests: Interest::of(bound),
            namespaces: namespaces(binding),
            expects_own_output: policy
                .dialect
                .mutation
                .as_ref()
                .is_none_or(|it| it.expects_own_output),
        })
    }
}

impl Interest {
    pub(crate) fn of(BoundPolicy { policy, parents, .. }: &BoundPolicy) -> Vec<Interest> {
        let (matcher, controllers) = match &policy.target {
            Target::Requests { matcher, controllers, .. } => (matcher, controllers),
            Target::Native(check) => return check.interests(),
            Target::Payloads => return Vec::new(),
        };
        let listed = |rule: &Rule| Interest {
            ignores_errors: policy.failure_policy == FailurePolicy::Ignore || policy.is_audit_only,
            groups: rule.groups.clone(),
            versions: rule.versions.clone(),
            resources: Vec::from_iter(rule.resources.iter().map(|(plural, sub)| {
                if sub.is_empty() { plural.clone() } else { format!("{plural}/{sub}") }
            })),
            operations: rule.operations.clone(),
            namespaced: rule.namespaced,
            kind: rule.kind.clone(),
        };
        let covered = matcher.rules.iter().filter(|rule| rule.lists_pods()).flat_map(|rule| {
            controllers.iter().map(move |controller| Interest {
                groups: vec![controller.group.to_owned()],
                versions: vec!["v1".to_owned()],
                resources: vec![controller.plural.to_owned()],
                ..listed(rule)
            })
        });
        let own = matcher.rules.iter().filter(|_| matcher.source != ObjectSource::Generated);
        own.chain(parents).map(listed).chain(covered).collect()
    }
}
