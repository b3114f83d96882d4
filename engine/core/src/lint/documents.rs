//! Checks of a document as a whole, and the annotations that silence findings.

use std::time::SystemTime;

use celgate_cel::{Path, did_you_mean};

use super::{Check, Finding, RawFinding};
use crate::document::{Diagnostic, Entry, Manifest, Severity};
use crate::engine::DocumentStatus;
use crate::policy::BoundPolicy;

const ANNOTATION_PREFIX: &str = "lint.celgate.dev/";

/// Turns the document's load errors and warnings into findings, and checks whether it has expired.
pub(super) fn check(
    document: &DocumentStatus,
    bound: Option<&BoundPolicy>,
    now: SystemTime,
) -> Vec<RawFinding> {
    let manifest = &document.manifest;
    let name = manifest.locate_field(&Path::of_keys("metadata.name"));
    let is_unbound = bound.is_some_and(|bound| bound.bindings.is_empty());
    let prefix = format!("{} '{}': ", document.kind, document.name);
    let to_finding = |check, diagnostic: &Diagnostic| {
        let message = diagnostic.message.trim_start_matches(&prefix).to_owned();
        RawFinding::from_diagnostic(check, "", Diagnostic { message, ..diagnostic.clone() })
    };
    let errors = document.errors.iter().map(|error| to_finding(Check::Invalid, error));
    let warnings = document.warnings.iter().filter(|it| it.skipped().is_none()).map(|warning| {
        if document.module_failure() == Some(warning) {
            let help = "without the module, no check, function or setting of it can be checked";
            let error = Diagnostic { severity: Severity::Error, ..warning.clone() };
            to_finding(Check::PluginNotLoaded, &error.with_help(help.to_owned()))
        } else if is_unbound && warning.location.as_deref() == Some(&name) {
            to_finding(Check::UnboundPolicy, warning)
        } else {
            to_finding(Check::Ineffective, warning)
        }
    });
    errors.chain(warnings).chain(check_expiry(manifest, now)).collect()
}

fn check_expiry(manifest: &Manifest, now: SystemTime) -> Option<RawFinding> {
    let expires: jiff::Timestamp = manifest.node().text_at(&["spec", "expiresAt"]).parse().ok()?;
    let message = format!("this exception expired at {expires}, and exempts nothing");
    let finding =
        RawFinding::new(Check::ExpiredException, "", message, "remove or renew it".to_owned());
    let has_passed = SystemTime::try_from(expires).ok()? <= now;
    has_passed.then(|| finding.at(manifest.locate_field(&Path::of_keys("spec.expiresAt"))))
}

/// Marks the findings that the document's annotations silence, and adds a finding for each
/// malformed annotation.
pub(super) fn apply_annotations(
    document: usize,
    manifest: &Manifest,
    mut findings: Vec<RawFinding>,
) -> Vec<Finding> {
    // Loading also warns of some unknown resources. Lint's finding says more, so it replaces the
    // warning.
    let unknown = findings.iter().filter(|finding| finding.check == Check::UnknownResource);
    let explained = Vec::from_iter(unknown.map(|finding| finding.diagnostic.location.clone()));
    findings.retain(|it| {
        it.check != Check::Ineffective || !explained.contains(&it.diagnostic.location)
    });
    let annotations = manifest.node_at(&Path::of_keys("metadata.annotations"));
    let annotations = annotations.map_or(&[][..], |annotations| annotations.entries());
    let reason_under = |key: &str| {
        let entry = annotations.iter().find(|entry| entry.key == key)?;
        reason(entry).map(str::to_owned)
    };
    let malformed = annotations.iter().filter_map(|entry| malformed(manifest, entry));
    let to_finding = |RawFinding { check, subject, diagnostic, expression, unread, schemaless }| {
        let check_key = format!("{ANNOTATION_PREFIX}{}", check.name());
        let subject_key = annotation_key(&check_key, &subject);
        let can_be_silenced = check != Check::Invalid;
        Finding {
            check: check.name(),
            document,
            diagnostic,
            expression,
            unread,
            schemaless,
            silenced: reason_under(&subject_key)
                .or(reason_under(&check_key))
                .filter(|_| can_be_silenced),
            annotation: can_be_silenced.then_some(subject_key),
        }
    };
    findings.into_iter().chain(malformed).map(to_finding).collect()
}

/// The annotation key `CHECK.SUBJECT`, or just `CHECK` if Kubernetes would reject the longer key.
fn annotation_key(check_key: &str, subject: &str) -> String {
    let name = format!("{check_key}.{subject}");
    let is_valid = name.len() - ANNOTATION_PREFIX.len() <= 63
        && subject.ends_with(|last: char| last.is_ascii_alphanumeric())
        && subject.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_valid { name } else { check_key.to_owned() }
}

fn reason(annotation: &Entry) -> Option<&str> {
    annotation.value.as_str().map(str::trim).filter(|reason| !reason.is_empty())
}

fn malformed(manifest: &Manifest, annotation: &Entry) -> Option<RawFinding> {
    let key = &annotation.key;
    let check = key.strip_prefix(ANNOTATION_PREFIX)?.split('.').next()?;
    let checks = Check::CAN_BE_SILENCED.map(Check::name);
    let (message, help) = if !checks.contains(&check) {
        let help =
            did_you_mean(check, checks).unwrap_or(format!("there are {}", checks.join(", ")));
        (format!("`{key}` names no check that can be silenced"), help)
    } else if reason(annotation).is_none() {
        (format!("`{key}` gives no reason"), "say why the finding does not matter".to_owned())
    } else {
        return None;
    };
    let location = manifest.locate(annotation.position, key.chars().count());
    Some(RawFinding::new(Check::Invalid, "", message, help).at(location))
}
