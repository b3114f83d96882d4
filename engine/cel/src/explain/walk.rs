//! The walk over the checked tree: names, logic and conditions.

use bumpalo::Bump;

use super::ExplainOptions;
use super::origin::{Location, Origin, Traced};
use super::steps::Steps;
use super::terms::TermResults;
use crate::library::cluster_policy::OR_ELSE;
use crate::run::{Frame, truth};
use crate::secrecy::Secrecy;
use crate::tree::{Expr, Kind};
use crate::{Budget, Error, Program, Value, stack};

/// Bounds the walk's time and memory, since it does not stop where the evaluator does.
const MAX_NODES: usize = 1_000_000;
/// An estimate of what a node's origin takes outside the arena.
const BYTES_PER_NODE: usize = 64;

pub(super) struct Walk<'a> {
    pub(super) options: &'a ExplainOptions<'a>,
    pub(super) arena: &'a Bump,
    pub(super) budget: &'a Budget,
    pub(super) steps: Steps,
    variables: Vec<Option<Traced<'a>>>,
    /// The location of the subject, if that is a map.
    pub(super) root: Option<&'a Location<'a>>,
    nodes: usize,
    pub(super) unknown: Option<Error>,
    /// Whether it has looked up other objects.
    pub(super) has_looked_up: bool,
}

/// The state of one program's walk.
pub(super) struct Context<'a> {
    program: &'a Program,
    pub(super) frame: Frame<'a>,
    pub(super) locals: Vec<Traced<'a>>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        options: &'a ExplainOptions<'a>,
        arena: &'a Bump,
        budget: &'a Budget,
    ) -> Self {
        let subject = options.scope.global(options.subject).ok().filter(|it| it.as_map().is_some());
        let root = subject
            .map(|it| &*arena.alloc(Location { parent: None, found: Some((it, Secrecy::Open)) }));
        budget.hold(options.scope.held_bytes());
        let variables = vec![None; options.variables.len()];
        Walk {
            options,
            arena,
            budget,
            steps: Steps::default(),
            variables,
            root,
            nodes: 0,
            unknown: None,
            has_looked_up: false,
        }
    }

    pub(super) fn is_within_limits(&self) -> bool {
        self.nodes <= MAX_NODES && !self.budget.is_exhausted() && self.budget.check().is_ok()
    }

    /// Counts `nodes` against the limit, and says whether the walk may go on.
    #[inline]
    pub(super) fn visit(&mut self, nodes: usize) -> bool {
        self.nodes = self.nodes.saturating_add(nodes);
        self.is_within_limits() && self.allocate(nodes * BYTES_PER_NODE)
    }

    /// Counts memory outside the arena against the evaluation's limit, and says whether it fits.
    pub(super) fn allocate(&self, bytes: usize) -> bool {
        self.budget.hold(bytes);
        self.budget.check_memory(self.arena.allocated_bytes(), self.options.scope).is_ok()
    }

    pub(super) fn program(&mut self, program: &'a Program) -> Traced<'a> {
        let frame = program.frame(self.options.scope, self.arena, self.budget);
        let locals = vec![Traced::plain(Ok(Value::Null)); frame.locals.len()];
        self.expr(&mut Context { program, frame, locals }, &program.tree)
    }

    /// Evaluates `expr` as a step of its own.
    pub(super) fn expr(&mut self, context: &mut Context<'a>, expr: &'a Expr) -> Traced<'a> {
        if !self.options.with_steps {
            return self.expr_without_step(context, expr);
        }
        let source = context.program.source();
        let text = match (context.program.source_map(), &expr.kind) {
            (Some(map), _) if map.mappings.is_some() => map.text_at(source, expr.span.range()),
            (_, Kind::Constant { .. } | Kind::Global(_) | Kind::Bind { .. }) => None,
            _ => Some(&source[expr.span.range()]),
        };
        let step = text.and_then(|text| self.steps.open(text));
        let traced = self.expr_without_step(context, expr);
        self.steps.close(step, &traced);
        traced
    }

    /// Evaluates `expr` as part of a larger step, such as a chain of fields.
    fn expr_without_step(&mut self, context: &mut Context<'a>, expr: &'a Expr) -> Traced<'a> {
        if !self.visit(1) {
            return limit_error();
        }
        let traced = stack::deeper(|| match &expr.kind {
            Kind::Constant { index, .. } => Traced::plain(Ok(context.frame.constants[*index])),
            Kind::Global(index) => Traced::plain(self.options.scope.global(*index)),
            Kind::Variable(index) => self.variable(*index),
            Kind::Local(slot) => context.locals[*slot].clone(),
            Kind::Access(field) => self.access(context, field).0,
            Kind::Call(call) if call.callee.name == OR_ELSE => {
                self.or_else(context, &call.arguments)
            }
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
        if let Err(error) = &traced.value
            && error.is_unknown()
        {
            self.unknown.get_or_insert_with(|| error.clone());
        }
        self.rooted(traced)
    }

    /// The subject is known by its address, which also finds it as `request.object`.
    #[inline(always)]
    pub(super) fn rooted(&self, mut traced: Traced<'a>) -> Traced<'a> {
        if let (Ok(Value::Map(map)), Some(root)) = (&traced.value, self.root)
            && let Some((Value::Map(subject), _)) = root.found
            && std::ptr::eq(map.entries(), subject.entries())
        {
            traced.origin = Origin::At(root);
        }
        traced
    }

    fn variable(&mut self, index: usize) -> Traced<'a> {
        let Some((_, program)) = self.options.variables.get(index) else {
            return Traced::plain(self.options.scope.variable(index));
        };
        let traced = self.variables[index].take().unwrap_or_else(|| self.program(program));
        self.variables[index].insert(traced).clone()
    }

    pub(super) fn chained(&mut self, context: &mut Context<'a>, operand: &'a Expr) -> Traced<'a> {
        match operand.kind {
            Kind::Access(_) | Kind::Local(_) => self.expr_without_step(context, operand),
            _ => self.expr(context, operand),
        }
    }

    fn logic(
        &mut self,
        context: &mut Context<'a>,
        decided_by: bool,
        terms: &'a [Expr],
    ) -> Traced<'a> {
        let mut results = TermResults::default();
        for term in terms {
            let mark = self.steps.mark();
            let was_decided = results.is_decided();
            if !results.count(self.expr(context, term), decided_by) && was_decided {
                self.steps.forget(mark);
            }
        }
        results.result(decided_by, |others| others)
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

    fn or_else(&mut self, context: &mut Context<'a>, operands: &'a [Expr]) -> Traced<'a> {
        let first = self.expr(context, &operands[0]);
        if !first.value.as_ref().is_err_and(Error::is_catchable) {
            return first;
        }
        let second = self.expr(context, &operands[1]);
        if second.origin.is_somewhere() {
            second
        } else {
            Traced { origin: first.origin, ..second }
        }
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
}

fn limit_error<'a>() -> Traced<'a> {
    Traced::plain(Err(Error::new("the explanation stops here, at its limit")))
}
