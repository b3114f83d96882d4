//! Checks of how a policy fares in a cluster: requests that never reach it, and updates that it
//! should let through.

use celgate_cel::Path;

use super::policy::PolicyExpressions;
use super::request_shape::RequestShape;
use super::{Check, RawFinding, join_with_and};
use crate::policy::{BoundPolicy, CONTROLLERS, Policy, global};
use crate::request::Operation;

/// Reports each listed resource whose requests never reach the policy.
pub(super) fn find_never_sent(policy: &Policy) -> Vec<RawFinding> {
    let never_sent = policy.listed_resources().into_iter().filter(|listed| !listed.is_sent);
    let findings = never_sent.map(|listed| {
        let name = if listed.plural == "*" { "these resources" } else { listed.plural };
        let message = format!("a cluster never sends this policy a request for {name}");
        let help = "guard them with RBAC, or with `celgate check` before they are applied";
        let rule = Path::of_keys("spec.matchConstraints.resourceRules").index(listed.rule);
        RawFinding::new(Check::NeverSent, listed.plural, message, help.to_owned())
            .at(super::locate_matching(policy, &rule.key("resources").index(listed.item)))
    });
    findings.collect()
}

/// Reports a policy that denies every update of an offending Pod or controller, in a format that
/// makes no exception for the updates that remove it.
pub(super) fn find_blocked_cleanup(
    expressions: &PolicyExpressions<'_>,
    shapes: &[RequestShape<'_>],
) -> Option<RawFinding> {
    let BoundPolicy { policy, bindings, .. } = expressions.bound;
    if policy.dialect.allows_cleanup || !policy.possible_actions(bindings).deny {
        return None;
    }
    let deciding = expressions.conditions.iter().chain(&expressions.variables);
    let programs = Vec::from_iter(deciding.chain(&expressions.validations).map(|it| it.program));
    let reads = |name, path: &[&str]| programs.iter().any(|it| it.may_read(name, path));
    if !reads(global::OBJECT, &[])
        || reads(global::OLD_OBJECT, &[])
        || reads(global::REQUEST, &["operation"])
    {
        return None;
    }
    let updated =
        shapes.iter().filter(|it| it.operation == Operation::Update && it.endpoint.name.is_empty());
    let is_workload = |group: &str, plural: &str| {
        (group, plural) == ("", "pods")
            || CONTROLLERS.iter().any(|it| (it.group, it.plural) == (group, plural))
    };
    let workloads =
        updated.filter_map(|shape| shape.served).filter(|it| is_workload(it.group, it.plural));
    let plurals = Vec::from_iter(workloads.map(|served| served.plural));
    let message = format!(
        "offending {} that already exist cannot be updated, even to scale down or drop a finalizer",
        join_with_and(&plurals)
    );
    let help = "skip the updates that leave the checked fields alone, with a match condition such as \
                `oldObject == null || object.spec != oldObject.spec`, or for a controller `.spec.template`";
    let location = policy.manifest.locate_field(&Path::of_keys("spec.matchConstraints"));
    (!plurals.is_empty())
        .then(|| RawFinding::new(Check::BlocksCleanup, "", message, help.to_owned()).at(location))
}
