//! Where an expression is written, and what the parts of a generated one were made from.

use std::ops::Range;

use crate::Path;

/// Ties a [`Program`](crate::Program) to a document.
#[derive(Clone, Debug)]
pub struct SourceMap {
    /// The field that holds the expression, or that it was generated from.
    pub field: Path,
    /// `None` if the field holds the expression itself. Otherwise explanations show only these.
    pub mappings: Option<Vec<Mapping>>,
}

/// A part of a generated expression.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// Its bytes in the expression.
    pub range: Range<usize>,
    /// The field that it was made from.
    pub field: Path,
    /// What an explanation shows in its place. With no text, it is no step.
    pub text: String,
}

impl SourceMap {
    /// The innermost field that `range` was made from.
    pub fn field_at(&self, range: &Range<usize>) -> &Path {
        let mappings = self.mappings.iter().flatten();
        let enclosing =
            mappings.filter(|it| it.range.start <= range.start && range.end <= it.range.end);
        enclosing.min_by_key(|it| it.range.len()).map_or(&self.field, |mapping| &mapping.field)
    }

    /// What to show for `range` of `source`. A node's span may leave out parentheses at its ends.
    pub(crate) fn text_at(&self, source: &str, range: Range<usize>) -> Option<&str> {
        let mappings = self.mappings.as_ref()?;
        let trimmed = |range: &Range<usize>| {
            let text = source[range.clone()].trim_matches(['(', ')']);
            (text.as_ptr(), text.len())
        };
        let found =
            mappings.iter().find(|it| !it.text.is_empty() && trimmed(&it.range) == trimmed(&range));
        found.map(|mapping| mapping.text.as_str())
    }
}
