//! An abstract interpreter for CEL. It evaluates an expression for one [`RequestShape`], with
//! schema paths in place of real values.
//!
//! `object` evaluates to the root of the kind's schema, and `.spec` steps to a child of that root.
//! A comprehension's body runs once, with its variable standing for every item. Where a condition
//! is constant only its branch runs; otherwise both run and their values are joined. Whatever the
//! interpreter does not model is an unknown value, which causes no finding.
//!
//! Findings go to the [`AccessLog`]. Reading an optional field logs the fact that the read needs,
//! such as "`spec` has `os`". Evaluating `has(object.spec.os)` gives a bool that implies this fact,
//! and the `&&`, `||` or `?:` around both then removes the entry.

mod access;
mod calls;
mod collections;
mod compare;
mod strings;

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use celgate_cel::Value;
use celgate_cel::internal::view::{Form, Term};

use super::abstract_value::{AbstractValue, Candidate, Facts, FieldRef, Optionality, Origin};
use super::access_log::{AccessLog, Event, LogEntry, SourceExpression, SourceSpan};
use super::request_shape::RequestShape;
use super::resources::NameType;
use super::{Linter, RawFinding};
use crate::policy::{AbsentObject, Params, Policy, global};
use crate::schema::{Endpoint, NodeId};

/// A policy variable's value, and the entries that evaluating it logged.
struct EvaluatedVariable<'p> {
    value: AbstractValue<'p>,
    entries: Vec<Rc<LogEntry<'p>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Logic {
    And,
    Or,
}

pub(super) struct Interpreter<'w, 'e, 'p> {
    linter: &'w mut Linter<'e>,
    shape: &'w RequestShape<'p>,
    policy: &'p Policy,
    variables: &'p [SourceExpression<'p>],
    evaluated_variables: Vec<Option<Rc<EvaluatedVariable<'p>>>>,
    /// The variables of comprehensions and of `cel.bind`, by slot.
    locals: Vec<AbstractValue<'p>>,
    /// The expression that is being evaluated.
    current: Option<&'p SourceExpression<'p>>,
    /// The work that this policy may still take. At zero, every term evaluates to an unknown value.
    budget: &'w mut usize,
    pub(super) log: AccessLog<'p>,
    /// Whether a constant of the shape, such as the kind, went to a function that the interpreter
    /// cannot compute. A branch that was evaluated may then be dead for this shape.
    pub(super) has_undecided_branch: bool,
    /// The fields that went to `type()`, and so may have been told apart by their type.
    type_tested: HashSet<FieldRef>,
    /// Each string that a field was compared with for equality.
    pub(super) compared: Vec<(FieldRef, &'p str)>,
}

impl<'w, 'e, 'p> Interpreter<'w, 'e, 'p> {
    pub(super) fn new(
        linter: &'w mut Linter<'e>,
        shape: &'w RequestShape<'p>,
        policy: &'p Policy,
        variables: &'p [SourceExpression<'p>],
        budget: &'w mut usize,
    ) -> Self {
        Interpreter {
            linter,
            shape,
            policy,
            variables,
            evaluated_variables: vec![None; variables.len()],
            locals: Vec::new(),
            current: None,
            budget,
            log: AccessLog::default(),
            has_undecided_branch: false,
            type_tested: HashSet::new(),
            compared: Vec::new(),
        }
    }

    pub(super) fn eval_expression(
        &mut self,
        expression: &'p SourceExpression<'p>,
    ) -> AbstractValue<'p> {
        let outer_expression = self.current.replace(expression);
        let outer_locals = std::mem::take(&mut self.locals);
        let value = self.eval(Term::of(expression.program));
        self.current = outer_expression;
        self.locals = outer_locals;
        value
    }

    /// Evaluates match conditions. They combine like `&&`: a false one overrides errors in the
    /// others.
    pub(super) fn eval_conditions(
        &mut self,
        expressions: &'p [SourceExpression<'p>],
    ) -> AbstractValue<'p> {
        self.eval_logic(Logic::And, expressions.iter(), Interpreter::eval_expression)
    }

    fn eval(&mut self, term: Term<'p>) -> AbstractValue<'p> {
        if *self.budget == 0 {
            return AbstractValue::unknown();
        }
        let value = term.visit(|form| match form {
            Form::Constant(value) => AbstractValue::constant(value),
            Form::Global(index) => self.eval_global(index),
            Form::Variable(index) => self.eval_variable(index),
            Form::Local(slot) => {
                self.locals.get(slot).cloned().unwrap_or_else(AbstractValue::unknown)
            }
            Form::Access(access) => self.eval_access(term, &access),
            Form::Call(name, arguments) => self.eval_call(term, name, &arguments),
            Form::Logic(is_or, terms) => {
                let operator = if is_or { Logic::Or } else { Logic::And };
                self.eval_logic(operator, terms.into_iter(), Interpreter::eval)
            }
            Form::Conditional(operands) => self.eval_conditional(operands),
            Form::Fallback(unwrap, operands) => self.eval_fallback(unwrap, operands),
            Form::List(members) => self.eval_list(&members),
            Form::Map(entries) => self.eval_map(&entries),
            Form::Loop(comprehension) => self.eval_comprehension(&comprehension),
            Form::Bind(slot, [value, body]) => {
                let value = self.eval(value);
                self.set_local(slot, value);
                self.eval(body)
            }
            Form::Unresolved => AbstractValue::unknown(),
        });
        self.spend(value.cost());
        value
    }

    fn eval_global(&mut self, index: usize) -> AbstractValue<'p> {
        let (origin, root) = match (index, &self.policy.params) {
            (global::OBJECT, _) => (Origin::Object, self.shape.object),
            (global::SUBJECT, _) if self.shape.has_object(Origin::Object) => {
                (Origin::Object, self.shape.object)
            }
            (global::OLD_OBJECT | global::SUBJECT, _) => (Origin::OldObject, self.shape.object),
            (global::REQUEST, _) => (Origin::Request, Some(self.linter.schemas.request_root())),
            (global::NAMESPACE_OBJECT, _) => (Origin::Namespace, self.linter.namespace_root()),
            (global::PARAMS, Params::Inline(params)) => {
                return Candidate::Parameter(params.value()).into();
            }
            (global::PARAMS, Params::OfKind { api_version, kind }) => {
                let served = self.linter.find_one(api_version, kind, NameType::Kind).ok().flatten();
                (
                    Origin::Other,
                    served.map(|served| self.linter.schemas.object_root(&served, Endpoint::MAIN)),
                )
            }
            _ => (Origin::Other, None),
        };
        match root {
            _ if !self.shape.has_object(origin) => Candidate::AbsentObject(origin).into(),
            Some(node) => Candidate::Field(FieldRef { origin, node }).into(),
            None => AbstractValue::unknown(),
        }
    }

    /// Evaluates a policy variable once, but logs its entries at each use, because each use may
    /// have its own guards.
    fn eval_variable(&mut self, index: usize) -> AbstractValue<'p> {
        let Some(expression) = self.variables.get(index) else { return AbstractValue::unknown() };
        let evaluated = self.evaluated_variables[index].clone().unwrap_or_else(|| {
            let mark = self.log.mark();
            let value = self.eval_expression(expression);
            Rc::new(EvaluatedVariable { value, entries: self.log.take_since(mark) })
        });
        self.spend(evaluated.entries.len());
        self.log.entries.extend_from_slice(&evaluated.entries);
        self.evaluated_variables[index].insert(evaluated).value.clone()
    }

    /// Evaluates a chain of `&&` or of `||`. In CEL, a term that decides the result overrides
    /// errors on either side of it, so each term guards all the others.
    fn eval_logic<T>(
        &mut self,
        operator: Logic,
        mut terms: impl Iterator<Item = T>,
        eval_term: fn(&mut Self, T) -> AbstractValue<'p>,
    ) -> AbstractValue<'p> {
        // One true term decides an `||`, and one false term an `&&`.
        let decided_by = operator == Logic::Or;
        let mark = self.log.mark();
        let mut has_unknown_term = false;
        // The facts that hold if no term decides the result, and those that hold if any term does.
        let mut if_undecided = Facts::new();
        let mut if_decided: Option<Facts<'p>> = None;
        while let Some(term) = terms.next() {
            let term_mark = self.log.mark();
            let mut value = eval_term(self, term);
            match self.as_bool(&value) {
                Some(truth) if truth == decided_by => {
                    // This term always decides, so nothing that the earlier terms logged matters.
                    self.log.entries.drain(mark..term_mark);
                    // It may still fail on an absent field, unless another term guards that.
                    let end = self.log.mark();
                    let is_unguarded =
                        |it: &Rc<LogEntry<'_>>| matches!(it.event, Event::Unguarded { .. });
                    if self.log.entries[mark..].iter().any(is_unguarded) {
                        for later in terms {
                            let mut later = eval_term(self, later);
                            if_undecided.append(&mut later.implies[usize::from(!decided_by)]);
                        }
                        self.log.entries.truncate(end);
                        self.apply_guard(mark, &if_undecided);
                    }
                    return AbstractValue::from_bool(Some(decided_by));
                }
                Some(_) => {}
                None => {
                    let implied = &value.implies[usize::from(decided_by)];
                    if_decided =
                        Some(if_decided.map_or(implied.clone(), |so_far| &so_far & implied));
                    has_unknown_term = true;
                }
            }
            if_undecided.append(&mut value.implies[usize::from(!decided_by)]);
        }
        self.apply_guard(mark, &if_undecided);
        let mut value = AbstractValue::from_bool((!has_unknown_term).then_some(!decided_by));
        value.implies[usize::from(decided_by)] = if_decided.unwrap_or_default();
        value.implies[usize::from(!decided_by)] = if_undecided;
        value
    }

    fn eval_conditional(
        &mut self,
        [condition, then, otherwise]: [Term<'p>; 3],
    ) -> AbstractValue<'p> {
        let condition = self.eval(condition);
        let mut branches = Vec::new();
        for (taken, branch) in [(true, then), (false, otherwise)] {
            if self.as_bool(&condition) != Some(!taken) {
                let mark = self.log.mark();
                let facts = &condition.implies[usize::from(taken)];
                let mut value = self.eval(branch);
                self.apply_guard(mark, facts);
                value.facts.extend(facts);
                value.implies.iter_mut().for_each(|implied| implied.extend(facts));
                branches.push((taken, value));
            }
        }
        if branches.len() == 1 {
            return branches.swap_remove(0).1;
        }
        let mut value = AbstractValue::any_of(branches.iter().map(|(_, branch)| branch.clone()));
        // A result implies the facts that are common to all branches which can give that result.
        for result in [false, true] {
            let possible =
                branches.iter().filter(|(_, branch)| self.as_bool(branch) != Some(!result));
            let implied = possible.map(|(_, branch)| branch.implies[usize::from(result)].clone());
            value.implies[usize::from(result)] =
                implied.reduce(|left, right| &left & &right).unwrap_or_default();
        }
        // In `has(x.list) ? x.list : []`, the value when the field is absent is the second branch.
        let branch_if_absent = branches.iter().find(|(taken, _)| {
            matches!(condition.value_if_absent, Some(Value::Bool(absent)) if absent == *taken)
        });
        let value_if_absent = branch_if_absent.and_then(|(_, branch)| self.as_constant(branch));
        value.derived_from(&condition, value_if_absent)
    }

    /// Evaluates `a.orValue(b)` if `unwrap` is true, and `a.or(b)` otherwise.
    fn eval_fallback(
        &mut self,
        unwrap: bool,
        [optional, fallback]: [Term<'p>; 2],
    ) -> AbstractValue<'p> {
        let mut value = self.eval(optional);
        let fallback = self.eval(fallback);
        if value.optionality != Optionality::MaybeEmpty {
            let optionality = if unwrap { Optionality::NotOptional } else { value.optionality };
            return value.with_optionality(optionality);
        }
        value.join(&fallback);
        let optionality = if unwrap { Optionality::NotOptional } else { fallback.optionality };
        value.derived_from(&fallback, self.as_constant(&fallback)).with_optionality(optionality)
    }

    /// The concrete value, if it is the same for every request of this shape.
    fn as_constant(&self, value: &AbstractValue<'p>) -> Option<Value<'p>> {
        match value.candidates[..] {
            _ if value.optionality != Optionality::NotOptional => None,
            [Candidate::Constant(constant)] => Some(constant),
            [Candidate::Field(field_ref)] => {
                self.shape.constants.get(&field_ref).copied().map(Value::String)
            }
            [Candidate::AbsentObject(Origin::Object | Origin::OldObject)]
                if self.policy.dialect.absent_object == AbsentObject::EmptyMap =>
            {
                Some(Value::Map(celgate_cel::Map::default()))
            }
            [Candidate::AbsentObject(_)] => Some(Value::Null),
            _ => None,
        }
    }

    pub(super) fn as_bool(&self, value: &AbstractValue<'p>) -> Option<bool> {
        match self.as_constant(value)? {
            Value::Bool(truth) => Some(truth),
            _ => None,
        }
    }

    fn set_local(&mut self, slot: usize, value: AbstractValue<'p>) {
        self.locals.resize_with(slot, AbstractValue::unknown);
        self.locals.push(value);
    }

    fn apply_guard(&mut self, mark: usize, facts: &Facts<'p>) {
        self.spend((self.log.mark() - mark) / 8);
        self.log.apply_guard(mark, facts);
    }

    /// Takes `work` from the budget.
    fn spend(&mut self, work: usize) {
        *self.budget = self.budget.saturating_sub(work);
    }

    fn record(&mut self, span: &Range<usize>, event: Event<'p>) {
        self.spend(8);
        if let Some(expression) = self.current.filter(|_| *self.budget > 0) {
            let span = SourceSpan { expression, range: span.clone() };
            self.log.entries.push(Rc::new(LogEntry { span, event }));
        }
    }

    /// Logs a tentative finding. `None` says that the code is right for this shape, which refutes
    /// the finding for all other shapes too.
    fn record_tentative(
        &mut self,
        span: &Range<usize>,
        subject: &'p str,
        finding: Option<RawFinding>,
    ) {
        self.record(span, finding.map_or(Event::Refuted(subject), Event::Tentative));
    }

    /// Names a field for a message, such as "`spec.os` in Pod".
    fn describe(&self, node: NodeId) -> String {
        let schemas = &self.linter.schemas;
        match (schemas.path(node), &schemas[schemas.root(node)].name) {
            (path, kind) if path.is_empty() => kind.clone(),
            (path, kind) => format!("`{path}` in {kind}"),
        }
    }
}
