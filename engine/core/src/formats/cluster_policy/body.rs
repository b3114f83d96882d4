//! Compiles what a rule judges: its context, its preconditions and its body.

use celgate_cel::{Env, Path, Program, Type};

use super::pod_security::{OLDEST_MINOR, Standard, exclusions};
use super::programs::{WRITTEN, generated, generated_env, written};
use super::spec::{Cel, PodSecurity};
use super::syntax::{Body, Check, Rule, RuleError};
use super::translate::{Scope, Translator};
use crate::codegen::{Expr, TRUE, concat, literal, name};
use crate::formats::common::environment::{with_authorizer, with_params};
use crate::formats::common::matching::selector;
use crate::formats::common::spec::{AllowOrDeny, Named};
use crate::formats::common::{CompileContext, Environments, PolicyScope};
use crate::formats::kubernetes;
use crate::lookup::Object;
use crate::policy::{
    Applicability, Expressions, Mutation, NamedRule, ParamRef, Params, PatchKind,
    Rule as ResourceRule, Test, Validation,
};

pub(super) struct BodyCompiler<'s, 'a> {
    pub(super) context: &'s mut CompileContext<'a>,
    pub(super) environments: &'s Environments,
    pub(super) scope: PolicyScope,
    pub(super) translator: Translator<'s>,
    pub(super) rule: &'s Rule,
    pub(super) named: &'s mut NamedRule,
}

impl BodyCompiler<'_, '_> {
    /// `item` is the position in `verifyImages` of the item to compile, and `rules` are the resources that
    /// the rule is for.
    pub(super) fn compile(
        mut self,
        item: usize,
        rules: &[ResourceRule],
    ) -> Result<(Expressions, Params), RuleError> {
        let rule = self.rule;
        let mut compiled = Expressions::default();
        let mut env = generated_env(self.environments, self.scope);
        let scope = self.translator.rule_context(&rule.context)?;
        for (name, value, field) in &self.translator.variables {
            compiled.variables.push((name.clone(), generated(&env, value, field)?));
            env.declare_variable(name, Type::Dyn);
        }
        let preconditions = self.translator.conditions(&rule.preconditions, &scope)?;
        if preconditions != TRUE {
            let program = generated(&env, &preconditions, &rule.path.key("preconditions"))?;
            compiled.conditions.push(("preconditions".to_owned(), program));
        }
        let path = rule.path.key("validate");
        let params = match &rule.body {
            Body::Check(check) => {
                self.check(check, &scope, &env, &mut compiled).map(|()| Params::None)?
            }
            Body::Mutate(patch) => {
                for (patches, field) in self.translator.mutations(patch, &scope)? {
                    let program = generated(&env, &patches, &field)?;
                    compiled
                        .mutations
                        .steps
                        .push(Mutation::Expression(program, PatchKind::StrategicMergeOrJson));
                }
                Params::None
            }
            Body::Images(items, extractors) => {
                self.images(&items[item], extractors, rules, (&scope, &env), &mut compiled)?;
                Params::None
            }
            Body::Cel(cel) => self.cel(cel, &path.key("cel"), &mut compiled),
            Body::PodSecurity(written) => {
                self.pod_security(written, &path.key("podSecurity"), env, &mut compiled)?
            }
        };
        for warning in &self.translator.warnings {
            self.context.warn(&warning.path, &warning.problem);
        }
        compiled.registry_secrets.append(&mut self.translator.registry_secrets);
        Ok((compiled, params))
    }

    fn check(
        &mut self,
        check: &Check,
        scope: &Scope,
        env: &Env,
        compiled: &mut Expressions,
    ) -> Result<(), RuleError> {
        let path = self.rule.path.key("validate");
        let message = (self.rule.message.clone(), path.key("message"));
        let translated = self.translator.check(check, &message, scope)?;
        let test = Test::Expression(generated(env, &translated.holds, &path)?);
        let plain = match (translated.message.as_str(), self.rule.spec.validate.message.as_str()) {
            (Some(constant), _) => constant.to_owned(),
            (None, "") => format!("validation error: rule {} failed", self.rule.spec.name),
            (None, written) => written.to_owned(),
        };
        // A message that is too large to compile gives way to the plain one.
        let message_program = translated
            .message
            .as_str()
            .is_none()
            .then(|| generated(env, &translated.message, &message.1).ok());
        compiled.validations.push(Validation {
            message_program: message_program.flatten(),
            message_has_no_values: !self.translator.message_has_values,
            ..Validation::new(test, plain)
        });
        if translated.applies != TRUE {
            let skip_reason =
                (!matches!(check, Check::ForEach(_))).then_some("conditional anchor mismatch");
            compiled.applicability = Some(Applicability {
                program: generated(env, &translated.applies, &path)?,
                skip_reason,
            });
        }
        Ok(())
    }

    fn cel(&mut self, cel: &Cel, path: &Path, compiled: &mut Expressions) -> Params {
        let mut env =
            with_authorizer(self.environments.for_requests(&WRITTEN, self.scope), &WRITTEN);
        if cel.param_kind.is_some() {
            env = with_params(env);
        }
        // The context's entries have the first slots, under names that CEL cannot write.
        compiled
            .variables
            .iter()
            .for_each(|(name, _)| env.declare_variable(&format!("@{name}"), Type::Dyn));
        let context = &mut *self.context;
        for (index, variable) in cel.variables.iter().enumerate() {
            let field = path.key("variables").index(index).key("expression");
            let program = written(context, &env, &variable.expression, field, &[]);
            env.declare_variable(
                &variable.name,
                program.as_ref().map_or(Type::Dyn, |it| it.result_type().as_declared()),
            );
            compiled.variables.extend(program.map(|program| (variable.name.clone(), program)));
        }
        let preconditions = &self.rule.spec.cel_preconditions;
        compiled.conditions.extend(conditions(
            context,
            &env,
            preconditions,
            &self.rule.path.key("celPreconditions"),
        ));
        for (index, validation) in cel.expressions.iter().enumerate() {
            let path = path.key("expressions").index(index);
            for (key, _) in
                [("plugin", validation.plugin.is_some()), ("action", validation.action.is_some())]
                    .iter()
                    .filter(|it| it.1)
            {
                context.celgate_only_field(&path.key(key));
            }
            let test = written(
                context,
                &env,
                &validation.expression,
                path.key("expression"),
                &[Type::Bool],
            );
            let source = Some(&validation.message_expression).filter(|it| !it.is_empty());
            let message_program = source.and_then(|it| {
                written(context, &env, it, path.key("messageExpression"), &[Type::String])
            });
            let message = match (validation.message.trim(), self.rule.spec.validate.message.trim())
            {
                ("", of_rule) if !of_rule.is_empty() => of_rule.to_owned(),
                _ => kubernetes::message(validation),
            };
            compiled.validations.extend(test.map(|test| Validation {
                message_program,
                ..Validation::new(Test::Expression(test), message)
            }));
        }
        if cel.expressions.is_empty() {
            context.error(&path.key("expressions"), "must have at least one item");
        }
        for (index, annotation) in cel.audit_annotations.iter().enumerate() {
            let field = path.key("auditAnnotations").index(index).key("valueExpression");
            let program = written(
                context,
                &env,
                &annotation.value_expression,
                field,
                &[Type::String, Type::Null],
            );
            compiled.annotations.extend(program.map(|program| (annotation.key.clone(), program)));
        }
        self.params(cel, path)
    }

    fn params(&mut self, cel: &Cel, path: &Path) -> Params {
        let (Some(kind), Some(reference)) = (&cel.param_kind, &cel.param_ref) else {
            if cel.param_kind.is_some() || cel.param_ref.is_some() {
                self.context.error(path, "must have both `paramKind` and `paramRef`, or neither");
            }
            return Params::None;
        };
        let path = path.key("paramRef");
        if reference.name.is_empty() == reference.selector.is_none() {
            self.context.error(&path, "must have either a `name` or a `selector`");
        }
        self.named.param_ref = Some(ParamRef {
            name: reference.name.clone(),
            selector: selector(self.context, reference.selector.as_ref(), &path.key("selector")),
            namespace: if self.scope == PolicyScope::Namespaced {
                String::new()
            } else {
                reference.namespace.clone()
            },
            required: reference.parameter_not_found_action != Some(AllowOrDeny::Allow),
        });
        Params::OfKind { api_version: kind.api_version.clone(), kind: kind.kind.clone() }
    }

    fn pod_security(
        &mut self,
        written: &PodSecurity,
        path: &Path,
        mut env: Env,
        compiled: &mut Expressions,
    ) -> Result<Params, RuleError> {
        let standard = Standard::of(written, path)?;
        if standard.minor.is_some_and(|minor| minor < OLDEST_MINOR) {
            self.context.warn(
                &path.key("version"),
                &format!(
                    "is older than celgate knows, so the standard of v1.{OLDEST_MINOR} applies"
                ),
            );
        }
        self.named.exclusions = exclusions(&written.exclude, &path.key("exclude"))?;
        let source = |text: &String| Expr::Source(text.clone());
        for (name, expression) in &standard.variables {
            compiled.variables.push((name.clone(), generated(&env, &source(expression), path)?));
            env.declare_variable(name, Type::Dyn);
        }
        for check in &standard.checks {
            // With `?:` rather than `||`, the fields that the conditions read are not blamed.
            let test = Expr::all(check.conditions.iter().map(source))
                .then(source(&check.expression), TRUE);
            let test = generated(&env, &test.mapped(path, check.control), path)?;
            let detail = if check.message.is_empty() {
                source(&check.message_expression)
            } else {
                literal(&*check.message)
            };
            let violates = format!(
                "' failed. It violates PodSecurity {:?}: {}: ",
                standard.name, check.control
            );
            let message =
                concat([literal("Validation rule '"), name("ruleName"), literal(violates), detail]);
            compiled.validations.push(Validation {
                message_program: Some(generated(&env, &message, path)?),
                message_has_no_values: true,
                control: Some(check.control),
                ..Validation::new(Test::Expression(test), check.control.to_owned())
            });
        }
        Ok(Params::Inline(Object::from_node(&serde_json::Value::Object(standard.params).into())))
    }
}

/// Compiles the named conditions at `list`.
pub(super) fn conditions(
    context: &mut CompileContext<'_>,
    env: &Env,
    all: &[Named],
    list: &Path,
) -> Vec<(String, Program)> {
    let each = all.iter().enumerate().filter_map(|(index, condition)| {
        let field = list.index(index).key("expression");
        Some((
            condition.name.clone(),
            written(context, env, &condition.expression, field, &[Type::Bool])?,
        ))
    });
    each.collect()
}
