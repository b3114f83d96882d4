//! One request that was read back.

use std::time::SystemTime;

use celgate::internal::Conversion;
use celgate::{Decision, Engine, ReviewError, State};
use celgate_cel::{Arena, Value, json};

use super::mutation::{self, MutationComparison};
use super::playback::Playback;
use crate::format::{MutationRecord, RequestRecord};
use crate::{Time, Violation};

/// A recorded request, with its original verdict and the answers to its lookups.
pub struct Entry {
    record: RequestRecord,
    /// What had to be assumed to rebuild the request from an audit event.
    assumption: Option<&'static str>,
}

/// The fields that identify a request. Those that are not known are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of an AdmissionRequest")]
pub struct Summary {
    pub uid: String,
    pub user: String,
    pub operation: String,
    pub group: String,
    /// The resource, with its subresource if there is one, as in `pods/exec`.
    pub resource: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Entry {
    pub(super) fn from_journal(record: RequestRecord) -> Entry {
        Entry { record, assumption: None }
    }

    pub(super) fn from_audit_event(
        record: RequestRecord,
        assumption: Option<&'static str>,
    ) -> Entry {
        Entry { record, assumption }
    }

    /// When the request was originally evaluated.
    pub fn time(&self) -> Time {
        self.record.time
    }

    /// Whether the request was originally allowed.
    pub fn allowed(&self) -> bool {
        self.record.allowed
    }

    /// The policies that the request originally violated.
    pub fn violations(&self) -> &[Violation] {
        &self.record.violations
    }

    /// Whether this was a call of the mutating webhook, which validates nothing.
    pub fn is_mutating(&self) -> bool {
        self.record.mutation.is_some()
    }

    /// How `decision`, which [`Entry::judge`] gave, mutates the object differently. `None` if that
    /// cannot be told.
    pub fn compare_mutations(&self, decision: &Decision<'_>) -> Option<MutationComparison> {
        if self.record.is_after_mutation {
            return Some(MutationComparison::default());
        }
        let unchanged = MutationRecord::default();
        let recorded = self.record.mutation.as_ref().unwrap_or(&unchanged);
        mutation::compare(self.record.request.value.get(), recorded, decision)
    }

    /// Estimates the memory that this entry takes.
    pub fn bytes(&self) -> usize {
        let answers = self.record.lookups.iter().flat_map(|lookup| lookup.answer.values());
        answers.chain([&self.record.request]).map(|json| json.value.get().len()).sum()
    }

    /// Returns the fields that identify the request.
    pub fn summary(&self) -> Summary {
        let arena = Arena::new();
        let request = json::parse(self.record.request.value.get(), &arena).unwrap_or(Value::Null);
        let text = |keys: &[&str]| {
            let found = keys.iter().try_fold(request, |value, key| value.field(key));
            found.and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let plural = text(&["resource", "resource"]);
        let subresource = text(&["subResource"]);
        Summary {
            uid: text(&["uid"]),
            user: text(&["userInfo", "username"]),
            operation: text(&["operation"]).to_ascii_uppercase(),
            group: text(&["resource", "group"]),
            resource: if subresource.is_empty() { plural } else { plural + "/" + &subresource },
            kind: text(&["kind", "kind"]),
            namespace: text(&["namespace"]),
            name: text(&["name"]),
        }
    }

    /// Evaluates the request with `engine`, using the recorded lookups and the recorded clock.
    ///
    /// `now` replaces the clock, and `state` answers lookups that were not recorded. Returns the
    /// decision, and the assumptions that the replay made in addition to the decision's own.
    pub fn judge<'e>(
        &self,
        engine: &'e Engine,
        state: &State,
        now: Option<SystemTime>,
    ) -> Result<(Decision<'e>, Vec<&'static str>), ReviewError> {
        let RequestRecord { request, lookups, clock, elsewhere, .. } = &self.record;
        let body = format!(
            r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{}}}"#,
            request.value.get()
        );
        let playback = Playback::new(lookups, state, now.unwrap_or((*clock).into()));
        let conversion = Conversion::ByApiServerFor(elsewhere);
        let (body, unknown) = (body.as_bytes(), &request.redacted);
        let decision = match self.is_mutating() {
            true => engine.review_mutating_partial(body, unknown, &playback)?,
            false => engine.review_mutating_and_validating(body, unknown, conversion, &playback)?,
        };
        let assumption = self.assumption.filter(|_| !decision.results().is_empty());
        Ok((decision, assumption.into_iter().chain(playback.assumption()).collect()))
    }
}
