//! Compiles a ClusterAdmissionPolicy or an AdmissionPolicy.

use std::sync::Arc;
use std::time::Duration;

use celgate_cel::Path;
use serde::Deserialize;

use super::NAMESPACED_POLICY;
use crate::formats::celgate::plugin::{MAX_TIMEOUT, load};
use crate::formats::celgate::spec::Lookup;
use crate::formats::celgate::{DIALECT, MUTATING_DIALECT, SYNTAX};
use crate::formats::common::environment::with_authorizer;
use crate::formats::common::expressions::ExpressionCompiler;
use crate::formats::common::matching::{rule, selector};
use crate::formats::common::spec::matching::{LabelSelector, MatchPolicy, ResourceRule};
use crate::formats::common::spec::{Anything, Named};
use crate::formats::common::validating_policy::own_namespace;
use crate::formats::common::{CompileContext, Environments, PolicyScope, spec_path};
use crate::lookup::{LoadedPlugin, PluginSource, PluginSpec, Plugins};
use crate::policy::{
    Expressions, FailurePolicy, Matcher, Mutation, PluginCheck, Policy, Target, Test, Validation,
};

/// The one check of a Kubewarden module.
const CHECK: &str = "validate";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "some fields configure Kubewarden's own servers")]
struct PolicySpec {
    module: String,
    #[serde(default)]
    settings: serde_json::Map<String, Anything>,
    rules: Vec<ResourceRule>,
    #[serde(default)]
    mutating: bool,
    #[serde(default)]
    mode: Mode,
    #[serde(default)]
    failure_policy: FailurePolicy,
    match_policy: Option<MatchPolicy>,
    object_selector: Option<LabelSelector>,
    namespace_selector: Option<LabelSelector>,
    #[serde(default)]
    match_conditions: Vec<Named>,
    #[serde(default)]
    context_aware_resources: Vec<Lookup>,
    #[serde(default)]
    message: String,
    timeout_eval_seconds: Option<u64>,
    timeout_seconds: Option<u64>,
    policy_server: Option<String>,
    background_audit: Option<bool>,
    side_effects: Option<String>,
    allow_inside_admission_controller_namespace: Option<bool>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Protect,
    Monitor,
}

pub(super) fn policy(context: &mut CompileContext<'_>, environments: &Environments) -> Vec<Policy> {
    let policy = decoded_policy(context, environments);
    Vec::from_iter(policy.filter(|_| !(environments.skips_unsupported && context.is_unsupported())))
}

fn decoded_policy(context: &mut CompileContext<'_>, environments: &Environments) -> Option<Policy> {
    let document = context.document::<PolicySpec>()?;
    let written = document.spec;
    let is_namespaced = context.manifest.kind() == NAMESPACED_POLICY.name;
    let cluster_only = [
        ("namespaceSelector", written.namespace_selector.is_some()),
        ("contextAwareResources", !written.context_aware_resources.is_empty()),
    ];
    for (key, _) in cluster_only.into_iter().filter(|(_, is_set)| is_namespaced && *is_set) {
        context.error(&spec_path(key), "is only for a ClusterAdmissionPolicy");
    }
    let scope = if is_namespaced { PolicyScope::Namespaced } else { PolicyScope::Cluster };
    let namespace = own_namespace(context, scope, document.metadata.namespace);
    let matcher = matcher(context, &written)?;
    let env = with_authorizer(environments.for_requests(&SYNTAX, PolicyScope::Cluster), &SYNTAX);
    let conditions =
        ExpressionCompiler { context, syntax: &SYNTAX, plugins: &environments.plugins }
            .conditions(&env, &written.match_conditions);
    let mut expressions = Expressions { conditions, ..Expressions::default() };
    let plugin = plugin(context, environments, &written).map(Arc::new);
    if let Some(plugin) = plugin.clone() {
        let settings = Anything::Object(written.settings).to_string();
        if let Ok(code) = &plugin.code
            && let Err(problem) = code.validate_settings(CHECK, &settings)
        {
            context.error(&spec_path("settings"), &format!("are refused by the module: {problem}"));
        }
        let check = PluginCheck { plugin, name: CHECK.to_owned(), settings };
        match written.mutating {
            true => expressions.mutations.steps.push(Mutation::Plugin(check)),
            false => {
                expressions.validations.push(Validation::new(Test::Plugin(check), written.message))
            }
        }
    }
    Some(Policy {
        expressions,
        plugins: Plugins {
            loaded: environments.plugins.loaded.iter().cloned().chain(plugin).collect(),
            ..environments.plugins.clone()
        },
        failure_policy: written.failure_policy,
        is_audit_only: written.mode == Mode::Monitor,
        ..Policy::new(
            context.manifest,
            if written.mutating { &MUTATING_DIALECT } else { &DIALECT },
            Target::Requests { matcher, controllers: Vec::new(), namespace },
        )
    })
}

fn matcher(context: &mut CompileContext<'_>, written: &PolicySpec) -> Option<Matcher> {
    let path = spec_path("rules");
    if written.rules.is_empty() {
        context.error(&path, "must have at least one item");
        return None;
    }
    let rules = written.rules.iter().enumerate();
    let rules = rules.map(|(index, it)| rule(context, it, &path.index(index), &SYNTAX)).collect();
    let mut selector =
        |written: &Option<_>, key| selector(context, written.as_ref(), &spec_path(key));
    Some(Matcher {
        rules,
        namespaces: selector(&written.namespace_selector, "namespaceSelector"),
        objects: selector(&written.object_selector, "objectSelector"),
        equivalent: written.match_policy != Some(MatchPolicy::Exact),
        ..Matcher::default()
    })
}

fn plugin(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    written: &PolicySpec,
) -> Option<LoadedPlugin> {
    let path: Path = spec_path("module");
    let source = match written.module.split_once("://").unwrap_or(("registry", &written.module)) {
        ("registry", reference) => {
            if !reference.contains("@sha256:") {
                context.warn(&path, "is not pinned, so its code may change; end it in `@sha256:…`");
            }
            PluginSource::Oci(reference.to_owned())
        }
        ("file", file) => PluginSource::File(
            std::path::Path::new(context.manifest.source().name()).with_file_name(file),
        ),
        _ => {
            let problem = "is unsupported: celgate takes a module from `registry://` or `file://`";
            context.unsupported(context.at(&path, problem));
            return None;
        }
    };
    let mut spec = PluginSpec::new(context.manifest.name(), source);
    if let Some(seconds) = written.timeout_eval_seconds {
        spec.timeout = Duration::from_secs(seconds.max(1)).min(MAX_TIMEOUT);
    }
    let lookups = written.context_aware_resources.iter();
    let lookups = lookups.map(|it| (it.api_version.clone(), it.kind.clone())).collect();
    load(context, environments, spec, lookups, &path)
}
