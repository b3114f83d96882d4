//! Compiles a MutatingAdmissionPolicy and its Binding.

use celgate_cel::internal::Structs;
use celgate_cel::{Env, Library};

use super::compile::{SYNTAX, constraints, param_kind, param_ref};
use super::spec::{MutatingBindingSpec, MutatingPolicySpec};
use super::{MUTATING_DIALECT, MUTATING_POLICY};
use crate::formats::common::environment::{with_authorizer, with_params};
use crate::formats::common::expressions::ExpressionCompiler;
use crate::formats::common::matching::matcher;
use crate::formats::common::mutations::{WrittenMutations, refuse_deletes, without_deletes};
use crate::formats::common::spec::Rules;
use crate::formats::common::spec::exception::PolicyRef;
use crate::formats::common::spec::mutating::ReinvocationPolicy;
use crate::formats::common::{
    CompileContext, Environments, PolicyScope, Syntax, compile_or_scope, names, spec_path,
};
use crate::patch::mutation::AtomicFields;
use crate::policy::{Actions, Binding, Params, Policy, Target};

/// Only a mutation's own expression has these. Variables and conditions are as in a validating policy.
static PATCH_SYNTAX: Syntax = Syntax {
    functions: |_, _| {
        Env::new(Library::kubernetes().with_api_server_quirks().with_json_patch())
            .with_structs(Structs::Named)
    },
    ..SYNTAX
};

pub(super) fn policy(context: &mut CompileContext<'_>, environments: &Environments) -> Vec<Policy> {
    compile_or_scope(context, &MUTATING_DIALECT, |context| decoded_policy(context, environments))
}

fn decoded_policy(context: &mut CompileContext<'_>, environments: &Environments) -> Option<Policy> {
    let document = context.document::<MutatingPolicySpec>()?;
    let written = document.spec;
    refuse_deletes(context, &written.match_constraints, &spec_path("matchConstraints"));
    let matcher = without_deletes(constraints(context, &written.match_constraints));
    if written.reinvocation_policy.is_none() {
        context.error(&spec_path("reinvocationPolicy"), "is required: Never or IfNeeded");
    }
    let [env, for_patches] = [&SYNTAX, &PATCH_SYNTAX].map(|syntax| {
        let env = with_authorizer(environments.for_requests(syntax, PolicyScope::Cluster), syntax);
        if written.param_kind.is_some() { with_params(env) } else { env }
    });
    let mutations = WrittenMutations {
        rules: Rules {
            match_conditions: &written.match_conditions,
            variables: &written.variables,
            validations: &[],
            audit_annotations: &[],
        },
        mutations: &written.mutations,
        atomic_fields: AtomicFields::Refuse,
        is_extended: false,
    };
    let mut compiler =
        ExpressionCompiler { context, syntax: &SYNTAX, plugins: &environments.plugins };
    let mut expressions = compiler.mutating_expressions(&mutations, env, for_patches);
    expressions.mutations.is_reinvoked =
        written.reinvocation_policy == Some(ReinvocationPolicy::IfNeeded);
    Some(Policy {
        expressions,
        params: written.param_kind.map_or(Params::None, |written| param_kind(context, written)),
        plugins: environments.plugins.clone(),
        failure_policy: written.failure_policy,
        ..Policy::new(
            context.manifest,
            &MUTATING_DIALECT,
            Target::Requests { matcher, controllers: Vec::new(), namespace: None },
        )
    })
}

pub(super) fn binding(context: &mut CompileContext<'_>) -> Option<(PolicyRef, Binding)> {
    let document = context.document::<MutatingBindingSpec>()?;
    let written = document.spec;
    context.require(names::subdomain(&written.policy_name), &spec_path("policyName"));
    let path = spec_path("matchResources");
    let binding = Binding {
        name: Some(document.metadata.name),
        matcher: written.match_resources.map(|written| {
            refuse_deletes(context, &written, &path);
            matcher(context, &written, &path, &SYNTAX)
        }),
        param_ref: written.param_ref.map(|written| param_ref(context, written)),
        actions: Actions::DENY,
    };
    Some((PolicyRef { kind: MUTATING_POLICY.name.to_owned(), name: written.policy_name }, binding))
}
