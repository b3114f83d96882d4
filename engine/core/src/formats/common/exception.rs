//! PolicyException, Kyverno's and ours.

use std::time::SystemTime;

use celgate_cel::Path;

use super::environment::with_authorizer;
use super::expressions::ExpressionCompiler;
use super::spec::Document;
use super::spec::exception::{ExceptionSpec, PolicyRef, ReportResult};
use super::{CompileContext, Environments, PolicyScope, Syntax, spec_path};
use crate::policy::Exception;

const PRIORITY_LABEL: &str = "polex.kyverno.io/priority";

/// Gives the policies that the exception names, and the exception.
pub(crate) fn compile(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    syntax: &'static Syntax,
    Document { spec: written, metadata, .. }: Document<ExceptionSpec>,
) -> Option<(Vec<PolicyRef>, Exception)> {
    if written.policy_refs.is_empty() {
        context.error(&spec_path("policyRefs"), "must have at least one item");
    }
    let expires = written
        .expires_at
        .map(|text| text.parse::<jiff::Timestamp>().and_then(SystemTime::try_from))
        .transpose();
    if expires.is_err() {
        context.error(
            &spec_path("expiresAt"),
            "must be an RFC 3339 time such as 2030-01-31T00:00:00Z",
        );
    }
    let env = with_authorizer(environments.for_requests(syntax, PolicyScope::Cluster), syntax);
    let exception = Exception {
        name: metadata.qualified_name(),
        reason: written.reason,
        conditions: ExpressionCompiler { context, syntax, plugins: &environments.plugins }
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
        ..Exception::default()
    };
    Some((written.policy_refs, exception))
}

/// Where the policy at `index` is named.
pub(crate) fn ref_path(index: usize) -> Path {
    spec_path("policyRefs").index(index).key("name")
}
