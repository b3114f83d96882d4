//! Compiles Kyverno's policies and exceptions.

use celgate_cel::internal::Structs;
use celgate_cel::{Env, Library, Path};

use super::dialect::{IMAGE_DIALECT, PINNING_DIALECT};
use super::{DIALECT, MUTATING_DIALECT};
use crate::document::{Node, Severity, parse_yaml_value};
use crate::formats::CompiledException;
use crate::formats::common::images::fields::IMAGE_FIELDS;
use crate::formats::common::spec::exception::ExceptionSpec;
use crate::formats::common::validating_policy::{self, Variant};
use crate::formats::common::{
    self, CompileContext, Environments, PolicyScope, Syntax, mutating_policy, spec_path,
};
use crate::policy::{Matcher, Policy};

static SYNTAX: Syntax = Syntax {
    dialect: &DIALECT,
    functions: |_, scope| Env::new(library(scope)).with_eager_or_value(),
    has_authorizer: false,
    accepts_dyn: true,
    conditions_see_variables: false,
    empty_policy: Severity::Warning,
    message: |validation, index| match validation.message.as_str() {
        "" => format!("CEL expression validation failed at index {index}"),
        written => written.to_owned(),
    },
    has_reason: false,
    has_validation_action: false,
    plugin_check: None,
    validator: None,
};

static MUTATING_SYNTAX: Syntax = Syntax {
    dialect: &MUTATING_DIALECT,
    functions: |_, scope| {
        Env::new(library(scope).with_json_patch())
            .with_eager_or_value()
            .with_structs(Structs::Unnamed)
    },
    conditions_see_variables: true,
    ..SYNTAX
};

static IMAGE_SYNTAX: Syntax = Syntax {
    dialect: &IMAGE_DIALECT,
    functions: |_, scope| Env::new(library(scope).with_signatures()).with_eager_or_value(),
    ..SYNTAX
};

/// Kubernetes' functions, and those that Kyverno adds.
pub(crate) fn library(scope: PolicyScope) -> Library {
    Library::kubernetes().with_kyverno(scope == PolicyScope::Namespaced).with_yaml(parse_yaml_value)
}

pub(super) fn cluster_scoped_policy(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Vec<Policy> {
    policies(context, environments, PolicyScope::Cluster)
}

pub(super) fn namespaced_policy(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Vec<Policy> {
    policies(context, environments, PolicyScope::Namespaced)
}

fn policies(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    scope: PolicyScope,
) -> Vec<Policy> {
    if is_for_authorization_server(context, "spec.evaluation.mode") {
        return Vec::new();
    }
    validating_policy::compile(context, environments, &variant(&SYNTAX, scope), |context| {
        refuse_celgate_fields(context);
        for path in IMAGE_FIELDS.iter().chain(&["credentials"]).map(|field| spec_path(field)) {
            if context.has_field(&path) {
                context.error(&path, "is only for an ImageValidatingPolicy, or for celgate.dev/v1");
            }
        }
    })
}

pub(super) fn image_policy(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    scope: PolicyScope,
) -> Vec<Policy> {
    let variant = Variant { pinning: Some(&PINNING_DIALECT), ..variant(&IMAGE_SYNTAX, scope) };
    validating_policy::compile(context, environments, &variant, |context| {
        refuse_celgate_fields(context);
        if !IMAGE_FIELDS.iter().any(|field| context.has_field(&spec_path(field))) {
            context.error(&spec_path("attestors"), "is required");
        }
    })
}

fn refuse_celgate_fields(context: &mut CompileContext<'_>) {
    for path in ["params", "existingViolations", "skipImageReferences"].map(spec_path) {
        if context.has_field(&path) {
            context.celgate_only_field(&path);
        }
    }
}

/// Whether the mode in `field` is one of Kyverno's authorization server, which sees no Kubernetes
/// requests. If so, this warns that the document is passed over.
fn is_for_authorization_server(context: &mut CompileContext<'_>, field: &str) -> bool {
    let path = Path::of_keys(field);
    let mode = context.manifest.node_at(&path).and_then(Node::as_str);
    let Some(mode @ ("Envoy" | "HTTP")) = mode else { return false };
    context.warn(
        &path,
        &format!("is {mode}, which is not for Kubernetes requests, so the document is passed over"),
    );
    true
}

pub(super) fn mutating_policy(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    scope: PolicyScope,
) -> Vec<Policy> {
    mutating_policy::compile(context, environments, &variant(&MUTATING_SYNTAX, scope), false)
}

fn variant(syntax: &'static Syntax, scope: PolicyScope) -> Variant {
    Variant {
        syntax,
        scope,
        covers_controllers: is_only_for_pods,
        unknown_controller: Severity::Warning,
        pinning: None,
    }
}

/// Kyverno's condition for extending a policy to controllers.
fn is_only_for_pods(matcher: &Matcher) -> bool {
    let [rule] = &matcher.rules[..] else { return false };
    rule.groups == [""]
        && rule.versions == ["v1"]
        && rule.resources == [("pods".to_owned(), String::new())]
        && rule.names.is_empty()
        && matcher.excluded.is_empty()
        && matcher.objects.is_empty()
}

pub(super) fn exception(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Option<CompiledException> {
    if is_for_authorization_server(context, "spec.evaluationMode") {
        return None;
    }
    let document = context.document::<ExceptionSpec>()?;
    if document.spec.reason.is_some() {
        context.celgate_only_field(&spec_path("reason"));
    }
    let (policy_refs, exception) =
        common::exception::compile(context, environments, &SYNTAX, document)?;
    // Kyverno cannot exempt a request from a policy that the API server evaluates.
    Some(CompiledException {
        exception,
        policy_refs,
        ref_path: common::exception::ref_path,
        can_exempt: |dialect| !dialect.runs_in_api_server,
    })
}
