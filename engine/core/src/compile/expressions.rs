//! Match conditions, variables, validations and audit annotations.

use celgate_cel::{Env, Path, Program, Type};

use super::plugin::plugin_check;
use super::{Site, first_repeat, names, spec};
use crate::lookup::Plugins;
use crate::model::{Actions, Expressions, Format, Test, Validation};
use crate::spec::{self as written, Named, Reason, Rules};

const MOST_CONDITIONS: usize = 64;
const MOST_ANNOTATIONS: usize = 20;
const MOST_ANNOTATION_BYTES: usize = 5 * 1024;

/// Compiles a policy's expressions. `messages` is `env`, less what a message may not use.
pub(super) fn expressions(
    mut compiler: Compiler<'_, '_>,
    rules: &Rules<'_>,
    mut env: Env,
    mut messages: Env,
) -> Expressions {
    let format = compiler.format;
    let without_variables = env.clone();
    let mut compiled = Expressions::default();
    for (index, variable) in rules.variables.iter().enumerate() {
        let path = spec("variables").index(index);
        if format == Format::Kubernetes {
            compiler.site.require(names::identifier(&variable.name), &path.key("name"));
        }
        let program = compiler.program(&env, &variable.expression, &path.key("expression"), &[]);
        let ty = program.as_ref().map_or(Type::Dyn, |program| program.result_type().as_declared());
        env.declare_variable(&variable.name, ty.clone());
        messages.declare_variable(&variable.name, ty);
        compiled.variables.extend(program.map(|program| (variable.name.clone(), program)));
    }
    if let Some(index) = first_repeat(rules.variables.iter().map(|variable| &variable.name))
        .filter(|_| format == Format::Celgate)
    {
        compiler.site.error(&spec("variables").index(index).key("name"), "is already taken");
    }
    let for_conditions = if format == Format::Celgate { &env } else { &without_variables };
    compiled.conditions = compiler.conditions(for_conditions, rules.match_conditions);
    let validations = rules.validations.iter().enumerate();
    compiled.validations = validations
        .filter_map(|(index, rule)| compiler.validation(&env, &messages, index, rule))
        .collect();
    compiled.annotations = compiler.annotations(&env, rules);
    if rules.validations.is_empty() && rules.audit_annotations.is_empty() {
        let report = if format == Format::Kyverno { Site::warn } else { Site::error };
        report(
            compiler.site,
            &spec("validations"),
            "must have at least one item, unless there are auditAnnotations",
        );
    }
    compiled
}

pub(super) struct Compiler<'s, 'a> {
    pub(super) site: &'s mut Site<'a>,
    pub(super) format: Format,
    pub(super) plugins: &'s Plugins,
}

impl Compiler<'_, '_> {
    /// With no `wanted` types, any will do. Only Kubernetes refuses `dyn` in their place.
    fn program(
        &mut self,
        env: &Env,
        source: &str,
        path: &Path,
        wanted: &[Type],
    ) -> Option<Program> {
        if source.trim().is_empty() {
            self.site.error(path, "must not be empty");
            return None;
        }
        let program =
            env.compile(source).map_err(|error| self.site.expression_error(path, error)).ok()?;
        let found = program.result_type();
        if let Some(first) = wanted.first()
            && !wanted.contains(found)
            && (*found != Type::Dyn || self.format == Format::Kubernetes)
        {
            let help = match (found, first) {
                (Type::Dyn, Type::Bool) => Some("compare it, as in `… == true`".to_owned()),
                (Type::Dyn, _) => Some("wrap it in `string(…)`".to_owned()),
                (Type::Optional(_), _) => Some("add `.orValue(…)`".to_owned()),
                _ => None,
            };
            let fault = self.site.at(path, &format!("must evaluate to {first} but got {found}"));
            self.site.report(fault.with_help(help));
        }
        Some(program)
    }

    pub(super) fn conditions(&mut self, env: &Env, conditions: &[Named]) -> Vec<(String, Program)> {
        let list = spec("matchConditions");
        if self.format == Format::Kubernetes {
            if conditions.len() > MOST_CONDITIONS {
                self.site.error(&list, "must have at most 64 items");
            } else if let Some(index) =
                first_repeat(conditions.iter().map(|condition| &condition.name))
            {
                self.site.error(&list.index(index).key("name"), "is already taken");
            }
            for (index, condition) in conditions.iter().enumerate() {
                self.site
                    .require(names::qualified(&condition.name), &list.index(index).key("name"));
            }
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
        let path = spec("validations").index(index);
        let trimmed = rule.message.trim();
        if self.format == Format::Kubernetes {
            if trimmed.contains(['\n', '\r']) || trimmed.is_empty() != rule.message.is_empty() {
                self.site.error(&path.key("message"), "must be one line, and not blank");
            }
            if rule.reason == Some(Reason::Unauthorized) {
                self.site.error(
                    &path.key("reason"),
                    "must be Forbidden, Invalid or RequestEntityTooLarge",
                );
            }
        }
        if rule.action.is_some() && self.format != Format::Celgate {
            self.site.not_in_this_format(&path.key("action"));
        }
        let test = self.test(env, rule, &path);
        let message_program = match rule.message_expression.as_str() {
            "" => None,
            source => {
                self.program(messages, source, &path.key("messageExpression"), &[Type::String])
            }
        };
        let message = match self.format {
            Format::Kyverno if rule.message.is_empty() => {
                format!("CEL expression validation failed at index {index}")
            }
            Format::Kyverno => rule.message.clone(),
            _ if trimmed.is_empty() && rule.plugin.is_none() => {
                format!("failed expression: {}", rule.expression.trim())
            }
            _ => trimmed.to_owned(),
        };
        let actions = rule.action.map(|action| Actions::of(&[action]));
        Some(Validation {
            test: test?,
            message,
            message_program,
            reason: rule.reason.unwrap_or_default(),
            actions,
        })
    }

    fn test(&mut self, env: &Env, rule: &written::Validation, path: &Path) -> Option<Test> {
        let Some(plugin) = &rule.plugin else {
            return self
                .program(env, &rule.expression, &path.key("expression"), &[Type::Bool])
                .map(Test::Expression);
        };
        if self.format != Format::Celgate {
            self.site.not_in_this_format(&path.key("plugin"));
            return None;
        }
        for (key, text) in
            [("expression", &rule.expression), ("messageExpression", &rule.message_expression)]
        {
            if !text.is_empty() {
                self.site.error(&path.key(key), "cannot stand beside `plugin`");
            }
        }
        plugin_check(self.site, self.plugins, plugin, &path.key("plugin")).map(Test::Plugin)
    }

    fn annotations(&mut self, env: &Env, rules: &Rules<'_>) -> Vec<(String, Program)> {
        let (list, annotations) = (spec("auditAnnotations"), rules.audit_annotations);
        if self.format == Format::Kubernetes {
            if annotations.len() > MOST_ANNOTATIONS {
                self.site.error(&list, "must have at most 20 items");
            } else if let Some(index) =
                first_repeat(annotations.iter().map(|annotation| &annotation.key))
            {
                self.site.error(&list.index(index).key("key"), "is already taken");
            }
            for (index, annotation) in annotations.iter().enumerate() {
                let key = format!("{}/{}", self.site.manifest.name(), annotation.key);
                self.site.require(names::qualified(&key), &list.index(index).key("key"));
                if annotation.value_expression.trim().len() > MOST_ANNOTATION_BYTES {
                    self.site.error(
                        &list.index(index).key("valueExpression"),
                        "must be at most 5,120 bytes",
                    );
                }
            }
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
