//! The reasons that the status conditions of policies and locks can carry.

use std::fmt::Display;

/// The `reason` of a condition whose status is `True`.
pub(crate) const IN_FORCE: &str = "InForce";

/// Why a condition is `False`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Problem {
    pub(crate) reason: Reason,
    pub(crate) message: String,
}

/// The `reason` of a condition whose status is `False`. Users match on these names, which
/// `docs/cluster.md` and `docs/locks.md` explain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    // Policies and locks.
    Invalid,
    MissingPermissions,
    NotJudged,
    NotRegistered,
    Unavailable,
    UnknownResource,
    // Policies, exceptions and plugins.
    Expired,
    LastGoodModule,
    NamespaceNotListed,
    NameTaken,
    PluginNotLoaded,
    Unsupported,
    // A lock's `Ready` condition.
    AccountNotAllowed,
    Conflict,
    Contested,
    Drifted,
    NotKept,
    NotWatched,
    Overtaken,
    PatchFailed,
    Rejected,
    SourceMissing,
    TargetMissing,
    Terminating,
    // A lock's `Preventing` condition.
    NeedsController,
    NotProven,
    RepairOnly,
    TooLarge,
}

impl Reason {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Reason::Invalid => "Invalid",
            Reason::MissingPermissions => "MissingPermissions",
            Reason::NotRegistered => "NotRegistered",
            Reason::UnknownResource => "UnknownResource",
            Reason::Expired => "Expired",
            Reason::LastGoodModule => "LastGoodModule",
            Reason::NamespaceNotListed => "NamespaceNotListed",
            Reason::NameTaken => "NameTaken",
            Reason::PluginNotLoaded => "PluginNotLoaded",
            Reason::Unsupported => "Unsupported",
            Reason::Unavailable => "Unavailable",
            Reason::AccountNotAllowed => "AccountNotAllowed",
            Reason::Conflict => "Conflict",
            Reason::Contested => "Contested",
            Reason::Drifted => "Drifted",
            Reason::NotKept => "NotKept",
            Reason::NotWatched => "NotWatched",
            Reason::Overtaken => "Overtaken",
            Reason::PatchFailed => "PatchFailed",
            Reason::Rejected => "Rejected",
            Reason::SourceMissing => "SourceMissing",
            Reason::TargetMissing => "TargetMissing",
            Reason::Terminating => "Terminating",
            Reason::NeedsController => "NeedsController",
            Reason::NotJudged => "NotJudged",
            Reason::NotProven => "NotProven",
            Reason::RepairOnly => "RepairOnly",
            Reason::TooLarge => "TooLarge",
        }
    }
}

impl Problem {
    pub(crate) fn new(reason: Reason, message: impl Display) -> Self {
        Problem { reason, message: message.to_string() }
    }

    /// The API server gave no usable answer.
    pub(crate) fn unavailable(cause: impl Display) -> Self {
        Problem::new(Reason::Unavailable, cause)
    }

    pub(crate) fn not_registered(cause: impl Display) -> Self {
        let message = format!("the webhook configuration could not be written: {cause}");
        Problem { reason: Reason::NotRegistered, message }
    }

    /// Starts the message with what the problem is about.
    pub(crate) fn about(self, subject: &str) -> Self {
        Problem { message: format!("{subject}: {}", self.message), ..self }
    }

    /// Merges problems into one, since a condition has one reason. The result has the first
    /// problem's reason and every message.
    pub(crate) fn join(problems: impl IntoIterator<Item = Problem>) -> Option<Problem> {
        problems.into_iter().reduce(|first, next| Problem {
            message: format!("{}; {}", first.message, next.message),
            ..first
        })
    }
}
