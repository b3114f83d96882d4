//! Calls of the functions that the caller declared.

use super::{Checker, Typed};
use crate::error::Span;
use crate::library::Folding;
use crate::syntax::{Name, Syntax};
use crate::tree::{Call, Expr, Kind};
use crate::{CompileError, Foreign, Type};

impl Checker<'_, '_> {
    pub(super) fn foreign_call(
        &mut self,
        span: Span,
        function: Name<'_>,
        foreign: &Foreign,
        arguments: &[Syntax<'_>],
    ) -> Typed {
        let arguments =
            arguments.iter().map(|argument| self.expr(argument)).collect::<Result<Vec<_>, _>>()?;
        let mut ty = Type::Dyn;
        if let Some((parameters, result)) = &foreign.signature {
            if parameters.len() != arguments.len() {
                let types = Vec::from_iter(parameters.iter().map(Type::to_string)).join(", ");
                let message = format!(
                    "'{}' takes ({types}), not {} arguments",
                    function.text,
                    arguments.len()
                );
                return Err(CompileError::new(function.span, message));
            }
            for (argument, parameter) in arguments.iter().zip(parameters) {
                if !self.inference.fits(&argument.ty, parameter) {
                    return Err(self.mismatch(argument, parameter));
                }
            }
            ty = result.clone();
        }
        let call = Call {
            callee: foreign.callee(function.text),
            arguments,
            folding: Folding::Never,
            prepare: None,
        };
        Ok(Expr { span, ty, kind: Kind::Call(Box::new(call)) })
    }
}
