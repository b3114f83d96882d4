//! Compiles a ValidatingAdmissionPolicy and its Binding.

use celgate_cel::{Env, Library};

use super::spec::{self as written, BindingSpec, ParamKind, PolicySpec};
use super::validation::ApiServerValidator;
use super::{DIALECT, POLICY};
use crate::document::{Severity, split_api_version};
use crate::formats::common::environment::{with_authorizer, with_params};
use crate::formats::common::expressions::{ExpressionCompiler, expressions};
use crate::formats::common::matching::{matcher, selector};
use crate::formats::common::spec::exception::PolicyRef;
use crate::formats::common::spec::matching::MatchResources;
use crate::formats::common::spec::{Action, AllowOrDeny, Rules, Validation};
use crate::formats::common::{
    CompileContext, Environments, PolicyScope, Syntax, compile_or_scope, first_repeat, names,
    spec_path,
};
use crate::policy::{Actions, Binding, Matcher, ParamRef, Params, Policy, Target};

pub(super) static SYNTAX: Syntax = Syntax {
    dialect: &DIALECT,
    functions: |_, _| Env::new(Library::kubernetes().with_api_server_quirks()),
    has_authorizer: true,
    accepts_dyn: false,
    conditions_see_variables: false,
    empty_policy: Severity::Error,
    message: |validation, _| message(validation),
    has_reason: true,
    has_validation_action: false,
    plugin_check: None,
    validator: Some(&ApiServerValidator),
};

pub(crate) fn message(validation: &Validation) -> String {
    match validation.message.trim() {
        "" => format!("failed expression: {}", validation.expression.trim()),
        written => written.to_owned(),
    }
}

pub(super) fn policy(context: &mut CompileContext<'_>, environments: &Environments) -> Vec<Policy> {
    compile_or_scope(context, &DIALECT, |context| decoded_policy(context, environments))
}

fn decoded_policy(context: &mut CompileContext<'_>, environments: &Environments) -> Option<Policy> {
    let document = context.document::<PolicySpec>()?;
    let written = document.spec;
    let matcher = constraints(context, &written.match_constraints);
    let mut env = environments.for_requests(&SYNTAX, PolicyScope::Cluster);
    if written.param_kind.is_some() {
        env = with_params(env);
    }
    let rules = Rules {
        match_conditions: &written.match_conditions,
        variables: &written.variables,
        validations: &written.validations,
        audit_annotations: &written.audit_annotations,
    };
    Some(Policy {
        expressions: expressions(
            ExpressionCompiler { context, syntax: &SYNTAX, plugins: &environments.plugins },
            &rules,
            with_authorizer(env.clone(), &SYNTAX),
            env,
        ),
        params: written.param_kind.map_or(Params::None, |written| param_kind(context, written)),
        plugins: environments.plugins.clone(),
        failure_policy: written.failure_policy,
        ..Policy::new(
            context.manifest,
            &DIALECT,
            Target::Requests { matcher, controllers: Vec::new(), namespace: None },
        )
    })
}

pub(super) fn constraints(context: &mut CompileContext<'_>, written: &MatchResources) -> Matcher {
    let path = spec_path("matchConstraints");
    let matcher = matcher(context, written, &path, &SYNTAX);
    if matcher.rules.is_empty() {
        context.error(&path.key("resourceRules"), "must have at least one item");
    }
    matcher
}

pub(super) fn param_kind(
    context: &mut CompileContext<'_>,
    ParamKind { api_version, kind }: ParamKind,
) -> Params {
    let (group, version) = split_api_version(&api_version);
    if names::dns1035_label(version).is_err()
        || !group.is_empty() && names::subdomain(group).is_err()
    {
        context.error(
            &spec_path("paramKind").key("apiVersion"),
            "must be a version such as `v1` or `example.com/v1`",
        );
    }
    context
        .require(names::dns1035_label(&kind.to_lowercase()), &spec_path("paramKind").key("kind"));
    Params::OfKind { api_version, kind }
}

pub(super) fn binding(context: &mut CompileContext<'_>) -> Option<(PolicyRef, Binding)> {
    let document = context.document::<BindingSpec>()?;
    let written = document.spec;
    context.require(names::subdomain(&written.policy_name), &spec_path("policyName"));
    let actions = Action::to_set(&written.validation_actions);
    if actions == Actions::NONE {
        context.error(
            &spec_path("validationActions"),
            "must have at least one of Deny, Warn and Audit",
        );
    } else if actions.deny && actions.warn {
        context.error(&spec_path("validationActions"), "must not have both Deny and Warn");
    } else if let Some(index) = first_repeat(&written.validation_actions) {
        context.error(&spec_path("validationActions").index(index), "is listed twice");
    }
    let binding = Binding {
        name: Some(document.metadata.name),
        matcher: written
            .match_resources
            .map(|written| matcher(context, &written, &spec_path("matchResources"), &SYNTAX)),
        param_ref: written.param_ref.map(|written| param_ref(context, written)),
        actions,
    };
    Some((PolicyRef { kind: POLICY.name.to_owned(), name: written.policy_name }, binding))
}

pub(super) fn param_ref(context: &mut CompileContext<'_>, written: written::ParamRef) -> ParamRef {
    let path = spec_path("paramRef");
    if written.name.is_empty() == written.selector.is_none() {
        context.error(&path, "must have either a `name` or a `selector`");
    }
    context.require(names::path_segment(&written.name), &path.key("name"));
    ParamRef {
        selector: selector(context, written.selector.as_ref(), &path.key("selector")),
        name: written.name,
        namespace: written.namespace,
        required: written.parameter_not_found_action == AllowOrDeny::Deny,
    }
}
