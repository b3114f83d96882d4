//! Bytes to text. UTF-16 is what a redirection in Windows PowerShell writes.

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

pub(super) struct BadEncoding {
    pub(super) encoding: &'static str,
    pub(super) text_before: String,
}

pub(super) fn decode(bytes: Vec<u8>) -> Result<String, BadEncoding> {
    match bytes[..] {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            Err(BadEncoding { encoding: "UTF-8 or UTF-16", text_before: String::new() })
        }
        [0xFF, 0xFE, ..] | [1..=127, 0, 1..=127, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=127, 0, 1..=127, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            BadEncoding { encoding: "UTF-8", text_before: String::from_utf8_lossy(valid).into() }
        }),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, BadEncoding> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let bad = |text_before| Err(BadEncoding { encoding: "UTF-16", text_before });
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let Ok(character) = character else { return bad(text) };
        text.push(character);
    }
    if odd_byte.is_empty() { Ok(text) } else { bad(text) }
}
