//! A decision that borrows nothing from its engine.

use serde::Serialize;

use super::{Change, Decision, Outcome, RuleResult, Subject};
use crate::document::{Field, Manifest, raw_json};
use crate::policy::Action;

/// A [`Decision`] that can outlive its engine and move between threads, such as out of
/// `spawn_blocking`. What it serializes to holds no Secret's data.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OwnedDecision {
    /// The verdict.
    pub allowed: bool,
    /// What was judged.
    pub subject: Subject,
    /// As in [`Decision::results`].
    pub results: Vec<OwnedRuleResult>,
    /// As in [`Decision::changes`].
    pub changes: Vec<OwnedChange>,
    /// As in [`Decision::assumptions`].
    pub assumptions: Vec<String>,
    /// As in [`Decision::mutated`]. It is not serialized, since it may be a Secret.
    #[serde(skip)]
    pub mutated: Option<Manifest>,
}

/// A [`RuleResult`] in an [`OwnedDecision`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the methods of RuleResult")]
pub struct OwnedRuleResult {
    pub policy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation: Option<usize>,
    pub outcome: Outcome,
    #[serde(rename = "undetermined")]
    pub is_undetermined: bool,
    pub action: Action,
    pub denies: bool,
    pub message: String,
    pub fields: Vec<Field>,
}

/// A [`Change`] in an [`OwnedDecision`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of Change")]
pub struct OwnedChange {
    pub policy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "raw_json")]
    pub before: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "raw_json")]
    pub after: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overrides: Option<String>,
}

impl Decision<'_> {
    /// The verdict, the results and the changes, with no tie to the engine.
    pub fn into_owned(self) -> OwnedDecision {
        OwnedDecision {
            allowed: self.allowed(),
            subject: self.subject,
            results: self.results.into_iter().map(owned_result).collect(),
            changes: self.mutated.changes.into_iter().map(owned_change).collect(),
            assumptions: self.assumptions,
            mutated: self.mutated.manifest,
        }
    }
}

fn owned_result(result: RuleResult<'_>) -> OwnedRuleResult {
    OwnedRuleResult {
        policy: result.policy().to_owned(),
        binding: result.binding().map(str::to_owned),
        rule: result.rule.map(str::to_owned),
        validation: result.validation,
        outcome: result.outcome,
        is_undetermined: result.is_undetermined,
        action: result.action(),
        denies: result.denies(),
        message: result.message.into_owned(),
        fields: result.fields,
    }
}

fn owned_change(change: Change<'_>) -> OwnedChange {
    OwnedChange {
        policy: change.policy.to_owned(),
        rule: change.rule.map(str::to_owned),
        path: change.path,
        before: change.before,
        after: change.after,
        overrides: change.overrides.map(str::to_owned),
    }
}
