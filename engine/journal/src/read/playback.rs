//! Answers a request's questions as they were answered when it was recorded.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use celgate::{
    Access, Authorization, Cluster, Collection, HttpRequest, LookupError, Object, Resource, State,
};
use serde::Deserialize;

use crate::format::{Lookup, RecordedAnswer, RedactedJson};
use crate::question::Question;

/// Unlike in `check`, what `state` does not hold is not known, rather than absent.
pub(super) struct Playback<'a> {
    answers: HashMap<&'a Question, &'a RecordedAnswer<RedactedJson>>,
    state: &'a State,
    used_state: AtomicBool,
    now: SystemTime,
}

#[derive(Deserialize)]
struct Served {
    plural: String,
    namespaced: bool,
}

#[derive(Deserialize)]
struct Authorized {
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

    pub(super) fn assumption(&self) -> Option<&'static str> {
        let assumption = "the state answered lookups that were redacted or not recorded; the cluster may have differed";
        self.used_state.load(Ordering::Relaxed).then_some(assumption)
    }

    fn values(&self, question: &Question) -> Result<&'a [RedactedJson], LookupError> {
        match self.answers.get(question) {
            Some(RecordedAnswer::Values(values)) => Ok(values),
            Some(RecordedAnswer::Unanswered) => Err(LookupError::Unanswered),
            Some(RecordedAnswer::Failed) => {
                Err(LookupError::Failed("it failed at the time".to_owned()))
            }
            None => Err(LookupError::Unknown("it was not recorded".to_owned())),
        }
    }

    fn only(&self, question: &Question) -> Result<&'a RedactedJson, LookupError> {
        self.values(question)?.first().ok_or_else(malformed)
    }

    /// What `from_state` finds, unless the answer was recorded. Only a ConfigMap or Secret, which
    /// says little once it is redacted, gives way to the state's.
    fn fill_in<T>(&self, question: &Question, from_state: impl FnOnce() -> Option<T>) -> Option<T> {
        let has_data = matches!(question.words()[..], ["get", "v1", "configmaps" | "secrets", ..]);
        let lacks_data = |value: &RedactedJson| {
            has_data && value.redacted.iter().any(|path| !path.starts_with("metadata"))
        };
        if self.answers.get(question).is_some_and(|it| !it.values().iter().any(lacks_data)) {
            return None;
        }
        from_state().inspect(|_| self.used_state.store(true, Ordering::Relaxed))
    }
}

fn malformed() -> LookupError {
    LookupError::Unknown("its record is malformed".to_owned())
}

fn object(partial: &RedactedJson) -> Result<Object, LookupError> {
    Object::from_partial_json(partial.value.get(), &partial.redacted).map_err(|_| malformed())
}

fn decode<'a, T: Deserialize<'a>>(partial: &'a RedactedJson) -> Result<T, LookupError> {
    serde_json::from_str(partial.value.get()).map_err(|_| malformed())
}

impl Cluster for Playback<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        match self.values(&Question::resource(api_version, kind)) {
            Err(unknown @ LookupError::Unknown(_)) => {
                self.state.resource(api_version, kind).ok().flatten().map(Some).ok_or(unknown)
            }
            values => {
                let served = values?.first().map(decode::<Served>).transpose()?;
                Ok(served.map(|it| Resource::new(it.plural, it.namespaced)))
            }
        }
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        let question = Question::get(collection, name);
        match self.fill_in(&question, || self.state.get(collection, name).ok()?) {
            None => self.values(&question)?.first().map(object).transpose(),
            found => Ok(found),
        }
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        let question = Question::list(collection);
        let from_state = || {
            let anywhere = Collection::new(collection.api_version, collection.plural, "");
            self.state.list(&anywhere).ok()?.first()?;
            self.state.list(collection).ok()
        };
        match self.fill_in(&question, from_state) {
            Some(found) => Ok(found),
            None => self.values(&question)?.iter().map(object).collect(),
        }
    }

    fn create(&self, collection: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        object(self.only(&Question::create(collection, body))?)
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        let Authorized { allowed, reason, error } =
            decode(self.only(&Question::authorize(access))?)?;
        let mut authorization = Authorization::new(allowed, reason);
        authorization.error = error;
        Ok(authorization)
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        match self.values(&Question::http(request))? {
            [status, body] => Ok((decode(status)?, object(body)?)),
            _ => Err(malformed()),
        }
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        let question = Question::image(reference);
        let found = self.fill_in(&question, || self.state.image_metadata(reference).ok());
        found.map_or_else(|| object(self.only(&question)?), Ok)
    }

    fn global_context(&self, name: &str, projection: &str) -> Result<Object, LookupError> {
        object(self.only(&Question::context(name, projection))?)
    }

    fn now(&self) -> SystemTime {
        self.now
    }
}
