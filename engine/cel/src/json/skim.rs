//! Finds where things end, without building them.

use wide::u8x16;

/// Longer than nearly every key and value.
const CHUNK: usize = 32;

/// The first quote, backslash or control character from `at` on, or else the end of the text.
#[inline(always)]
pub(super) fn plain_end(bytes: &[u8], at: usize) -> usize {
    match stops(bytes, at) {
        Some(stops @ 1..) => at + stops.trailing_zeros() as usize,
        _ => plain_end_of_long_string(bytes, at),
    }
}

#[inline(never)]
fn plain_end_of_long_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(stops) = stops(bytes, at) {
        if stops != 0 {
            return at + stops.trailing_zeros() as usize;
        }
        at += CHUNK;
    }
    at + bytes.iter().skip(at).take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

/// A bit for each such byte in a chunk; `None` if less than a chunk is left.
#[inline(always)]
fn stops(bytes: &[u8], at: usize) -> Option<u32> {
    let half = |half: &[u8; 16]| {
        let half = u8x16::from_array(*half);
        // Flipping one bit puts the quote right after the control characters.
        let flipped = half ^ u8x16::splat(b'"' ^ b' ');
        let quotes_and_controls = flipped.min(u8x16::splat(b' ')).simd_eq(flipped);
        (quotes_and_controls | half.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
    };
    let chunk = bytes.get(at..at + CHUNK)?;
    Some(match half(chunk.first_chunk()?) {
        0 => half(chunk.last_chunk()?) << 16,
        stops => stops,
    })
}

/// The end of the value at `at`, if it is what the API server writes for `managedFields`: up to
/// `levels` of maps and lists of strings, with no white space, and no escape but that of a quote.
pub(super) fn simple_value_end(bytes: &[u8], mut at: usize, levels: usize) -> Option<usize> {
    let close = match *bytes.get(at)? {
        b'"' => return string_end(bytes, at),
        b'{' => b'}',
        b'[' => b']',
        _ => return None,
    };
    let levels = levels.checked_sub(1)?;
    if *bytes.get(at + 1)? == close {
        return Some(at + 2);
    }
    loop {
        at += 1;
        if close == b'}' {
            at = past(b':', bytes, string_end(bytes, past(b'"', bytes, at)? - 1)?)?;
        }
        at = match bytes.get(at..)? {
            [b'{', b'}', ..] if levels > 0 => at + 2,
            _ => simple_value_end(bytes, at, levels)?,
        };
        if *bytes.get(at)? != b',' {
            return past(close, bytes, at);
        }
    }
}

/// `at` is the opening quote.
#[inline(always)]
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = plain_end(bytes, at + 1);
        if *bytes.get(at)? == b'"' {
            return Some(at + 1);
        }
        at = past(b'\\', bytes, at)?;
        past(b'"', bytes, at)?;
    }
}

#[inline(always)]
fn past(mark: u8, bytes: &[u8], at: usize) -> Option<usize> {
    (*bytes.get(at)? == mark).then_some(at + 1)
}
