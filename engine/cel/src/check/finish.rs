//! The second pass: final types, the checks on literals, and constant folding.

use super::Checker;
use crate::library::{ArgumentError, ArgumentSyntax, Arguments, Cost, Folding};
use crate::run::{Frame, invoke};
use crate::tree::{Call, Expr, Key, Kind, Member};
use crate::{Budget, CompileError, Error, Map, Strictness, Type, Value, stack};

impl<'p> Checker<'_, 'p> {
    /// `in_format` is set inside a call of `format`, whose list may mix types.
    pub(super) fn finish(&mut self, expr: &mut Expr, in_format: bool) -> Result<(), CompileError> {
        expr.ty = self.inference.finish(&expr.ty);
        let in_format =
            in_format || matches!(&expr.kind, Kind::Call(call) if call.callee.name == "format");
        // A function looks at its arguments as they were written, before they are folded.
        let written = match &expr.kind {
            Kind::Call(call) if call.prepare.is_some() => {
                call.arguments.iter().map(|argument| self.as_written(argument)).collect()
            }
            _ => Vec::new(),
        };
        for child in expr.children_mut() {
            stack::deeper(|| self.finish(child, in_format))?;
        }
        self.require_usable_key(&expr.kind)?;
        let is_struct = matches!(expr.ty, Type::Object(..) | Type::OpenObject(_));
        if !in_format && !is_struct && self.env.strictness == Strictness::Kubernetes {
            self.require_one_type(&expr.kind)?;
        }
        let folded = match &mut expr.kind {
            Kind::List(members) => self.fold_list(members),
            Kind::Map(entries) => self.fold_map(entries),
            Kind::Call(call) => {
                self.prepare(call, &written)?;
                self.fold_call(call)
                    .map_err(|error| CompileError::new(expr.span, error.to_string()))?
            }
            _ => None,
        };
        if let Some((value, cost)) = folded {
            expr.kind = self.constant(value, cost);
        }
        Ok(())
    }

    fn require_one_type(&self, kind: &Kind) -> Result<(), CompileError> {
        fn typed(member: &Member) -> (&Expr, &Type) {
            match &member.value.ty {
                Type::Optional(inner) if member.optional => (&member.value, inner),
                ty => (&member.value, ty),
            }
        }
        let groups: Vec<Vec<(&Expr, &Type)>> = match kind {
            Kind::List(members) => vec![members.iter().map(typed).collect()],
            Kind::Map(entries) => vec![
                entries.iter().map(|(key, _)| (key, &key.ty)).collect(),
                entries.iter().map(|(_, member)| typed(member)).collect(),
            ],
            _ => Vec::new(),
        };
        for group in groups {
            let differs = |(member, ty): &&(&Expr, &Type)| {
                *ty != group[0].1
                    || (**ty == Type::Meta
                        && self.in_full(member, ty) != self.in_full(group[0].0, ty))
            };
            if let Some(odd) = group.iter().find(differs) {
                let [expected, found] =
                    [group[0], *odd].map(|(member, ty)| self.in_full(member, ty));
                let (odd, message) =
                    (odd.0, format!("expected type '{expected}' but found '{found}'"));
                let help =
                    "the members of a literal need one type: wrap each in `dyn(…)` to mix them";
                return Err(CompileError::new(odd.span, message).with_help(Some(help.to_owned())));
            }
        }
        Ok(())
    }

    /// Among a literal's members, `int` and `string` have different types.
    fn in_full(&self, member: &Expr, ty: &Type) -> String {
        match (&member.kind, self.free_constant(member)) {
            (_, Some(Value::Type(name))) if *ty == Type::Meta => format!("type({name})"),
            (Kind::Call(call), _)
                if call.callee.name == "type"
                    && let [of] = &call.arguments[..] =>
            {
                format!("type({})", of.ty)
            }
            _ => ty.to_string(),
        }
    }

    fn require_usable_key(&self, kind: &Kind) -> Result<(), CompileError> {
        let Kind::Access(access) = kind else { return Ok(()) };
        let Key::Computed(key) = &access.key else { return Ok(()) };
        match self.free_constant(key).filter(|_| self.env.strictness == Strictness::Kubernetes) {
            None => Ok(()),
            Some(key) if key.is_primitive() => Ok(()),
            Some(other) => Err(CompileError::new(
                key.span,
                format!("a {} cannot be a key or an index", other.type_name()),
            )),
        }
    }

    /// The value, if Kubernetes too holds it as a constant.
    fn free_constant(&self, expr: &Expr) -> Option<Value<'p>> {
        match expr.kind {
            Kind::Constant { index, cost: 0 } => Some(self.constants[index]),
            _ => None,
        }
    }

    fn plain_member(&self, member: &Member) -> Option<Value<'p>> {
        self.free_constant(&member.value).filter(|_| !member.optional)
    }

    fn fold_list(&self, members: &[Member]) -> Option<(Value<'p>, u64)> {
        let items: Vec<_> = members.iter().map(|m| self.plain_member(m)).collect::<Option<_>>()?;
        Some((Value::List(self.arena.alloc_slice_copy(&items)), 0))
    }

    fn fold_map(&self, entries: &[(Expr, Member)]) -> Option<(Value<'p>, u64)> {
        let entries = entries.iter().map(|(key, member)| {
            Some((self.free_constant(key).filter(Map::can_be_key)?, self.plain_member(member)?))
        });
        Some((Value::Map(Map::new(self.arena, &entries.collect::<Option<Vec<_>>>()?)), 0))
    }

    fn as_written(&self, argument: &Expr) -> ArgumentSyntax {
        let members = match &argument.kind {
            Kind::List(members) => {
                Some(members.iter().map(|member| self.types_in(&member.value)).collect())
            }
            _ => None,
        };
        ArgumentSyntax { is_literal: matches!(argument.kind, Kind::Constant { .. }), members }
    }

    fn types_in(&self, member: &Expr) -> Vec<Type> {
        let mut types = Vec::new();
        let mut waiting = vec![member];
        while let Some(expr) = waiting.pop() {
            types.push(self.inference.finish(&expr.ty));
            if matches!(expr.kind, Kind::List(_) | Kind::Map(_)) {
                waiting.extend(expr.children());
            }
        }
        types
    }

    fn prepare(&self, call: &mut Call, written: &[ArgumentSyntax]) -> Result<(), CompileError> {
        let Some(prepare) = call.prepare else {
            return Ok(());
        };
        let constants: Vec<_> = call.arguments.iter().map(|arg| self.free_constant(arg)).collect();
        match prepare(&Arguments { constants: &constants, written, work: &self.preparation }) {
            Ok(None) => {}
            Ok(specialized) => call.callee.specialized = specialized,
            Err(_)
                if self.env.strictness != Strictness::Kubernetes && !self.env.is_for_jmespath => {}
            Err(ArgumentError { index, message }) => {
                return Err(CompileError::new(call.arguments[index].span, message));
            }
        }
        Ok(())
    }

    fn fold_call(&self, call: &mut Call) -> Result<Option<(Value<'p>, u64)>, Error> {
        if call.callee.name == "@in" {
            return Ok(self.fold_membership(call));
        }
        let folding = call.folding;
        let constants = call.arguments.iter().map(|argument| self.free_constant(argument));
        let Some(arguments) =
            constants.collect::<Option<Vec<_>>>().filter(|_| folding != Folding::Never)
        else {
            return Ok(None);
        };
        // The result may borrow from the frame, so the frame's parts live in the pool's arena too.
        let budget: &Budget = self.arena.alloc(Budget::new(u64::MAX));
        let mut frame = Frame::new(&[], self.arena, budget, &[], 0);
        match (budget.expression(|| invoke(&call.callee, &mut frame, &arguments)), folding) {
            (Ok(value), Folding::Conversion) => Ok(Some((value, 0))),
            (Ok(value), _) => Ok(Some((value, budget.spent().max(1)))),
            (Err(error), Folding::Conversion) if self.env.strictness == Strictness::Kubernetes => {
                Err(error)
            }
            (Err(_), _) => Ok(None),
        }
    }

    /// Kubernetes turns `x in [constants]` into a set lookup that costs nothing, and into plain
    /// `false` if the list is empty.
    fn fold_membership(&self, call: &mut Call) -> Option<(Value<'p>, u64)> {
        let list = call.arguments.get(1).filter(|list| matches!(list.ty, Type::List(_)))?;
        let items = self.free_constant(list)?.as_list()?;
        if items.iter().all(|item| item.is_primitive()) {
            call.callee.cost = Cost::Fixed(0);
        }
        items.is_empty().then_some((Value::Bool(false), 0))
    }
}
