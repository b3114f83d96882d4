//! Compiles a PolicyException of `kyverno.io`.

use super::programs::{generated, generated_env};
use super::selection::{KindSelector, exception_matches};
use super::syntax::{PolicyException, RuleError};
use super::translate::{Scope, Translator};
use super::{NAMESPACED_POLICY, POLICY};
use crate::formats::CompiledException;
use crate::formats::common::spec::exception::PolicyRef;
use crate::formats::common::{CompileContext, Environments, PolicyScope, spec_path};
use crate::policy::{Exception, RuleRef};

pub(super) fn compile(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Option<CompiledException> {
    let written = PolicyException::read(context)?;
    let mut translator = Translator::default();
    let mut conditions = || -> Result<_, RuleError> {
        let env = generated_env(environments, PolicyScope::Cluster);
        let matches =
            exception_matches(&written.filter, &spec_path("match"), &[KindSelector::everything()])?;
        let holds = translator.conditions(&written.conditions, &Scope::default())?;
        // The conditions may read what only the matching kinds have.
        Ok(vec![("match".to_owned(), generated(&env, &matches.and(holds), &spec_path("match"))?)])
    };
    let conditions = conditions().map_err(|error| error.report(context, None)).ok()?;
    translator.warnings.iter().for_each(|warning| context.warn(&warning.path, &warning.problem));
    let reference = |RuleRef { namespace, policy, .. }: &RuleRef| PolicyRef {
        kind: if namespace.is_empty() { POLICY.name } else { NAMESPACED_POLICY.name }.to_owned(),
        name: policy.clone(),
    };
    Some(CompiledException {
        policy_refs: written.rules.iter().map(reference).collect(),
        ref_path: |index| spec_path("exceptions").index(index).key("policyName"),
        can_exempt: |_| true,
        exception: Exception {
            name: written.metadata.qualified_name(),
            conditions,
            rules: written.rules,
            exclusions: written.exclusions,
            ..Exception::default()
        },
    })
}
