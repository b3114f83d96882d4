//! The Plugin document. Our ValidatingPolicy and PolicyException have Kyverno's spec types, in `common`.

use schemars::JsonSchema;
use serde::Deserialize;

/// A WebAssembly module, and what it may do.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PluginDocumentSpec {
    /// A file, from this document's folder; `oci://registry/repository@sha256:…`; or in a cluster
    /// `configmap://namespace/name/key`.
    pub(crate) source: String,
    /// The digest that the module must have. Required for an OCI source that has none of its own.
    pub(crate) sha256: Option<String>,
    #[serde(default)]
    pub(crate) limits: Limits,
    /// The kinds that it may look up. By default none.
    #[serde(default)]
    pub(crate) lookups: Vec<Lookup>,
}

/// The limits on one call.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limits {
    /// From 1Mi to 1Gi. The default is 64Mi.
    pub(crate) memory: Option<String>,
    /// At most 30s. The default is 1s.
    pub(crate) timeout: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Lookup {
    pub(crate) api_version: String,
    pub(crate) kind: String,
}
