//! Messages for names that break Kubernetes' rules. Each follows the path of the field at fault.

use celgate_types::names;

type Check = Result<(), &'static str>;

fn check(holds: bool, problem: &'static str) -> Check {
    if holds { Ok(()) } else { Err(problem) }
}

pub(crate) fn subdomain(text: &str) -> Check {
    check(
        names::is_dns_subdomain(text),
        "must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end",
    )
}

/// The rule for API versions, and for kinds in lower case.
pub(crate) fn dns1035_label(text: &str) -> Check {
    check(
        names::is_dns1035_label(text),
        "must be at most 63 letters, digits and '-', starting with a letter",
    )
}

pub(crate) fn qualified(text: &str) -> Check {
    check(
        names::is_qualified_name(text),
        "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional `domain/`",
    )
}

pub(crate) fn label_value(text: &str) -> Check {
    check(
        names::is_label_value(text),
        "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end",
    )
}

pub(crate) fn path_segment(text: &str) -> Check {
    check(
        !matches!(text, "." | "..") && !text.contains(['/', '%']),
        "must not be '.' or '..', or contain '/' or '%'",
    )
}

pub(crate) fn identifier(text: &str) -> Check {
    const RESERVED: [&str; 21] = [
        "as",
        "break",
        "const",
        "continue",
        "else",
        "false",
        "for",
        "function",
        "if",
        "import",
        "in",
        "let",
        "loop",
        "namespace",
        "null",
        "package",
        "return",
        "true",
        "var",
        "void",
        "while",
    ];
    let holds = text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !RESERVED.contains(&text);
    check(holds, "must be a CEL identifier: letters, digits and '_', and no reserved word")
}
