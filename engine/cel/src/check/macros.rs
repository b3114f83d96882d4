//! Macros: the calls whose arguments are not plain values.

use super::calls::free_of_cost;
use super::{Checker, Typed};
use crate::error::Span;
use crate::syntax::{Form, Name, Syntax};
use crate::tree::{Expr, Kind, Loop, LoopKind, Member, Mode};
use crate::{CompileError, Type};

pub(super) const NAMES: [&str; 13] = [
    "has",
    "all",
    "exists",
    "exists_one",
    "existsOne",
    "map",
    "filter",
    "transformList",
    "transformMap",
    "transformMapEntry",
    "optMap",
    "optFlatMap",
    "sortBy",
];

/// A loop as written. With no body it keeps the elements that pass its filter.
struct LoopSyntax<'w, 's> {
    kind: LoopKind,
    first: &'w Syntax<'s>,
    second: Option<&'w Syntax<'s>>,
    filter: Option<&'w Syntax<'s>>,
    body: Option<&'w Syntax<'s>>,
}

impl<'w, 's> LoopSyntax<'w, 's> {
    fn recognise(name: &str, arguments: &'w [Syntax<'s>]) -> Option<Self> {
        let kind = match name {
            "all" => LoopKind::All,
            "exists" => LoopKind::Exists,
            "exists_one" | "existsOne" => LoopKind::ExistsOne,
            "map" | "filter" | "transformList" => LoopKind::List,
            "transformMap" => LoopKind::Map,
            "transformMapEntry" => LoopKind::Entries,
            _ => return None,
        };
        let transforms = name.starts_with("transform");
        let (first, second, filter, body) = match (name, arguments) {
            ("filter", [first, filter]) => (first, None, Some(filter), None),
            ("filter", _) | ("existsOne", [_, _]) => return None,
            ("map", [first, filter, body]) => (first, None, Some(filter), Some(body)),
            (_, [first, body]) if !transforms => (first, None, None, Some(body)),
            (_, [first, second, body]) => (first, Some(second), None, Some(body)),
            (_, [first, second, filter, body]) if transforms => {
                (first, Some(second), Some(filter), Some(body))
            }
            _ => return None,
        };
        Some(LoopSyntax { kind, first, second, filter, body })
    }
}

impl Checker<'_, '_> {
    /// `None` if the call is no macro.
    pub(super) fn expand_macro(
        &mut self,
        span: Span,
        target: Option<&Syntax<'_>>,
        function: Name<'_>,
        arguments: &[Syntax<'_>],
    ) -> Option<Typed> {
        let Some(target) = target else {
            return match (function.text, arguments) {
                ("has", [argument]) => Some(self.has(span, argument)),
                _ => None,
            };
        };
        if let Some(written) = LoopSyntax::recognise(function.text, arguments) {
            return Some(self.expr(target).and_then(|range| self.each(span, range, &written)));
        }
        let namespace = match target.form {
            Form::Identifier { name, .. } if self.env.library.has_extension_macros() => name,
            _ => "",
        };
        Some(match (namespace, function.text, arguments) {
            (_, "optMap" | "optFlatMap", [name, body]) => {
                self.map_optional(span, target, name, body, function.text == "optMap")
            }
            (_, "sortBy", [name, key]) => self.sort_by(span, target, name, key),
            (_, "allContainers", []) if self.env.library.has_celgate_macros() => {
                self.all_containers(span, function.span, target)
            }
            ("cel", "bind", [name, value, body]) => variable_name(name).and_then(|name| {
                let value = self.expr(value)?;
                self.bind(span, name, value, |checker, _| checker.expr(body))
            }),
            ("math", "least" | "greatest", _) => self.extreme(span, function, arguments),
            ("proto", "getExt" | "hasExt", [message, extension]) => {
                let mode = if function.text == "hasExt" { Mode::Test } else { Mode::Required };
                let field = Name { text: &extension.dotted_name()?, span: extension.span };
                self.field(span, message, field, mode)
            }
            (_, name, _) if NAMES[1..].contains(&name) => {
                let message = format!("`{name}` does not take {} arguments", arguments.len());
                let variables =
                    if name.starts_with("transform") || name == "existsOne" { "k, v" } else { "x" };
                let help = format!("write `.{name}({variables}, …)`");
                Err(CompileError::new(function.span, message).with_help(Some(help)))
            }
            _ => return None,
        })
    }

    fn has(&mut self, span: Span, argument: &Syntax<'_>) -> Typed {
        let help = match &argument.form {
            Form::Select { operand, field, optional: false } => {
                return self.field(span, operand, *field, Mode::Test);
            }
            Form::Index { .. } => "to test for a key, write `'key' in map`",
            Form::Select { .. } => "drop the last `?`, or use `.hasValue()`",
            _ => "it takes a field, as in `has(object.spec)`",
        };
        Err(CompileError::new(argument.span, "invalid argument to has() macro")
            .with_help(Some(help.to_owned())))
    }

    fn each(&mut self, span: Span, range: Expr, written: &LoopSyntax<'_, '_>) -> Typed {
        let (key, value) = match self.inference.resolve(&range.ty) {
            Type::List(element) if written.second.is_none() => ((*element).clone(), Type::Dyn),
            Type::List(element) => (Type::Int, (*element).clone()),
            Type::Map(key, value) => ((*key).clone(), (*value).clone()),
            ty @ (Type::Dyn | Type::Variable(_)) => {
                self.inference.fits(&Type::Dyn, &ty);
                (Type::Dyn, Type::Dyn)
            }
            ty => {
                let message = format!("a value of type '{ty}' cannot be looped over");
                let help = matches!(ty, Type::Optional(_)).then(|| "add `.orValue([])`".to_owned());
                return Err(CompileError::new(range.span, message).with_help(help));
            }
        };
        let first = self.declare(variable_name(written.first)?, key.clone());
        let second = match written.second {
            Some(name) if variable_name(name)? == self.locals[first].0 => {
                return Err(CompileError::new(name.span, "the two variables need different names"));
            }
            Some(name) => Some(self.declare(variable_name(name)?, value)),
            None => None,
        };
        let filter = written.filter.map(|filter| self.condition(filter)).transpose()?;
        let tests = matches!(written.kind, LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne);
        let body = match written.body {
            Some(body) if tests => self.condition(body)?,
            Some(body) => self.expr(body)?,
            None => Expr { span: written.first.span, ty: key.clone(), kind: Kind::Local(first) },
        };
        self.locals.truncate(first);
        let ty = match written.kind {
            LoopKind::List => Type::list(body.ty.clone()),
            LoopKind::Map => Type::map(key, body.ty.clone()),
            LoopKind::Entries => {
                let entries = Type::map(self.inference.fresh(), self.inference.fresh());
                if !self.inference.fits(&body.ty, &entries) {
                    return Err(self.mismatch(&body, &entries));
                }
                entries
            }
            _ => Type::Bool,
        };
        let each = Loop { kind: written.kind, range, first, second, filter, body };
        Ok(Expr { span, ty: self.inference.resolve(&ty), kind: Kind::Loop(Box::new(each)) })
    }

    fn declare(&mut self, name: &str, ty: Type) -> usize {
        self.locals.push((name.to_owned(), ty));
        self.slots = self.slots.max(self.locals.len());
        self.locals.len() - 1
    }

    /// Checks `body` with `name` standing for `value`, and hands it a reference to that name.
    fn bind(
        &mut self,
        span: Span,
        name: &str,
        value: Expr,
        body: impl FnOnce(&mut Self, Expr) -> Typed,
    ) -> Typed {
        let slot = self.declare(name, value.ty.clone());
        let body =
            body(self, Expr { span: value.span, ty: value.ty.clone(), kind: Kind::Local(slot) })?;
        self.locals.truncate(slot);
        Ok(Expr {
            span,
            ty: body.ty.clone(),
            kind: Kind::Bind { slot, operands: Box::new([value, body]) },
        })
    }

    /// `target.hasValue() ? bind(name, target.value(), body) : optional.none()`.
    fn map_optional(
        &mut self,
        span: Span,
        target: &Syntax<'_>,
        name: &Syntax<'_>,
        body: &Syntax<'_>,
        wrap: bool,
    ) -> Typed {
        let name = variable_name(name)?;
        let target = self.expr(target)?;
        self.bind(span, "@optional", target, |checker, target| {
            let mut method =
                |text| checker.apply(target.span, Name { text, span }, true, vec![target.clone()]);
            let (present, value) =
                (free_of_cost(method("hasValue")?), free_of_cost(method("value")?));
            let mut mapped = checker.bind(span, name, value, |checker, _| checker.expr(body))?;
            if wrap {
                mapped = checker.function(span, "optional.of", vec![mapped])?;
            }
            let none = checker.function(span, "optional.none", Vec::new())?;
            checker.function(span, "_?_:_", vec![present, mapped, none])
        })
    }

    /// `@sortBy(list, list.map(name, key))`.
    fn sort_by(
        &mut self,
        span: Span,
        list: &Syntax<'_>,
        name: &Syntax<'_>,
        key: &Syntax<'_>,
    ) -> Typed {
        let list = self.expr(list)?;
        let keys = LoopSyntax {
            kind: LoopKind::List,
            first: name,
            second: None,
            filter: None,
            body: Some(key),
        };
        self.bind(span, "@list", list, |checker, list| {
            let keys = checker.each(span, list.clone(), &keys)?;
            checker.function(span, "@sortBy", vec![list, keys])
        })
    }

    /// `spec.containers + spec.?initContainers.orValue([]) + spec.?ephemeralContainers.orValue([])`.
    /// As a macro it needs no code of its own in explanations or in lint.
    fn all_containers(&mut self, span: Span, name: Span, pod_spec: &Syntax<'_>) -> Typed {
        let pod_spec = self.expr(pod_spec)?;
        self.bind(span, "@spec", pod_spec, |checker, pod_spec| {
            let field = |text| Name { text, span: name };
            let mut all =
                checker.field_of(span, pod_spec.clone(), field("containers"), Mode::Required)?;
            for list in ["initContainers", "ephemeralContainers"] {
                let list = checker.field_of(span, pod_spec.clone(), field(list), Mode::Optional)?;
                let empty = Expr { span, ty: Type::list(Type::Dyn), kind: Kind::List(Vec::new()) };
                let list = checker.apply(span, field("orValue"), true, vec![list, empty])?;
                all = checker.function(span, "_+_", vec![all, list])?;
            }
            Ok(all)
        })
    }

    /// `math.least` and `math.greatest` take any number of arguments; past two they form a list.
    fn extreme(&mut self, span: Span, function: Name<'_>, arguments: &[Syntax<'_>]) -> Typed {
        let mut values =
            arguments.iter().map(|argument| self.expr(argument)).collect::<Result<Vec<_>, _>>()?;
        if values.len() > 2 {
            let mut element = None;
            for value in &values {
                element = Some(self.inference.join(element, &value.ty));
            }
            let members =
                values.into_iter().map(|value| Member { value, optional: false }).collect();
            let ty = Type::list(element.unwrap_or(Type::Dyn));
            values = vec![Expr { span, ty, kind: Kind::List(members) }];
        }
        self.function(span, &format!("math.@{}", function.text), values)
    }
}

fn variable_name<'s>(syntax: &Syntax<'s>) -> Result<&'s str, CompileError> {
    match syntax.form {
        Form::Identifier { name: "__result__", .. } => {
            Err(CompileError::new(syntax.span, "`__result__` is a reserved name"))
        }
        Form::Identifier { name, global: false } => Ok(name),
        _ => Err(CompileError::new(syntax.span, "this argument must be a simple name")),
    }
}
