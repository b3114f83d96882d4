//! Names, fields and indexes.

use super::calls::free_of_cost;
use super::{Checker, Typed};
use crate::error::Span;
use crate::syntax::{Form, Name, Syntax};
use crate::tree::{Access, Expr, Key, Kind, Member, Mode};
use crate::{CompileError, Strictness, Type, Value, did_you_mean};

const VARIABLES: &str = "variables";

const TYPE_NAMES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
    "optional_type",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "net.IP",
    "net.CIDR",
];

impl Checker<'_, '_> {
    pub(super) fn identifier(&mut self, span: Span, name: &str, global: bool) -> Typed {
        // In Kubernetes, a leading dot does not get past a loop variable.
        let global = global && self.env.strictness != Strictness::Kubernetes;
        if let Some(slot) = self.slot_of(name).filter(|_| !global) {
            return Ok(Expr { span, ty: self.locals[slot].1.clone(), kind: Kind::Local(slot) });
        }
        if let Some(expr) = self.declared(span, name) {
            return Ok(expr);
        }
        if self.names_variables(name) {
            return Ok(self.all_variables(span));
        }
        let locals = self.locals.iter().map(|(name, _)| name.as_str());
        let globals = self.env.globals.iter().chain(&self.env.bare_variables);
        let globals = globals.map(|(name, ..)| name.as_str());
        let help = match self.env.variables.iter().any(|(variable, _)| variable == name) {
            true => Some(format!("did you mean `variables.{name}`?")),
            false => did_you_mean(name, locals.chain(globals).chain([VARIABLES])),
        };
        self.undeclared(span, name, help)
    }

    pub(super) fn undeclared(&self, span: Span, name: &str, help: Option<String>) -> Typed {
        let message = format!("undeclared reference to '{name}'");
        match self.env.strictness {
            Strictness::Unchecked => {
                Ok(Expr { span, ty: Type::Dyn, kind: Kind::Unresolved(message) })
            }
            _ => Err(CompileError::new(span, message).with_help(help)),
        }
    }

    pub(super) fn slot_of(&self, name: &str) -> Option<usize> {
        self.locals.iter().rposition(|(local, _)| local == name)
    }

    fn declared(&mut self, span: Span, name: &str) -> Option<Expr> {
        if let Some((_, index, ty)) = self.env.globals.iter().rfind(|global| global.0 == name) {
            return Some(Expr { span, ty: ty.clone(), kind: Kind::Global(*index) });
        }
        if let Some((_, index, ty)) = self.env.bare_variables.iter().rfind(|it| it.0 == name) {
            return Some(Expr { span, ty: ty.clone(), kind: Kind::Variable(*index) });
        }
        let name = TYPE_NAMES.into_iter().find(|type_name| *type_name == name)?;
        Some(Expr { span, ty: Type::Meta, kind: self.constant(Value::Type(name), 0) })
    }

    fn names_variables(&self, name: &str) -> bool {
        name == VARIABLES && !self.env.variables.is_empty() && self.slot_of(name).is_none()
    }

    /// `variables` on its own, as a map. Unlike `variables.NAME`, it evaluates them all.
    fn all_variables(&mut self, span: Span) -> Expr {
        let env = self.env;
        let entries = env.variables.iter().enumerate().map(|(index, (name, _))| {
            let key = self.constant(Value::String(self.arena.alloc_str(name)), 0);
            let value = Expr { span, ty: Type::Dyn, kind: Kind::Variable(index) };
            (Expr { span, ty: Type::String, kind: key }, Member { value, optional: false })
        });
        let kind = Kind::Map(entries.collect());
        Expr { span, ty: Type::Object("kubernetes.variables", env.variables[..].into()), kind }
    }

    pub(super) fn select(
        &mut self,
        whole: &Syntax<'_>,
        operand: &Syntax<'_>,
        field: Name<'_>,
        mode: Mode,
    ) -> Typed {
        let span = whole.span;
        if let Some(name) = whole.dotted_name()
            && name.split('.').next().is_some_and(|root| self.slot_of(root).is_none())
            && let Some(expr) = self.declared(span, &name)
        {
            return Ok(expr);
        }
        self.field(span, operand, field, mode)
    }

    pub(super) fn field(
        &mut self,
        span: Span,
        operand: &Syntax<'_>,
        field: Name<'_>,
        mode: Mode,
    ) -> Typed {
        if matches!(operand.form, Form::Identifier { name, .. } if self.names_variables(name)) {
            return self.variable(span, field, mode);
        }
        let operand = self.expr(operand)?;
        self.field_of(span, operand, field, mode)
    }

    pub(super) fn field_of(
        &mut self,
        span: Span,
        operand: Expr,
        field: Name<'_>,
        mode: Mode,
    ) -> Typed {
        let (container, in_optional) = match self.inference.resolve(&operand.ty) {
            Type::Optional(inner) => ((*inner).clone(), true),
            other => (other, false),
        };
        let ty = match self.field_type(&container, field)? {
            _ if mode == Mode::Test => Type::Bool,
            ty if in_optional || mode == Mode::Optional => Type::optional(ty),
            ty => ty,
        };
        let access = self.access(operand, Key::Field(field.text.into()), mode);
        Ok(Expr { span, ty, kind: Kind::Access(Box::new(access)) })
    }

    fn variable(&mut self, span: Span, field: Name<'_>, mode: Mode) -> Typed {
        let index = field_position(&self.env.variables, field)?;
        let ty = self.env.variables[index].1.clone();
        let value = Expr { span, ty, kind: Kind::Variable(index) };
        if mode == Mode::Required {
            return Ok(value);
        }
        // Even a test evaluates the variable, and fails if that does.
        let optional = free_of_cost(self.function(span, "optional.of", vec![value])?);
        match mode {
            Mode::Test => self
                .apply(span, Name { text: "hasValue", span }, true, vec![optional])
                .map(free_of_cost),
            _ => Ok(optional),
        }
    }

    fn access(&self, operand: Expr, key: Key, mode: Mode) -> Access {
        let is_on_closed_variable =
            matches!(operand.kind, Kind::Variable(_)) && !self.env.opens_optional_variables;
        Access {
            operand,
            key,
            mode,
            is_on_closed_variable,
            is_for_jmespath: self.env.is_for_jmespath,
        }
    }

    fn field_type(&mut self, container: &Type, field: Name<'_>) -> Result<Type, CompileError> {
        match container {
            Type::Map(_, value) => Ok((**value).clone()),
            Type::Object(_, fields) => Ok(fields[field_position(fields, field)?].1.clone()),
            Type::OpenObject(_) => Ok(Type::Dyn),
            Type::Dyn | Type::Variable(_) => {
                self.inference.fits(&Type::Dyn, container);
                Ok(Type::Dyn)
            }
            other => {
                let message = format!("type '{other}' does not support field selection");
                let is_method = self.env.library.overloads(field.text).iter().any(|o| o.is_method);
                let help = is_method.then(|| format!("did you mean `{}()`?", field.text));
                Err(CompileError::new(field.span, message).with_help(help))
            }
        }
    }

    pub(super) fn index(
        &mut self,
        span: Span,
        operand: &Syntax<'_>,
        key: &Syntax<'_>,
        optional: bool,
    ) -> Typed {
        let (operand, key) = (self.expr(operand)?, self.expr(key)?);
        let (text, mode) =
            if optional { ("_[?_]", Mode::Optional) } else { ("_[_]", Mode::Required) };
        let (ty, _) = self.resolve(Name { text, span }, false, &[&operand, &key])?;
        let key = match key.kind {
            Kind::Constant { index, cost: 0 }
                if let Value::String(name) = self.constants[index] =>
            {
                Key::Field(name.into())
            }
            _ => Key::Computed(key),
        };
        Ok(Expr { span, ty, kind: Kind::Access(Box::new(self.access(operand, key, mode))) })
    }
}

pub(super) fn field_position(
    fields: &[(String, Type)],
    field: Name<'_>,
) -> Result<usize, CompileError> {
    fields.iter().rposition(|(name, _)| name == field.text).ok_or_else(|| {
        CompileError::new(field.span, format!("undefined field '{}'", field.text))
            .with_help(did_you_mean(field.text, fields.iter().map(|(name, _)| name.as_str())))
    })
}
