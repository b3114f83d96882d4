//! The values of `object`, `params`, `variables` and the other names in a policy's expressions.

use std::cell::{Cell, OnceCell};

use celgate_cel::{
    AccessCheck, Arena, Budget, Error, ExplainOptions, Explanation, Map, Program, Question, Scope,
    Value,
};

use super::lookup_cache::{ClusterKind, LookupCache};
use super::questions::Requester;
use crate::document::at;
use crate::policy::{
    AbsentObject, Controller, Dialect, Enforcement, Exclusion, MissingNamespace, NAME_LABEL,
    Policy, global,
};
use crate::request::{AdmissionRequest, Operation};

const CONDITIONS_BUDGET: u64 = 2_500_000;
pub(super) const BUDGET: u64 = 10_000_000;

/// The groups of expressions. Each has a budget of its own, and a dialect may hide names from one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Conditions,
    /// Also each mutation.
    Validations,
    Annotations,
}

/// The inputs of one policy, for one request and one parameter.
#[derive(Clone, Copy)]
pub(super) struct Activation<'a, 'r> {
    pub(super) policy: &'a Policy,
    pub(super) admission: &'a AdmissionRequest<'r>,
    pub(super) lookups: &'a LookupCache<'r>,
    pub(super) arena: &'a Arena,
    /// As the policy sees it: a covered controller is shown as a Pod.
    pub(super) object: Value<'a>,
    pub(super) old_object: Value<'a>,
    pub(super) params: Value<'a>,
    pub(super) allowed_images: &'a [Value<'a>],
    pub(super) allowed_values: &'a [Value<'a>],
    /// Those of the exceptions that match.
    pub(super) exclusions: &'a [&'a Exclusion],
    pub(super) enforcement: Enforcement,
    /// The controller whose template `object` is.
    pub(super) controller: Option<&'static Controller>,
    /// The request's own, unless the old object is judged as if it were being created.
    pub(super) operation: Operation,
}

/// An [`Activation`] for one phase, with its budget and the variables computed so far.
pub(super) struct PhaseScope<'a, 'r> {
    pub(super) activation: Activation<'a, 'r>,
    pub(super) budget: Budget,
    /// That of the expression that is running, since a validation may have an action of its own.
    pub(super) enforcement: Cell<Enforcement>,
    phase: Phase,
    variables: Vec<OnceCell<Result<Value<'a>, Error>>>,
    request: OnceCell<Value<'a>>,
    /// The scope in which an update's old images are found.
    pub(super) old_object_scope: OnceCell<Box<PhaseScope<'a, 'r>>>,
}

impl<'a, 'r> Activation<'a, 'r> {
    /// The request as it was sent, with no parameter and no exception.
    #[inline]
    pub(super) fn new(
        policy: &'a Policy,
        admission: &'a AdmissionRequest<'r>,
        lookups: &'a LookupCache<'r>,
        arena: &'a Arena,
    ) -> Self {
        Activation {
            policy,
            admission,
            lookups,
            arena,
            object: admission.object,
            old_object: admission.old_object,
            params: Value::Null,
            allowed_images: &[],
            allowed_values: &[],
            exclusions: &[],
            enforcement: Enforcement::FailClosed,
            controller: None,
            operation: admission.operation,
        }
    }

    /// The AdmissionRequest, without the empty strings that Kubernetes leaves out.
    pub(super) fn request(&self, with_objects: bool) -> Value<'a> {
        let entries = self.admission.request.as_map().unwrap_or_default().entries();
        let mut entries =
            Vec::from_iter(entries.iter().copied().filter(|(_, value)| value.as_str() != Some("")));
        let objects = [("object", self.object), ("oldObject", self.old_object)];
        entries.extend(objects.map(|(key, object)| {
            (Value::String(key), if with_objects { object } else { Value::Null })
        }));
        if self.operation != self.admission.operation {
            entries.push((Value::String("operation"), Value::String(self.operation.as_str())));
        }
        Value::Map(Map::new(self.arena, &entries))
    }

    /// The request's Namespace, or null.
    pub(super) fn namespace_object(&self) -> Result<Value<'a>, Error> {
        let Activation { admission, lookups, arena, .. } = *self;
        if !admission.is_namespaced() {
            return Ok(Value::Null);
        }
        let if_missing = self.policy.dialect.missing_namespace;
        let map = |key, value| Value::Map(Map::of_fields(arena, [(key, value)]));
        Ok(match lookups.namespace(admission.namespace, if_missing)? {
            Some(namespace) => namespace,
            None if if_missing == MissingNamespace::Null && lookups.kind != ClusterKind::Files => {
                Value::Null
            }
            None => {
                let name = Value::String(admission.namespace);
                let parts = [
                    (
                        "metadata",
                        Value::Map(Map::of_fields(
                            arena,
                            [("name", name), ("labels", map(NAME_LABEL, name))],
                        )),
                    ),
                    ("spec", map("finalizers", Value::List(&[Value::String("kubernetes")]))),
                    ("status", map("phase", Value::String("Active"))),
                ];
                Value::Map(Map::of_fields(arena, parts))
            }
        })
    }

    pub(super) fn ask(&self, question: &Question<'_>) -> Result<Value<'a>, Error> {
        if let Question::Foreign { name, arguments } = question {
            return self.call_function(name, arguments);
        }
        let own = self.policy.own_namespace().filter(|own| !own.is_empty());
        let namespace = own.unwrap_or(self.admission.namespace);
        let user_info = at(self.admission.request, &["userInfo"]);
        self.lookups.answer(question, &Requester { policy: self.policy, user_info, namespace })
    }

    /// The object that fields are reported in: the new one, or on a delete the old.
    pub(super) fn subject(&self) -> Value<'a> {
        if matches!(self.object, Value::Null) { self.old_object } else { self.object }
    }

    /// The same inputs with the objects as they were sent, not as Pods.
    pub(super) fn as_sent(self) -> Self {
        let AdmissionRequest { object, old_object, operation, .. } = *self.admission;
        let sent = Activation { object, old_object, ..self };
        if self.operation == operation { sent } else { sent.creating_old_object() }
    }

    /// The inputs of a request that creates the old object.
    pub(super) fn creating_old_object(self) -> Self {
        Activation {
            object: self.old_object,
            old_object: Value::Null,
            operation: Operation::Create,
            ..self
        }
    }

    /// For an update, the same inputs with the old object as `object`.
    pub(super) fn of_old_object(self) -> Result<Option<Self>, Error> {
        let is_update =
            self.object.as_map().is_some() && self.old_object.known()?.as_map().is_some();
        Ok(is_update.then_some(Activation { object: self.old_object, ..self }))
    }
}

impl<'a, 'r> PhaseScope<'a, 'r> {
    pub(super) fn new(activation: Activation<'a, 'r>, phase: Phase) -> Self {
        let budget =
            Budget::new(if phase == Phase::Conditions { CONDITIONS_BUDGET } else { BUDGET });
        let budget = match activation.lookups.deadline {
            Some(deadline) => budget.with_deadline(deadline),
            None => budget,
        };
        PhaseScope {
            activation,
            budget: match activation.policy.dialect.runs_in_api_server {
                true => budget.counting_overshoot(),
                false => budget,
            },
            enforcement: Cell::new(activation.enforcement),
            phase,
            variables: activation
                .policy
                .expressions
                .variables
                .iter()
                .map(|_| OnceCell::new())
                .collect(),
            request: OnceCell::new(),
            old_object_scope: OnceCell::new(),
        }
    }

    /// A scope for `activation` that keeps the variables computed so far.
    pub(super) fn continued(&self, activation: Activation<'a, 'r>) -> Self {
        PhaseScope {
            variables: self.variables.clone(),
            ..Self::new(activation, Phase::Validations)
        }
    }

    pub(super) fn run(&'a self, program: &'a Program) -> Result<Value<'a>, Error> {
        // A variable's value must outlive the call that computes it, and so must its scope.
        let scope: &'a &'a Self = self.activation.arena.alloc(self);
        program.run(scope, self.activation.arena, &self.budget)
    }

    pub(super) fn test(&'a self, program: &'a Program) -> Result<bool, Error> {
        match self.run(program)?.known()? {
            Value::Bool(holds) => Ok(holds),
            _ if self.dialect().accepts_non_bool => Ok(self.phase == Phase::Conditions),
            other => Err(Error::new(format!("expected a bool, got {}", other.type_name()))),
        }
    }

    /// Finds the fields that decided the result: in `object`, or on a delete in `oldObject`.
    pub(super) fn explain(&'a self, program: &Program, with_steps: bool) -> Explanation {
        let subject = if matches!(self.activation.object, Value::Null) {
            global::OLD_OBJECT
        } else {
            global::OBJECT
        };
        let variables = &self.activation.policy.expressions.variables;
        self.activation.lookups.cached_only(|| {
            program.explain(&ExplainOptions { scope: &self, variables, subject, with_steps })
        })
    }

    pub(super) fn variable_value(&'a self, index: usize) -> Result<Value<'a>, Error> {
        let (name, program) = &self.activation.policy.expressions.variables[index];
        let compute = || {
            // Any later validation may read the value.
            let reader = self.enforcement.replace(self.activation.enforcement);
            let value = self.run(program);
            self.enforcement.set(reader);
            let is_generated = program.source_map().is_some_and(|map| map.mappings.is_some());
            value.map_err(|error| match error.is_unknown() || is_generated {
                true => error,
                false => {
                    Error::new(format!("composited variable {name:?} fails to evaluate: {error}"))
                }
            })
        };
        self.variables[index].get_or_init(compute).clone()
    }

    fn dialect(&self) -> &'static Dialect {
        self.activation.policy.dialect
    }

    fn object(&self, object: Value<'a>) -> Value<'a> {
        match (object, self.dialect().absent_object) {
            (Value::Null, AbsentObject::EmptyMap) => Value::Map(Map::default()),
            _ => object,
        }
    }

    fn authorizer(&self, check: AccessCheck<'a>) -> Result<Value<'a>, Error> {
        if self.phase == Phase::Annotations && !self.dialect().annotations_see_authorizer {
            return Err(Error::new("no such attribute(s): authorizer"));
        }
        Ok(check.into_value(self.activation.arena))
    }
}

impl<'a> Scope for &'a PhaseScope<'a, '_> {
    fn global(&self, index: usize) -> Result<Value<'_>, Error> {
        let activation = &self.activation;
        match index {
            global::OBJECT => Ok(self.object(activation.object)),
            global::OLD_OBJECT => Ok(self.object(activation.old_object)),
            global::REQUEST => Ok(*self
                .request
                .get_or_init(|| activation.request(self.dialect().request_has_objects))),
            global::PARAMS => Ok(activation.params),
            global::NAMESPACE_OBJECT => {
                let is_hidden =
                    self.phase == Phase::Conditions && !self.dialect().conditions_see_namespace;
                if is_hidden { Ok(Value::Null) } else { activation.namespace_object() }
            }
            global::AUTHORIZER => self.authorizer(AccessCheck::default()),
            global::REQUEST_AUTHORIZER => {
                let AdmissionRequest { resource, subresource, namespace, name, .. } =
                    *activation.admission;
                self.authorizer(AccessCheck {
                    group: resource.group,
                    resource: resource.plural,
                    subresource,
                    namespace,
                    name,
                    ..AccessCheck::default()
                })
            }
            global::EXCEPTIONS => {
                let lists = [
                    ("allowedImages", Value::List(activation.allowed_images)),
                    ("allowedValues", Value::List(activation.allowed_values)),
                ];
                Ok(Value::Map(Map::of_fields(activation.arena, lists)))
            }
            global::SUBJECT => Ok(activation.subject()),
            global::SENT_OBJECT => Ok(activation.as_sent().object),
            global::SENT_OLD_OBJECT => Ok(activation.as_sent().old_object),
            global::RULE_NAME => {
                Ok(Value::String(activation.policy.rule_name(activation.controller).unwrap_or("")))
            }
            global::OBJECT_PATH => {
                let keys = activation.controller.map_or(&[][..], |it| it.template);
                let path = keys.iter().fold("/".to_owned(), |path, key| path + key + "/");
                Ok(Value::String(activation.arena.alloc_str(&path)))
            }
            global::ATTESTORS | global::ATTESTATIONS => self.handles(index),
            _ => Err(Error::new(format!("global {index} has no value"))),
        }
    }

    fn variable(&self, index: usize) -> Result<Value<'_>, Error> {
        self.variable_value(index)
    }

    fn make_room(&self) {
        self.activation.lookups.wait_for_permit();
    }

    fn held_bytes(&self) -> usize {
        self.activation.arena.allocated_bytes()
    }

    fn ask(&self, question: &Question<'_>) -> Result<Value<'_>, Error> {
        match question {
            Question::Image(image, call) => self.call_for_image(image, *call),
            _ => {
                Activation { enforcement: self.enforcement.get(), ..self.activation }.ask(question)
            }
        }
    }
}
