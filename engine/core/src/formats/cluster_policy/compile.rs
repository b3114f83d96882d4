//! Compiles a ClusterPolicy or a Policy to one policy for each rule and action.

use celgate_cel::Path;
use celgate_cel::internal::with_stack_for;

use super::body::{BodyCompiler, conditions};
use super::dialect::{CEL_DIALECT, IMAGE_DIALECT, MUTATING_DIALECT, PINNING_DIALECT};
use super::programs::{WRITTEN, generated, generated_env};
use super::selection::{Selection, User};
use super::syntax::{Body, ClusterPolicy, Rule, RuleError, UnreadRule};
use super::translate::Translator;
use super::{DIALECT, scope};
use crate::codegen::{Expr, FALSE, TRUE};
use crate::document::{Diagnostic, Severity};
use crate::formats::common::environment::with_authorizer;
use crate::formats::common::images::cover_debug_containers;
use crate::formats::common::{CompileContext, Environments, PolicyScope, spec_path};
use crate::policy::{Actions, ControllerNames, FailurePolicy, Matcher, NamedRule, Policy, Target};

/// Kyverno cuts the name of a controller's rule to this length.
const MAX_RULE_NAME: usize = 63;

/// How deep a translation can nest within the limits on a rule, as that of a pattern with many keys does.
const MAX_LEVELS: usize = 1500;

pub(super) fn policies(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Vec<Policy> {
    with_stack_for(MAX_LEVELS, || policies_of_rules(context, environments))
}

fn policies_of_rules(context: &mut CompileContext<'_>, environments: &Environments) -> Vec<Policy> {
    let Some(document) = ClusterPolicy::read(context) else {
        let count = context.manifest.node_at(&spec_path("rules")).map_or(0, |it| it.items().len());
        return (0..count)
            .filter_map(|index| broken(context, &spec_path("rules").index(index), 0))
            .collect();
    };
    let mut policies = Vec::new();
    for rule in &document.rules {
        let start = context.diagnostics.len();
        let compiled =
            rule.as_ref().map(|rule| (rule, rule_policies(context, environments, &document, rule)));
        let (path, is_left_out, start) = match compiled {
            Ok((_, Ok(compiled))) => {
                policies.extend(compiled);
                continue;
            }
            Ok((rule, Err(error))) => {
                error.report(context, Some(&rule.spec.name));
                (&rule.path, error.is_unsupported && environments.skips_unsupported, start)
            }
            Err(UnreadRule { path, is_unsupported, guards_requests, diagnostic }) => (
                path,
                !guards_requests || *is_unsupported && environments.skips_unsupported,
                *diagnostic,
            ),
        };
        policies.extend(broken(context, path, start).filter(|_| !is_left_out));
    }
    policies
}

fn first_error(diagnostics: &[Diagnostic]) -> Option<String> {
    diagnostics.iter().find(|it| it.severity == Severity::Error).map(|it| it.message.clone())
}

/// The rule at `path` as an error for the requests that it may match. Its diagnostics begin at `start`.
fn broken(context: &CompileContext<'_>, path: &Path, start: usize) -> Option<Policy> {
    let compile_error = first_error(&context.diagnostics[start..]);
    Some(Policy { compile_error, ..scope::of_rule(context.manifest, path)? })
}

/// For the rule, or for each item of its `verifyImages`: one policy, or two if the action depends on the
/// namespace. Each that pins tags is followed by the one that does so.
fn rule_policies(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    document: &ClusterPolicy,
    rule: &Rule,
) -> Result<Vec<Policy>, RuleError> {
    let user = if environments.test_values.is_some() { User::Optional } else { User::Always };
    let selection = &Selection::of(document, rule, user)?;
    let audit = Actions { warn: document.spec.emit_warning, ..Actions::AUDIT };
    let manifest = context.manifest;
    let mut policies = Vec::new();
    for item in 0..rule.item_count() {
        let start = context.diagnostics.len();
        if let Some(unsupported) = rule.image_item(item).and_then(|it| it.unsupported.as_ref()) {
            unsupported.report(context, Some(&rule.spec.name));
            if environments.skips_unsupported {
                continue;
            }
        }
        let compiler = RuleCompiler { environments, document, rule, item, selection };
        let is_enforced = selection.enforces(rule, item);
        let variants = [(Actions::DENY, is_enforced.clone()), (audit, !is_enforced)];
        let variants = variants.into_iter().filter(|(_, applies)| *applies != FALSE);
        for (index, (actions, applies)) in variants.enumerate() {
            // Each later compilation has the same diagnostics as the first.
            let again = || {
                let mut repeated = Vec::new();
                let silent = &mut CompileContext::new(manifest, &mut repeated);
                compiler.policy(silent, actions, applies.clone())
            };
            let policy = if index == 0 {
                compiler.policy(context, actions, applies.clone())
            } else {
                again()
            }?;
            let compile_error = first_error(&context.diagnostics[start..]);
            let pinning =
                (policy.pins_tags() && compile_error.is_none()).then(again).transpose()?;
            policies.push(Policy { compile_error, ..policy });
            policies.extend(pinning.map(|it| it.into_pinning(&PINNING_DIALECT)));
        }
    }
    Ok(policies)
}

struct RuleCompiler<'s> {
    environments: &'s Environments,
    document: &'s ClusterPolicy,
    rule: &'s Rule,
    /// The position in `verifyImages`, if the rule has that.
    item: usize,
    selection: &'s Selection,
}

impl RuleCompiler<'_> {
    fn policy(
        &self,
        context: &mut CompileContext<'_>,
        actions: Actions,
        has_action: Expr,
    ) -> Result<Policy, RuleError> {
        let RuleCompiler { environments, document, rule, item, selection } = *self;
        let scope = if document.namespace.is_some() {
            PolicyScope::Namespaced
        } else {
            PolicyScope::Cluster
        };
        let mut named = NamedRule {
            name: rule.spec.name.clone(),
            path: rule.path.clone(),
            controller_names: selection.is_autogen.then(|| controller_names(&rule.spec.name)),
            is_alternative: document.applies_one_rule(),
            ..NamedRule::default()
        };
        let names = Vec::from_iter(named.names());
        let given = environments
            .test_values
            .as_ref()
            .map(|it| it.for_rule(&document.metadata.name, &names));
        let [test_values, test_values_by_element] = given.unwrap_or_default();
        let translator = Translator {
            selection: Some(selection),
            is_namespaced: document.namespace.is_some(),
            test_values,
            test_values_by_element,
            ..Translator::default()
        };
        let body =
            BodyCompiler { context, environments, scope, translator, rule, named: &mut named };
        let (mut expressions, params) = body.compile(item, &selection.rules)?;
        let env = generated_env(environments, scope);
        let filters = [
            ("match", "match", selection.is_matched.clone()),
            ("not excluded", "exclude", !selection.is_excluded.clone()),
            (if actions.deny { "enforced here" } else { "audited here" }, "validate", has_action),
        ];
        for (name, field, test) in filters.into_iter().filter(|(.., test)| *test != TRUE) {
            expressions
                .filters
                .push((name.to_owned(), generated(&env, &test, &rule.path.key(field))?));
        }
        let env = with_authorizer(environments.for_requests(&WRITTEN, scope), &WRITTEN);
        let path = spec_path("webhookConfiguration").key("matchConditions");
        expressions.filters.extend(conditions(
            context,
            &env,
            &document.spec.webhook_configuration.match_conditions,
            &path,
        ));
        let is_cel = matches!(rule.body, Body::Cel(_));
        let mut matcher = Matcher {
            rules: selection.rules.clone(),
            namespaces: selection.namespaces.clone(),
            equivalent: true,
            ..Matcher::default()
        };
        if matcher.rules.is_empty() {
            return Err(RuleError::invalid(
                &rule.path.key("match"),
                "has no operation that this body can judge; a pattern or a patch never sees a DELETE",
            ));
        }
        let verifies_images = matches!(rule.body, Body::Images(..));
        if verifies_images {
            cover_debug_containers(&mut matcher.rules);
        }
        Ok(Policy {
            manifest: context.manifest.clone(),
            name: document.metadata.name.clone(),
            rule: Some(named),
            dialect: match rule.body {
                Body::Cel(_) => &CEL_DIALECT,
                Body::Mutate(_) => &MUTATING_DIALECT,
                Body::Images(..) => &IMAGE_DIALECT,
                Body::Check(_) | Body::PodSecurity(_) => &DIALECT,
            },
            target: Target::Requests {
                matcher,
                controllers: selection.controllers.clone(),
                namespace: document.namespace.clone(),
            },
            expressions,
            params,
            plugins: Default::default(),
            // A rule that only audits must refuse nothing, even while celgate is down.
            failure_policy: if actions.deny {
                document.failure_policy()
            } else {
                FailurePolicy::Ignore
            },
            allows_existing_violations: actions.deny
                && !is_cel
                && !verifies_images
                && rule.spec.validate.allow_existing_violations != Some(false),
            actions,
            is_audit_only: document.spec.admission == Some(false),
            compile_error: None,
        })
    }
}

pub(crate) fn controller_names(rule: &str) -> ControllerNames {
    let named = |prefix| {
        let name = format!("{prefix}-{rule}");
        name[..name.floor_char_boundary(MAX_RULE_NAME)].to_owned()
    };
    ControllerNames { cron_job: named("autogen-cronjob"), other: named("autogen") }
}
