//! Passes one review's questions on to the cluster, and remembers them with their answers.

use std::sync::{Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use celgate::{
    Access, Authorization, Cluster, Collection, HttpRequest, LookupError, Object, Resource,
};
use serde_json::{Value, json};

use crate::format::RecordedAnswer;
use crate::question::Question;

/// The queue would keep a longer list alive, only for the writer to find it too large.
const MAX_LIST_ITEMS: usize = 4000;

pub(super) struct PendingLookup {
    pub(super) question: Question,
    /// `None` if it is not to be recorded.
    pub(super) answer: Option<RecordedAnswer<Object>>,
}

pub(super) struct RecordingCluster<'c> {
    cluster: &'c dyn Cluster,
    now: SystemTime,
    lookups: Mutex<Vec<PendingLookup>>,
}

impl<'c> RecordingCluster<'c> {
    pub(super) fn new(cluster: &'c dyn Cluster) -> Self {
        RecordingCluster { cluster, now: cluster.now(), lookups: Mutex::default() }
    }

    /// In the order in which they were made.
    pub(super) fn into_lookups(self) -> Vec<PendingLookup> {
        self.lookups.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn note<T>(
        &self,
        question: Question,
        given: Result<T, LookupError>,
        values: impl FnOnce(&T) -> Option<Vec<Object>>,
    ) -> Result<T, LookupError> {
        let answer = match &given {
            Ok(given) => values(given).map(RecordedAnswer::Values),
            Err(LookupError::Unanswered) => Some(RecordedAnswer::Unanswered),
            Err(LookupError::Failed(_)) => Some(RecordedAnswer::Failed),
            Err(_) => None,
        };
        let mut lookups = self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
        lookups.push(PendingLookup { question, answer });
        given
    }
}

fn only(object: &Object) -> Option<Vec<Object>> {
    Some(vec![object.clone()])
}

fn as_object(value: &Value) -> Option<Object> {
    Object::from_json(&value.to_string()).ok()
}

impl Cluster for RecordingCluster<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        let value =
            |it: &Resource| as_object(&json!({"plural": it.plural, "namespaced": it.namespaced}));
        let given = self.cluster.resource(api_version, kind);
        self.note(Question::resource(api_version, kind), given, |it| it.iter().map(value).collect())
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        let given = self.cluster.get(collection, name);
        self.note(Question::get(collection, name), given, |it| Some(Vec::from_iter(it.clone())))
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        let values = |all: &Vec<Object>| (all.len() <= MAX_LIST_ITEMS).then(|| all.clone());
        self.note(Question::list(collection), self.cluster.list(collection), values)
    }

    fn create(&self, collection: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        self.note(Question::create(collection, body), self.cluster.create(collection, body), only)
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        self.note(Question::authorize(access), self.cluster.authorize(access), |it| {
            let value = json!({"allowed": it.allowed, "reason": it.reason, "error": it.error});
            Some(vec![as_object(&value)?])
        })
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        self.note(Question::http(request), self.cluster.http(request), |(status, body)| {
            Some(vec![as_object(&json!(status))?, body.clone()])
        })
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        self.note(Question::image(reference), self.cluster.image_metadata(reference), only)
    }

    fn global_context(&self, name: &str, projection: &str) -> Result<Object, LookupError> {
        let given = self.cluster.global_context(name, projection);
        self.note(Question::context(name, projection), given, only)
    }

    fn deadline(&self) -> Option<Instant> {
        self.cluster.deadline()
    }

    fn now(&self) -> SystemTime {
        self.now
    }
}
