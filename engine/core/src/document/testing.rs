//! Shorthands for tests that start from a file's text.

use celgate_cel::{Arena, json};

use super::{Diagnostic, Node, Source};

impl Source {
    pub(crate) fn documents(&self) -> Vec<Result<Node, Diagnostic>> {
        let mut documents = Vec::new();
        self.each_document(&mut |document| documents.push(document));
        documents
    }
}

/// Parses a text that has exactly one document.
pub(crate) fn node(text: &str) -> Node {
    let [document] = Source::new("test.yaml", text).documents().try_into().unwrap();
    document.unwrap()
}

/// Each document as compact JSON, or its error as `line:column: message`.
pub(crate) fn outcomes(text: &str) -> Vec<String> {
    let show = |document: Result<Node, Diagnostic>| match document {
        Ok(node) => json::to_string(node.to_value(&Arena::new()), usize::MAX).unwrap(),
        Err(error) => error.to_string().replace("test.yaml:", ""),
    };
    Source::new("test.yaml", text).documents().into_iter().map(show).collect()
}

/// Asserts one error that starts with `expected`.
#[track_caller]
pub(crate) fn assert_refused(text: &str, expected: &str) {
    let found = outcomes(text);
    assert!(matches!(&found[..], [only] if only.starts_with(expected)), "{found:.200?}");
}
