//! Hints for syntax errors, which are often reported some lines away from their cause.

/// The likely cause of a syntax error on `line` of `document`.
pub(super) fn likely_cause(line: &str, document: &str) -> Option<&'static str> {
    let a_line_starts = |start| document.lines().any(|line| line.trim_start().starts_with(start));
    if line.starts_with("```") {
        Some("remove the Markdown fences")
    } else if line.contains("{{") || a_line_starts("{{") {
        Some("this looks like a Helm template; pass the output of `helm template` instead")
    } else if document.contains(":\u{a0}") || document.contains("\n\u{a0}") {
        Some("the document has no-break spaces (U+00A0) where it needs plain ones")
    } else if document.contains("\r---") {
        Some("lines must end in LF or CRLF, not in CR alone")
    } else if document.trim_start().starts_with("//") {
        Some("JSON has no comments, and YAML's start with `#`")
    } else {
        None
    }
}
