//! Kubernetes' rules for names. Each error completes a sentence about the field.

type Check = Result<(), &'static str>;

fn check(holds: bool, problem: &'static str) -> Check {
    if holds { Ok(()) } else { Err(problem) }
}

/// Starts and ends with a letter or digit, and has only those and `inner` in between.
fn is_word(text: &str, inner: &[char]) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || inner.contains(&c))
}

fn is_lower_word(text: &str) -> bool {
    is_word(text, &['-']) && !text.contains(|character: char| character.is_ascii_uppercase())
}

pub(crate) fn subdomain(text: &str) -> Check {
    check(
        text.len() <= 253 && text.split('.').all(is_lower_word),
        "must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end",
    )
}

/// As versions and, in lower case, kinds are named.
pub(crate) fn dns1035_label(text: &str) -> Check {
    let holds = text.len() <= 63
        && is_lower_word(text)
        && !text.starts_with(|first: char| first.is_ascii_digit());
    check(holds, "must be at most 63 letters, digits and '-', starting with a letter")
}

pub(crate) fn qualified(text: &str) -> Check {
    let (prefix, name) =
        text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    check(
        prefix.is_none_or(|prefix| subdomain(prefix).is_ok())
            && !name.is_empty()
            && label_value(name).is_ok(),
        "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional `domain/`",
    )
}

pub(crate) fn label_value(text: &str) -> Check {
    check(
        text.is_empty() || text.len() <= 63 && is_word(text, &['-', '_', '.']),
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
