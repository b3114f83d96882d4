//! A field of an object that a result points at.

use super::Location;

/// A field that made a validation fail.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Such as `spec.containers[1].image`. In a controller it is the controller's own path.
    pub path: String,
    /// Whether the rule looked for it in vain.
    pub missing: bool,
    /// Its value as JSON, with a Secret's data redacted; `None` if it is missing or over 4 KiB.
    pub value: Option<String>,
    /// Where it is written, or else the nearest field that encloses it. `None` in a review.
    pub location: Option<Location>,
    /// Whether the file lacks it, and the value is the API server's default.
    pub defaulted: bool,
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
