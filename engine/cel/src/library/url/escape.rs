//! Percent-encoding, with the characters that Go lets stand in each part of a URL.

use std::fmt::Write;

/// The punctuation that needs no escape, besides `-_.~`.
#[derive(Clone, Copy)]
pub(super) struct Part(&'static str);

pub(super) const HOST: Part = Part("!$&'()*+,;=:[]<>\"");
pub(super) const USER: Part = Part("$&+,;=");
pub(super) const PATH: Part = Part("$&+,/:;=@");
pub(super) const FRAGMENT: Part = Part("$&+,/:;=?@!()*");

impl Part {
    pub(super) fn allows(self, byte: u8) -> bool {
        byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || self.0.as_bytes().contains(&byte)
    }

    pub(super) fn escape(self, bytes: &[u8]) -> String {
        let mut text = String::with_capacity(bytes.len());
        for byte in bytes {
            if self.allows(*byte) {
                text.push(char::from(*byte));
            } else {
                let _ = write!(text, "%{byte:02X}");
            }
        }
        text
    }

    /// The text as it is if it is a valid encoding, else encoded anew.
    pub(super) fn normalize(self, text: &str) -> Option<String> {
        let bytes = unescape(text)?;
        let is_valid = text.bytes().all(|byte| self.allows(byte) || b"!'()*[]%".contains(&byte));
        Some(if is_valid { text.to_owned() } else { self.escape(&bytes) })
    }
}

/// The byte that the two hex digits at the start of `text` stand for.
pub(super) fn escaped_byte(text: &str) -> Option<u8> {
    u8::from_str_radix(text.get(..2).filter(|digits| !digits.starts_with('+'))?, 16).ok()
}

pub(super) fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        bytes.push(escaped_byte(piece)?);
        bytes.extend(&piece.as_bytes()[2..]);
    }
    Some(bytes)
}
