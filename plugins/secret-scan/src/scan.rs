//! Scanning one value, which may be a whole file or script.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::assignment::{self, Assignment};
use crate::places::Place;
use crate::shapes;

const SHORTEST_ENCODED: usize = 24;

/// It holds nothing of the value, so no message can.
pub(crate) struct Leak {
    pub(crate) what: String,
    /// For a value of several lines.
    pub(crate) line: Option<usize>,
}

/// Where in a text something is, and what.
pub(crate) type Hit = (usize, &'static str);

pub(crate) fn first_leak(place: &Place<'_>, use_entropy: bool) -> Option<Leak> {
    if !place.is_base64 {
        return in_text(place.name, place.text, use_entropy);
    }
    match String::from_utf8(decoded(place.text)?) {
        Ok(text) => in_text(place.name, &text, use_entropy),
        // In binary data only a shape means anything.
        Err(binary) => shapes::find(&String::from_utf8_lossy(binary.as_bytes()))
            .map(|(_, what)| Leak { what: what.to_owned(), line: None }),
    }
}

fn in_text(name: &str, text: &str, use_entropy: bool) -> Option<Leak> {
    let plain = |(offset, what): Hit| (offset, what.to_owned());
    let (offset, what) = shapes::find(text)
        .map(plain)
        .or_else(|| in_base64(text).map(|(offset, what)| (offset, format!("{what} in base64"))))
        .or_else(|| in_assignments(name, text, use_entropy).map(plain))?;
    let line = text.trim_end().contains('\n').then(|| 1 + text[..offset].matches('\n').count());
    Some(Leak { what, line })
}

fn in_base64(text: &str) -> Option<Hit> {
    let mut next = 0;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    text.as_bytes().split(|byte| !is_base64(byte)).find_map(|run| {
        let offset = next;
        next += run.len() + 1;
        let run = text.get(offset..next - 1).filter(|run| run.len() >= SHORTEST_ENCODED)?;
        let (_, what) = shapes::find(&String::from_utf8(decoded(run)?).ok()?)?;
        Some((offset, what))
    })
}

fn in_assignments(name: &str, text: &str, use_entropy: bool) -> Option<Hit> {
    let whole = Assignment { name, value: text.trim(), offset: 0, is_certain: true };
    let whole = (!whole.value.contains('\n')).then_some(whole);
    let mut all = whole.into_iter().chain(assignment::within(text));
    all.find_map(|found| Some((found.offset, found.credential(use_entropy)?)))
}

fn decoded(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(text.replace(['\n', '\r', '='], "")).ok()
}
