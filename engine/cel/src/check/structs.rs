//! `Object{…}` and `JSONPatch{…}`, with which a mutation says what to change. Their values are maps.

use super::names::field_position;
use super::{Checker, Typed};
use crate::env::Structs;
use crate::error::Span;
use crate::syntax::{Element, Name, Syntax};
use crate::tree::{Expr, Kind, Member};
use crate::{CompileError, Type, Value};

impl Checker<'_, '_> {
    pub(super) fn struct_literal(
        &mut self,
        span: Span,
        name: &Syntax<'_>,
        fields: &[(Name<'_>, Element<'_>)],
    ) -> Typed {
        let text = name.dotted_name().unwrap_or_default();
        let ty = match text.split('.').next() {
            Some("Object") => Some(Type::OpenObject(text.as_str().into())),
            _ => (text == "JSONPatch").then(Type::json_patch),
        };
        let ty = match (ty, self.env.structs) {
            (Some(ty), Structs::Unnamed | Structs::Named) => ty,
            (ty, _) => {
                let help = ty.map(|_| "it is only for the expression of a mutation".to_owned());
                return self.undeclared(name.span, &text, help);
            }
        };
        let mut entries = Vec::new();
        for (index, (field, element)) in fields.iter().enumerate() {
            if fields[..index].iter().any(|(earlier, _)| earlier.text == field.text) {
                let message = format!("the field '{}' is set twice", field.text);
                return Err(CompileError::new(field.span, message));
            }
            let mut found = None;
            let member = self.member(element, &mut found)?;
            if let (Type::Object(_, declared), Some(found)) = (&ty, found) {
                let expected = &declared[field_position(declared, *field)?].1;
                if !self.inference.fits(&found, expected) {
                    return Err(self.mismatch(&member.value, expected));
                }
            }
            entries.push((self.string(field.span, field.text), member));
        }
        if self.env.structs == Structs::Named && matches!(ty, Type::OpenObject(_)) {
            let key = Expr { span, ty: Type::Null, kind: self.constant(Value::Null, 0) };
            entries.push((key, Member { value: self.string(name.span, &text), optional: false }));
        }
        Ok(Expr { span, ty, kind: Kind::Map(entries) })
    }

    fn string(&mut self, span: Span, text: &str) -> Expr {
        let kind = self.constant(Value::String(self.arena.alloc_str(text)), 0);
        Expr { span, ty: Type::String, kind }
    }
}
