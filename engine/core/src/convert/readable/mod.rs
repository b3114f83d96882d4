//! Rules as CEL that a person would write.
//!
//! The translator leaves every coercion to run time. Here the schemas and the constants settle the
//! types, so that plain operators do. Where that drops a quirk of Kyverno's, a note says so. Where the
//! types stay open, the CEL ends in an error rather than in a pass.

mod check;
mod comparison;
mod conditions;
mod constant;
mod context;
mod functions;
mod images;
mod logic;
mod merge;
mod patch;
mod pattern;
mod projection;
mod query;
mod sequence;
mod sets;
mod shape;
mod value;

use std::rc::Rc;

use celgate_cel::Path;

pub(super) use self::check::Validation;
pub(super) use self::constant::Constants;
pub(super) use self::patch::{Mutation, MutationKind};
use self::query::Term;
pub(super) use self::shape::Shape;
use self::value::Value;
use crate::codegen::{Expr, FALSE, NULL, TRUE, literal, name};
use crate::formats::cluster_policy::selection::Selection;
use crate::formats::cluster_policy::syntax::{ContextEntry, RuleError};
use crate::policy::Controller;
use crate::request::Operation;
use crate::schema::SchemaIndex;

/// The variable for `object`, or on a delete `oldObject`.
pub(super) const RESOURCE: &str = "resource";

/// Converts the parts of one rule or exception.
pub(super) struct Converter<'a> {
    pub(super) schemas: &'a mut SchemaIndex,
    pub(super) constants: &'a Constants,
    /// `None` for an exception.
    pub(super) selection: Option<&'a Selection>,
    pub(super) operations: Vec<Operation>,
    pub(super) object_shape: Shape,
    /// The controller whose template the rule is spelt out for.
    pub(super) controller: Option<&'static Controller>,
    /// Whether `object` may be a controller that is shown as a Pod.
    pub(super) shows_pods: bool,
    pub(super) output: Output,
}

/// What a [`Converter`] gathers beside the expressions.
#[derive(Default)]
pub(super) struct Output {
    pub(super) variables: Vec<(String, Expr)>,
    /// The quirks that were dropped, a sentence each.
    pub(super) notes: Vec<String>,
    /// Whether the rule reads a controller itself, which a policy for Pods cannot see.
    pub(super) reads_controller: bool,
    locals: usize,
    /// How many times the CEL so far may end in an error because something is missing.
    fallible_reads: usize,
}

/// What names stand for at one place in a rule.
#[derive(Clone, Default)]
pub(super) struct Scope<'r> {
    names: Vec<(String, Binding<'r>)>,
    /// What a pattern applies to, if that is not the object.
    element: Option<Value>,
    depth: usize,
    pattern_value: Option<Value>,
    /// The predicate of an attestation, whose keys are variables.
    predicate: Option<Value>,
    /// Whether a missing key makes a condition false rather than an error.
    passes_over_errors: bool,
    /// Whether each true condition denies by itself.
    is_denial: bool,
    /// Whether a true condition allows, as in an exception, rather than denies.
    pub(super) allows: bool,
    path: Path,
}

#[derive(Clone)]
enum Binding<'r> {
    Element(Term),
    /// It is converted anew at each use, so that its loops get variables of their own.
    Entry(&'r ContextEntry, Rc<Scope<'r>>),
}

impl Scope<'_> {
    fn at(&self, path: &Path) -> Self {
        Scope { path: path.clone(), ..self.clone() }
    }

    fn refuse<T>(&self, reason: &str) -> Result<T, RuleError> {
        Err(RuleError::unsupported(&self.path, format!("cannot be converted: {reason}")))
    }
}

impl Output {
    pub(super) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        self.notes.extend((!self.notes.contains(&note)).then_some(note));
    }

    /// Declares a variable, under another name if `wanted` is taken, and gives a reference to it.
    pub(super) fn declare(&mut self, wanted: &str, value: Expr) -> Expr {
        let candidates =
            (1..).map(
                |number| if number == 1 { wanted.to_owned() } else { format!("{wanted}{number}") },
            );
        let is_usable =
            |name: &String| self.variables.iter().all(|(own, its)| own != name || *its == value);
        let chosen = candidates.into_iter().find(is_usable).unwrap_or_default();
        if self.variables.iter().all(|(own, _)| *own != chosen) {
            self.variables.push((chosen.clone(), value));
        }
        name(format!("variables.{chosen}"))
    }
}

impl Converter<'_> {
    /// A loop's variable. The number makes it unique, and is dropped again by `tidy`.
    fn local(&mut self, wanted: &str) -> String {
        self.output.locals += 1;
        format!("{wanted}#{}", self.output.locals)
    }

    /// `object` or `oldObject`, which is null under the operation `absent_in`.
    fn request_object(&self, global: &str, absent_in: &[Operation]) -> Value {
        let guard = match self.operations.iter().filter(|it| absent_in.contains(it)).count() {
            0 => TRUE,
            absent if absent == self.operations.len() => FALSE,
            _ => name(global).binary("!=", NULL),
        };
        Value { guard, ..Value::new(name(global), self.object_shape.clone()) }
    }

    fn object(&self) -> Value {
        self.request_object("object", &[Operation::Delete])
    }

    fn old_object(&self) -> Value {
        self.request_object("oldObject", &[Operation::Create, Operation::Connect])
    }

    /// The object, or on a delete the old one.
    fn subject(&mut self) -> Value {
        let Value { guard, .. } = self.object();
        let expr = match guard.then(name("object"), name("oldObject")) {
            Expr::Name(only) => name(only),
            either => self.output.declare(RESOURCE, either),
        };
        Value::new(expr, self.object_shape.clone())
    }

    /// CEL from `selection`, with the object in the place of `subject`.
    pub(super) fn with_subject(&mut self, test: Expr) -> Expr {
        if !test.reads("subject") {
            return test;
        }
        let subject = self.subject().expr;
        let metadata = |is_optional| subject.clone().select(literal("metadata"), is_optional);
        let test = test.replace(&name("subject"), &subject);
        if self.operations.contains(&Operation::Connect) {
            test
        } else {
            test.replace(&metadata(true), &metadata(false))
        }
    }

    /// The Pod, or the Pod template, within `object`.
    fn pod(&mut self, object: Value) -> Value {
        let keys = self.controller.map_or(&[][..], |controller| controller.template);
        keys.iter().fold(object, |value, key| value.field(self.schemas, literal(*key), true))
    }
}
