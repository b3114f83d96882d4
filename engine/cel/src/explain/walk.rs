//! The walk over the checked tree: names, fields, logic and literals.

use std::rc::Rc;

use bumpalo::Bump;

use super::Inquiry;
use super::origin::{Origin, Place, Traced};
use super::secrecy::Secrecy;
use super::steps::Steps;
use crate::run::{Frame, access, checked_key, present, truth, wrap};
use crate::tree::{Access, Expr, Key, Kind, Member, Mode};
use crate::{Budget, Error, Map, Program, Value, stack};

/// Bounds the walk's time and memory, since it does not stop where the evaluator does.
const MOST_NODES: usize = 1_000_000;

pub(super) struct Walk<'a> {
    inquiry: &'a Inquiry<'a>,
    pub(super) arena: &'a Bump,
    pub(super) budget: &'a Budget,
    pub(super) steps: Steps,
    variables: Vec<Option<Traced<'a>>>,
    subject: Option<Map<'a>>,
    nodes: usize,
}

/// The state of one program's walk.
pub(super) struct Context<'a> {
    pub(super) source: &'a str,
    pub(super) frame: Frame<'a>,
    pub(super) locals: Vec<Traced<'a>>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(inquiry: &'a Inquiry<'a>, arena: &'a Bump, budget: &'a Budget) -> Self {
        let subject = inquiry.scope.global(inquiry.subject).ok().and_then(Value::as_map);
        let variables = vec![None; inquiry.variables.len()];
        Walk {
            inquiry,
            arena,
            budget,
            steps: Steps::new(inquiry.with_steps),
            variables,
            subject,
            nodes: 0,
        }
    }

    pub(super) fn is_within_limits(&self) -> bool {
        self.nodes <= MOST_NODES && !self.budget.is_exhausted() && self.budget.check().is_ok()
    }

    /// Counts `nodes` against the limit, and says whether the walk may go on.
    pub(super) fn visit(&mut self, nodes: usize) -> bool {
        self.nodes = self.nodes.saturating_add(nodes);
        self.is_within_limits()
    }

    pub(super) fn program(&mut self, program: &'a Program) -> Traced<'a> {
        let frame = program.frame(self.inquiry.scope, self.arena, self.budget);
        let locals = vec![Traced::plain(Ok(Value::Null)); frame.locals.len()];
        self.expr(&mut Context { source: program.source(), frame, locals }, &program.tree)
    }

    /// Evaluates `expr` as a step of its own.
    pub(super) fn expr(&mut self, context: &mut Context<'a>, expr: &'a Expr) -> Traced<'a> {
        let step = match expr.kind {
            Kind::Constant { .. } | Kind::Global(_) | Kind::Bind { .. } => None,
            _ => self.steps.open(&context.source[expr.span.range()]),
        };
        let traced = self.quietly(context, expr);
        self.steps.close(step, &traced, self.arena);
        traced
    }

    /// Evaluates `expr` as part of a larger step, such as a chain of fields.
    fn quietly(&mut self, context: &mut Context<'a>, expr: &'a Expr) -> Traced<'a> {
        if !self.visit(1) {
            return cut_short();
        }
        let traced = stack::deeper(|| match &expr.kind {
            Kind::Constant { index, .. } => Traced::plain(Ok(context.frame.constants[*index])),
            Kind::Global(index) => Traced::plain(self.inquiry.scope.global(*index)),
            Kind::Variable(index) => self.variable(*index),
            Kind::Local(slot) => context.locals[*slot].clone(),
            Kind::Access(field) => self.access(context, field),
            Kind::Call(call) => self.call(context, call),
            Kind::Logic { decided_by, terms } => self.logic(context, *decided_by, terms),
            Kind::Conditional(operands) => self.conditional(context, operands),
            Kind::Fallback { operands, unwrap, eager } => {
                self.fallback(context, operands, *unwrap, *eager)
            }
            Kind::List(members) => {
                self.literal(context, members.iter().map(|member| (None, member)), false)
            }
            Kind::Map(entries) => {
                self.literal(context, entries.iter().map(|(key, member)| (Some(key), member)), true)
            }
            Kind::Loop(each) => self.each(context, each),
            Kind::Bind { slot, operands } => {
                context.locals[*slot] = self.expr(context, &operands[0]);
                self.expr(context, &operands[1])
            }
            Kind::Unresolved(message) => Traced::plain(Err(Error::new(message))),
        });
        self.rooted(traced)
    }

    /// The subject is known by its address, which also finds it as `request.object`.
    fn rooted(&self, traced: Traced<'a>) -> Traced<'a> {
        match (&traced.value, self.subject) {
            (&Ok(value @ Value::Map(map)), Some(subject))
                if std::ptr::eq(map.entries(), subject.entries()) =>
            {
                let root =
                    self.arena.alloc(Place { parent: None, found: Some((value, Secrecy::Open)) });
                Traced { origin: Origin::At(root), ..traced }
            }
            _ => traced,
        }
    }

    fn variable(&mut self, index: usize) -> Traced<'a> {
        let Some((_, program)) = self.inquiry.variables.get(index) else {
            return Traced::plain(self.inquiry.scope.variable(index));
        };
        let traced = self.variables[index].take().unwrap_or_else(|| self.program(program));
        self.variables[index].insert(traced).clone()
    }

    fn chained(&mut self, context: &mut Context<'a>, operand: &'a Expr) -> Traced<'a> {
        match operand.kind {
            Kind::Access(_) | Kind::Local(_) => self.quietly(context, operand),
            _ => self.expr(context, operand),
        }
    }

    fn access(&mut self, context: &mut Context<'a>, field: &'a Access) -> Traced<'a> {
        let mut container = self.chained(context, &field.operand);
        let key = match &field.key {
            Key::Field(name) => Traced::plain(Ok(Value::String(name))),
            Key::Computed(key) => self.expr(context, key),
        };
        let in_optional = matches!(container.value, Ok(Value::Optional(_)));
        let found = match (&container.value, &key.value) {
            (Err(error), _) => Err(error.clone()),
            (Ok(Value::Optional(None)), _) => Ok(None),
            (_, Err(_)) => return key,
            (&Ok(Value::Optional(Some(&value)) | value), Ok(key)) => {
                container.value = Ok(value);
                access(value, key, in_optional || field.mode != Mode::Required)
            }
        };
        let member = self.member(&container, &key, found.as_ref().ok().copied().flatten());
        let value = found.and_then(|found| wrap(found, field.mode, in_optional));
        // An error quotes the key and nothing of the container, unless it is the container's own.
        let secrecy = match (&value, &container.value) {
            (Ok(_), _) if field.mode == Mode::Test => Secrecy::Open,
            (Ok(_), _) => member.secrecy,
            (Err(_), Err(_)) => container.secrecy,
            (Err(_), Ok(_)) => key.secrecy,
        };
        Traced { value, origin: member.origin, secrecy }
    }

    /// The history of what `container` holds under `key`, given that `found` is that value.
    pub(super) fn member(
        &self,
        container: &Traced<'a>,
        key: &Traced<'a>,
        found: Option<&'a Value<'a>>,
    ) -> Traced<'a> {
        let [whole, name] =
            [container, key].map(|traced| *traced.value.as_ref().unwrap_or(&Value::Null));
        let secrecy = container.secrecy.of_member(whole, name);
        let origin = match &container.origin {
            Origin::Built(built)
                if let Some(member) =
                    position(whole, found).and_then(|at| built.members.get(at)) =>
            {
                let member = member.clone();
                let origin =
                    if member.origin.is_somewhere() { member.origin } else { key.origin.whole() };
                return Traced { origin, ..member };
            }
            // A key made from a Secret's data must not become part of a path.
            Origin::At(place)
                if key.secrecy == Secrecy::Open
                    && key.value.is_ok()
                    && is_itself(place, whole, found) =>
            {
                let found = found.map(|value| (*value, secrecy));
                Origin::At(self.arena.alloc(Place { parent: Some((place, name)), found }))
            }
            other => Origin::from([other.whole(), key.origin.whole()]),
        };
        Traced { value: Ok(found.copied().unwrap_or(Value::Null)), origin, secrecy }
    }

    fn logic(
        &mut self,
        context: &mut Context<'a>,
        decided_by: bool,
        terms: &'a [Expr],
    ) -> Traced<'a> {
        let mut votes = Votes::default();
        for term in terms {
            let (mark, was_decided) = (self.steps.mark(), !votes.deciding.is_empty());
            if !votes.count(self.expr(context, term), decided_by) && was_decided {
                self.steps.forget(mark);
            }
        }
        votes.result(decided_by, |others| others)
    }

    fn conditional(
        &mut self,
        context: &mut Context<'a>,
        [condition, then, otherwise]: &'a [Expr; 3],
    ) -> Traced<'a> {
        let condition = self.expr(context, condition);
        let branch = match truth(condition.value.clone()) {
            Ok(holds) => self.expr(context, if holds { then } else { otherwise }),
            Err(error) => return Traced { value: Err(error), ..condition },
        };
        let has_members =
            matches!(&branch.origin, Origin::Built(built) if !built.members.is_empty());
        if branch.origin.is_somewhere() || has_members {
            return branch;
        }
        Traced { origin: condition.origin, ..branch }
    }

    fn fallback(
        &mut self,
        context: &mut Context<'a>,
        [optional, fallback]: &'a [Expr; 2],
        unwrap: bool,
        eager: bool,
    ) -> Traced<'a> {
        let optional = self.chained(context, optional);
        let value = match optional.value {
            Err(_) => return optional,
            Ok(Value::Optional(None)) => {
                let fallback = self.expr(context, fallback);
                let origin = match (&fallback.value, &fallback.origin) {
                    (_, Origin::Nowhere) => optional.origin,
                    (Ok(Value::List(_) | Value::Map(_)), _) => fallback.origin,
                    _ => Origin::from([optional.origin, fallback.origin]),
                };
                return Traced { origin, ..fallback };
            }
            Ok(Value::Optional(Some(value))) if unwrap => *value,
            Ok(value) => value,
        };
        match eager.then(|| self.expr(context, fallback)) {
            Some(fallback) if fallback.value.is_err() => fallback,
            _ => Traced { value: Ok(value), ..optional },
        }
    }

    fn literal(
        &mut self,
        context: &mut Context<'a>,
        written: impl Iterator<Item = (Option<&'a Expr>, &'a Member)>,
        is_map: bool,
    ) -> Traced<'a> {
        let mut entries = Vec::new();
        for (key, member) in written {
            let key = key.map_or(Traced::plain(Ok(Value::Null)), |key| self.expr(context, key));
            if let Err(error) = key.value.clone().and_then(checked_key) {
                return Traced { value: Err(error), ..key };
            }
            let traced = self.expr(context, &member.value);
            match traced.value.clone().and_then(|value| present(value, member.optional)) {
                Ok(value) => {
                    entries.extend(value.map(|value| (key, Traced { value: Ok(value), ..traced })))
                }
                Err(error) => return Traced { value: Err(error), ..traced },
            }
        }
        let whole = Origin::from(
            entries.iter().flat_map(|(key, member)| [key.origin.whole(), member.origin.whole()]),
        );
        self.container(entries, is_map, whole)
    }

    /// A list of the entries' values, or a map of them.
    pub(super) fn container(
        &self,
        entries: Vec<(Traced<'a>, Traced<'a>)>,
        is_map: bool,
        whole: Origin<'a>,
    ) -> Traced<'a> {
        let value_of = |traced: &Traced<'a>| *traced.value.as_ref().unwrap_or(&Value::Null);
        if !is_map {
            let items = self
                .arena
                .alloc_slice_fill_iter(entries.iter().map(|(_, member)| value_of(member)));
            return Traced::built(
                Ok(Value::List(items)),
                entries.into_iter().map(|(_, member)| member).collect(),
                whole,
            );
        }
        // A map orders its own entries, so one that holds their numbers tells where each went.
        let numbered = entries
            .iter()
            .enumerate()
            .map(|(number, (key, _))| (value_of(key), Value::Uint(number as u64)));
        let numbered = Map::new(self.arena, &Vec::from_iter(numbered));
        let (pairs, members): (Vec<_>, Vec<_>) = (numbered.entries().iter())
            .filter_map(|(key, number)| match number {
                Value::Uint(number) => Some((*key, &entries.get(*number as usize)?.1)),
                _ => None,
            })
            .map(|(key, member)| ((key, value_of(member)), member.clone()))
            .unzip();
        let map = Ok(Value::Map(Map::new(self.arena, &pairs)));
        match entries.iter().all(|(key, _)| key.secrecy == Secrecy::Open) {
            true => Traced::built(map, members, whole),
            false => Traced { value: map, origin: whole, secrecy: Secrecy::Hidden },
        }
    }
}

/// The terms of `&&` or `||`, or the turns of `all` or `exists`, sorted by what they came to.
#[derive(Default)]
pub(super) struct Votes<'a> {
    deciding: Vec<Origin<'a>>,
    others: Vec<Origin<'a>>,
    errors: Vec<Traced<'a>>,
}

impl<'a> Votes<'a> {
    /// Counts one term, and says whether it decides.
    pub(super) fn count(&mut self, term: Traced<'a>, decided_by: bool) -> bool {
        let outcome = truth(term.value);
        match &outcome {
            Ok(value) if *value == decided_by => self.deciding.push(term.origin),
            Ok(_) => self.others.push(term.origin),
            Err(error) => self.errors.push(Traced { value: Err(error.clone()), ..term }),
        }
        outcome == Ok(decided_by)
    }

    /// If no term decides, all count; `undecided` may restate them.
    pub(super) fn result(
        mut self,
        decided_by: bool,
        undecided: impl FnOnce(Origin<'a>) -> Origin<'a>,
    ) -> Traced<'a> {
        let errors = Origin::from(self.errors.iter().map(|error| error.origin.clone()));
        if !self.deciding.is_empty() {
            let deciding = Origin::from(self.deciding);
            let origin = if errors.is_somewhere() {
                Origin::Refined(Rc::new([deciding, errors]))
            } else {
                deciding
            };
            Traced::truth(decided_by, origin)
        } else if self.errors.is_empty() {
            Traced::truth(!decided_by, undecided(Origin::from(self.others)))
        } else {
            Traced { origin: errors, ..self.errors.swap_remove(0) }
        }
    }
}

pub(super) fn cut_short<'a>() -> Traced<'a> {
    Traced::plain(Err(Error::new("the explanation stops here, at its limit")))
}

/// Which of the container's members `found` is.
fn position(container: Value<'_>, found: Option<&Value<'_>>) -> Option<usize> {
    let (start, size) = match container {
        Value::List(items) => (items.as_ptr().addr(), size_of::<Value<'_>>()),
        Value::Map(map) => (map.entries().as_ptr().addr(), size_of::<(Value<'_>, Value<'_>)>()),
        _ => return None,
    };
    Some(std::ptr::from_ref(found?).addr().checked_sub(start)? / size)
}

/// Whether `value` is what stands at `place`, rather than something computed from it. A default
/// for a missing field counts as that field, as long as nothing is found inside it.
fn is_itself(place: &Place<'_>, value: Value<'_>, found_inside: Option<&Value<'_>>) -> bool {
    match (place.found, value) {
        (None, _) => found_inside.is_none(),
        (Some((Value::List(own), _)), Value::List(items)) => std::ptr::eq(own, items),
        (Some((Value::Map(own), _)), Value::Map(map)) => std::ptr::eq(own.entries(), map.entries()),
        (Some((Value::Null, _)), Value::Null) => true,
        _ => false,
    }
}
