//! Whole documents. Their faults go to the [`CompileContext`].

use celgate_cel::Path;

use super::limits::check_lists;
use super::rule::require_supported_type;
use super::{Conditions, Rule, RuleError};
use crate::document::Node;
use crate::formats::CompileContext;
use crate::formats::cluster_policy::spec::{
    ApplyRules, ExceptionSpec, Filter, PolicySpec, RuleSpec,
};
use crate::formats::cluster_policy::{NAMESPACED_POLICY, pod_security};
use crate::formats::common::spec::{Document, Metadata};
use crate::formats::common::spec_path;
use crate::policy::{
    CONTROLLERS, Controller, Exclusion, FailurePolicy, REPLICATION_CONTROLLER, RuleRef,
};

const CONTROLLERS_ANNOTATION: &str = "pod-policies.kyverno.io/autogen-controllers";

/// A ClusterPolicy or a Policy.
pub(crate) struct ClusterPolicy {
    pub(crate) metadata: Metadata,
    /// That of a Policy.
    pub(crate) namespace: Option<String>,
    pub(crate) spec: PolicySpec,
    pub(crate) rules: Vec<Result<Rule, UnreadRule>>,
    /// The controllers that its rules for Pods also cover.
    pub(crate) controllers: Vec<&'static Controller>,
}

/// A rule whose fault has been reported.
pub(crate) struct UnreadRule {
    pub(crate) path: Path,
    pub(crate) is_unsupported: bool,
    /// Whether it would validate or mutate requests, so that they must not pass without it.
    pub(crate) guards_requests: bool,
    /// The position of its fault among the document's diagnostics.
    pub(crate) diagnostic: usize,
}

pub(crate) struct PolicyException {
    pub(crate) metadata: Metadata,
    pub(crate) rules: Vec<RuleRef>,
    pub(crate) filter: Filter,
    pub(crate) conditions: Conditions,
    pub(crate) exclusions: Vec<Exclusion>,
}

impl ClusterPolicy {
    pub(crate) fn read(context: &mut CompileContext<'_>) -> Option<ClusterPolicy> {
        let Document { metadata, spec, .. } = context.document::<PolicySpec>()?;
        let namespace =
            (context.manifest.kind() == NAMESPACED_POLICY.name).then(|| metadata.namespace.clone());
        if namespace.as_deref() == Some("") {
            context.warn(
                &Path::of_keys("metadata.namespace"),
                "is not set, so the policy applies in every namespace",
            );
        }
        if spec.rules.is_empty() {
            context.error(&spec_path("rules"), "must have at least one item");
        }
        let rules = Vec::from_iter((0..spec.rules.len()).map(|index| read_rule(context, index)));
        let controllers = controllers(context, &metadata);
        Some(ClusterPolicy { metadata, namespace, spec, rules, controllers })
    }

    pub(crate) fn failure_policy(&self) -> FailurePolicy {
        self.spec
            .webhook_configuration
            .failure_policy
            .or(self.spec.failure_policy)
            .unwrap_or_default()
    }

    pub(crate) fn applies_one_rule(&self) -> bool {
        self.spec.apply_rules == Some(ApplyRules::One) && self.rules.len() > 1
    }
}

fn read_rule(context: &mut CompileContext<'_>, index: usize) -> Result<Rule, UnreadRule> {
    let path = spec_path("rules").index(index);
    let diagnostic = context.diagnostics.len();
    let invalid = || UnreadRule {
        path: path.clone(),
        is_unsupported: false,
        guards_requests: true,
        diagnostic,
    };
    let node = context.manifest.node_at(&path).ok_or_else(invalid)?;
    let name = node.text_at(&["name"]);
    let unread = |context: &mut CompileContext<'_>, error: RuleError, guards_requests| {
        error.report(context, Some(name));
        UnreadRule { is_unsupported: error.is_unsupported, guards_requests, ..invalid() }
    };
    require_supported_type(node, &path).map_err(|error| unread(context, error, false))?;
    check_lists(node, &path).map_err(|error| unread(context, error, true))?;
    let spec: RuleSpec = context.field(&path).ok_or_else(invalid)?;
    Rule::read(spec, node, &path).map_err(|error| unread(context, error, true))
}

/// Any rule that could mean something else for a controller turns the extension off for all rules.
/// Rules that cannot be read count too, so this looks at the document itself.
fn controllers(context: &mut CompileContext<'_>, metadata: &Metadata) -> Vec<&'static Controller> {
    let rules =
        context.manifest.node_at(&spec_path("rules")).map_or(&[][..], |rules| rules.items());
    let is_in_the_way = |rule: &Node| {
        let sides = ["match", "exclude"].into_iter().filter_map(|side| rule.get(side));
        let filters = sides.flat_map(|side| {
            ["any", "all"]
                .into_iter()
                .filter_map(|list| side.get(list))
                .flat_map(|it| it.items())
                .chain([side])
        });
        let mut resources = filters.filter_map(|filter| filter.get("resources"));
        rule.get("generate").is_some_and(|it| !it.text_at(&["kind"]).is_empty())
            || rule.get("mutate").is_some_and(|mutate| {
                let loops = mutate.get("foreach").map_or(&[][..], Node::items);
                loops.iter().chain([mutate]).any(|it| !it.text_at(&["patchesJson6902"]).is_empty())
            })
            || resources.any(|resources| {
                let kinds = resources.get("kinds").map_or(&[][..], |kinds| kinds.items());
                let is_pod =
                    |kind: &Node| kind.as_str().and_then(|it| it.rsplit('/').next()) == Some("Pod");
                kinds.len() > 1 && kinds.iter().any(is_pod)
                    || ["name", "names", "selector", "annotations"]
                        .iter()
                        .any(|key| resources.get(key).is_some_and(|it| !it.is_null()))
            })
    };
    let all = CONTROLLERS.iter().chain([&REPLICATION_CONTROLLER]);
    match metadata.annotations.get(CONTROLLERS_ANNOTATION).map(|listed| listed.trim()) {
        _ if rules.iter().any(is_in_the_way) => Vec::new(),
        Some("none") => Vec::new(),
        None | Some("" | "all") => all.collect(),
        Some(listed) => {
            let listed = Vec::from_iter(listed.split(',').map(str::trim));
            for unknown in listed.iter().filter(|kind| !all.clone().any(|it| it.kind == **kind)) {
                let path = Path::of_keys("metadata.annotations").key(CONTROLLERS_ANNOTATION);
                context.warn(&path, &format!("lists {unknown}, which is no controller that celgate covers; its Pods are still judged"));
            }
            all.filter(|controller| listed.contains(&controller.kind)).collect()
        }
    }
}

impl PolicyException {
    pub(crate) fn read(context: &mut CompileContext<'_>) -> Option<PolicyException> {
        let Document { metadata, spec, .. } = context.document::<ExceptionSpec>()?;
        if spec.exceptions.is_empty() {
            context.error(&spec_path("exceptions"), "must have at least one item");
        }
        let rules = spec.exceptions.into_iter().map(|named| {
            let (namespace, policy) =
                named.policy_name.split_once('/').unwrap_or(("", &named.policy_name));
            RuleRef {
                namespace: namespace.to_owned(),
                policy: policy.to_owned(),
                rules: named.rule_names,
            }
        });
        let node = context.manifest.node().get("spec")?;
        let conditions = Conditions::read(node, &Path::of_keys("spec"), "conditions");
        let exclusions = pod_security::exclusions(&spec.pod_security, &spec_path("podSecurity"));
        let (conditions, exclusions) = conditions
            .and_then(|it| Ok((it, exclusions?)))
            .map_err(|error| error.report(context, None))
            .ok()?;
        Some(PolicyException {
            metadata,
            rules: rules.collect(),
            filter: spec.r#match,
            conditions,
            exclusions,
        })
    }
}
