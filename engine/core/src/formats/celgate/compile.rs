//! Compiles our own policies and exceptions.

use celgate_cel::Env;
use celgate_cel::internal::Structs;

use super::dialect::PINNING_DIALECT;
use super::plugin::plugin_check;
use super::{DIALECT, MUTATING_DIALECT};
use crate::document::Severity;
use crate::formats::common::spec::exception::ExceptionSpec;
use crate::formats::common::spec::{Named, Validation};
use crate::formats::common::validating_policy::{self, Variant};
use crate::formats::common::{
    self, CompileContext, Environments, PolicyScope, SpecValidator, Syntax, first_repeat,
    mutating_policy, spec_path,
};
use crate::formats::{CompiledException, kubernetes, kyverno};
use crate::lookup::Plugins;
use crate::policy::{Policy, Rule};

pub(crate) static SYNTAX: Syntax = Syntax {
    dialect: &DIALECT,
    functions,
    has_authorizer: true,
    accepts_dyn: true,
    conditions_see_variables: true,
    empty_policy: Severity::Error,
    message: |validation, _| message(validation),
    has_reason: true,
    has_validation_action: true,
    plugin_check: Some(plugin_check),
    validator: Some(&UniqueVariables),
};

pub(crate) static MUTATING_SYNTAX: Syntax = Syntax {
    dialect: &MUTATING_DIALECT,
    functions: |plugins, scope| functions(plugins, scope).with_structs(Structs::Unnamed),
    ..SYNTAX
};

static VARIANT: Variant = Variant {
    syntax: &SYNTAX,
    scope: PolicyScope::Cluster,
    covers_controllers: |matcher| matcher.rules.iter().any(Rule::lists_pods),
    unknown_controller: Severity::Error,
    pinning: Some(&PINNING_DIALECT),
};

fn functions(plugins: &Plugins, scope: PolicyScope) -> Env {
    Env::new(kyverno::library(scope).with_celgate().with_json_patch().with_signatures())
        .with_foreign(plugins.functions())
        .with_open_optional_variables()
}

/// A plugin's findings have messages of their own, so its validation needs no default.
fn message(validation: &Validation) -> String {
    match validation.plugin {
        Some(_) => validation.message.trim().to_owned(),
        None => kubernetes::message(validation),
    }
}

struct UniqueVariables;

impl SpecValidator for UniqueVariables {
    fn variables(&self, context: &mut CompileContext<'_>, variables: &[Named]) {
        if let Some(index) = first_repeat(variables.iter().map(|variable| &variable.name)) {
            context.error(&spec_path("variables").index(index).key("name"), "is already taken");
        }
    }
}

pub(super) fn policy(context: &mut CompileContext<'_>, environments: &Environments) -> Vec<Policy> {
    validating_policy::compile(context, environments, &VARIANT, |_| {})
}

pub(super) fn mutating_policy(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Vec<Policy> {
    mutating_policy::compile(
        context,
        environments,
        &Variant { syntax: &MUTATING_SYNTAX, ..VARIANT },
        true,
    )
}

pub(super) fn exception(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Option<CompiledException> {
    let document = context.document::<ExceptionSpec>()?;
    if document.spec.reason.as_deref().is_none_or(|reason| reason.trim().is_empty()) {
        context.error(&spec_path("reason"), "is required: say why the exception is needed");
    }
    let (policy_refs, exception) =
        common::exception::compile(context, environments, &SYNTAX, document)?;
    Some(CompiledException {
        exception,
        policy_refs,
        ref_path: common::exception::ref_path,
        can_exempt: |_| true,
    })
}
