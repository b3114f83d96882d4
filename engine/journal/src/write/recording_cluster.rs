//! Wraps a [`Cluster`] for one review, and keeps each lookup with its answer for the journal.

use std::sync::{Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use celgate::internal::{Answer, Query, Resolver};
use celgate::{Authorization, Cluster, LookupError, Object, Resource};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::format::RecordedAnswer;
use crate::question::Question;

/// A longer list is not recorded. It would exceed the writer's size limit anyway, and until then
/// the queue would keep all of its objects in memory.
const MAX_LIST_ITEMS: usize = 4000;

/// A lookup whose answer is not yet redacted.
pub(super) struct PendingLookup {
    pub(super) question: Question,
    /// `None` if the answer cannot be recorded, which leaves the lookup out of the journal.
    pub(super) answer: Option<RecordedAnswer<Object>>,
}

pub(super) struct RecordingCluster<'c> {
    cluster: &'c dyn Cluster,
    /// Read once, so that every rule sees the time that is recorded.
    now: SystemTime,
    lookups: Mutex<Vec<PendingLookup>>,
}

impl<'c> RecordingCluster<'c> {
    pub(super) fn new(cluster: &'c dyn Cluster) -> Self {
        RecordingCluster { cluster, now: cluster.now(), lookups: Mutex::default() }
    }

    fn record(&self, question: Question, result: &Result<Answer, LookupError>) {
        let answer = match result {
            Ok(answer) => values_of(answer).map(RecordedAnswer::Values),
            Err(LookupError::Unanswered) => Some(RecordedAnswer::Unanswered),
            Err(LookupError::Failed(_)) => Some(RecordedAnswer::Failed),
            Err(_) => None,
        };
        let lookup = PendingLookup { question, answer };
        self.lookups.lock().unwrap_or_else(PoisonError::into_inner).push(lookup);
    }

    /// Returns the lookups in the order in which they were made.
    pub(super) fn into_lookups(self) -> Vec<PendingLookup> {
        self.lookups.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Resolver for RecordingCluster<'_> {
    fn resolve(&self, query: Query<'_>) -> Result<Answer, LookupError> {
        let result = query.ask(self.cluster);
        if let (Query::Images(request), Ok(Answer::Images(answers))) = (query, &result) {
            for (lookup, answer) in request.lookups.iter().zip(answers) {
                self.record(lookup.into(), &answer.clone().map(Answer::Object));
            }
        } else if let Some(question) = Question::of(query) {
            self.record(question, &result);
        }
        result
    }

    fn request_deadline(&self) -> Option<Instant> {
        self.cluster.deadline()
    }

    fn current_time(&self) -> SystemTime {
        self.now
    }
}

/// Returns the values that the format stores for `answer`, or `None` if it is too large to record.
fn values_of(answer: &Answer) -> Option<Vec<Object>> {
    let object = |value: Value| Object::deserialize(value).ok();
    Some(match answer {
        Answer::Resource(None) | Answer::Get(None) => Vec::new(),
        Answer::Resource(Some(Resource { plural, namespaced, .. })) => {
            vec![object(json!({"plural": plural, "namespaced": namespaced}))?]
        }
        Answer::Get(Some(found)) | Answer::Object(found) => vec![found.clone()],
        Answer::List(items) if items.len() > MAX_LIST_ITEMS => return None,
        Answer::List(items) => items.clone(),
        Answer::Authorization(Authorization { allowed, reason, error, .. }) => {
            vec![object(json!({"allowed": allowed, "reason": reason, "error": error}))?]
        }
        Answer::Http(status, body) => vec![object(json!(status))?, body.clone()],
        Answer::Images(_) => return None,
    })
}
