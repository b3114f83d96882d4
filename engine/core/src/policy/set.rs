//! The policies of one engine, with what is derived from them.

use std::borrow::Cow;

use super::index::Index;
use super::unread::unread_fields;
use super::{Actions, Binding, BoundPolicy, Enforcement, Target};
use crate::apiserver::State;
use crate::request::{AdmissionRequest, SkippedFields};

/// The fields are private so that the index cannot fall out of step with the policies.
pub(crate) struct PolicySet {
    policies: Vec<BoundPolicy>,
    parameters: State,
    index: Index,
    enforcements: Vec<Enforcement>,
    unread: SkippedFields,
}

impl PolicySet {
    pub(crate) fn new(policies: Vec<BoundPolicy>, parameters: State) -> PolicySet {
        PolicySet {
            index: Index::of(&policies),
            enforcements: enforcements(&policies),
            unread: unread_fields(&policies),
            policies,
            parameters,
        }
    }

    /// Every policy, in the order of evaluation.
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

    /// The strongest enforcement among the rules of the policy at `position`.
    pub(crate) fn enforcement(&self, position: usize) -> Enforcement {
        self.enforcements[position]
    }

    /// The same plural, if some policy lists it.
    pub(crate) fn listed_plural(&self, plural: &str) -> Option<&str> {
        self.index.listed(plural)
    }

    /// The parameter objects that were found among the policy files.
    pub(crate) fn parameters(&self) -> &State {
        &self.parameters
    }

    /// The fields of a review that no policy can read.
    pub(crate) fn unread(&self) -> SkippedFields {
        self.unread
    }

    /// Puts the policies that have no binding in force, as Kyverno's tests do.
    pub(crate) fn bind_unbound(&mut self) {
        for unbound in self.policies.iter_mut().filter(|bound| bound.bindings.is_empty()) {
            unbound.bindings.push(Binding::implied(Actions::DENY));
        }
        self.index = Index::of(&self.policies);
        self.enforcements = enforcements(&self.policies);
    }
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
