//! The checks that lint makes. Users write their names in annotations, so no name may change.

use crate::document::Severity;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Check {
    Invalid,
    UnknownField,
    ImpossibleComparison,
    UnknownResource,
    BlindSpot,
    UncheckedKind,
    SubresourceBypass,
    NeverSent,
    BlocksCleanup,
    UnguardedRead,
    AbsentObject,
    ClosedOptional,
    UnusedVariable,
    UnboundPolicy,
    ExpiredException,
    Ineffective,
    TooLarge,
}

impl Check {
    /// All but [`Check::Invalid`].
    pub(super) const CAN_BE_SILENCED: [Check; 16] = [
        Check::UnknownField,
        Check::ImpossibleComparison,
        Check::UnknownResource,
        Check::BlindSpot,
        Check::UncheckedKind,
        Check::SubresourceBypass,
        Check::NeverSent,
        Check::BlocksCleanup,
        Check::UnguardedRead,
        Check::AbsentObject,
        Check::ClosedOptional,
        Check::UnusedVariable,
        Check::UnboundPolicy,
        Check::ExpiredException,
        Check::Ineffective,
        Check::TooLarge,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Check::Invalid => "invalid",
            Check::UnknownField => "unknown-field",
            Check::ImpossibleComparison => "impossible-comparison",
            Check::UnknownResource => "unknown-resource",
            Check::BlindSpot => "blind-spot",
            Check::UncheckedKind => "unchecked-kind",
            Check::SubresourceBypass => "subresource-bypass",
            Check::NeverSent => "never-sent",
            Check::BlocksCleanup => "blocks-cleanup",
            Check::UnguardedRead => "unguarded-read",
            Check::AbsentObject => "absent-object",
            Check::ClosedOptional => "closed-optional",
            Check::UnusedVariable => "unused-variable",
            Check::UnboundPolicy => "unbound-policy",
            Check::ExpiredException => "expired-exception",
            Check::Ineffective => "ineffective",
            Check::TooLarge => "too-large",
        }
    }

    pub(super) fn severity(self) -> Severity {
        match self {
            Check::Invalid
            | Check::UnknownField
            | Check::ImpossibleComparison
            | Check::UnknownResource => Severity::Error,
            _ => Severity::Warning,
        }
    }
}
