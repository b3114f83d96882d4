//! One request's questions to the [`Cluster`], each asked once and then remembered.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::time::{Instant, SystemTime};

use celgate_cel::{Arena, Error, Map, Value};
use elsa::FrozenVec;

use super::images::ImageCache;
use super::memory_limiter::{MemoryLimiter, Permit};
use super::plugin_time::PluginTime;
use crate::decision::PluginLine;
use crate::document::text;
use crate::lookup::{Assumptions, Cluster, Collection, LookupError, Object, Resource};
use crate::policy::MissingNamespace;
use crate::request::ResourceName;

const MAX_LOOKUPS: usize = 10_000;

pub(super) type CachedAnswer<'r> = Result<Value<'r>, LookupError>;

/// Keeps the answers alive for as long as rules may read them.
pub(crate) type AnswerStore = FrozenVec<Vec<Object>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClusterKind {
    /// What the cluster does not have does not exist.
    Live,
    /// Files may simply not mention what a real cluster would have.
    Files,
    /// The files of a Kyverno test, which must give the results that `kyverno test` gives.
    KyvernoTest,
}

pub(crate) struct LookupCache<'r> {
    pub(super) cluster: &'r dyn Cluster,
    pub(super) kind: ClusterKind,
    /// When the request must be answered.
    pub(super) deadline: Option<Instant>,
    pub(super) arena: &'r Arena,
    store: &'r AnswerStore,
    answers: RefCell<BTreeMap<String, CachedAnswer<'r>>>,
    /// Set while explaining, which also walks branches that the rule never took. Those must make
    /// no lookup, since one may post something.
    is_cached_only: Cell<bool>,
    now: OnceCell<SystemTime>,
    limiter: &'r MemoryLimiter,
    permit: RefCell<Option<Permit>>,
    pub(super) plugin_time: PluginTime,
    /// The plugin of each call that failed.
    pub(super) failed_plugins: RefCell<Vec<String>>,
    /// What plugins have logged. A live cluster's requests keep none of it.
    pub(super) plugin_log: RefCell<Vec<PluginLine>>,
    /// The Secrets among the answers.
    pub(super) secrets: RefCell<Vec<Value<'r>>>,
    pub(super) assumptions: Assumptions,
    /// Made when a policy first asks about an image.
    pub(super) images: OnceCell<Box<RefCell<ImageCache<'r>>>>,
}

impl<'r> LookupCache<'r> {
    pub(crate) fn new(
        cluster: &'r dyn Cluster,
        kind: ClusterKind,
        arena: &'r Arena,
        store: &'r AnswerStore,
        limiter: &'r MemoryLimiter,
    ) -> Self {
        LookupCache {
            cluster,
            kind,
            deadline: cluster.deadline(),
            arena,
            store,
            answers: RefCell::default(),
            is_cached_only: Cell::new(false),
            now: OnceCell::new(),
            limiter,
            permit: RefCell::default(),
            plugin_time: PluginTime::default(),
            failed_plugins: RefCell::default(),
            plugin_log: RefCell::default(),
            secrets: RefCell::default(),
            assumptions: Assumptions::default(),
            images: OnceCell::new(),
        }
    }

    /// Uses `deadline` if it is earlier than the cluster's.
    pub(crate) fn with_deadline(self, deadline: Option<Instant>) -> Self {
        LookupCache { deadline: self.deadline.into_iter().chain(deadline).min(), ..self }
    }

    pub(crate) fn has_found_secret(&self) -> bool {
        !self.secrets.borrow().is_empty()
    }

    pub(crate) fn take_plugin_log(&self) -> Vec<PluginLine> {
        self.plugin_log.take()
    }

    pub(super) fn now(&self) -> SystemTime {
        *self.now.get_or_init(|| self.cluster.now())
    }

    pub(super) fn wait_for_permit(&self) {
        self.permit.borrow_mut().get_or_insert_with(|| self.limiter.acquire());
    }

    pub(super) fn take_permit(&self) -> Option<Permit> {
        self.permit.take()
    }

    pub(crate) fn assume(&self, assumption: String) {
        self.assumptions.add(assumption);
    }

    pub(super) fn is_offline(&self) -> bool {
        self.kind != ClusterKind::Live
    }

    /// Runs `explain` on the answers given so far.
    pub(super) fn cached_only<T>(&self, explain: impl FnOnce() -> T) -> T {
        let earlier = self.is_cached_only.replace(true);
        let explanation = explain();
        self.is_cached_only.set(earlier);
        explanation
    }

    pub(super) fn is_explaining(&self) -> bool {
        self.is_cached_only.get()
    }

    pub(super) fn has_answer(&self, key: &str) -> bool {
        self.answers.borrow().contains_key(key)
    }

    pub(super) fn remember(&self, key: String, answer: CachedAnswer<'r>) {
        self.answers.borrow_mut().insert(key, answer);
    }

    /// The answer remembered under `key`, or else the one that `ask` gives.
    pub(super) fn get_or_ask(
        &self,
        key: String,
        ask: impl FnOnce() -> CachedAnswer<'r>,
    ) -> CachedAnswer<'r> {
        if let Some(answer) = self.answers.borrow().get(&key) {
            return answer.clone();
        }
        if self.is_cached_only.get() {
            return Err(LookupError::Failed("it was not asked".to_owned()));
        } else if self.answers.borrow().len() >= MAX_LOOKUPS {
            return Err(LookupError::Failed(
                "the request is past the limit of 10,000 lookups".to_owned(),
            ));
        }
        let answer = ask();
        self.remember(key, answer.clone());
        answer
    }

    pub(super) fn keep(&self, object: Object) -> Value<'r> {
        self.keep_all(vec![object])[0]
    }

    /// The objects of a list are of one kind, so the first tells whether they are Secrets.
    fn keep_all(&self, objects: Vec<Object>) -> &'r [Value<'r>] {
        let values = self.store.push_get(objects).iter().map(Object::value);
        let values: &[_] = self.arena.alloc_slice_fill_iter(values);
        if values.first().is_some_and(|first| text(*first, "kind") == "Secret") {
            self.secrets.borrow_mut().extend(values);
        }
        values
    }

    pub(super) fn string(&self, text: &str) -> Value<'r> {
        Value::String(self.arena.alloc_str(text))
    }

    pub(super) fn map<const N: usize>(&self, fields: [(&'r str, Value<'r>); N]) -> Value<'r> {
        Value::Map(Map::of_fields(self.arena, fields))
    }

    /// The object, or null.
    pub(super) fn get(&self, collection: &Collection<'_>, name: &str) -> CachedAnswer<'r> {
        self.get_or_ask(format!("get {collection:?} {name:?}"), || {
            Ok(self.cluster.get(collection, name)?.map_or(Value::Null, |object| self.keep(object)))
        })
    }

    pub(super) fn list(&self, collection: &Collection<'_>) -> Result<&'r [Value<'r>], LookupError> {
        let list = self.get_or_ask(format!("list {collection:?}"), || {
            Ok(Value::List(self.keep_all(self.cluster.list(collection)?)))
        });
        Ok(list?.as_list().unwrap_or_default())
    }

    pub(super) fn resource(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Resource>, LookupError> {
        let answer = self.get_or_ask(format!("resource {api_version:?} {kind:?}"), || {
            let resource = self.cluster.resource(api_version, kind)?;
            let parts = resource
                .map(|resource| [self.string(&resource.plural), Value::Bool(resource.namespaced)]);
            Ok(parts.map_or(Value::Null, |parts| Value::List(self.arena.alloc(parts))))
        });
        Ok(match answer? {
            Value::List(&[Value::String(plural), Value::Bool(namespaced)]) => {
                Some(Resource::new(plural, namespaced))
            }
            _ => None,
        })
    }

    /// The CustomResourceDefinition of a resource, or null.
    pub(super) fn definition(&self, resource: ResourceName<'_>) -> CachedAnswer<'r> {
        let name = format!("{}.{}", resource.plural, resource.group);
        match self.get(
            &Collection::new("apiextensions.k8s.io/v1", "customresourcedefinitions", ""),
            &name,
        ) {
            Err(LookupError::Unanswered) => Ok(Value::Null),
            answer => answer,
        }
    }

    /// The Namespace of this name. `None` means that it is missing and that this is no error,
    /// which is recorded as an assumption.
    pub(super) fn namespace(
        &self,
        name: &str,
        if_missing: MissingNamespace,
    ) -> Result<Option<Value<'r>>, Error> {
        match self.get(&Collection::new("v1", "namespaces", ""), name) {
            Ok(Value::Null) | Err(LookupError::Unanswered)
                if if_missing == MissingNamespace::Null || self.is_offline() =>
            {
                self.assume(format!("the namespace '{name}' is not in the state, so it is taken to have no labels but its name"));
                Ok(None)
            }
            Ok(Value::Null) | Err(LookupError::Unanswered) => {
                Err(Error::new(format!("the namespace '{name}' is not known; add it to the state")))
            }
            Ok(namespace) => Ok(Some(namespace)),
            Err(error) => {
                Err(error.to_rule_error(format!("cannot look up the namespace '{name}': {error}")))
            }
        }
    }
}
