//! `# celgate-ignore POLICY: REASON`, which sets findings aside in `check`. A cluster never sees it.

use std::ops::Range;

use celgate::{Diagnostic, Source};

const MARKER: &str = "celgate-ignore";

#[derive(Default)]
pub(crate) struct IgnoreComments {
    comments: Vec<Comment>,
    /// For those that are malformed.
    pub(crate) errors: Vec<Diagnostic>,
}

struct Comment {
    policy: String,
    reason: String,
    /// The lines that it covers, counted from 0.
    lines: Range<usize>,
    /// Taken once it has covered a finding.
    if_unused: Option<Diagnostic>,
}

impl IgnoreComments {
    pub(super) fn of(source: &Source) -> IgnoreComments {
        let mut found = IgnoreComments::default();
        if !source.as_str().contains(MARKER) {
            return found;
        }
        let lines = Vec::from_iter(source.as_str().lines());
        for (index, line) in lines.iter().enumerate() {
            let Some(text) = text_after_marker(line) else { continue };
            let (policies, reason) = text.split_once(':').unwrap_or((text, ""));
            let policies = Vec::from_iter(policies.split(',').map(str::trim));
            if reason.trim().is_empty()
                || policies.iter().any(|it| it.is_empty() || it.contains(' '))
            {
                let mut error = Diagnostic::error("this comment needs a policy and a reason");
                error.help = Some(format!("write `# {MARKER} POLICY: REASON`"));
                found.errors.push(error.at_line(source, index + 1));
                continue;
            }
            let covered = covered_lines(&lines, index);
            found.comments.extend(policies.into_iter().map(|policy| {
                Comment {
                    policy: policy.to_owned(),
                    reason: reason.trim().to_owned(),
                    lines: covered.clone(),
                    if_unused: Some(
                        Diagnostic::warning(format!(
                            "this comment covers no finding of '{policy}'"
                        ))
                        .at_line(source, index + 1),
                    ),
                }
            }));
        }
        found
    }

    /// The reason of the comment that covers a finding of `policy` on `line`, counted from 1.
    pub(crate) fn reason_for(&mut self, policy: &str, line: usize) -> Option<&str> {
        let comment = self
            .comments
            .iter_mut()
            .rfind(|it| it.policy == policy && it.lines.contains(&(line - 1)))?;
        comment.if_unused = None;
        Some(&comment.reason)
    }

    pub(crate) fn into_warnings(self) -> impl Iterator<Item = Diagnostic> {
        self.comments.into_iter().filter_map(|comment| comment.if_unused)
    }
}

fn text_after_marker(line: &str) -> Option<&str> {
    let (before, text) = line.split_once(MARKER)?;
    let code = before.trim_end().strip_suffix('#')?;
    let is_comment = code.is_empty() || code.ends_with([' ', '\t']);
    (is_comment && (text.is_empty() || text.starts_with([' ', '\t', ':']))).then_some(text)
}

/// A comment covers its own line, or if it stands alone the next, with all that is nested under
/// that. Above a document's first line, it covers the document.
fn covered_lines(lines: &[&str], comment: usize) -> Range<usize> {
    let has_content =
        |index: &usize| !matches!(lines[*index].trim_start().chars().next(), None | Some('#'));
    let is_separator = |index: usize| lines[index].starts_with("---");
    let indent = |index: usize| lines[index].len() - lines[index].trim_start().len();
    let is_item = |index: usize| lines[index].trim_start().starts_with('-');
    let Some(first) = (comment..lines.len()).find(|it| has_content(it) && !is_separator(*it))
    else {
        return 0..0;
    };
    let is_whole_document =
        first > comment && (0..first).rfind(has_content).is_none_or(is_separator);
    // A key's list may be indented as far as the key.
    let is_nested = |index| {
        indent(index) > indent(first)
            || indent(index) == indent(first) && is_item(index) && !is_item(first)
    };
    let mut later = (first + 1..lines.len()).filter(has_content);
    first
        ..later
            .find(|index| is_separator(*index) || !is_whole_document && !is_nested(*index))
            .unwrap_or(lines.len())
}
