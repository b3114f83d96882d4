//! Checks text before it becomes part of a URL. A rule can build names from the request, so an
//! unchecked name would let the requester choose which path celgate calls.

use celgate_types::names::is_dns_label;

/// Whether `name` is safe as one segment of a path. Kubernetes requires that of every object's
/// name.
pub(crate) fn is_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

/// Whether `text` has the form `VERSION` or `GROUP/VERSION`.
pub(crate) fn is_api_version(text: &str) -> bool {
    match text.split_once('/') {
        Some((group, version)) => group.split('.').all(is_dns_label) && is_dns_label(version),
        None => is_dns_label(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_version_cannot_lead_to_another_path() {
        for text in ["v1", "apps/v1", "policies.kyverno.io/v1beta1"] {
            assert!(is_api_version(text), "{text}");
        }
        for text in ["", "/v1", "../v1", "apps/v1/deployments", "v1?watch=1", "apps/", "v1%2F"] {
            assert!(!is_api_version(text), "{text}");
        }
    }
}
