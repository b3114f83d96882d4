//! A decision as the webhook's answer.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use super::{Decision, RuleResult, Subject};
use crate::policy::{DenyStatus, Reason, Violation};

const MAX_PATHS: usize = 10;
const MAX_AUDITED: usize = 50;
const MAX_KEY_BYTES: usize = 63;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Status {
    status: &'static str,
    code: u16,
    reason: &'static str,
    message: String,
}

/// An item of Kubernetes' `validation_failure` annotation.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Audited<'a> {
    message: &'a str,
    policy: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    binding: Option<&'a str>,
    expression_index: usize,
    validation_actions: Vec<&'static str>,
}

impl Decision<'_> {
    /// The AdmissionReview that a webhook answers with, as JSON on one line.
    ///
    /// A denial lists every violation with the paths of its fields, and has the first one's code.
    /// Any other answer holds the [patch](Decision::patch).
    pub fn to_admission_review(&self) -> String {
        let status = self.status();
        let patch = self.patch().filter(|_| status.is_none());
        let capacity = 256 + status.as_ref().map_or(0, |it| it.message.len());
        let response = Response {
            uid: &self.subject.uid,
            allowed: status.is_none(),
            status,
            warnings: self.warnings(),
            audit_annotations: self.audit_annotations(),
        };
        let api_version =
            if self.is_beta_review { "admission.k8s.io/v1beta1" } else { "admission.k8s.io/v1" };
        // Strings and numbers cannot fail to serialise.
        let mut json = Vec::with_capacity(capacity);
        let _ = serde_json::to_writer(
            &mut json,
            &Review { api_version, kind: "AdmissionReview", response },
        );
        let mut review = String::from_utf8(json).unwrap_or_default();
        // Base64 needs no escapes, and serde would take longer to find that out than to write the rest.
        if let Some(patch) = patch {
            review.truncate(review.len().saturating_sub("}}".len()));
            review.reserve(2 * patch.len() + 64);
            review.push_str(r#","patchType":"JSONPatch","patch":""#);
            STANDARD.encode_string(patch, &mut review);
            review.push_str(r#""}}"#);
        }
        review
    }

    fn status(&self) -> Option<Status> {
        let denials = self.results.iter().filter(|result| result.denies());
        let first = denials.clone().next()?;
        let (code, reason) = match (first.policy.dialect.deny_status, first.reason) {
            (DenyStatus::BadRequest, _) => (400, "BadRequest"),
            (DenyStatus::ForbiddenAsInvalid, _) => (403, "Invalid"),
            (DenyStatus::FromReason, Reason::Invalid) => (422, "Invalid"),
            (DenyStatus::FromReason, Reason::Forbidden) | (DenyStatus::Forbidden, _) => {
                (403, "Forbidden")
            }
            (DenyStatus::FromReason, Reason::Unauthorized) => (401, "Unauthorized"),
            (DenyStatus::FromReason, Reason::RequestEntityTooLarge) => {
                (413, "RequestEntityTooLarge")
            }
        };
        Some(Status { status: "Failure", code, reason, message: self.denial_message(denials) })
    }

    fn denial_message<'a>(&self, denials: impl Iterator<Item = &'a RuleResult<'a>>) -> String {
        let mut texts = Vec::new();
        let mut by_group = BTreeMap::new();
        for result in denials {
            match result.policy.dialect.wording.joint_denial {
                Some(join) => {
                    let group = by_group.entry(result.policy.manifest.group());
                    group.or_insert((join, Vec::new())).1.push((result, denial(result)));
                }
                None => texts.push(denial(result)),
            }
        }
        texts.extend(by_group.into_values().map(|(join, joint)| {
            let Subject { kind, namespace, name, .. } = &self.subject;
            let violations = joint
                .iter()
                .map(|(result, message)| Violation { message, ..result.as_violation() });
            join(&format!("{kind}/{namespace}/{name}"), &Vec::from_iter(violations))
        }));
        texts.join("; ")
    }

    /// The API server drops a warning that has a control character, so those become spaces.
    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for result in self
            .results
            .iter()
            .filter(|result| result.is_violation() && result.actions.warn && !result.actions.deny)
        {
            let warning = (result.policy.dialect.wording.warning)(&result.as_violation());
            let warning = warning.replace(char::is_control, " ");
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings
    }

    fn audit_annotations(&self) -> BTreeMap<String, String> {
        let mut values: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (policy, key, value) in &self.annotations {
            let distinct = values.entry(annotation_key(policy, key)).or_default();
            if !distinct.contains(&value.as_str()) {
                distinct.push(value);
            }
        }
        let mut annotations: BTreeMap<_, _> =
            values.into_iter().map(|(key, values)| (key, values.join(", "))).collect();
        let audited =
            self.results.iter().filter(|result| result.is_violation() && result.actions.audit);
        let audited = Vec::from_iter(audited.take(MAX_AUDITED).map(audited_failure));
        if !audited.is_empty() {
            annotations.insert(
                "validation_failure".to_owned(),
                serde_json::to_string(&audited).unwrap_or_default(),
            );
        }
        annotations
    }
}

fn denial(result: &RuleResult<'_>) -> String {
    let mut text = (result.policy.dialect.wording.denial)(&result.as_violation());
    let (shown, more) = result.fields.split_at(result.fields.len().min(MAX_PATHS));
    text.reserve(shown.iter().map(|field| field.path.len() + 16).sum());
    for (index, field) in shown.iter().enumerate() {
        let missing = if field.missing { " is missing" } else { "" };
        text.extend([if index == 0 { " (" } else { ", " }, &field.path, missing]);
        if let Some(policy) = &field.mutated_by {
            text.extend([" after the policy ", policy, " has mutated it"]);
        }
    }
    if !more.is_empty() {
        text += &format!(", and {} more", more.len());
    }
    text + if shown.is_empty() { "" } else { ")" }
}

fn audited_failure<'a>(result: &'a RuleResult<'_>) -> Audited<'a> {
    let actions = [
        ("Deny", result.actions.deny),
        ("Warn", result.actions.warn),
        ("Audit", result.actions.audit),
    ];
    Audited {
        message: &result.message,
        policy: result.policy(),
        binding: result.binding(),
        expression_index: result.validation.unwrap_or(0),
        validation_actions: actions
            .into_iter()
            .filter_map(|(name, is_set)| is_set.then_some(name))
            .collect(),
    }
}

/// `POLICY_KEY`. The API server puts the webhook's name and a slash in front, and drops a key
/// that is then no qualified name, so one that does not fit is shortened and made unique by a hash.
fn annotation_key(policy: &str, key: &str) -> String {
    let whole = format!("{policy}_{key}");
    let mut fitting = whole.replace(
        |character: char| !character.is_ascii_alphanumeric() && !"._-".contains(character),
        "-",
    );
    if fitting != whole || whole.len() > MAX_KEY_BYTES || !whole.ends_with(char::is_alphanumeric) {
        let hash = whole
            .bytes()
            .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        fitting.truncate(MAX_KEY_BYTES - 9);
        fitting += &format!("-{hash:08x}");
    }
    fitting
}
