//! The requests that a webhook must be sent.

use super::{FailurePolicy, Policy, Rule, Target};
use crate::request::Operation;

/// Requests that a policy may match, as in a rule of a webhook's registration. `*` stands for all.
#[derive(Clone, Debug, PartialEq, Eq)]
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
}

impl Interest {
    pub(crate) fn of(policy: &Policy) -> Vec<Interest> {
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
        };
        let covered = matcher.rules.iter().filter(|rule| rule.lists_pods()).flat_map(|rule| {
            controllers.iter().map(move |controller| Interest {
                groups: vec![controller.group.to_owned()],
                versions: vec!["v1".to_owned()],
                resources: vec![controller.plural.to_owned()],
                ..listed(rule)
            })
        });
        matcher.rules.iter().map(listed).chain(covered).collect()
    }
}
