//! Resource rules.

use celgate_types::LabelSelector;

use super::ObjectSource;
use crate::document::at;
use crate::request::{AdmissionRequest, Operation, ResourceName};

/// The label that the API server gives every Namespace, with its name as the value.
pub(crate) const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Default)]
pub(crate) struct Matcher {
    /// In a binding, an empty list matches every resource.
    pub(crate) rules: Vec<Rule>,
    pub(crate) excluded: Vec<Rule>,
    pub(crate) namespaces: LabelSelector,
    pub(crate) objects: LabelSelector,
    /// Whether other versions of a listed resource match too.
    pub(crate) equivalent: bool,
    pub(crate) source: ObjectSource,
}

/// In each part, `*` stands for all.
#[derive(Clone)]
pub(crate) struct Rule {
    pub(crate) operations: Vec<Operation>,
    pub(crate) groups: Vec<String>,
    pub(crate) versions: Vec<String>,
    /// Plurals with their subresources, which are empty for the resource itself.
    pub(crate) resources: Vec<(String, String)>,
    /// An empty list matches any name.
    pub(crate) names: Vec<String>,
    /// `None` for either scope.
    pub(crate) namespaced: Option<bool>,
    /// For a rule that is written with a kind whose plural is not known. `resources` then holds
    /// guesses, which count only where the request does not tell the resource's kind.
    pub(crate) kind: Option<String>,
}

/// Compares byte by byte. Groups and subresources are often empty, and `memcmp` with AVX-512 takes a
/// hundred times as long on an empty string, which points at no page.
fn covers(pattern: &str, value: &str) -> bool {
    pattern.bytes().eq(value.bytes()) || pattern == "*"
}

impl Rule {
    /// Whether the rule would cover the request if that were for `resource`. Names are not compared.
    pub(crate) fn covers(
        &self,
        request: &AdmissionRequest<'_>,
        resource: ResourceName<'_>,
    ) -> bool {
        self.operations.contains(&request.operation)
            && self.resources.iter().any(|(plural, sub)| {
                self.is_for_kind(request).unwrap_or_else(|| covers(plural, resource.plural))
                    && covers(sub, request.subresource)
            })
            && self.groups.iter().any(|group| covers(group, resource.group))
            && self.versions.iter().any(|version| covers(version, resource.version))
            && self.namespaced.is_none_or(|namespaced| namespaced == request.is_namespaced())
    }

    /// A subresource's request may have another kind, such as Scale.
    fn is_for_kind(&self, request: &AdmissionRequest<'_>) -> Option<bool> {
        let kind = self.kind.as_deref()?;
        let is_same = at(request.request, &["kind", "kind"]).as_str()? == kind;
        (is_same || request.subresource.is_empty()).then_some(is_same)
    }

    pub(crate) fn lists_pods(&self) -> bool {
        self.resources.iter().any(|(plural, sub)| plural == "pods" && covers(sub, ""))
    }
}
