//! A policy's `mutations`, which are the same in every format that has them.

use celgate_cel::{Env, Path, Type};

use super::expressions::ExpressionCompiler;
use super::spec::matching::{MatchResources, RuleOperation};
use super::spec::mutating::{self as written, PatchType};
use super::spec::{AllowOrDeny, Rules};
use super::{CompileContext, spec_path};
use crate::patch::mutation::{AtomicFields, MissingPaths};
use crate::policy::{Expressions, Matcher, Mutation, PatchKind};
use crate::request::Operation;

pub(crate) struct WrittenMutations<'s> {
    /// Without validations.
    pub(crate) rules: Rules<'s>,
    pub(crate) mutations: &'s [written::Mutation],
    pub(crate) atomic_fields: AtomicFields,
    /// Whether the format is `celgate.dev/v1`, which adds to the others' fields.
    pub(crate) is_extended: bool,
}

impl ExpressionCompiler<'_, '_> {
    /// `env` is for variables and conditions, which in some formats cannot make a patch.
    pub(crate) fn mutating_expressions(
        &mut self,
        written: &WrittenMutations<'_>,
        mut env: Env,
        mut for_patches: Env,
    ) -> Expressions {
        let mut compiled =
            self.variables_and_conditions(&written.rules, &mut env, &mut for_patches);
        let list = spec_path("mutations");
        if written.mutations.is_empty() {
            self.context.report_as(self.syntax.empty_policy, &list, "must have at least one item");
        }
        for (index, mutation) in written.mutations.iter().enumerate() {
            compiled.mutations.steps.extend(self.mutation(
                &for_patches,
                written,
                mutation,
                &list.index(index),
            ));
        }
        compiled.annotations = self.annotations(&env, written.rules.audit_annotations);
        compiled
    }

    fn mutation(
        &mut self,
        env: &Env,
        all: &WrittenMutations<'_>,
        written: &written::Mutation,
        path: &Path,
    ) -> Option<Mutation> {
        let written::Mutation { patch_type, apply_configuration, json_patch, plugin } = written;
        let (key, source, wanted, kind) = match (
            patch_type,
            apply_configuration,
            json_patch,
            plugin,
        ) {
            (Some(PatchType::ApplyConfiguration), Some(apply), None, None) => {
                let object = Type::OpenObject("Object".into());
                let several = all.is_extended.then(|| Type::list(object.clone()));
                let wanted = [object].into_iter().chain(several).collect();
                (
                    "applyConfiguration",
                    &apply.expression,
                    wanted,
                    PatchKind::ApplyConfiguration(all.atomic_fields),
                )
            }
            (Some(PatchType::JsonPatch), None, Some(patch), None) => {
                if patch.missing_paths.is_some() && !all.is_extended {
                    self.context.celgate_only_field(&path.key("jsonPatch").key("missingPaths"));
                }
                let missing_paths = match patch.missing_paths {
                    Some(AllowOrDeny::Allow) => MissingPaths::Allow,
                    Some(AllowOrDeny::Deny) | None => MissingPaths::Deny,
                };
                let wanted = vec![Type::list(Type::json_patch())];
                ("jsonPatch", &patch.expression, wanted, PatchKind::JsonPatch(missing_paths))
            }
            (None, None, None, Some(plugin)) => {
                let path = path.key("plugin");
                let Some(plugin_check) = self.syntax.plugin_check else {
                    self.context.celgate_only_field(&path);
                    return None;
                };
                return plugin_check(self.context, self.plugins, plugin, &path)
                    .map(Mutation::Plugin);
            }
            _ => {
                let problem = match patch_type {
                    _ if plugin.is_some() => "must have nothing beside `plugin`",
                    None => "must have a `patchType`: ApplyConfiguration or JSONPatch",
                    Some(PatchType::ApplyConfiguration) => {
                        "must have `applyConfiguration` and no `jsonPatch`, as its `patchType` says"
                    }
                    Some(PatchType::JsonPatch) => {
                        "must have `jsonPatch` and no `applyConfiguration`, as its `patchType` says"
                    }
                };
                self.context.error(path, problem);
                return None;
            }
        };
        let program = self.program(env, source, &path.key(key).key("expression"), &wanted)?;
        Some(Mutation::Expression(program, kind))
    }
}

/// A deletion has no object to change, so `*` leaves it out.
pub(crate) fn without_deletes(mut matcher: Matcher) -> Matcher {
    for rule in &mut matcher.rules {
        rule.operations.retain(|operation| *operation != Operation::Delete);
    }
    matcher
}

pub(crate) fn refuse_deletes(
    context: &mut CompileContext<'_>,
    written: &MatchResources,
    path: &Path,
) {
    for (index, rule) in written.resource_rules.iter().enumerate() {
        if let Some(item) = rule.operations.iter().position(|it| *it == RuleOperation::Delete) {
            let path = path.key("resourceRules").index(index).key("operations").index(item);
            context.error(&path, "cannot be DELETE, which has no object to change");
        }
    }
}
