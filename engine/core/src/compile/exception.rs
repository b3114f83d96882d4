//! PolicyException, Kyverno's and ours.

use std::time::SystemTime;

use super::environment::with_authorizer;
use super::expressions::Compiler;
use super::{Environments, Site, spec};
use crate::model::{Exception, Format};
use crate::spec::exception::{ExceptionSpec, PolicyRef, ReportResult};

const PRIORITY_LABEL: &str = "polex.kyverno.io/priority";

/// The policies that it names, and the exception.
pub(crate) fn exception(
    site: &mut Site<'_>,
    environments: &Environments,
    format: Format,
) -> Option<(Vec<PolicyRef>, Exception)> {
    let document = site.document::<ExceptionSpec>()?;
    let (written, metadata) = (document.spec, document.metadata);
    match (format, written.reason.as_deref().map(str::trim)) {
        (Format::Celgate, None | Some("")) => {
            site.error(&spec("reason"), "is required: say why the exception is needed")
        }
        (Format::Kyverno, Some(_)) => site.not_in_this_format(&spec("reason")),
        _ => {}
    }
    if written.policy_refs.is_empty() {
        site.error(&spec("policyRefs"), "must have at least one item");
    }
    let expires = written
        .expires_at
        .map(|text| text.parse::<jiff::Timestamp>().and_then(SystemTime::try_from))
        .transpose();
    if expires.is_err() {
        site.error(&spec("expiresAt"), "must be an RFC 3339 time such as 2030-01-31T00:00:00Z");
    }
    let env = environments.for_requests(format, false);
    let env = if format == Format::Celgate { with_authorizer(env) } else { env };
    let exception = Exception {
        name: if metadata.namespace.is_empty() {
            metadata.name
        } else {
            format!("{}/{}", metadata.namespace, metadata.name)
        },
        reason: written.reason,
        conditions: Compiler { site, format, plugins: &environments.plugins }
            .conditions(&env, &written.match_conditions),
        expires: expires.ok()?,
        images: written.images,
        values: written.allowed_values,
        reports_pass: written.report_result == Some(ReportResult::Pass),
        priority: metadata
            .labels
            .get(PRIORITY_LABEL)
            .and_then(|text| text.parse().ok())
            .unwrap_or(0),
    };
    Some((written.policy_refs, exception))
}
