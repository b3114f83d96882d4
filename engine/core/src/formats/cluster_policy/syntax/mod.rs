//! The parsed form of a rule, which the translator and the converter share.

mod attestors;
mod conditions;
mod context;
mod functions;
mod images;
mod jmespath;
mod limits;
mod patch;
mod pattern;
mod policy;
mod query;
mod rule;
mod template;
mod url_path;

use celgate_cel::Path;

pub(crate) use self::attestors::{Attestor, Computed, globs_to_regexps};
pub(crate) use self::conditions::{Condition, Conditions, Operator};
pub(crate) use self::context::{ContextEntry, Lookup, Source};
pub(crate) use self::functions::{Function, in_plain_cel};
pub(crate) use self::images::{ImageExtractor, ImageTest, ImageVerification};
pub(crate) use self::patch::{ForEachPatch, Patch};
pub(crate) use self::pattern::{Anchor, Member, Pattern, PatternOutcome};
pub(crate) use self::policy::{ClusterPolicy, PolicyException, UnreadRule};
pub(crate) use self::query::Query;
pub(crate) use self::rule::{Body, Check, ForEach, Rule, is_mutate_rule, verifies_images};
use crate::document::Diagnostic;
use crate::formats::CompileContext;

/// Why a rule cannot be read, translated or converted.
pub(crate) struct RuleError {
    pub(crate) path: Path,
    /// It follows the path, as in "must not be empty".
    pub(crate) problem: String,
    /// Whether Kyverno would run the rule.
    pub(crate) is_unsupported: bool,
}

impl RuleError {
    pub(crate) fn invalid(path: &Path, problem: impl Into<String>) -> RuleError {
        RuleError { path: path.clone(), problem: problem.into(), is_unsupported: false }
    }

    pub(crate) fn unsupported(path: &Path, problem: impl Into<String>) -> RuleError {
        RuleError { is_unsupported: true, ..RuleError::invalid(path, problem) }
    }

    /// Reports it for the rule of this name, or with none for the whole document.
    pub(crate) fn report(&self, context: &mut CompileContext<'_>, rule: Option<&str>) {
        let manifest = context.manifest;
        let error = context.at(&self.path, &self.problem);
        let document = format!("{} '{}'", manifest.kind(), manifest.name());
        let (message, part) = match rule {
            Some(rule) => (
                format!("rule '{rule}': {}", error.message),
                format!("rule '{rule}' of {document}"),
            ),
            None => (error.message.clone(), document),
        };
        context.report(Diagnostic {
            message,
            unsupported: self.is_unsupported.then(|| part.into()),
            ..error
        });
    }
}
