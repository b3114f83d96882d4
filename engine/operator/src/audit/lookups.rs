//! Answers the rules' questions during an audit, and remembers enough not to ask for each object.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use celgate::{
    Access, Authorization, Cluster, Collection, HttpRequest, LookupError, Object, Resource,
};

use crate::lookups::Lookups;

/// The most objects to carry from one namespace to the next, and the most answers to keep at all.
const MOST_KEPT: usize = 1000;

type Answer = Result<Vec<Object>, LookupError>;

/// What has been answered so far.
#[derive(Default)]
pub(super) struct Memory {
    /// Lists of the whole cluster: too costly to fetch again, and only as many as rules name.
    wide: Mutex<HashMap<String, Answer>>,
    narrow: Mutex<HashMap<String, Answer>>,
}

/// The cluster as the rules for one object see it.
pub(super) struct Answers<'a> {
    pub(super) lookups: Lookups<'a>,
    pub(super) memory: &'a Memory,
    pub(super) now: SystemTime,
    pub(super) has_failed: AtomicBool,
}

impl Memory {
    pub(super) fn leave_namespace(&self) {
        let mut narrow = lock(&self.narrow);
        if narrow.values().flatten().map(Vec::len).sum::<usize>() > MOST_KEPT {
            narrow.clear();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Answers<'_> {
    /// A failure is remembered too, or every object would wait for it anew.
    fn once(&self, is_wide: bool, question: String, ask: impl FnOnce() -> Answer) -> Answer {
        let mut answers = lock(if is_wide { &self.memory.wide } else { &self.memory.narrow });
        if answers.len() > MOST_KEPT {
            answers.clear();
        }
        self.noted(answers.entry(question).or_insert_with(ask).clone())
    }

    fn noted<T>(&self, answer: Result<T, LookupError>) -> Result<T, LookupError> {
        self.has_failed.fetch_or(answer.is_err(), Ordering::Relaxed);
        answer
    }
}

impl Cluster for Answers<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        self.noted(self.lookups.resource(api_version, kind))
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        let ask = || self.lookups.get(collection, name).map(Vec::from_iter);
        Ok(self.once(false, format!("get {collection:?} {name:?}"), ask)?.pop())
    }

    fn list(&self, collection: &Collection<'_>) -> Answer {
        let ask = || self.lookups.list(collection);
        self.once(collection.namespace.is_empty(), format!("list {collection:?}"), ask)
    }

    fn create(&self, collection: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        self.noted(self.lookups.create(collection, body))
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        self.noted(self.lookups.authorize(access))
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        self.noted(self.lookups.http(request))
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        let ask = || self.lookups.image_metadata(reference).map(|metadata| vec![metadata]);
        self.once(false, format!("image {reference:?}"), ask)?.pop().ok_or(LookupError::Unanswered)
    }

    fn deadline(&self) -> Option<Instant> {
        self.lookups.deadline()
    }

    fn now(&self) -> SystemTime {
        self.now
    }
}
