//! Compiles a rule's expressions, generated and written, and ties each to its field.

use celgate_cel::internal::SourceMap;
use celgate_cel::{Env, Path, Program, Strictness, Type};

use super::DIALECT;
use super::syntax::RuleError;
use crate::codegen::Expr;
use crate::document::Severity;
use crate::formats::common::expressions::ExpressionCompiler;
use crate::formats::common::{CompileContext, Environments, PolicyScope, Syntax};
use crate::formats::{kubernetes, kyverno};
use crate::policy::global;

/// For the CEL that users write in a rule.
pub(super) static WRITTEN: Syntax = Syntax {
    dialect: &DIALECT,
    functions: |_, scope| Env::new(kyverno::library(scope)),
    has_authorizer: true,
    accepts_dyn: true,
    conditions_see_variables: true,
    empty_policy: Severity::Error,
    message: |validation, _| kubernetes::message(validation),
    has_reason: false,
    has_validation_action: false,
    plugin_check: None,
    validator: None,
};

static GENERATED: Syntax = Syntax {
    functions: |_, scope| {
        let library =
            kyverno::library(scope).with_celgate().with_cluster_policy().with_signatures();
        Env::new(library).with_strictness(Strictness::Specification).for_jmespath()
    },
    ..WRITTEN
};

pub(super) fn generated_env(environments: &Environments, scope: PolicyScope) -> Env {
    let globals = [
        ("oldObject", global::OLD_OBJECT, Type::Dyn),
        ("subject", global::SUBJECT, Type::Dyn),
        ("sentObject", global::SENT_OBJECT, Type::Dyn),
        ("sentOldObject", global::SENT_OLD_OBJECT, Type::Dyn),
        ("request", global::REQUEST, Type::Dyn),
        ("namespaceObject", global::NAMESPACE_OBJECT, Type::Dyn),
        ("params", global::PARAMS, Type::Dyn),
        ("ruleName", global::RULE_NAME, Type::String),
        ("objectPath", global::OBJECT_PATH, Type::String),
    ];
    let env = environments.for_payloads(&GENERATED, scope);
    globals.into_iter().fold(env, |env, (name, index, ty)| env.with_global(name, index, ty))
}

/// Compiles what was generated from `field`. An error, such as for a bad regular expression, is
/// reported at the part of the rule that it comes from.
pub(super) fn generated(env: &Env, expr: &Expr, field: &Path) -> Result<Program, RuleError> {
    let (source, mappings) = expr.print();
    let source_map = SourceMap { field: field.clone(), mappings: Some(mappings) };
    match env.compile(&source) {
        Ok(program) => Ok(program.with_source_map(source_map)),
        Err(error) => Err(RuleError::invalid(
            source_map.field_at(&error.span),
            format!("cannot be compiled: {}", error.message),
        )),
    }
}

/// Compiles the CEL at `field`. Errors go to `context`.
pub(super) fn written(
    context: &mut CompileContext<'_>,
    env: &Env,
    source: &str,
    field: Path,
    wanted: &[Type],
) -> Option<Program> {
    let mut compiler =
        ExpressionCompiler { context, syntax: &WRITTEN, plugins: &Default::default() };
    let program = compiler.program(env, source, &field, wanted)?;
    Some(program.with_source_map(SourceMap { field, mappings: None }))
}
