//! Telling generated text from words, names and paths.

/// Whether `text` looks like base64 or base62 of random bytes. Hex does not: that is what digests,
/// commits and UUIDs are written in. Longer text is data, such as a certificate or an icon.
pub(crate) fn is_random(text: &str) -> bool {
    let bytes = text.trim_end_matches('=').as_bytes();
    let share = |class: fn(&u8) -> bool| count(bytes, class) as f64 / bytes.len() as f64;
    (24..=128).contains(&bytes.len())
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte))
        && share(u8::is_ascii_hexdigit) < 0.85
        && share(u8::is_ascii_uppercase) > 0.15
        && share(u8::is_ascii_lowercase) > 0.15
        && share(u8::is_ascii_digit) > 0.0
        && share_of_turns(bytes) > 0.28
        && bits_per_byte(bytes) > 0.78 * (bytes.len().min(64) as f64).log2()
}

/// A weaker sign, for a value whose name already calls it a credential: hex and UUIDs count.
pub(crate) fn is_generated(text: &str) -> bool {
    let is_scrambled = |piece: &[u8]| {
        piece.len() >= 16 && share_of_turns(piece) > 0.15 && bits_per_byte(piece) > 2.8
    };
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_random(text)
        || is_hex && is_scrambled(text.as_bytes())
        || text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).any(is_scrambled)
}

fn count(bytes: &[u8], class: fn(&u8) -> bool) -> usize {
    bytes.iter().filter(|byte| class(byte)).count()
}

/// How often a letter meets a digit, or a capital follows a small letter. That is about 45% of
/// neighbours in random text, and under 20% in camelCase.
fn share_of_turns(bytes: &[u8]) -> f64 {
    let is_turn = |pair: &&[u8]| {
        matches!(
            pair,
            [b'a'..=b'z', b'A'..=b'Z']
                | [b'a'..=b'z' | b'A'..=b'Z', b'0'..=b'9']
                | [b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z']
        )
    };
    bytes.windows(2).filter(is_turn).count() as f64 / bytes.len() as f64
}

/// Shannon's entropy.
fn bits_per_byte(bytes: &[u8]) -> f64 {
    let mut counts = [0u32; 256];
    for byte in bytes {
        counts[usize::from(*byte)] += 1;
    }
    let shares = counts.iter().map(|count| f64::from(*count) / bytes.len() as f64);
    shares.filter(|share| *share > 0.0).map(|share| -share * share.log2()).sum()
}
