//! Compiles a constraint, with its template, to a policy.

use std::sync::Arc;

use celgate_cel::{Path, did_you_mean};
use serde::Deserialize;

use super::config::Process;
use super::dialect::{DIALECT, SUITE_DIALECT};
use super::matching::{Match, listed_operations};
use super::template::{Code, Template};
use super::{Shared, inventory, parameters};
use crate::codegen::Expr;
use crate::formats::celgate;
use crate::formats::common::spec::Anything;
use crate::formats::common::{CompileContext, Environments, PolicyScope, spec_path};
use crate::lookup::Object;
use crate::policy::{
    Actions, Expressions, FailurePolicy, Params, Policy, Projection, RegoCheck, Target, Test,
    Validation,
};
use crate::request::Operation;

/// Each field is decoded on its own, so that a fault in one leaves the others in force.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "it only refuses unknown fields")]
struct ConstraintSpec {
    r#match: Option<Anything>,
    parameters: Option<Anything>,
    enforcement_action: Option<Anything>,
    scoped_enforcement_actions: Option<Anything>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Deny,
    Warn,
    Dryrun,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ScopedAction {
    action: Action,
    enforcement_points: Vec<PointRef>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PointRef {
    name: Point,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum Point {
    #[serde(rename = "validation.gatekeeper.sh")]
    Webhook,
    #[serde(rename = "vap.k8s.io")]
    AdmissionPolicy,
    #[serde(rename = "audit.gatekeeper.sh")]
    Audit,
    #[serde(rename = "gator.gatekeeper.sh")]
    Gator,
    #[serde(rename = "*")]
    All,
}

impl Action {
    pub(super) fn to_set(self) -> Actions {
        match self {
            Action::Deny => Actions::DENY,
            Action::Warn => Actions { warn: true, ..Actions::NONE },
            Action::Dryrun => Actions::AUDIT,
        }
    }
}

pub(super) fn compile(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Vec<Policy> {
    Vec::from_iter(policy(context, environments))
}

fn policy(context: &mut CompileContext<'_>, environments: &Environments) -> Option<Policy> {
    let shared = &environments.gatekeeper;
    context.document::<Option<ConstraintSpec>>();
    let template = template(context, shared);
    let code = template.and_then(|it| it.code.as_ref().ok());
    let params = template.and_then(|it| parameters::read(context, it, shared.suite.is_some()));
    let mut expressions = template
        .map_or_else(Expressions::default, |template| expressions(context, environments, template));
    let written = written_match(context)?;
    let operations = match template {
        _ if shared.suite.is_some() => Operation::ALL.to_vec(),
        Some(template) => template.operations.clone(),
        None => listed_operations(&[]),
    };
    let rules = [written.rules(&operations), written.subresource_rules(&operations)].concat();
    let (matcher, conditions) =
        written.compile(context, rules, &shared.config.excluded_from(Process::Webhook));
    expressions.filters = filters(context, environments, conditions);
    let actions = actions(context, shared, matches!(code, Some(Code::Cel(_))))?;
    if matcher.rules.is_empty() {
        context.warn(&spec_path("match"), "has no kind in its `scope`, so it matches nothing");
        return None;
    } else if environments.skips_unsupported && context.is_unsupported() {
        return None;
    }
    // What cannot deny must not refuse requests while celgate is down either.
    let may_deny = actions.deny
        || shared.suite.is_some()
        || shared.expansions.iter().any(|it| it.actions.is_some_and(|it| it.deny));
    Some(Policy {
        expressions,
        params: params.map_or(Params::None, |node| Params::Inline(Object::from_node(&node))),
        failure_policy: match code {
            _ if !may_deny => FailurePolicy::Ignore,
            Some(Code::Cel(source)) => source.failure_policy(),
            _ => FailurePolicy::Fail,
        },
        actions,
        ..Policy::new(
            context.manifest,
            if shared.suite.is_some() { &SUITE_DIALECT } else { &DIALECT },
            Target::Requests { matcher, controllers: Vec::new(), namespace: None },
        )
    })
}

fn template<'s>(context: &mut CompileContext<'_>, shared: &'s Shared) -> Option<&'s Template> {
    let (kind, path) = (context.manifest.kind(), Path::of_keys("kind"));
    let Some(template) = shared.templates.iter().find(|it| it.kind() == kind) else {
        let help = did_you_mean(kind, shared.templates.iter().map(Template::kind))
            .unwrap_or_else(|| "load its template together with it".to_owned());
        context.report(context.at(&path, "is that of no ConstraintTemplate").with_help(help));
        return None;
    };
    template.is_used.set(true);
    if let Err(cause) = &template.code {
        let name = template.manifest.name();
        match cause.unsupported {
            Some(_) => context.unsupported(context.at(
                &path,
                &format!("needs the ConstraintTemplate '{name}', which is unsupported"),
            )),
            None => context
                .error(&path, &format!("needs the ConstraintTemplate '{name}', which is invalid")),
        }
    }
    Some(template)
}

fn expressions(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    template: &Template,
) -> Expressions {
    let compiled = match &template.code {
        Ok(Code::Cel(source)) => source
            .compile(&mut CompileContext::new(&template.manifest, &mut Vec::new()), environments),
        Ok(Code::Rego(program)) => {
            let mut review = Projection::default();
            for read in program.reads().iter().filter(|it| it.path[0].as_deref() == Some("input")) {
                match read.path.get(1).map(Option::as_deref) {
                    Some(Some("review")) => review.insert(&read.path[2..], read.is_whole),
                    Some(Some(_)) => {}
                    Some(None) => review.insert(&[], true),
                    None => review.insert(&[], read.is_whole),
                }
            }
            let inventory =
                inventory::kinds(context, &environments.gatekeeper, template, program.reads());
            let check = RegoCheck { program: Arc::clone(program), review, inventory };
            let validations = vec![Validation::new(Test::Rego(check), String::new())];
            Expressions { validations, ..Expressions::default() }
        }
        Err(_) => Expressions::default(),
    };
    Expressions { template: Some(template.manifest.clone()), ..compiled }
}

/// Of an invalid `match` only its kinds count, and `None` means that those are invalid too.
pub(super) fn written_match(context: &mut CompileContext<'_>) -> Option<Match> {
    let path = spec_path("match");
    if context.manifest.node_at(&path).is_none_or(|it| it.is_null()) {
        return Some(Match::default());
    }
    let written = context.field(&path).or_else(|| {
        let kinds =
            CompileContext::new(context.manifest, &mut Vec::new()).field(&path.key("kinds"));
        Some(Match { kinds: kinds?, ..Match::default() })
    });
    written?.within_limit(context)
}

pub(super) fn filters(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    conditions: Vec<(&str, Expr)>,
) -> Vec<(String, celgate_cel::Program)> {
    if conditions.is_empty() {
        return Vec::new();
    }
    let env = environments.for_requests(&celgate::SYNTAX, PolicyScope::Cluster);
    let compiled = conditions.into_iter().filter_map(|(name, condition)| {
        Some((name.to_owned(), context.generated(&env, &condition, spec_path("match"))?))
    });
    compiled.collect()
}

/// `None` if the constraint is off here. An action that cannot be read denies.
fn actions(context: &mut CompileContext<'_>, shared: &Shared, is_cel: bool) -> Option<Actions> {
    let (own, scoped) = (spec_path("enforcementAction"), spec_path("scopedEnforcementActions"));
    let has_scoped = context.manifest.node_at(&scoped).is_some_and(|it| !it.items().is_empty());
    let written = context.manifest.node_at(&own).filter(|it| !it.is_null());
    match written.map(|it| it.as_str()) {
        Some(Some("scoped")) if has_scoped => {}
        Some(Some("scoped")) => {
            context.error(&scoped, "must have at least one item, since the action is `scoped`");
            return Some(Actions::DENY);
        }
        written => {
            if has_scoped {
                context.warn(&scoped, "is ignored, since `enforcementAction` is not `scoped`");
            }
            let action = written.filter(|it| *it != Some("")).and_then(|_| context.field(&own));
            return Some(action.unwrap_or(Action::Deny).to_set());
        }
    }
    let Some(listed) = context.field::<Vec<ScopedAction>>(&scoped) else {
        return Some(Actions::DENY);
    };
    let at = |point: Point| {
        let is_there = |it: &&ScopedAction| {
            it.enforcement_points.iter().any(|it| it.name == point || it.name == Point::All)
        };
        listed.iter().filter(is_there).map(|it| it.action.to_set()).reduce(Actions::union)
    };
    if shared.suite.is_some() {
        return at(Point::Gator);
    }
    let at_admission = [at(Point::Webhook), at(Point::AdmissionPolicy).filter(|_| is_cel)];
    let found = at_admission.into_iter().flatten().reduce(Actions::union);
    let found = found.or(at(Point::Audit).map(|_| Actions::AUDIT));
    if found.is_none() {
        context.warn(&scoped, "lists neither admission nor audit, so the constraint does nothing");
    }
    found
}
