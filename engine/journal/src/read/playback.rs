//! Answers the lookups of a replayed request with the answers that were recorded.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use celgate::internal::{Answer, ImageLookup, ImageQuestion, Query, Resolver};
use celgate::{Authorization, Cluster, Collection, LookupError, Object, Resource, State};
use serde::Deserialize;

use crate::format::{Lookup, RecordedAnswer, RedactedJson};
use crate::question::Question;

/// The [`Cluster`] that a replayed request sees.
///
/// `state` fills in for what the journal lacks. An object that is in neither counts as unknown,
/// whereas `celgate check` takes an object that is missing from its state to be absent.
pub(super) struct Playback<'a> {
    answers: HashMap<&'a Question, &'a RecordedAnswer<RedactedJson>>,
    state: &'a State,
    used_state: AtomicBool,
    now: SystemTime,
}

#[derive(Deserialize)]
struct RecordedResource {
    plural: String,
    namespaced: bool,
}

#[derive(Deserialize)]
struct RecordedAuthorization {
    allowed: bool,
    reason: String,
    error: String,
}

impl<V> RecordedAnswer<V> {
    pub(super) fn values(&self) -> &[V] {
        if let RecordedAnswer::Values(values) = self { values } else { &[] }
    }
}

impl<'a> Playback<'a> {
    pub(super) fn new(lookups: &'a [Lookup], state: &'a State, now: SystemTime) -> Self {
        let answers = lookups.iter().map(|lookup| (&lookup.question, &lookup.answer)).collect();
        Playback { answers, state, used_state: AtomicBool::new(false), now }
    }

    /// Returns a note for the report if the state answered any lookup in place of the journal.
    pub(super) fn assumption(&self) -> Option<&'static str> {
        let assumption = "the state answered lookups that were redacted or not recorded; the cluster may have differed";
        self.used_state.load(Ordering::Relaxed).then_some(assumption)
    }

    /// Returns the state's answer if it should be used: the lookup was not recorded, or it read a
    /// ConfigMap or Secret whose data was redacted.
    fn answer_from_state(&self, query: Query<'_>, question: &Question) -> Option<Answer> {
        let reads_data =
            matches!(question.words()[..], ["get", "v1", "configmaps" | "secrets", ..]);
        let lacks_data = |value: &RedactedJson| {
            reads_data && value.redacted.iter().any(|path| !path.starts_with("metadata"))
        };
        let recorded = self.answers.get(question);
        if recorded.is_some_and(|answer| !answer.values().iter().any(lacks_data)) {
            return None;
        }
        let answer = match query {
            // Which resource serves a kind does not change over time, so this is no assumption.
            Query::Resource { api_version, kind } => {
                let resource = self.state.resource(api_version, kind).ok()??;
                return Some(Answer::Resource(Some(resource)));
            }
            Query::Get { collection, name } => {
                Answer::Get(Some(self.state.get(collection, name).ok()??))
            }
            Query::List(collection) => {
                // An empty list proves nothing unless the state has some object of this resource.
                let anywhere = Collection::new(collection.api_version, collection.plural, "");
                self.state.list(&anywhere).ok()?.first()?;
                Answer::List(self.state.list(collection).ok()?)
            }
            Query::Create { .. }
            | Query::Images(_)
            | Query::Authorize(_)
            | Query::Http(_)
            | Query::GlobalContext { .. } => return None,
        };
        self.used_state.store(true, Ordering::Relaxed);
        Some(answer)
    }

    fn image(&self, lookup: &ImageLookup<'_>) -> Result<Object, LookupError> {
        let question = Question::from(lookup);
        if matches!(lookup.question, ImageQuestion::Metadata)
            && !self.answers.contains_key(&question)
            && let Ok(metadata) = self.state.image_metadata(lookup.reference)
        {
            self.used_state.store(true, Ordering::Relaxed);
            return Ok(metadata);
        }
        self.recorded(Some(&question), |values| decode_object(values.first()?))
    }

    /// The recorded answer, rebuilt by `decode`.
    fn recorded<T>(
        &self,
        question: Option<&Question>,
        decode: impl FnOnce(&[RedactedJson]) -> Option<T>,
    ) -> Result<T, LookupError> {
        match question.and_then(|it| self.answers.get(it)) {
            Some(RecordedAnswer::Values(values)) => decode(values)
                .ok_or_else(|| LookupError::Unknown("its record is malformed".to_owned())),
            Some(RecordedAnswer::Unanswered) => Err(LookupError::Unanswered),
            Some(RecordedAnswer::Failed) => {
                Err(LookupError::Failed("it failed at the time".to_owned()))
            }
            None => Err(LookupError::Unknown("it was not recorded".to_owned())),
        }
    }
}

impl Resolver for Playback<'_> {
    fn resolve(&self, query: Query<'_>) -> Result<Answer, LookupError> {
        if let Query::Images(request) = query {
            return Ok(Answer::Images(request.answer_each(|lookup| self.image(lookup))));
        }
        let question = Question::of(query);
        match question.as_ref().and_then(|it| self.answer_from_state(query, it)) {
            Some(answer) => Ok(answer),
            None => self.recorded(question.as_ref(), |values| decode_answer(query, values)),
        }
    }

    fn request_deadline(&self) -> Option<Instant> {
        None
    }

    fn current_time(&self) -> SystemTime {
        self.now
    }
}

/// Rebuilds the answer to `query` from its recorded values. Returns `None` if they are malformed.
fn decode_answer(query: Query<'_>, values: &[RedactedJson]) -> Option<Answer> {
    Some(match query {
        Query::Resource { .. } if values.is_empty() => Answer::Resource(None),
        Query::Resource { .. } => {
            let RecordedResource { plural, namespaced } = decode(values.first()?)?;
            Answer::Resource(Some(Resource::new(plural, namespaced)))
        }
        Query::Get { .. } if values.is_empty() => Answer::Get(None),
        Query::Get { .. } => Answer::Get(Some(decode_object(values.first()?)?)),
        Query::List(_) => Answer::List(values.iter().map(decode_object).collect::<Option<_>>()?),
        Query::Images(_) => return None,
        Query::Create { .. } | Query::GlobalContext { .. } => {
            Answer::Object(decode_object(values.first()?)?)
        }
        Query::Authorize(_) => {
            let RecordedAuthorization { allowed, reason, error } = decode(values.first()?)?;
            let mut authorization = Authorization::new(allowed, reason);
            authorization.error = error;
            Answer::Authorization(authorization)
        }
        Query::Http(_) => {
            let [status, body] = values else { return None };
            Answer::Http(decode(status)?, decode_object(body)?)
        }
    })
}

fn decode_object(json: &RedactedJson) -> Option<Object> {
    Object::from_partial_json(json.value.get(), &json.redacted).ok()
}

fn decode<'a, T: Deserialize<'a>>(json: &'a RedactedJson) -> Option<T> {
    serde_json::from_str(json.value.get()).ok()
}
