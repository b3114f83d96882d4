//! What mutating policies did to a request's object.

use std::fmt;

use crate::document::Manifest;

/// One field that a policy added, replaced or removed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change<'e> {
    /// The policy's name.
    pub policy: &'e str,
    /// The rule's name, in a document that names its rules.
    pub rule: Option<&'e str>,
    /// Such as `spec.containers[1].image`, in the object as this policy left it.
    pub path: String,
    /// The old value as JSON, with a Secret's data redacted. `None` if the field was added.
    pub before: Option<String>,
    /// The new value, likewise. `None` if the field was removed.
    pub after: Option<String>,
    /// The earlier policy that had set the field, and whose value is now gone.
    pub overrides: Option<&'e str>,
}

#[derive(Clone, Default)]
pub(crate) struct Mutated<'e> {
    pub(crate) changes: Vec<Change<'e>>,
    /// From the request's object to the mutated one. It may hold a Secret's data.
    pub(crate) patch: Option<String>,
    /// The file's object with the changes.
    pub(crate) manifest: Option<Manifest>,
    /// Whether the patch holds a value that a policy took from a Secret.
    pub(crate) reveals_secret: bool,
}

/// Leaves out the patch.
impl fmt::Debug for Mutated<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changes.fmt(formatter)
    }
}
