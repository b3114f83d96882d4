//! The JMESPath in `verifyImages`.

use super::query::BRACED;
use super::value::Value;
use super::{Binding, Converter, Scope, Shape, Validation};
use crate::codegen::{Expr, name};
use crate::formats::cluster_policy::syntax::{Attestor, Computed, ImageVerification, RuleError};

impl Converter<'_> {
    pub(crate) fn image_validations(
        &mut self,
        item: &ImageVerification,
        outer: &Scope<'_>,
    ) -> Result<Vec<Validation>, RuleError> {
        let unknown = |expr: &Expr| Value::new(expr.clone(), Shape::Unknown);
        let tests = item.tests(|conditions, bindings| {
            let mut scope =
                Scope { predicate: bindings.predicate.as_ref().map(unknown), ..outer.clone() };
            let image = ("image".to_owned(), Value::new(name("image"), Shape::Image));
            let payloads = bindings.names.iter().map(|(own, expr)| (own.clone(), unknown(expr)));
            let values = [image].into_iter().chain(payloads);
            scope.names.extend(values.map(|(own, value)| (own, Binding::Element(value.into()))));
            self.conditions(conditions, &scope)
        });
        let validations = tests?.into_iter().map(|test| Validation {
            test: test.holds,
            message: test.message.replace('\n', " "),
            message_expression: None,
        });
        Ok(validations.collect())
    }

    pub(crate) fn attestor_part(
        &mut self,
        attestor: &Attestor,
        part: &Computed,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let scope = scope.at(&attestor.path);
        let mut text = |query| self.evaluate(query, &BRACED, &scope).map(|it| it.required().text());
        Ok(match part {
            Computed::Text(query) => text(query)?,
            Computed::Secret { namespace, name } => {
                Computed::key_in_secret(vec![text(namespace)?, text(name)?])
            }
        })
    }
}
