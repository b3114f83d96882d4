//! Which requests a policy or binding is for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::request::Operation;

/// Which requests to judge.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct MatchResources {
    /// A request must match one of these.
    #[serde(default)]
    pub(crate) resource_rules: Vec<ResourceRule>,
    /// A request must match none of these.
    #[serde(default)]
    pub(crate) exclude_resource_rules: Vec<ResourceRule>,
    /// Selects by the labels of the object's namespace.
    pub(crate) namespace_selector: Option<LabelSelector>,
    /// Selects by the labels of the new or the old object.
    pub(crate) object_selector: Option<LabelSelector>,
    /// With Equivalent, the default, other versions of a listed resource match too.
    pub(crate) match_policy: Option<MatchPolicy>,
}

/// Resources and operations. `*` stands for all.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ResourceRule {
    /// The core group is ''.
    pub(crate) api_groups: Vec<String>,
    pub(crate) api_versions: Vec<String>,
    pub(crate) operations: Vec<RuleOperation>,
    /// Plurals, such as `pods`, or with a subresource, such as `pods/exec`.
    pub(crate) resources: Vec<String>,
    /// Only objects of these names.
    #[serde(default)]
    pub(crate) resource_names: Vec<String>,
    pub(crate) scope: Option<Scope>,
}

impl ResourceRule {
    /// Each resource's plural and subresource, which is empty for the resource itself.
    pub(crate) fn split_resources(&self) -> Vec<(String, String)> {
        let split = self.resources.iter().map(|item| item.split_once('/').unwrap_or((item, "")));
        split.map(|(plural, sub)| (plural.to_owned(), sub.to_owned())).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum RuleOperation {
    Create,
    Update,
    Delete,
    Connect,
    #[serde(rename = "*")]
    All,
}

impl RuleOperation {
    pub(crate) fn resolve(listed: &[RuleOperation]) -> Vec<Operation> {
        let each = [Self::Create, Self::Update, Self::Delete, Self::Connect];
        let is_listed = |own| listed.iter().any(|item| *item == own || *item == Self::All);
        let all = Operation::ALL.into_iter().zip(each);
        all.filter_map(|(operation, own)| is_listed(own).then_some(operation)).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Scope {
    Cluster,
    Namespaced,
    #[serde(rename = "*")]
    All,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum MatchPolicy {
    Exact,
    Equivalent,
}

/// Labels that must all be as given.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct LabelSelector {
    #[serde(default)]
    pub(crate) match_labels: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) match_expressions: Vec<LabelRequirement>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LabelRequirement {
    pub(crate) key: String,
    pub(crate) operator: LabelOperator,
    #[serde(default)]
    pub(crate) values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}
