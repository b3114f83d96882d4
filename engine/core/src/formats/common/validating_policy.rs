//! ValidatingPolicy, Kyverno's and ours, and ImageValidatingPolicy, namespaced too.

use celgate_cel::{Path, did_you_mean};

use super::environment::{with_authorizer, with_exceptions, with_params};
use super::expressions::{ExpressionCompiler, expressions};
use super::images::cover_debug_containers;
use super::images::fields::{IMAGE_FIELDS, ImageFields};
use super::matching::matcher;
use super::spec::matching::MatchResources;
use super::spec::validating::{Mode, PolicySpec, Switch};
use super::spec::{Action, AllowOrDeny, Document, Rules};
use super::{CompileContext, Environments, PolicyScope, Syntax, compile_or_scope, spec_path};
use crate::document::Severity;
use crate::lookup::Object;
use crate::policy::{Actions, CONTROLLERS, Controller, Dialect, Matcher, Params, Policy, Target};

/// How one kind of ValidatingPolicy or MutatingPolicy differs from the others.
pub(crate) struct Variant {
    pub(crate) syntax: &'static Syntax,
    pub(crate) scope: PolicyScope,
    /// Whether a policy with this matcher also covers the controllers of Pods.
    pub(crate) covers_controllers: fn(&Matcher) -> bool,
    /// For a name in `autogen.podControllers.controllers` that is no controller's.
    pub(crate) unknown_controller: Severity,
    /// For a kind that can verify images, the dialect in which it pins their tags.
    pub(crate) pinning: Option<&'static Dialect>,
}

/// The policy, and after it any that pins its images' tags. `check` refuses what the kind lacks.
pub(crate) fn compile(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    variant: &Variant,
    check: fn(&mut CompileContext<'_>),
) -> Vec<Policy> {
    let compile = |context: &mut CompileContext<'_>| {
        let document = context.document()?;
        check(context);
        Some(policy(context, environments, variant, document))
    };
    let mut policies = compile_or_scope(context, variant.syntax.dialect, compile);
    if context.is_unsupported() && environments.skips_unsupported {
        return Vec::new();
    }
    if let Some(dialect) = variant.pinning
        && context.first_error().is_none()
        && policies.iter().any(Policy::pins_tags)
    {
        let again = compile(&mut CompileContext::new(context.manifest, &mut Vec::new()));
        policies.extend(again.map(|it| it.into_pinning(dialect)));
    }
    policies
}

fn policy(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    variant: &Variant,
    Document { spec: written, metadata, .. }: Document<PolicySpec>,
) -> Policy {
    let Variant { syntax, scope, .. } = *variant;
    let namespace = own_namespace(context, scope, metadata.namespace);
    let evaluation = written.evaluation.as_ref();
    let (mut target, mut env) =
        if evaluation.is_some_and(|evaluation| evaluation.mode == Some(Mode::Json)) {
            (Target::Payloads, environments.for_payloads(syntax, scope))
        } else {
            let env = with_authorizer(environments.for_requests(syntax, scope), syntax);
            let listed = written
                .autogen
                .as_ref()
                .and_then(|it| it.pod_controllers.as_ref()?.controllers.as_deref());
            (requests(context, written.match_constraints.as_ref(), listed, variant, namespace), env)
        };
    let params = inline_params(context, written.params.is_some());
    if !matches!(params, Params::None) {
        env = with_params(env);
    }
    let env = with_exceptions(env);
    let rules = Rules {
        match_conditions: &written.match_conditions,
        variables: &written.variables,
        validations: &written.validations,
        audit_annotations: &written.audit_annotations,
    };
    let is_set = |field: &&str| context.has_field(&spec_path(field));
    let has_images = variant.pinning.is_some() && IMAGE_FIELDS.iter().any(is_set);
    let images = has_images.then(|| match &mut target {
        Target::Requests { matcher, .. } => {
            cover_debug_containers(&mut matcher.rules);
            ImageFields::new(&written, &matcher.rules)
        }
        _ => ImageFields::new(&written, &[]),
    });
    let plugins = &environments.plugins;
    let full = images.iter().fold(env.clone(), |env, images| images.names().declare(env));
    let mut compiled =
        expressions(ExpressionCompiler { context, syntax, plugins }, &rules, full.clone(), full);
    if let Some(credentials) = &written.credentials {
        let path = spec_path("credentials");
        credentials.check(context, &path);
        if let Some((path, problem)) = credentials.unsupported(&path) {
            context.unsupported(context.at(&path, &problem));
        }
        compiled.registry_secrets.clone_from(&credentials.secrets);
    }
    if let Some(images) = images {
        let compiler = ExpressionCompiler { context, syntax, plugins };
        images.compile(compiler, env, environments.functions(syntax, scope), &mut compiled);
    }
    let actions = Action::to_set(&written.validation_actions);
    Policy {
        params,
        expressions: compiled,
        plugins: environments.plugins.clone(),
        failure_policy: written.failure_policy.unwrap_or_default(),
        allows_existing_violations: written.existing_violations == Some(AllowOrDeny::Allow),
        actions: if actions == Actions::NONE { Actions::DENY } else { actions },
        is_audit_only: evaluation.and_then(|it| Switch::state(&it.admission)) == Some(false),
        ..Policy::new(context.manifest, syntax.dialect, target)
    }
}

pub(crate) fn own_namespace(
    context: &mut CompileContext<'_>,
    scope: PolicyScope,
    written: String,
) -> Option<String> {
    let namespace = (scope == PolicyScope::Namespaced).then_some(written);
    if namespace.as_deref() == Some("") {
        context.warn(
            &Path::of_keys("metadata.namespace"),
            "is not set, so the policy applies in every namespace",
        );
    }
    namespace
}

pub(super) fn inline_params(context: &CompileContext<'_>, is_set: bool) -> Params {
    let params = context.manifest.node_at(&spec_path("params")).filter(|_| is_set);
    params.map_or(Params::None, |params| Params::Inline(Object::from_node(params)))
}

/// `listed` are the plurals of the controllers to cover, where `None` stands for all.
pub(super) fn requests(
    context: &mut CompileContext<'_>,
    constraints: Option<&MatchResources>,
    listed: Option<&[String]>,
    variant: &Variant,
    namespace: Option<String>,
) -> Target {
    let path = spec_path("matchConstraints");
    let matcher =
        constraints.map_or_else(Matcher::default, |it| matcher(context, it, &path, variant.syntax));
    if matcher.rules.is_empty() {
        context.error(
            &path,
            "must have at least one item in `resourceRules`, or the policy would match nothing",
        );
    }
    let controllers = controllers(context, listed, variant.unknown_controller);
    let covers_controllers = (variant.covers_controllers)(&matcher);
    Target::Requests {
        matcher,
        controllers: if covers_controllers { controllers } else { Vec::new() },
        namespace,
    }
}

fn controllers(
    context: &mut CompileContext<'_>,
    listed: Option<&[String]>,
    if_unknown: Severity,
) -> Vec<&'static Controller> {
    let Some(listed) = listed else { return CONTROLLERS.iter().collect() };
    let plurals = CONTROLLERS.each_ref().map(|controller| controller.plural);
    for (index, name) in
        listed.iter().enumerate().filter(|(_, name)| !plurals.contains(&name.as_str()))
    {
        let help = did_you_mean(name, plurals)
            .unwrap_or_else(|| format!("there are {}", plurals.join(", ")));
        context.report_as(
            if_unknown,
            &Path::of_keys("spec.autogen.podControllers.controllers").index(index),
            &format!("is no known controller; {help}"),
        );
    }
    CONTROLLERS
        .iter()
        .filter(|controller| listed.iter().any(|name| name == controller.plural))
        .collect()
}
