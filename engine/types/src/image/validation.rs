//! What each [`ImageGrammar`](super::ImageGrammar) accepts. Its table lists the differences.

use std::net::Ipv6Addr;

use super::{ImageRef, ImageRefError};

const MAX_PATH_LENGTH: usize = 255;
const MAX_TAG_LENGTH: usize = 128;
/// More than the longest host name, path, tag and digest together.
const MAX_KYVERNO_LENGTH: usize = 1024;
const MIN_DIGEST_DIGITS: usize = 32;
/// Each algorithm, with the number of hex digits in its digests.
const SHA256: (&str, usize) = ("sha256", 64);
const SHA2: [(&str, usize); 3] = [SHA256, ("sha384", 96), ("sha512", 128)];

type Validation = Result<(), ImageRefError>;

pub(super) fn kubernetes(text: &str, image: &ImageRef<'_>) -> Validation {
    let is_image_id = text.len() == SHA256.1 && text.chars().all(is_lower_hex);
    let is_host = |host| is_domain(host) || is_bracketed_hex(host);
    let path = path_after(image.name, |first| is_host(without_port(first)));
    check_format(
        !is_image_id
            && is_path(path)
            && image.tag.is_none_or(|tag| is_tag(tag, |letter| letter.is_ascii_alphanumeric()))
            && image.digest.is_none_or(|digest| is_digest(digest, is_lower_hex)),
    )?;
    check_length(path)?;
    check_algorithm(image.digest, &SHA2)
}

pub(super) fn plugin(image: &ImageRef<'_>) -> Validation {
    check_format(
        is_path(path_after(image.name, |first| is_domain(without_port(first))))
            && image.tag.is_none_or(|tag| is_tag(tag, char::is_alphanumeric))
            && image.digest.is_none_or(|digest| is_digest(digest, |c| c.is_ascii_hexdigit())),
    )?;
    check_length(&image.repository())?;
    check_algorithm(image.digest, &SHA2)
}

pub(super) fn kyverno(text: &str, image: &ImageRef<'_>) -> Validation {
    let is_path_byte = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | b'.' | b'/');
    let is_tag_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    let is_tag =
        |tag: &str| (1..=MAX_TAG_LENGTH).contains(&tag.len()) && tag.bytes().all(is_tag_byte);
    check_format(
        text.len() <= MAX_KYVERNO_LENGTH
            && image.host.is_none_or(is_go_url_host)
            && !image.path.is_empty()
            && image.path.bytes().all(is_path_byte)
            && image.tag.is_none_or(is_tag)
            && image.digest.is_none_or(|digest| is_digest(digest, is_lower_hex)),
    )?;
    check_length(image.path)?;
    check_algorithm(image.digest, &[SHA256])
}

fn check_format(is_valid: bool) -> Validation {
    if is_valid { Ok(()) } else { Err(ImageRefError::InvalidFormat) }
}

fn check_length(path: &str) -> Validation {
    if path.len() <= MAX_PATH_LENGTH { Ok(()) } else { Err(ImageRefError::NameTooLong) }
}

fn check_algorithm(digest: Option<&str>, algorithms: &[(&str, usize)]) -> Validation {
    let Some((algorithm, digits)) = digest.and_then(|digest| digest.split_once(':')) else {
        return Ok(());
    };
    match algorithms.iter().find(|(known, _)| *known == algorithm) {
        Some((_, length)) if digits.len() == *length => Ok(()),
        Some(_) => Err(ImageRefError::DigestLength),
        None => Err(ImageRefError::DigestAlgorithm),
    }
}

/// `name` without its first part, if that part could be a host. No dot or port is needed here, so
/// `Team/app` is valid although a path has no capitals.
fn path_after<'a>(name: &'a str, is_host: impl Fn(&'a str) -> bool) -> &'a str {
    name.split_once('/').filter(|(first, _)| is_host(first)).map_or(name, |(_, path)| path)
}

fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((host, port)) if !port.is_empty() && is_digits(port) => host,
        _ => host,
    }
}

fn is_domain(host: &str) -> bool {
    host.split('.').all(|label| is_words(label, |letter| letter.is_ascii_alphanumeric(), &[]))
}

/// Kubernetes checks only the characters of an IPv6 address.
fn is_bracketed_hex(host: &str) -> bool {
    let address = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    address.is_some_and(|address| address.bytes().all(|b| b == b':' || b.is_ascii_hexdigit()))
}

/// Whether Go's `net/url` reads `host`, with its optional port, and leaves it unchanged.
fn is_go_url_host(host: &str) -> bool {
    if let Some(bracketed) = host.strip_prefix('[') {
        return bracketed.split_once(']').is_some_and(|(address, port)| {
            address.parse::<Ipv6Addr>().is_ok()
                && (port.is_empty() || port.strip_prefix(':').is_some_and(is_digits))
        });
    }
    let is_allowed = |byte: u8| {
        !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"-_.~!$&'()*+,;=:]<>\"".contains(&byte)
    };
    host.bytes().all(is_allowed) && host.rsplit_once(':').is_none_or(|(_, port)| is_digits(port))
}

fn is_path(path: &str) -> bool {
    let is_letter = |letter| matches!(letter, 'a'..='z' | '0'..='9');
    path.split('/').all(|part| is_words(part, is_letter, &[".", "_", "__"]))
}

fn is_tag(tag: &str, is_letter: fn(char) -> bool) -> bool {
    let is_word_character = |character| is_letter(character) || character == '_';
    tag.starts_with(is_word_character)
        && tag.chars().all(|character| is_word_character(character) || ".-".contains(character))
        && tag.chars().count() <= MAX_TAG_LENGTH
}

/// Whether `digest` has the form `algorithm:digits`, whatever the algorithm.
fn is_digest(digest: &str, is_digit: impl Fn(char) -> bool) -> bool {
    let is_algorithm_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphabetic())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    digest.split_once(':').is_some_and(|(algorithm, digits)| {
        algorithm.split(['-', '_', '+', '.']).all(is_algorithm_part)
            && digits.len() >= MIN_DIGEST_DIGITS
            && digits.chars().all(is_digit)
    })
}

/// Whether `text` is words of `is_letter`, joined by dashes or by one of `separators`.
fn is_words(text: &str, is_letter: fn(char) -> bool, separators: &[&str]) -> bool {
    let joins = |gap: &str| gap.bytes().all(|byte| byte == b'-') || separators.contains(&gap);
    text.starts_with(is_letter) && text.ends_with(is_letter) && text.split(is_letter).all(joins)
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_lower_hex(digit: char) -> bool {
    matches!(digit, '0'..='9' | 'a'..='f')
}
