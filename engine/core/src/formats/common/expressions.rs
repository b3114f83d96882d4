//! Match conditions, variables, validations and audit annotations.

use celgate_cel::{Env, Path, Program, Type};

use super::spec::{self as written, Action, AuditAnnotation, Named, Rules};
use super::{CompileContext, Syntax, spec_path};
use crate::lookup::Plugins;
use crate::policy::{Expressions, Test, Validation};

/// Compiles a policy's expressions. `messages` is `env`, less what a message may not use.
pub(crate) fn expressions(
    mut compiler: ExpressionCompiler<'_, '_>,
    rules: &Rules<'_>,
    mut env: Env,
    mut messages: Env,
) -> Expressions {
    let syntax = compiler.syntax;
    let mut compiled = compiler.variables_and_conditions(rules, &mut env, &mut messages);
    let validations = rules.validations.iter().enumerate();
    compiled.validations = validations
        .filter_map(|(index, rule)| compiler.validation(&env, &messages, index, rule))
        .collect();
    compiled.annotations = compiler.annotations(&env, rules.audit_annotations);
    // An image policy may rely on its switches alone.
    let has_switches = compiler.context.has_field(&spec_path("validationConfigurations"));
    if rules.validations.is_empty() && rules.audit_annotations.is_empty() && !has_switches {
        compiler.context.report_as(
            syntax.empty_policy,
            &spec_path("validations"),
            "must have at least one item, unless there are auditAnnotations",
        );
    }
    compiled
}

pub(crate) struct ExpressionCompiler<'s, 'a> {
    pub(crate) context: &'s mut CompileContext<'a>,
    pub(crate) syntax: &'static Syntax,
    pub(crate) plugins: &'s Plugins,
}

impl ExpressionCompiler<'_, '_> {
    /// Compiles them in `env`, and declares the variables in that and in `other`.
    pub(super) fn variables_and_conditions(
        &mut self,
        rules: &Rules<'_>,
        env: &mut Env,
        other: &mut Env,
    ) -> Expressions {
        if let Some(validator) = self.syntax.validator {
            validator.variables(self.context, rules.variables);
        }
        let without_variables = env.clone();
        let mut compiled = Expressions::default();
        for (index, variable) in rules.variables.iter().enumerate() {
            let path = spec_path("variables").index(index);
            let program = self.program(env, &variable.expression, &path.key("expression"), &[]);
            let ty =
                program.as_ref().map_or(Type::Dyn, |program| program.result_type().as_declared());
            env.declare_variable(&variable.name, ty.clone());
            other.declare_variable(&variable.name, ty);
            compiled.variables.extend(program.map(|program| (variable.name.clone(), program)));
        }
        let for_conditions =
            if self.syntax.conditions_see_variables { env } else { &without_variables };
        compiled.conditions = self.conditions(for_conditions, rules.match_conditions);
        compiled
    }

    /// With no `wanted` types, any will do.
    pub(crate) fn program(
        &mut self,
        env: &Env,
        source: &str,
        path: &Path,
        wanted: &[Type],
    ) -> Option<Program> {
        if source.trim().is_empty() {
            self.context.error(path, "must not be empty");
            return None;
        }
        let program =
            env.compile(source).map_err(|error| self.context.expression_error(path, error)).ok()?;
        let found = program.result_type();
        if let Some(first) = wanted.first()
            && !wanted.contains(found)
            && !(self.syntax.accepts_dyn && wanted.iter().any(|it| may_be(found, it)))
        {
            let help = match (found, first) {
                (Type::Dyn, Type::Bool) => Some("compare it, as in `… == true`".to_owned()),
                (Type::Dyn, Type::String) => Some("wrap it in `string(…)`".to_owned()),
                (Type::Optional(_), _) => Some("add `.orValue(…)`".to_owned()),
                _ => None,
            };
            let fault = self.context.at(path, &format!("must evaluate to {first} but got {found}"));
            self.context.report(fault.with_help(help));
        }
        Some(program)
    }

    pub(crate) fn conditions(&mut self, env: &Env, conditions: &[Named]) -> Vec<(String, Program)> {
        let list = spec_path("matchConditions");
        if let Some(validator) = self.syntax.validator {
            validator.conditions(self.context, conditions);
        }
        let compiled = conditions.iter().enumerate().filter_map(|(index, condition)| {
            let path = list.index(index).key("expression");
            Some((
                condition.name.clone(),
                self.program(env, &condition.expression, &path, &[Type::Bool])?,
            ))
        });
        compiled.collect()
    }

    fn validation(
        &mut self,
        env: &Env,
        messages: &Env,
        index: usize,
        rule: &written::Validation,
    ) -> Option<Validation> {
        let path = spec_path("validations").index(index);
        if let Some(validator) = self.syntax.validator {
            validator.validation(self.context, rule, &path);
        }
        if rule.action.is_some() && !self.syntax.has_validation_action {
            self.context.celgate_only_field(&path.key("action"));
        }
        let test = self.test(env, rule, &path);
        let message_program = match rule.message_expression.as_str() {
            "" => None,
            source => {
                self.program(messages, source, &path.key("messageExpression"), &[Type::String])
            }
        };
        let has_reason = self.syntax.has_reason && rule.reason.is_some();
        let reason = has_reason
            .then(|| self.context.field(&path.key("reason")))
            .flatten()
            .unwrap_or_default();
        let message = (self.syntax.message)(rule, index);
        let actions = rule.action.map(|action| Action::to_set(&[action]));
        Some(Validation { message_program, reason, actions, ..Validation::new(test?, message) })
    }

    fn test(&mut self, env: &Env, rule: &written::Validation, path: &Path) -> Option<Test> {
        let Some(plugin) = &rule.plugin else {
            return self
                .program(env, &rule.expression, &path.key("expression"), &[Type::Bool])
                .map(Test::Expression);
        };
        let Some(plugin_check) = self.syntax.plugin_check else {
            self.context.celgate_only_field(&path.key("plugin"));
            return None;
        };
        for (key, text) in
            [("expression", &rule.expression), ("messageExpression", &rule.message_expression)]
        {
            if !text.is_empty() {
                self.context.error(&path.key(key), "cannot stand beside `plugin`");
            }
        }
        plugin_check(self.context, self.plugins, plugin, &path.key("plugin")).map(Test::Plugin)
    }

    pub(super) fn annotations(
        &mut self,
        env: &Env,
        annotations: &[AuditAnnotation],
    ) -> Vec<(String, Program)> {
        let list = spec_path("auditAnnotations");
        if let Some(validator) = self.syntax.validator {
            validator.annotations(self.context, annotations);
        }
        let compiled = annotations.iter().enumerate().filter_map(|(index, annotation)| {
            let path = list.index(index).key("valueExpression");
            let program = self.program(
                env,
                &annotation.value_expression,
                &path,
                &[Type::String, Type::Null],
            )?;
            Some((annotation.key.clone(), program))
        });
        compiled.collect()
    }
}

/// Whether a value of the type `found` may turn out to be a `wanted` when it is known.
fn may_be(found: &Type, wanted: &Type) -> bool {
    match (found, wanted) {
        (Type::List(found), Type::List(_)) => **found == Type::Dyn,
        _ => *found == Type::Dyn,
    }
}
