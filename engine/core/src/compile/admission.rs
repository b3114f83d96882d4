//! ValidatingAdmissionPolicy and its Binding.

use super::environment::{with_authorizer, with_params};
use super::expressions::{Compiler, expressions};
use super::matching::{matcher, selector};
use super::{Environments, Site, first_repeat, names, spec};
use crate::document::split_api_version;
use crate::model::{Actions, Binding, Format, ParamRef, Params, Policy, Target};
use crate::spec::admission::{self as written, BindingSpec, ParamKind, PolicySpec};
use crate::spec::{AllowOrDeny, FailurePolicy, Rules};

const FORMAT: Format = Format::Kubernetes;

pub(crate) fn admission_policy(site: &mut Site<'_>, environments: &Environments) -> Option<Policy> {
    let document = site.document::<PolicySpec>()?;
    let written = document.spec;
    let matcher = matcher(site, &written.match_constraints, &spec("matchConstraints"), FORMAT);
    if matcher.rules.is_empty() {
        site.error(&spec("matchConstraints").key("resourceRules"), "must have at least one item");
    }
    let mut env = environments.for_requests(FORMAT, false);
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
        manifest: site.manifest.clone(),
        name: document.metadata.name,
        format: FORMAT,
        target: Target::Requests { matcher, controllers: Vec::new(), namespace: None },
        expressions: expressions(
            Compiler { site, format: FORMAT, plugins: &environments.plugins },
            &rules,
            with_authorizer(env.clone()),
            env,
        ),
        params: written.param_kind.map_or(Params::None, |written| param_kind(site, written)),
        plugins: environments.plugins.clone(),
        ignores_errors: written.failure_policy == FailurePolicy::Ignore,
        tolerates_existing: false,
        actions: Actions::DENY,
        fault: None,
        only_audits: false,
    })
}

fn param_kind(site: &mut Site<'_>, ParamKind { api_version, kind }: ParamKind) -> Params {
    let (group, version) = split_api_version(&api_version);
    if names::dns1035_label(version).is_err()
        || !group.is_empty() && names::subdomain(group).is_err()
    {
        site.error(
            &spec("paramKind").key("apiVersion"),
            "must be a version such as `v1` or `example.com/v1`",
        );
    }
    site.require(names::dns1035_label(&kind.to_lowercase()), &spec("paramKind").key("kind"));
    Params::OfKind { api_version, kind }
}

/// The name of the policy that it binds, and the binding.
pub(crate) fn binding(site: &mut Site<'_>) -> Option<(String, Binding)> {
    let document = site.document::<BindingSpec>()?;
    let written = document.spec;
    site.require(names::subdomain(&written.policy_name), &spec("policyName"));
    let actions = Actions::of(&written.validation_actions);
    if actions == Actions::NONE {
        site.error(&spec("validationActions"), "must have at least one of Deny, Warn and Audit");
    } else if actions.deny && actions.warn {
        site.error(&spec("validationActions"), "must not have both Deny and Warn");
    } else if let Some(index) = first_repeat(&written.validation_actions) {
        site.error(&spec("validationActions").index(index), "is listed twice");
    }
    let binding = Binding {
        name: Some(document.metadata.name),
        matcher: written
            .match_resources
            .map(|written| matcher(site, &written, &spec("matchResources"), FORMAT)),
        param_ref: written.param_ref.map(|written| param_ref(site, written)),
        actions,
    };
    Some((written.policy_name, binding))
}

fn param_ref(site: &mut Site<'_>, written: written::ParamRef) -> ParamRef {
    let path = spec("paramRef");
    if written.name.is_empty() == written.selector.is_none() {
        site.error(&path, "must have either a `name` or a `selector`");
    }
    site.require(names::path_segment(&written.name), &path.key("name"));
    ParamRef {
        selector: selector(site, written.selector.as_ref(), &path.key("selector")),
        name: written.name,
        namespace: written.namespace,
        required: written.parameter_not_found_action == AllowOrDeny::Deny,
    }
}
