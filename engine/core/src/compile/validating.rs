//! ValidatingPolicy, Kyverno's and ours, and NamespacedValidatingPolicy.

use celgate_cel::{Path, did_you_mean};

use super::environment::{with_authorizer, with_exceptions, with_params};
use super::expressions::{Compiler, expressions};
use super::matching::matcher;
use super::{Environments, Site, spec};
use crate::lookup::Object;
use crate::model::{Actions, CONTROLLERS, Controller, Format, Matcher, Params, Policy, Target};
use crate::spec::validating::{Mode, PolicySpec};
use crate::spec::{AllowOrDeny, FailurePolicy, Rules};

pub(crate) fn validating_policy(
    site: &mut Site<'_>,
    environments: &Environments,
    format: Format,
) -> Option<Policy> {
    let document = site.document::<PolicySpec>()?;
    let (written, metadata) = (document.spec, document.metadata);
    if format == Format::Kyverno {
        let ours = [
            ("params", written.params.is_some()),
            ("existingViolations", written.existing_violations.is_some()),
        ];
        ours.into_iter()
            .filter(|(_, is_set)| *is_set)
            .for_each(|(key, _)| site.not_in_this_format(&spec(key)));
    }
    let namespaced = site.manifest.kind() == "NamespacedValidatingPolicy";
    if namespaced && metadata.namespace.is_empty() {
        site.warn(
            &Path::of_keys("metadata.namespace"),
            "is not set, so the policy applies in every namespace",
        );
    }
    let evaluation = written.evaluation.as_ref();
    let (target, mut env) =
        if evaluation.is_some_and(|evaluation| evaluation.mode == Some(Mode::Json)) {
            (Target::Payloads, environments.for_payloads(format, namespaced))
        } else {
            let env = environments.for_requests(format, namespaced);
            let target = requests(site, &written, format, namespaced.then_some(metadata.namespace));
            (target, if format == Format::Celgate { with_authorizer(env) } else { env })
        };
    let params = site
        .manifest
        .node()
        .get("spec")
        .and_then(|spec| spec.get("params"))
        .filter(|_| written.params.is_some());
    if params.is_some() {
        env = with_params(env);
    }
    let env = with_exceptions(env);
    let rules = Rules {
        match_conditions: &written.match_conditions,
        variables: &written.variables,
        validations: &written.validations,
        audit_annotations: &written.audit_annotations,
    };
    let actions = Actions::of(&written.validation_actions);
    Some(Policy {
        manifest: site.manifest.clone(),
        name: metadata.name,
        format,
        target,
        params: params.map_or(Params::None, |params| Params::Inline(Object::from_node(params))),
        expressions: expressions(
            Compiler { site, format, plugins: &environments.plugins },
            &rules,
            env.clone(),
            env,
        ),
        plugins: environments.plugins.clone(),
        ignores_errors: written.failure_policy == Some(FailurePolicy::Ignore),
        tolerates_existing: written.existing_violations == Some(AllowOrDeny::Allow),
        actions: if actions == Actions::NONE { Actions::DENY } else { actions },
        fault: None,
        only_audits: evaluation.and_then(|evaluation| evaluation.admission.as_ref()?.enabled)
            == Some(false),
    })
}

fn requests(
    site: &mut Site<'_>,
    written: &PolicySpec,
    format: Format,
    namespace: Option<String>,
) -> Target {
    let path = spec("matchConstraints");
    let matcher = written
        .match_constraints
        .as_ref()
        .map_or_else(Matcher::default, |written| matcher(site, written, &path, format));
    if matcher.rules.is_empty() {
        site.error(
            &path,
            "must have at least one item in `resourceRules`, or the policy would match nothing",
        );
    }
    let listed = written
        .autogen
        .as_ref()
        .and_then(|autogen| autogen.pod_controllers.as_ref()?.controllers.as_deref());
    let controllers = controllers(site, listed, format);
    let covers_controllers = match format {
        Format::Kyverno => is_plainly_for_pods(&matcher),
        _ => matcher.rules.iter().any(|rule| rule.lists_pods()),
    };
    Target::Requests {
        matcher,
        controllers: if covers_controllers { controllers } else { Vec::new() },
        namespace,
    }
}

/// Kyverno's condition for extending a policy to controllers.
fn is_plainly_for_pods(matcher: &Matcher) -> bool {
    let [rule] = &matcher.rules[..] else { return false };
    rule.groups == [""]
        && rule.versions == ["v1"]
        && rule.resources == [("pods".to_owned(), String::new())]
        && rule.names.is_empty()
        && matcher.excluded.is_empty()
        && matcher.objects.is_empty()
}

fn controllers(
    site: &mut Site<'_>,
    listed: Option<&[String]>,
    format: Format,
) -> Vec<&'static Controller> {
    let Some(listed) = listed else { return CONTROLLERS.iter().collect() };
    let plurals = CONTROLLERS.each_ref().map(|controller| controller.plural);
    for (index, name) in
        listed.iter().enumerate().filter(|(_, name)| !plurals.contains(&name.as_str()))
    {
        let help = did_you_mean(name, plurals)
            .unwrap_or_else(|| format!("there are {}", plurals.join(", ")));
        let report = if format == Format::Kyverno { Site::warn } else { Site::error };
        report(
            site,
            &Path::of_keys("spec.autogen.podControllers.controllers").index(index),
            &format!("is no known controller; {help}"),
        );
    }
    CONTROLLERS
        .iter()
        .filter(|controller| listed.iter().any(|name| name == controller.plural))
        .collect()
}
