//! Functions, methods and operators: finding the overloads that the argument types allow.

use super::{Checker, Typed};
use crate::error::Span;
use crate::library::{Cost, Folding, Native, Overload, quirks};
use crate::syntax::{Name, Syntax};
use crate::tree::{Call, Callee, Expr, Kind};
use crate::{CompileError, Strictness, Type, did_you_mean, hint};

impl<'e> Checker<'e, '_> {
    pub(super) fn call(
        &mut self,
        span: Span,
        target: Option<&Syntax<'_>>,
        function: Name<'_>,
        arguments: &[Syntax<'_>],
    ) -> Typed {
        if let Some(expanded) = self.expand_macro(span, target, function, arguments) {
            return expanded;
        }
        // `sets.contains(…)` is a function with a dot in its name, not a method of `sets`.
        let dotted = target.and_then(Syntax::dotted_name).map(|path| path + "." + function.text);
        let (target, function) = match (target, &dotted) {
            (Some(target), Some(text))
                if let Some(foreign) =
                    self.env.foreign.iter().find(|foreign| foreign.is_named(text)) =>
            {
                return self.foreign_call(
                    span,
                    Name { text, span: target.span.to(function.span) },
                    foreign,
                    arguments,
                );
            }
            (Some(target), Some(text)) if !self.env.library.overloads(text).is_empty() => {
                (None, Name { text, span: target.span.to(function.span) })
            }
            _ => (target, function),
        };
        let target = target.map(|target| {
            self.expr(target).map_err(|error| {
                let help = dotted.as_ref().and_then(|name| self.similar_function(name));
                CompileError { help: error.help.or(help), ..error }
            })
        });
        let target = target.transpose()?;
        // Before the arguments, or a misspelt macro would be blamed on its variable.
        if self.env.library.overloads(function.text).is_empty() {
            let help =
                hint::for_function(function.text).or_else(|| self.similar_function(function.text));
            return self.undeclared(function.span, function.text, help);
        }
        let is_method = target.is_some();
        let arguments =
            target.map(Ok).into_iter().chain(arguments.iter().map(|argument| self.expr(argument)));
        let arguments = arguments.collect::<Result<_, _>>()?;
        self.apply(span, function, is_method, arguments)
    }

    /// A call that a macro stands for.
    pub(super) fn function(&mut self, span: Span, text: &str, arguments: Vec<Expr>) -> Typed {
        self.apply(span, Name { text, span }, false, arguments)
    }

    pub(super) fn apply(
        &mut self,
        span: Span,
        function: Name<'_>,
        is_method: bool,
        arguments: Vec<Expr>,
    ) -> Typed {
        let eager = self.env.eager_or_value && function.text == "orValue";
        let (ty, overloads) = match self.resolve(function, is_method, &Vec::from_iter(&arguments)) {
            Err(_) if eager && is_method && arguments.len() == 2 => (Type::Dyn, Vec::new()),
            resolved => resolved?,
        };
        let kind = match (function.text, arguments.len()) {
            ("_?_:_", _) => Box::try_from(arguments).map(Kind::Conditional),
            ("or" | "orValue", 2) => Box::try_from(arguments).map(|operands| Kind::Fallback {
                operands,
                unwrap: function.text == "orValue",
                eager,
            }),
            _ => Err(arguments),
        };
        let kind = kind.unwrap_or_else(|arguments| {
            let mut call = call_of(&overloads, arguments);
            if let ([only], true) = (&overloads[..], self.env.library.has_quirks()) {
                call.callee.specialized =
                    call.callee.specialized.or(quirks::checked_conversion(only));
            }
            Kind::Call(Box::new(call))
        });
        Ok(Expr { span, ty, kind })
    }

    /// The result type and the overloads that fit. Where they disagree, the type is `dyn`.
    pub(super) fn resolve(
        &mut self,
        function: Name<'_>,
        is_method: bool,
        arguments: &[&Expr],
    ) -> Result<(Type, Vec<&'e Overload>), CompileError> {
        let mut result: Option<Type> = None;
        let mut fitting = Vec::new();
        for overload in self.env.library.overloads(function.text) {
            if overload.is_method != is_method || overload.parameters.len() != arguments.len() {
                continue;
            }
            let (parameters, ty) =
                self.inference.instantiate(&overload.parameters, &overload.result);
            if self
                .inference
                .all_fit(arguments.iter().map(|argument| &argument.ty).zip(&parameters))
            {
                let ty = self.inference.resolve(&ty);
                result = Some(if result.is_none_or(|other| other == ty) { ty } else { Type::Dyn });
                fitting.push(overload);
            }
        }
        match result {
            Some(ty) => Ok((ty, fitting)),
            None if self.env.strictness == Strictness::Unchecked => Ok((Type::Dyn, fitting)),
            None => Err(self.no_overload(function, is_method, arguments)),
        }
    }

    fn no_overload(
        &self,
        function: Name<'_>,
        is_method: bool,
        arguments: &[&Expr],
    ) -> CompileError {
        let name = function.text;
        let types: Vec<Type> = arguments.iter().map(|arg| self.inference.finish(&arg.ty)).collect();
        let given = signature("", is_method, &types);
        let overloads = self.env.library.overloads(name);
        let is_operator = name.contains(['_', '@']);
        let help = if types.iter().any(|ty| matches!(ty, Type::Optional(_))) {
            Some("an optional needs `.orValue(…)` or `.value()` first".to_owned())
        } else if name == "contains" && matches!(types.first(), Some(Type::List(_))) {
            Some(hint::LIST_CONTAINS.to_owned())
        } else if is_operator && types.iter().all(|ty| matches!(ty, Type::Opaque(_))) {
            Some("use `.isLessThan(…)`, `.isGreaterThan(…)` or `.compareTo(…)`".to_owned())
        } else if is_operator && types.contains(&Type::Int) && types.contains(&Type::Double) {
            Some("convert one side with `int(…)` or `double(…)`".to_owned())
        } else if !is_operator && overloads.len() <= 4 {
            let forms = overloads.iter().map(|o| signature(name, o.is_method, &o.parameters));
            Some(format!("it is called as {}", Vec::from_iter(forms).join(" or ")))
        } else {
            None
        };
        let message = format!("found no matching overload for '{name}' applied to '{given}'");
        CompileError::new(function.span, message).with_help(help)
    }

    fn similar_function(&self, name: &str) -> Option<String> {
        let foreign = self.env.foreign.iter().map(|foreign| foreign.name.as_str());
        did_you_mean(name, self.env.library.names().chain(super::macros::NAMES).chain(foreign))
    }
}

/// For a call that stands in for something that Kubernetes does another way, at no more cost.
pub(super) fn free_of_cost(mut expr: Expr) -> Expr {
    if let Kind::Call(call) = &mut expr.kind {
        call.callee.cost = Cost::Fixed(0);
    }
    expr
}

fn call_of(overloads: &[&Overload], arguments: Vec<Expr>) -> Call {
    let mut natives: Vec<Native> = Vec::new();
    for overload in overloads {
        if !natives.iter().any(|known| std::ptr::fn_addr_eq(*known, overload.native)) {
            natives.push(overload.native);
        }
    }
    let (name, folding, prepare) = overloads
        .first()
        .map_or(("", Folding::Never, None), |first| (first.name, first.folding, first.prepare));
    let specialized = overloads.first().and_then(|first| first.specialized.clone());
    let callee = Callee { name, natives, specialized, cost: Cost::of_call(overloads) };
    Call { callee, arguments, folding, prepare }
}

fn signature(name: &str, is_method: bool, types: &[Type]) -> String {
    let names: Vec<String> = types.iter().map(Type::to_string).collect();
    match names.split_first() {
        Some((receiver, rest)) if is_method => format!("{receiver}.{name}({})", rest.join(", ")),
        _ => format!("{name}({})", names.join(", ")),
    }
}
