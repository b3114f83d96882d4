//! Kubernetes' rules for names, label keys and label values.
//!
//! Each `is_*` function checks a whole rule. The `matches_*_pattern` functions leave out the
//! length limit, for callers that report the two separately, as the API server does.

/// The most bytes in a DNS label, a label value, or a qualified name after its prefix.
pub const MAX_LABEL_LENGTH: usize = 63;
/// The most bytes in a DNS subdomain.
pub const MAX_SUBDOMAIN_LENGTH: usize = 253;

/// Whether `text` is an RFC 1123 label, such as the name of a namespace.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_LENGTH && matches_dns_label_pattern(text)
}

/// Whether one of `patterns`, in which `*` stands for any text, matches `name`. None matches an empty name.
pub fn matches_any(patterns: &[String], name: &str) -> bool {
    !name.is_empty() && patterns.iter().any(|pattern| crate::Glob::new(pattern).matches(name))
}

/// Whether `text` is an RFC 1035 label: a DNS label that starts with a letter.
pub fn is_dns1035_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_LENGTH && matches_dns1035_label_pattern(text)
}

/// Whether `text` is an RFC 1123 subdomain, such as the name of most objects.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= MAX_SUBDOMAIN_LENGTH && matches_dns_subdomain_pattern(text)
}

/// Whether `text` can be the key of a label or annotation: a name after an optional `subdomain/`.
pub fn is_qualified_name(text: &str) -> bool {
    let name = match text.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        Some(_) => return false,
        None => text,
    };
    !name.is_empty() && is_label_value(name)
}

/// Whether `text` can be the value of a label. The empty string can.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || text.len() <= MAX_LABEL_LENGTH && matches_name_pattern(text)
}

/// `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
pub fn matches_dns_label_pattern(text: &str) -> bool {
    is_word(text, u8::is_ascii_lowercase, b"-")
}

/// `[a-z]([-a-z0-9]*[a-z0-9])?`
pub fn matches_dns1035_label_pattern(text: &str) -> bool {
    matches_dns_label_pattern(text) && text.starts_with(|first: char| first.is_ascii_lowercase())
}

/// DNS labels joined by dots. Kubernetes does not limit the length of each label here.
pub fn matches_dns_subdomain_pattern(text: &str) -> bool {
    text.split('.').all(matches_dns_label_pattern)
}

/// `([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]`, for label values and the end of qualified names.
pub fn matches_name_pattern(text: &str) -> bool {
    is_word(text, u8::is_ascii_alphabetic, b"-_.")
}

/// Whether `text` is letters and digits, with `punctuation` allowed between them.
fn is_word(text: &str, is_letter: fn(&u8) -> bool, punctuation: &[u8]) -> bool {
    let is_alphanumeric = |byte: &u8| is_letter(byte) || byte.is_ascii_digit();
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_alphanumeric)
        && bytes.last().is_some_and(is_alphanumeric)
        && bytes.iter().all(|byte| is_alphanumeric(byte) || punctuation.contains(byte))
}
