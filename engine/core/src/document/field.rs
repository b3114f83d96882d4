//! A field of an object that a result points at.

use serde::Serialize;

use super::{Location, raw_json};

/// A field that made a validation fail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Field {
    /// Such as `spec.containers[1].image`. In a controller it is the controller's own path.
    pub path: String,
    /// Whether the rule looked for the field and it is absent.
    pub missing: bool,
    /// Its value as JSON, with a Secret's data redacted; `None` if it is missing or over 4 KiB.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "raw_json")]
    pub value: Option<String>,
    /// Where the field is written, or else its nearest ancestor. `None` for an AdmissionReview.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// Whether the field is not in the file, and the value is the API server's default.
    pub defaulted: bool,
    /// The mutating policy that last wrote or removed the field, or added the item that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mutated_by: Option<String>,
}

impl Field {
    /// Hides the value and the source line, leaving the path and the position.
    pub(crate) fn redact(&mut self) {
        self.value = (!self.missing).then(|| format!("{:?}", celgate_cel::REDACTED));
        if let Some(location) = &mut self.location {
            (location.excerpt, location.width) = (None, 1);
        }
    }
}
