//! The K8sNativeValidation engine of a ConstraintTemplate, which is CEL.

use celgate_cel::internal::SourceMap;
use celgate_cel::{Env, Library, Path, Program, Type};
use serde::Deserialize;

use super::dialect::DIALECT;
use crate::document::Severity;
use crate::formats::common::environment::with_params;
use crate::formats::common::expressions::ExpressionCompiler;
use crate::formats::common::spec::{self as written, Anything, Named};
use crate::formats::common::{CompileContext, Environments, PolicyScope, Syntax};
use crate::formats::kubernetes;
use crate::policy::{Expressions, FailurePolicy, Test, Validation};

/// The variables that Gatekeeper declares for every template.
const BUILT_IN_VARIABLES: [(&str, &str); 2] =
    [("params", "params"), ("anyObject", "object == null ? oldObject : object")];

static SYNTAX: Syntax = Syntax {
    dialect: &DIALECT,
    functions: |_, _| Env::new(Library::kubernetes().with_api_server_quirks()),
    has_authorizer: false,
    accepts_dyn: true,
    conditions_see_variables: true,
    empty_policy: Severity::Error,
    message: |validation, _| kubernetes::message(validation),
    has_reason: false,
    has_validation_action: false,
    plugin_check: None,
    validator: None,
};

pub(super) struct NativeValidation {
    source: Source,
    /// Where the template has it.
    path: Path,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Source {
    validations: Vec<written::Validation>,
    variables: Vec<Named>,
    match_condition: Vec<Named>,
    match_conditions: Option<Anything>,
    failure_policy: FailurePolicy,
    #[serde(rename = "generateVAP")]
    #[allow(dead_code, reason = "it makes Gatekeeper write a ValidatingAdmissionPolicy")]
    generate_vap: Option<bool>,
}

pub(crate) fn is_built_in_variable(name: &str) -> bool {
    BUILT_IN_VARIABLES.iter().any(|(own, _)| *own == name)
}

impl NativeValidation {
    /// Reports its errors, so that each constraint can compile it in silence.
    pub(super) fn read(
        context: &mut CompileContext<'_>,
        environments: &Environments,
        path: Path,
    ) -> Option<NativeValidation> {
        let source: Source = context.field(&path)?;
        if source.match_conditions.is_some() {
            let problem = "is ignored, as by Gatekeeper, which reads only `matchCondition`";
            context.warn(&path.key("matchConditions"), problem);
        }
        if source.validations.is_empty() {
            context.error(&path.key("validations"), "must have at least one item");
        }
        let read = NativeValidation { source, path };
        read.compile(context, environments);
        Some(read)
    }

    pub(super) fn failure_policy(&self) -> FailurePolicy {
        self.source.failure_policy
    }

    /// `context` is that of the template.
    pub(super) fn compile(
        &self,
        context: &mut CompileContext<'_>,
        environments: &Environments,
    ) -> Expressions {
        let mut compiled = Expressions::default();
        let mut env = environments.for_requests(&SYNTAX, PolicyScope::Cluster);
        for (name, source) in BUILT_IN_VARIABLES {
            let map = SourceMap { field: self.path.clone(), mappings: Some(Vec::new()) };
            let program = with_params(env.clone()).compile(source).ok();
            compiled.variables.extend(program.map(|it| (name.to_owned(), it.with_source_map(map))));
            env.declare_variable(name, Type::Dyn);
        }
        let mut compiler =
            ExpressionCompiler { context, syntax: &SYNTAX, plugins: &environments.plugins };
        let item = |list, index| self.path.key(list).index(index);
        for (index, Named { name, expression }) in self.source.variables.iter().enumerate() {
            let path = item("variables", index);
            if compiled.variables.iter().any(|(earlier, _)| earlier == name) {
                compiler.context.error(&path.key("name"), "is already taken");
            }
            let program = placed(&mut compiler, &env, expression, path.key("expression"), &[]);
            let ty = program.as_ref().map_or(Type::Dyn, |it| it.result_type().as_declared());
            env.declare_variable(name, ty);
            compiled.variables.extend(program.map(|it| (name.clone(), it)));
        }
        for (index, Named { name, expression }) in self.source.match_condition.iter().enumerate() {
            let path = item("matchCondition", index).key("expression");
            let program = placed(&mut compiler, &env, expression, path, &[Type::Bool]);
            compiled.conditions.extend(program.map(|it| (name.clone(), it)));
        }
        for (index, rule) in self.source.validations.iter().enumerate() {
            let path = item("validations", index);
            for (key, is_set) in
                [("action", rule.action.is_some()), ("plugin", rule.plugin.is_some())]
            {
                if is_set {
                    compiler.context.celgate_only_field(&path.key(key));
                }
            }
            let mut compile =
                |source, key, wanted| placed(&mut compiler, &env, source, path.key(key), &[wanted]);
            let test = compile(&rule.expression, "expression", Type::Bool).map(Test::Expression);
            let message_program = Some(&*rule.message_expression)
                .filter(|source| !source.is_empty())
                .and_then(|source| compile(source, "messageExpression", Type::String));
            compiled.validations.extend(test.map(|test| Validation {
                message_program,
                ..Validation::new(test, kubernetes::message(rule))
            }));
        }
        compiled
    }
}

/// A program that knows its `field`, which is not where a policy usually has it.
fn placed(
    compiler: &mut ExpressionCompiler<'_, '_>,
    env: &Env,
    source: &str,
    field: Path,
    wanted: &[Type],
) -> Option<Program> {
    let program = compiler.program(env, source, &field, wanted)?;
    Some(program.with_source_map(SourceMap { field, mappings: None }))
}
