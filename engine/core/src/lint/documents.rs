//! What can be said of a document as a whole, and the annotations that silence findings.

use std::time::SystemTime;

use celgate_cel::{Path, did_you_mean};

use super::{Check, Finding, Remark};
use crate::document::{Diagnostic, Entry, Manifest};
use crate::engine::DocumentStatus;
use crate::policy::BoundPolicy;

const PREFIX: &str = "lint.celgate.dev/";

/// What loading found, and whether the document has expired.
pub(super) fn remarks(
    document: &DocumentStatus,
    enforced: Option<&BoundPolicy>,
    now: SystemTime,
) -> Vec<Remark> {
    let manifest = &document.manifest;
    let name = manifest.locate_field(&Path::of_keys("metadata.name"));
    let is_unbound = enforced.is_some_and(|enforced| enforced.bindings.is_empty());
    let lead = format!("{} '{}': ", document.kind, document.name);
    let remark = |check, diagnostic: &Diagnostic| {
        let message = diagnostic.message.trim_start_matches(&lead).to_owned();
        Remark::of(check, "", Diagnostic { message, ..diagnostic.clone() })
    };
    let errors = document.errors.iter().map(|error| remark(Check::Invalid, error));
    let warnings = document.warnings.iter().map(|warning| {
        match is_unbound && warning.location.as_deref() == Some(&name) {
            true => remark(Check::UnboundPolicy, warning),
            false => remark(Check::Ineffective, warning),
        }
    });
    errors.chain(warnings).chain(expiry(manifest, now)).collect()
}

fn expiry(manifest: &Manifest, now: SystemTime) -> Option<Remark> {
    let expires: jiff::Timestamp = manifest.node().text_at(&["spec", "expiresAt"]).parse().ok()?;
    let message = format!("this exception expired at {expires}, and exempts nothing");
    let remark = Remark::new(Check::ExpiredException, "", message, "remove or renew it".to_owned());
    let has_passed = SystemTime::try_from(expires).ok()? <= now;
    has_passed.then(|| remark.at(manifest.locate_field(&Path::of_keys("spec.expiresAt"))))
}

/// Silences what the document's annotations name, and refuses those that are malformed.
pub(super) fn findings(
    document: usize,
    manifest: &Manifest,
    mut remarks: Vec<Remark>,
) -> Vec<Finding> {
    // Loading suspects some of the names that lint can say more of.
    let unknown = remarks.iter().filter(|remark| remark.check == Check::UnknownResource);
    let explained = Vec::from_iter(unknown.map(|remark| remark.diagnostic.location.clone()));
    remarks.retain(|it| {
        it.check != Check::Ineffective || !explained.contains(&it.diagnostic.location)
    });
    let annotations = manifest.node_at(&Path::of_keys("metadata.annotations"));
    let annotations = annotations.map_or(&[][..], |annotations| annotations.entries());
    let reason_under = |key: &str| {
        let entry = annotations.iter().find(|entry| entry.key == key)?;
        reason(entry).map(str::to_owned)
    };
    let malformed = annotations.iter().filter_map(|entry| malformed(manifest, entry));
    let finding = |Remark { check, subject, diagnostic, expression, unread, schemaless }| {
        let all = format!("{PREFIX}{}", check.name());
        let one = annotation_name(&all, &subject);
        let can_be_silenced = check != Check::Invalid;
        Finding {
            check: check.name(),
            document,
            diagnostic,
            expression,
            unread,
            schemaless,
            silenced: reason_under(&one).or(reason_under(&all)).filter(|_| can_be_silenced),
            annotation: can_be_silenced.then_some(one),
        }
    };
    remarks.into_iter().chain(malformed).map(finding).collect()
}

/// With the subject, if Kubernetes would accept that as part of an annotation's name.
fn annotation_name(of_check: &str, subject: &str) -> String {
    let name = format!("{of_check}.{subject}");
    let is_valid = name.len() - PREFIX.len() <= 63
        && subject.ends_with(|last: char| last.is_ascii_alphanumeric())
        && subject.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_valid { name } else { of_check.to_owned() }
}

fn reason(annotation: &Entry) -> Option<&str> {
    annotation.value.as_str().map(str::trim).filter(|reason| !reason.is_empty())
}

fn malformed(manifest: &Manifest, annotation: &Entry) -> Option<Remark> {
    let key = &annotation.key;
    let check = key.strip_prefix(PREFIX)?.split('.').next()?;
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
    Some(Remark::new(Check::Invalid, "", message, help).at(location))
}
