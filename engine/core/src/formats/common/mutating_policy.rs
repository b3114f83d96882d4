//! MutatingPolicy, Kyverno's and ours, and NamespacedMutatingPolicy.

use celgate_cel::Path;

use super::environment::{with_authorizer, with_exceptions, with_params};
use super::expressions::ExpressionCompiler;
use super::mutations::{WrittenMutations, refuse_deletes, without_deletes};
use super::spec::mutating::{MutatingPolicySpec, ReinvocationPolicy};
use super::spec::validating::{Mode, Switch};
use super::spec::{Document, Rules};
use super::validating_policy::{Variant, inline_params, own_namespace, requests};
use super::{CompileContext, Environments, compile_or_scope, spec_path};
use crate::patch::mutation::AtomicFields;
use crate::policy::{Params, Policy, Target};

const ONLY_ADMISSION: &str = "celgate does not change objects that exist already";

/// `is_extended` is for our own format, which has more fields, and changes only Pods by default.
pub(crate) fn compile(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    variant: &Variant,
    is_extended: bool,
) -> Vec<Policy> {
    let policies = compile_or_scope(context, variant.syntax.dialect, |context| {
        let document = context.document()?;
        Some(policy(context, environments, variant, is_extended, document))
    });
    // As an error for the requests that it matches, it would deny what it was never meant to judge.
    if context.is_unsupported() { Vec::new() } else { policies }
}

fn refuse_unsupported(context: &mut CompileContext<'_>, written: &MutatingPolicySpec) -> bool {
    let has_targets = written.target_match_constraints.as_ref().and_then(|it| it.as_object());
    let unsupported = [
        (
            Switch::state(&written.evaluation.mutate_existing) == Some(true),
            "spec.evaluation.mutateExisting",
            ONLY_ADMISSION,
        ),
        (
            has_targets.is_some_and(|it| !it.is_empty()),
            "spec.targetMatchConstraints",
            ONLY_ADMISSION,
        ),
        (
            written.evaluation.mode == Some(Mode::Json),
            "spec.evaluation.mode",
            "celgate mutates only Kubernetes objects",
        ),
    ];
    let Some((_, field, reason)) = unsupported.into_iter().find(|(is_set, ..)| *is_set) else {
        return false;
    };
    context.unsupported(context.at(&Path::of_keys(field), &format!("is unsupported: {reason}")));
    true
}

fn policy(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    variant: &Variant,
    is_extended: bool,
    Document { spec: written, metadata, .. }: Document<MutatingPolicySpec>,
) -> Policy {
    // The rest of a policy that is left out need not compile.
    let mut ignored = Vec::new();
    let mut silent = CompileContext::new(context.manifest, &mut ignored);
    let mut own = CompileContext::new(context.manifest, context.diagnostics);
    let context = if refuse_unsupported(&mut own, &written) { &mut silent } else { &mut own };
    let Variant { syntax, scope, .. } = *variant;
    if written.params.is_some() && !is_extended {
        context.celgate_only_field(&spec_path("params"));
    }
    if let Some(constraints) = written.match_constraints.as_ref().filter(|_| is_extended) {
        refuse_deletes(context, constraints, &spec_path("matchConstraints"));
    }
    let namespace = own_namespace(context, scope, metadata.namespace);
    let listed = written.autogen.as_ref().and_then(|it| it.pod_controllers.as_ref());
    let listed = match listed {
        None if is_extended => Some(&[][..]),
        listed => listed.and_then(|it| it.controllers.as_deref()),
    };
    let mut target =
        requests(context, written.match_constraints.as_ref(), listed, variant, namespace);
    if let Target::Requests { matcher, .. } = &mut target {
        *matcher = without_deletes(std::mem::take(matcher));
    }
    let params = inline_params(context, written.params.is_some());
    let env = with_exceptions(with_authorizer(environments.for_requests(syntax, scope), syntax));
    let env = if matches!(params, Params::None) { env } else { with_params(env) };
    let mutations = WrittenMutations {
        rules: Rules {
            match_conditions: &written.match_conditions,
            variables: &written.variables,
            validations: &[],
            audit_annotations: &written.audit_annotations,
        },
        mutations: &written.mutations,
        atomic_fields: match is_extended || written.evaluation.use_server_side_apply == Some(true) {
            true => AtomicFields::Replace,
            false => AtomicFields::Refuse,
        },
        is_extended,
    };
    let mut compiler = ExpressionCompiler { context, syntax, plugins: &environments.plugins };
    let mut expressions = compiler.mutating_expressions(&mutations, env.clone(), env);
    expressions.mutations.is_reinvoked =
        is_extended && written.reinvocation_policy == Some(ReinvocationPolicy::IfNeeded);
    Policy {
        params,
        expressions,
        plugins: environments.plugins.clone(),
        failure_policy: written.failure_policy.unwrap_or_default(),
        is_audit_only: Switch::state(&written.evaluation.admission) == Some(false),
        ..Policy::new(context.manifest, syntax.dialect, target)
    }
}
