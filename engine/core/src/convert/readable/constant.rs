//! Asks the translator's own functions what Kyverno makes of constants.

use celgate_cel::{Arena, Budget, Env, Library, Strictness, Value};
use serde_json::Value as Json;

use crate::codegen::{Expr, call, literal};

pub(crate) struct Constants(Env);

impl Default for Constants {
    fn default() -> Self {
        Constants(
            Env::new(Library::kubernetes().with_cluster_policy())
                .with_strictness(Strictness::Specification),
        )
    }
}

impl Constants {
    /// Whether an expression with no variables is true.
    pub(super) fn holds(&self, test: &Expr) -> bool {
        self.0.compile(&test.print().0).is_ok_and(|program| {
            matches!(
                program.run(&[Value::Null], &Arena::new(), &Budget::new(u64::MAX)),
                Ok(Value::Bool(true))
            )
        })
    }

    pub(super) fn matches(&self, value: impl Into<Json>, pattern: &Json) -> bool {
        self.holds(&call("kyverno.matches", [literal(value), literal(pattern.clone())]))
    }
}
