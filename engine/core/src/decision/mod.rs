//! Results, and the one place that turns them into a verdict.

mod change;
mod owned;
mod response;
mod result;

use serde::Serialize;

pub use self::change::Change;
pub(crate) use self::change::Mutated;
pub use self::owned::{OwnedChange, OwnedDecision, OwnedRuleResult};
pub use self::result::{Outcome, RuleResult};
use crate::document::{Manifest, at, join_api_version, text};
use crate::request::{AdmissionRequest, Operation};

/// What an [`Engine`](crate::Engine) made of one request.
#[derive(Clone, Debug, Default)]
pub struct Decision<'e> {
    pub(crate) subject: Subject,
    pub(crate) results: Vec<RuleResult<'e>>,
    /// The policy, the key and the value.
    pub(crate) annotations: Vec<(&'e str, &'e str, String)>,
    pub(crate) assumptions: Vec<String>,
    pub(crate) failed_plugins: Vec<String>,
    pub(crate) plugin_log: Vec<PluginLine>,
    /// The policies that were left to another call of the API server.
    pub(crate) in_other_version: Vec<&'e str>,
    pub(crate) explanations: Vec<Explanation<'e>>,
    pub(crate) is_beta_review: bool,
    pub(crate) mutated: Mutated<'e>,
}

/// A line that a plugin logged while it ran for `policy`.
#[derive(Clone, Debug)]
pub(crate) struct PluginLine {
    pub(crate) policy: String,
    pub(crate) text: String,
}

/// What a request was about. Parts that it lacks are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of an AdmissionRequest")]
pub struct Subject {
    pub uid: String,
    pub operation: Operation,
    pub api_version: String,
    pub kind: String,
    /// Empty for a cluster-scoped object, a Namespace included.
    pub namespace: String,
    pub name: String,
    pub user: String,
}

/// One thing that happened while a policy was tried on a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation<'e> {
    /// The policy's name.
    pub policy: &'e str,
    /// Such as "does not match: …" or "validation 0 is false".
    pub summary: String,
    /// The sub-expressions and their values, outermost first.
    pub steps: Vec<Step>,
}

/// A sub-expression and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// How many steps enclose it.
    pub depth: usize,
    /// Its source, on one line.
    pub expression: String,
    /// JSON, a summary of a large value, or `error: …`. A Secret's data is redacted.
    pub value: String,
}

impl<'e> Decision<'e> {
    /// The verdict.
    pub fn allowed(&self) -> bool {
        !self.results.iter().any(RuleResult::denies)
    }

    /// What was judged.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// The results of the policies that matched: the mutating ones in the order in which they ran,
    /// and then the others in the order in which they were loaded.
    pub fn results(&self) -> &[RuleResult<'e>] {
        &self.results
    }

    /// What mutating policies changed, in the order in which they did.
    pub fn changes(&self) -> &[Change<'e>] {
        &self.mutated.changes
    }

    /// The JSON patch from the request's object to the mutated one, if they differ. Unlike
    /// [`Decision::changes`], it holds a Secret's data.
    pub fn patch(&self) -> Option<&str> {
        self.mutated.patch.as_deref()
    }

    /// The request's manifest as it is written, plus what policies changed. `None` if they changed
    /// nothing, and for an AdmissionReview.
    pub fn mutated(&self) -> Option<&Manifest> {
        self.mutated.manifest.as_ref()
    }

    /// What had to be guessed, so that a cluster's verdict could differ.
    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    /// Why each policy matched or did not, and how each expression got its value. Empty unless
    /// the request was [`explained`](crate::Request::explained).
    pub fn explanations(&self) -> &[Explanation<'e>] {
        &self.explanations
    }

    /// This decision of the mutating policies, followed by that of the validating ones.
    pub(crate) fn followed_by(mut self, validated: Decision<'e>) -> Decision<'e> {
        self.results.extend(validated.results);
        self.annotations.extend(validated.annotations);
        self.failed_plugins.extend(validated.failed_plugins);
        self.plugin_log.extend(validated.plugin_log);
        self.explanations.extend(validated.explanations);
        for assumption in validated.assumptions {
            if !self.assumptions.contains(&assumption) {
                self.assumptions.push(assumption);
            }
        }
        Decision { subject: validated.subject, ..self }
    }
}

impl Subject {
    pub(crate) fn of(admission: &AdmissionRequest<'_>) -> Subject {
        let kind = at(admission.request, &["kind"]);
        Subject {
            uid: text(admission.request, "uid").to_owned(),
            operation: admission.operation,
            api_version: join_api_version(text(kind, "group"), text(kind, "version")),
            kind: text(kind, "kind").to_owned(),
            namespace: if admission.is_namespaced() {
                admission.namespace.to_owned()
            } else {
                String::new()
            },
            name: admission.name.to_owned(),
            user: text(at(admission.request, &["userInfo"]), "username").to_owned(),
        }
    }
}
