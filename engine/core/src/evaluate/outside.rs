//! One request's questions to the [`Cluster`], each asked once and then remembered.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use celgate_cel::{Arena, Error, Map, OwnedValue, Value};
use elsa::FrozenVec;

use super::turns::{Turn, Turns};
use crate::document::text;
use crate::lookup::{Cluster, Collection, LookupError, Object, Resource};

const MOST_QUESTIONS: usize = 10_000;

pub(super) type Answer<'r> = Result<Value<'r>, LookupError>;

/// Keeps the answers alive for as long as rules may read them.
pub(crate) type Held = FrozenVec<Arc<OwnedValue>>;

pub(crate) struct Outside<'r> {
    pub(super) cluster: &'r dyn Cluster,
    /// Whether the cluster is files, which may simply not mention what a real one would have.
    pub(super) is_offline: bool,
    pub(super) arena: &'r Arena,
    held: &'r Held,
    answers: RefCell<BTreeMap<String, Answer<'r>>>,
    /// Set while explaining, which also walks branches that the rule never took. Those must not
    /// reach outside: one may post something.
    replaying: Cell<bool>,
    now: OnceCell<SystemTime>,
    turns: &'r Turns,
    turn: OnceCell<Turn>,
    /// Set by the first call of a plugin.
    pub(super) plugin_deadline: OnceCell<Instant>,
    /// The plugin of each call that failed.
    pub(super) failed_plugins: RefCell<Vec<String>>,
    /// The Secrets among the answers.
    pub(super) secrets: RefCell<Vec<Value<'r>>>,
    pub(super) assumptions: RefCell<Vec<String>>,
}

impl<'r> Outside<'r> {
    pub(crate) fn new(
        cluster: &'r dyn Cluster,
        is_offline: bool,
        arena: &'r Arena,
        held: &'r Held,
        turns: &'r Turns,
    ) -> Self {
        Outside {
            cluster,
            is_offline,
            arena,
            held,
            answers: RefCell::default(),
            replaying: Cell::new(false),
            now: OnceCell::new(),
            turns,
            turn: OnceCell::new(),
            plugin_deadline: OnceCell::new(),
            failed_plugins: RefCell::default(),
            secrets: RefCell::default(),
            assumptions: RefCell::default(),
        }
    }

    pub(super) fn now(&self) -> SystemTime {
        *self.now.get_or_init(|| self.cluster.now())
    }

    pub(super) fn wait_for_turn(&self) {
        self.turn.get_or_init(|| self.turns.take());
    }

    pub(crate) fn assume(&self, assumption: String) {
        let mut assumptions = self.assumptions.borrow_mut();
        if !assumptions.contains(&assumption) {
            assumptions.push(assumption);
        }
    }

    /// Runs `explain` on the answers given so far.
    pub(super) fn replay<T>(&self, explain: impl FnOnce() -> T) -> T {
        let earlier = self.replaying.replace(true);
        let explanation = explain();
        self.replaying.set(earlier);
        explanation
    }

    /// The answer remembered under `key`, or else the one that `ask` gives.
    pub(super) fn once(&self, key: String, ask: impl FnOnce() -> Answer<'r>) -> Answer<'r> {
        if let Some(answer) = self.answers.borrow().get(&key) {
            return answer.clone();
        }
        if self.replaying.get() {
            return Err(LookupError::Failed("it was not asked".to_owned()));
        } else if self.answers.borrow().len() >= MOST_QUESTIONS {
            return Err(LookupError::Failed(
                "the request is past the limit of 10,000 lookups".to_owned(),
            ));
        }
        let answer = ask();
        self.answers.borrow_mut().insert(key, answer.clone());
        answer
    }

    pub(super) fn hold(&self, object: Object) -> Value<'r> {
        let value = self.held.push_get(object.0).get();
        if text(value, "kind") == "Secret" {
            self.secrets.borrow_mut().push(value);
        }
        value
    }

    pub(super) fn string(&self, text: &str) -> Value<'r> {
        Value::String(self.arena.alloc_str(text))
    }

    pub(super) fn map<const N: usize>(&self, fields: [(&'r str, Value<'r>); N]) -> Value<'r> {
        Value::Map(Map::of_fields(self.arena, fields))
    }

    /// The object, or null.
    pub(super) fn get(&self, collection: &Collection<'_>, name: &str) -> Answer<'r> {
        self.once(format!("get {collection:?} {name:?}"), || {
            Ok(self.cluster.get(collection, name)?.map_or(Value::Null, |object| self.hold(object)))
        })
    }

    pub(super) fn list(&self, collection: &Collection<'_>) -> Result<&'r [Value<'r>], LookupError> {
        let list = self.once(format!("list {collection:?}"), || {
            let objects =
                self.cluster.list(collection)?.into_iter().map(|object| self.hold(object));
            Ok(Value::List(self.arena.alloc_slice_fill_iter(objects)))
        });
        Ok(list?.as_list().unwrap_or_default())
    }

    pub(super) fn resource(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Resource>, LookupError> {
        let answer = self.once(format!("resource {api_version:?} {kind:?}"), || {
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

    /// The Namespace of this name. If none is known, that is an error, unless the cluster is files
    /// or the caller is `lenient`: then it is `None`, and recorded as an assumption.
    pub(super) fn namespace(&self, name: &str, lenient: bool) -> Result<Option<Value<'r>>, Error> {
        match self.get(&Collection::new("v1", "namespaces", ""), name) {
            Ok(Value::Null) | Err(LookupError::Unanswered) if lenient || self.is_offline => {
                self.assume(format!("the namespace '{name}' is not in the state, so it is taken to have no labels but its name"));
                Ok(None)
            }
            Ok(Value::Null) | Err(LookupError::Unanswered) => {
                Err(Error::new(format!("the namespace '{name}' is not known; add it to the state")))
            }
            Ok(namespace) => Ok(Some(namespace)),
            Err(error) => {
                Err(error.worded(format!("cannot look up the namespace '{name}': {error}")))
            }
        }
    }
}
