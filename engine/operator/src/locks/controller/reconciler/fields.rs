//! Names an object's fields, and their last writer, for conditions and Events.

use serde_json::Value;

use crate::locks::controller::FIELD_MANAGER;

const MAX_LISTED_FIELDS: usize = 5;

/// Replaces the list of fields for a patch that is computed from a Secret, since a template can put
/// the Secret's data into a field's name.
pub(super) const SECRET_FIELDS: &str = "fields computed from a Secret";

/// Lists the first few `paths`, and counts the rest.
pub(super) fn list_fields(paths: &[String]) -> String {
    let (listed, rest) = paths.split_at(paths.len().min(MAX_LISTED_FIELDS));
    match rest.len() {
        0 => listed.join(", "),
        more => format!("{}, and {more} more", listed.join(", ")),
    }
}

/// The field manager that last wrote `object`, not counting this controller or writes to `status`.
pub(super) fn last_writer(object: &Value) -> Option<String> {
    let entries = object["metadata"]["managedFields"].as_array()?.iter();
    let others = entries.filter(|entry| {
        entry["subresource"] != "status"
            && !entry["manager"].as_str().unwrap_or("").starts_with(FIELD_MANAGER)
    });
    others.max_by_key(|entry| entry["time"].as_str())?["manager"].as_str().map(str::to_owned)
}
