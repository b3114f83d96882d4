//! A `Suite` as it is written.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "most fields are read as nodes, which know their places")]
pub(super) struct Suite {
    pub(super) api_version: String,
    pub(super) kind: String,
    metadata: Option<Value>,
    #[serde(default)]
    pub(super) skip: bool,
    pub(super) tests: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "the paths and the cases are read as nodes")]
pub(super) struct Test {
    #[serde(default)]
    pub(super) name: String,
    template: String,
    constraint: Option<String>,
    expansion: Option<String>,
    /// Whether the constraint is meant to break its template's schema.
    #[serde(default)]
    pub(super) invalid: bool,
    #[serde(default)]
    pub(super) skip: bool,
    #[serde(default)]
    pub(super) cases: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "the paths and the assertions are read as nodes")]
pub(super) struct Case {
    #[serde(default)]
    pub(super) name: String,
    object: String,
    #[serde(default)]
    inventory: Vec<String>,
    #[serde(default)]
    pub(super) skip: bool,
    #[serde(default)]
    pub(super) assertions: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Assertion {
    /// `yes`, `no` or a number. YAML 1.1 reads a bare `yes` or `no` as a boolean.
    #[serde(default)]
    pub(super) violations: Value,
    /// A regular expression that selects the violations to count.
    pub(super) message: Option<String>,
}
