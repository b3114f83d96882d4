//! The default pull policy, which follows from the image's reference.

use crate::document::Node;
use crate::document::edit::Edit;

pub(super) fn container(container: &mut Node) {
    container.put_if_absent("imagePullPolicy", pull_policy(container.text_at(&["image"])));
}

pub(super) fn volume(source: &mut Node) {
    source.put_if_absent("pullPolicy", pull_policy(source.text_at(&["reference"])));
}

/// `latest` is always pulled. A reference that does not parse has no tag, not even that one.
fn pull_policy(image: &str) -> &'static str {
    let name = match image.split_once('@') {
        Some((tagged, digest)) => tagged.strip_suffix(":latest").filter(|_| is_digest(digest)),
        None => Some(image.strip_suffix(":latest").unwrap_or(image)),
    };
    if name.is_some_and(is_name) && !is_hex(image, 64) { "Always" } else { "IfNotPresent" }
}

/// With no tag.
fn is_name(name: &str) -> bool {
    let path = name.split_once('/').filter(|(host, _)| is_host(host)).map_or(name, |split| split.1);
    path.len() <= 255 && path.split('/').all(is_path_part)
}

fn is_host(host: &str) -> bool {
    let is_port = |port: &str| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    let host =
        host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |split| split.0);
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.bytes().all(|byte| byte == b':' || byte.is_ascii_hexdigit()),
        None => host.split('.').all(|label| is_words(label, char::is_ascii_alphanumeric, &[])),
    }
}

fn is_path_part(part: &str) -> bool {
    is_words(part, |letter| matches!(letter, 'a'..='z' | '0'..='9'), &[".", "_", "__"])
}

/// Words of `is_letter`, joined by dashes or by one of `separators`.
fn is_words(text: &str, is_letter: fn(&char) -> bool, separators: &[&str]) -> bool {
    let letter = |character: char| is_letter(&character);
    let joins = |gap: &str| gap.bytes().all(|byte| byte == b'-') || separators.contains(&gap);
    text.starts_with(letter) && text.ends_with(letter) && text.split(letter).all(joins)
}

fn is_digest(digest: &str) -> bool {
    let lengths = [("sha256:", 64), ("sha384:", 96), ("sha512:", 128)];
    lengths
        .iter()
        .any(|(name, length)| digest.strip_prefix(name).is_some_and(|hex| is_hex(hex, *length)))
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
