//! The values behind a policy's names, for one group of its expressions.

use std::cell::OnceCell;

use celgate_cel::{
    AccessCheck, Arena, Budget, Error, Explanation, Inquiry, Map, Program, Question, Scope, Value,
};

use super::matching::NAME_LABEL;
use super::outside::Outside;
use super::questions::Asker;
use crate::document::at;
use crate::model::{Format, Policy, Target, global};
use crate::request::Admission;

/// The groups of expressions. Each has a budget of its own, and Kubernetes shows them different
/// things.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Conditions,
    Validations,
    Annotations,
}

/// One policy on one request, with one parameter.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a, 'r> {
    pub(super) policy: &'a Policy,
    pub(super) admission: &'a Admission<'r>,
    pub(super) outside: &'a Outside<'r>,
    pub(super) arena: &'a Arena,
    /// As the policy sees them, which for a controller is as Pods.
    pub(super) object: Value<'a>,
    pub(super) old_object: Value<'a>,
    pub(super) params: Value<'a>,
    pub(super) allowed_images: &'a [Value<'a>],
    pub(super) allowed_values: &'a [Value<'a>],
}

pub(super) struct Activation<'a, 'r> {
    pub(super) trial: Trial<'a, 'r>,
    pub(super) budget: Budget,
    phase: Phase,
    variables: Vec<OnceCell<Result<Value<'a>, Error>>>,
    request: OnceCell<Value<'a>>,
}

impl<'a> Trial<'a, '_> {
    /// The AdmissionRequest, without the empty strings that Kubernetes leaves out.
    pub(super) fn request(&self, with_objects: bool) -> Value<'a> {
        let entries = self.admission.request.as_map().unwrap_or_default().entries();
        let mut entries =
            Vec::from_iter(entries.iter().copied().filter(|(_, value)| value.as_str() != Some("")));
        let objects = [("object", self.object), ("oldObject", self.old_object)];
        entries.extend(objects.map(|(key, object)| {
            (Value::String(key), if with_objects { object } else { Value::Null })
        }));
        Value::Map(Map::new(self.arena, &entries))
    }

    /// The object that fields are reported in: the new one, or on a delete the old.
    pub(super) fn subject(&self) -> Value<'a> {
        if matches!(self.object, Value::Null) { self.old_object } else { self.object }
    }

    /// For an update, the same trial of the object as it was.
    pub(super) fn before(self) -> Result<Option<Self>, Error> {
        let is_update =
            self.object.as_map().is_some() && self.old_object.known()?.as_map().is_some();
        Ok(is_update.then_some(Trial { object: self.old_object, ..self }))
    }
}

impl<'a, 'r> Activation<'a, 'r> {
    pub(super) fn new(trial: Trial<'a, 'r>, phase: Phase) -> Self {
        Activation {
            trial,
            budget: Budget::new(if phase == Phase::Conditions { 2_500_000 } else { 10_000_000 }),
            phase,
            variables: trial.policy.expressions.variables.iter().map(|_| OnceCell::new()).collect(),
            request: OnceCell::new(),
        }
    }

    pub(super) fn run(&'a self, program: &'a Program) -> Result<Value<'a>, Error> {
        // A variable's value must outlive the call that computes it, and so must its scope.
        let scope: &'a &'a Self = self.trial.arena.alloc(self);
        program.run(scope, self.trial.arena, &self.budget)
    }

    pub(super) fn test(&'a self, program: &'a Program) -> Result<bool, Error> {
        match self.run(program)?.known()? {
            Value::Bool(holds) => Ok(holds),
            other => Err(Error::new(format!("expected a bool, got {}", other.type_name()))),
        }
    }

    /// The fields that it finds are those of the object, or on a delete of the old one.
    pub(super) fn explain(&'a self, program: &Program, with_steps: bool) -> Explanation {
        let subject = if matches!(self.trial.object, Value::Null) {
            global::OLD_OBJECT
        } else {
            global::OBJECT
        };
        let variables = &self.trial.policy.expressions.variables;
        self.trial
            .outside
            .replay(|| program.explain(&Inquiry { scope: &self, variables, subject, with_steps }))
    }

    fn is_of(&self, format: Format) -> bool {
        self.trial.policy.format == format
    }

    fn present(&self, object: Value<'a>) -> Value<'a> {
        match object {
            Value::Null if self.is_of(Format::Kyverno) => Value::Map(Map::default()),
            _ => object,
        }
    }

    fn namespace_object(&self) -> Result<Value<'a>, Error> {
        let Trial { admission, outside, arena, .. } = self.trial;
        if !admission.is_namespaced()
            || self.phase == Phase::Conditions && self.is_of(Format::Kubernetes)
        {
            return Ok(Value::Null);
        }
        let map = |key, value| Value::Map(Map::of_fields(arena, [(key, value)]));
        Ok(match outside.namespace(admission.namespace, self.is_of(Format::Kyverno))? {
            Some(namespace) => namespace,
            None if self.is_of(Format::Kyverno) => Value::Null,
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

    fn authorizer(&self, check: AccessCheck<'a>) -> Result<Value<'a>, Error> {
        if self.phase == Phase::Annotations && self.is_of(Format::Kubernetes) {
            return Err(Error::new("no such attribute(s): authorizer"));
        }
        Ok(check.into_value(self.trial.arena))
    }
}

impl<'a> Scope for &'a Activation<'a, '_> {
    fn global(&self, index: usize) -> Result<Value<'_>, Error> {
        let trial = &self.trial;
        match index {
            global::OBJECT => Ok(self.present(trial.object)),
            global::OLD_OBJECT => Ok(self.present(trial.old_object)),
            global::REQUEST => {
                Ok(*self.request.get_or_init(|| trial.request(!self.is_of(Format::Kubernetes))))
            }
            global::PARAMS => Ok(trial.params),
            global::NAMESPACE_OBJECT => self.namespace_object(),
            global::AUTHORIZER => self.authorizer(AccessCheck::default()),
            global::REQUEST_AUTHORIZER => {
                let Admission { resource, subresource, namespace, name, .. } = *trial.admission;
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
                    ("allowedImages", Value::List(trial.allowed_images)),
                    ("allowedValues", Value::List(trial.allowed_values)),
                ];
                Ok(Value::Map(Map::of_fields(trial.arena, lists)))
            }
            _ => Err(Error::new(format!("global {index} has no value"))),
        }
    }

    fn variable(&self, index: usize) -> Result<Value<'_>, Error> {
        let (name, program) = &self.trial.policy.expressions.variables[index];
        let compute = || {
            self.run(program).map_err(|error| match error.is_unknown() {
                true => error,
                false => {
                    Error::new(format!("composited variable {name:?} fails to evaluate: {error}"))
                }
            })
        };
        self.variables[index].get_or_init(compute).clone()
    }

    fn make_room(&self) {
        self.trial.outside.wait_for_turn();
    }

    fn ask(&self, question: &Question<'_>) -> Result<Value<'_>, Error> {
        if let Question::Foreign { name, arguments } = question {
            return self.trial.call_plugin(name, arguments);
        }
        let Trial { policy, admission, outside, .. } = self.trial;
        let namespace = match &policy.target {
            Target::Requests { namespace: Some(own), .. } if !own.is_empty() => own,
            _ => admission.namespace,
        };
        outside
            .answer(question, &Asker { user_info: at(admission.request, &["userInfo"]), namespace })
    }
}
