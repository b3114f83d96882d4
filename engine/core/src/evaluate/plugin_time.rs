//! The time that one request's plugin calls may take.
//!
//! Calls share budgets, so that many slow ones cannot outlast the request. A call that hangs must not
//! change what another policy decides, so who shares a budget depends on what is at stake.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::policy::{Enforcement, Policy};

/// Calls that share a budget.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Group {
    /// All whose errors deny. Whichever uses the budget up denies the request by itself.
    FailClosed,
    /// Those of the policy with this name, whose errors let a request pass.
    FailOpen(String),
    /// Those of the plugin with this name that can deny nothing.
    Advisory(String),
}

#[derive(Default)]
pub(super) struct PluginTime(RefCell<BTreeMap<Group, Duration>>);

impl Group {
    pub(super) fn of(enforcement: Enforcement, policy: &Policy, plugin: &str) -> Group {
        match enforcement {
            Enforcement::FailClosed => Group::FailClosed,
            Enforcement::FailOpen => Group::FailOpen(policy.name.clone()),
            Enforcement::Advisory => Group::Advisory(plugin.to_owned()),
        }
    }
}

impl PluginTime {
    /// What is left of the group's `budget`, within the `request_left` before the request's deadline.
    pub(super) fn left(&self, group: &Group, budget: Duration, request_left: Duration) -> Duration {
        let spent = self.0.borrow().get(group).copied().unwrap_or_default();
        // A later validation of the same policy may deny, and needs time too.
        let share =
            if matches!(group, Group::Advisory(_)) { request_left / 2 } else { request_left };
        budget.saturating_sub(spent).min(share)
    }

    pub(super) fn spend(&self, group: Group, time: Duration) {
        *self.0.borrow_mut().entry(group).or_default() += time;
    }
}
