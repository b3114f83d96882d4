//! What a check reports, and the field that it points at.

use std::fmt;

use serde::Serialize;

/// One way in which an object breaks a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong, for the person who wrote the object.
    pub message: String,
    /// The offending field, or nothing for the object as a whole.
    pub path: String,
    /// Whether the field's value must stay out of celgate's output.
    pub sensitive: bool,
}

impl Finding {
    /// A finding about the object as a whole.
    pub fn new(message: impl Into<String>) -> Finding {
        Finding { message: message.into(), path: String::new(), sensitive: false }
    }

    /// Points at a field: a [`Path`], or text such as `spec.containers[0].image`.
    #[must_use]
    pub fn at(self, path: impl fmt::Display) -> Finding {
        Finding { path: path.to_string(), ..self }
    }

    /// Keeps the field's value and source line out of reports, as for a leaked credential.
    #[must_use]
    pub fn sensitive(self) -> Finding {
        Finding { sensitive: true, ..self }
    }
}

/// The path from an object's root to a field. Keys that are not identifiers are quoted.
///
/// ```
/// # use celgate_sdk::Path;
/// assert_eq!(Path::new("spec.ports").index(1).key("name").to_string(), "spec.ports[1].name");
/// assert_eq!(Path::new("data").key("app.conf").to_string(), "data['app.conf']");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(String);

impl Path {
    /// A path as celgate prints it, such as `spec.containers`.
    pub fn new(path: impl Into<String>) -> Path {
        Path(path.into())
    }

    /// This path with a field appended.
    #[must_use]
    pub fn key(&self, key: &str) -> Path {
        let is_identifier = key.starts_with(|first: char| !first.is_ascii_digit())
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        Path(match (is_identifier, self.0.is_empty()) {
            (false, _) => format!("{self}['{}']", key.escape_debug()),
            (true, true) => key.to_owned(),
            (true, false) => format!("{self}.{key}"),
        })
    }

    /// This path with a list index appended.
    #[must_use]
    pub fn index(&self, index: usize) -> Path {
        Path(format!("{self}[{index}]"))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
