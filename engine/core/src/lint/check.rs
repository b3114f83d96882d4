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
    UnguardedAppend,
    WrongType,
    UnmatchableSelector,
    ExceptionMissesPods,
    AbsentObject,
    ClosedOptional,
    UnusedVariable,
    UnboundPolicy,
    ExpiredException,
    Ineffective,
    TooLarge,
    PluginNotLoaded,
}

impl Check {
    /// All but [`Check::Invalid`].
    pub(super) const CAN_BE_SILENCED: [Check; 21] = [
        Check::UnknownField,
        Check::ImpossibleComparison,
        Check::UnknownResource,
        Check::BlindSpot,
        Check::UncheckedKind,
        Check::SubresourceBypass,
        Check::NeverSent,
        Check::BlocksCleanup,
        Check::UnguardedRead,
        Check::UnguardedAppend,
        Check::WrongType,
        Check::UnmatchableSelector,
        Check::ExceptionMissesPods,
        Check::AbsentObject,
        Check::ClosedOptional,
        Check::UnusedVariable,
        Check::UnboundPolicy,
        Check::ExpiredException,
        Check::Ineffective,
        Check::TooLarge,
        Check::PluginNotLoaded,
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
            Check::UnguardedAppend => "unguarded-append",
            Check::WrongType => "wrong-type",
            Check::UnmatchableSelector => "unmatchable-selector",
            Check::ExceptionMissesPods => "exception-misses-pods",
            Check::AbsentObject => "absent-object",
            Check::ClosedOptional => "closed-optional",
            Check::UnusedVariable => "unused-variable",
            Check::UnboundPolicy => "unbound-policy",
            Check::ExpiredException => "expired-exception",
            Check::Ineffective => "ineffective",
            Check::TooLarge => "too-large",
            Check::PluginNotLoaded => "plugin-not-loaded",
        }
    }

    pub(super) fn severity(self) -> Severity {
        match self {
            Check::Invalid
            | Check::UnknownField
            | Check::ImpossibleComparison
            | Check::UnknownResource
            | Check::PluginNotLoaded => Severity::Error,
            _ => Severity::Warning,
        }
    }
}

/// What the check of this name finds, in one sentence.
pub fn describe_check(name: &str) -> &'static str {
    match Check::CAN_BE_SILENCED
        .into_iter()
        .find(|check| check.name() == name)
        .unwrap_or(Check::Invalid)
    {
        Check::Invalid => "A document does not load.",
        Check::UnknownField => "A rule reads or writes a field that does not exist.",
        Check::ImpossibleComparison => "A comparison has the same result for every object.",
        Check::UnknownResource => "A policy names a resource that is not served.",
        Check::BlindSpot => "A rule reads a field in only some of its places.",
        Check::UncheckedKind => "A policy passes every object of a kind that it matches.",
        Check::SubresourceBypass => "A subresource can make the change that a policy forbids.",
        Check::NeverSent => "A policy matches a resource that a cluster never sends it.",
        Check::BlocksCleanup => "A policy keeps an offender from being scaled down or finalized.",
        Check::UnguardedRead => "A rule ends in an error when an optional field is absent.",
        Check::UnguardedAppend => "A mutation adds the same item to a list each time it runs.",
        Check::WrongType => "A string function gets a field that is no string.",
        Check::UnmatchableSelector => "An objectSelector is for requests that carry no labels.",
        Check::ExceptionMissesPods => "An exception covers a controller but not its Pods.",
        Check::AbsentObject => "A rule reads an object that the request does not have.",
        Check::ClosedOptional => "A rule reads a field from a variable that is an optional.",
        Check::UnusedVariable => "Nothing needs a variable.",
        Check::UnboundPolicy => "A policy has no binding.",
        Check::ExpiredException => "An exception has expired.",
        Check::Ineffective => "A part of a document has no effect.",
        Check::TooLarge => "A policy is too large to check.",
        Check::PluginNotLoaded => "A plugin does not load, so its uses cannot be checked.",
    }
}
