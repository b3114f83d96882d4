//! One request that was read back.

use std::time::SystemTime;

use celgate::{Decision, Engine, ReviewError, State};
use celgate_cel::{Arena, Value, json};

use super::playback::Playback;
use crate::format::Judged;
use crate::{Time, Violation};

/// A request, what came of it then, and what it looked up.
pub struct Entry {
    judged: Judged,
    guess: Option<&'static str>,
}

/// Who asked for what. Parts that are not known are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of an AdmissionRequest")]
pub struct Summary {
    pub uid: String,
    pub user: String,
    pub operation: String,
    pub group: String,
    /// With its subresource, as in `pods/exec`.
    pub resource: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Entry {
    pub(super) fn recorded(judged: Judged) -> Entry {
        Entry { judged, guess: None }
    }

    pub(super) fn rebuilt(judged: Judged, guess: Option<&'static str>) -> Entry {
        Entry { judged, guess }
    }

    /// When it was judged.
    pub fn time(&self) -> Time {
        self.judged.time
    }

    /// The verdict then.
    pub fn allowed(&self) -> bool {
        self.judged.allowed
    }

    /// What failed then.
    pub fn violations(&self) -> &[Violation] {
        &self.judged.violations
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let answers = self.judged.lookups.iter().flat_map(|lookup| lookup.answer.values());
        answers.chain([&self.judged.request]).map(|it| it.value.get().len()).sum()
    }

    /// Who asked for what.
    pub fn summary(&self) -> Summary {
        let arena = Arena::new();
        let request = json::parse(self.judged.request.value.get(), &arena).unwrap_or(Value::Null);
        let text = |keys: &[&str]| {
            let found = keys.iter().try_fold(request, |value, key| value.field(key));
            found.and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let (plural, subresource) = (text(&["resource", "resource"]), text(&["subResource"]));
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

    /// Judges it again, with its lookups and, unless `now` is given, its clock. `state` fills in for
    /// lookups that were not recorded. Also gives what had to be assumed, beyond the decision's own.
    pub fn judge<'e>(
        &self,
        engine: &'e Engine,
        state: &State,
        now: Option<SystemTime>,
    ) -> Result<(Decision<'e>, Vec<&'static str>), ReviewError> {
        let Judged { request, lookups, clock, .. } = &self.judged;
        let body = format!(
            r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{}}}"#,
            request.value.get()
        );
        let playback = Playback::new(lookups, state, now.unwrap_or((*clock).into()));
        let decision = engine.review_partial(body.as_bytes(), &request.redacted, &playback)?;
        let guess = self.guess.filter(|_| !decision.results().is_empty());
        Ok((decision, guess.into_iter().chain(playback.assumption()).collect()))
    }
}
