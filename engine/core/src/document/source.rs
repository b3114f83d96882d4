//! The text of a file.

/// A named text that holds YAML or JSON documents.
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// A text under the name that diagnostics should give it.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source { name: name.into(), text: text.into() }
    }
}
