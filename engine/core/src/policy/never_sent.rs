//! The resources that a policy can name, but that a cluster never puts to it.

use super::{Policy, Rule, Target};
use crate::request::ResourceName;

const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";

/// The API server keeps these from every webhook, so that none can block its own repair.
const ADMISSION_RESOURCES: [&str; 6] = [
    "mutatingadmissionpolicies",
    "mutatingadmissionpolicybindings",
    "mutatingwebhookconfigurations",
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
    "validatingwebhookconfigurations",
];

/// celgate's registration leaves these groups out, or a rule's `authorizer` would call it again.
pub const REVIEW_GROUPS: [&str; 2] = ["authentication.k8s.io", "authorization.k8s.io"];

/// An item of a rule's `resources`.
pub(crate) struct ListedResource<'p> {
    pub(crate) rule: usize,
    pub(crate) item: usize,
    pub(crate) plural: &'p str,
    pub(crate) is_sent: bool,
}

impl Policy {
    /// Each resource that the policy's rules list, and whether its requests ever reach the policy.
    pub(crate) fn listed_resources(&self) -> Vec<ListedResource<'_>> {
        let Target::Requests { matcher, .. } = &self.target else { return Vec::new() };
        let mut listed = Vec::new();
        for (index, rule) in matcher.rules.iter().enumerate() {
            for (item, (plural, _)) in rule.resources.iter().enumerate() {
                let is_sent = self.is_sent(rule, plural);
                listed.push(ListedResource { rule: index, item, plural, is_sent });
            }
        }
        listed
    }

    fn is_sent(&self, rule: &Rule, plural: &str) -> bool {
        let is_kept = |group: &str| {
            let is_kept_from_webhooks = group == ADMISSION_GROUP || REVIEW_GROUPS.contains(&group);
            (self.dialect.is_exempt)(ResourceName { group, version: "v1", plural })
                || is_kept_from_webhooks && !self.dialect.runs_in_api_server
        };
        // No other group has a resource with one of these names.
        if ADMISSION_RESOURCES.contains(&plural) {
            return !is_kept(ADMISSION_GROUP);
        }
        !rule.groups.iter().all(|group| is_kept(group))
    }
}
