//! Rules that are written in Rust, for a format that CEL cannot express.

use celgate_cel::Error;

use super::{Interest, Reason};
use crate::document::{Field, Manifest};
use crate::lookup::{Assumptions, Cluster};
use crate::request::AdmissionRequest;

/// A policy's matching and rules. The evaluator turns what it finds into results, under the
/// policy's actions and `failurePolicy`.
pub(crate) trait NativeCheck: Send + Sync {
    /// The requests that it may match, for registering a webhook.
    fn interests(&self) -> Vec<Interest>;

    /// The status of its denials.
    fn reason(&self) -> Reason;

    /// One result for each of its rules that applies to the request.
    fn evaluate(&self, input: &CheckInput<'_, '_>) -> Vec<CheckResult<'_>>;
}

#[derive(Clone, Copy)]
pub(crate) struct CheckInput<'a, 'r> {
    pub(crate) admission: &'a AdmissionRequest<'r>,
    pub(crate) cluster: &'a dyn Cluster,
    /// The file that the object comes from, for locating its fields.
    pub(crate) manifest: Option<&'a Manifest>,
    pub(crate) assumptions: &'a Assumptions,
}

pub(crate) struct CheckResult<'e> {
    /// The rule's name, if it has one.
    pub(crate) rule: Option<&'e str>,
    pub(crate) outcome: Result<CheckOutcome, Error>,
}

pub(crate) enum CheckOutcome {
    Pass,
    /// With the reason.
    Skip(&'static str),
    Fail {
        message: String,
        fields: Vec<Field>,
    },
}
