//! What a failed rule leads to.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

/// What a failure leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The request is refused.
    Deny,
    /// The client is told.
    Warn,
    /// It is only recorded.
    Audit,
}

/// In lower case, such as `deny`.
impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Action::Deny => "deny",
            Action::Warn => "warn",
            Action::Audit => "audit",
        })
    }
}

/// A set of [`Action`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Actions {
    pub(crate) deny: bool,
    pub(crate) warn: bool,
    pub(crate) audit: bool,
}

impl Actions {
    pub(crate) const NONE: Actions = Actions { deny: false, warn: false, audit: false };
    pub(crate) const DENY: Actions = Actions { deny: true, ..Actions::NONE };
    pub(crate) const AUDIT: Actions = Actions { audit: true, ..Actions::NONE };

    pub(crate) fn union(self, other: Actions) -> Actions {
        Actions {
            deny: self.deny || other.deny,
            warn: self.warn || other.warn,
            audit: self.audit || other.audit,
        }
    }

    pub(crate) fn strongest(self) -> Action {
        match self {
            Actions { deny: true, .. } => Action::Deny,
            Actions { warn: true, .. } => Action::Warn,
            _ => Action::Audit,
        }
    }
}

/// What a rule can do to a request. Rules are given their time in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Enforcement {
    /// A failure denies, and so does an error.
    FailClosed,
    /// A failure denies, and an error does not.
    FailOpen,
    /// It only warns or audits.
    Advisory,
}

// No doc comments below, since they would become descriptions in the published schemas.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Reason {
    Unauthorized,
    Forbidden,
    #[default]
    Invalid,
    RequestEntityTooLarge,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}
