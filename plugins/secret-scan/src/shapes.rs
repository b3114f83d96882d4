//! Credentials that their form gives away: vendors' tokens, private keys and URLs with passwords.

use crate::assignment::is_placeholder;
use crate::scan::Hit;

/// A token is one of `prefixes`, then at least `length` characters of `alphabet`.
struct Shape {
    what: &'static str,
    prefixes: &'static [&'static str],
    alphabet: fn(&u8) -> bool,
    length: usize,
}

const fn shape(
    what: &'static str,
    prefixes: &'static [&'static str],
    alphabet: fn(&u8) -> bool,
    length: usize,
) -> Shape {
    Shape { what, prefixes, alphabet, length }
}

const PLAIN: fn(&u8) -> bool = u8::is_ascii_alphanumeric;
const HEX: fn(&u8) -> bool = u8::is_ascii_hexdigit;
const CAPITALS: fn(&u8) -> bool = |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit();
const URL_SAFE: fn(&u8) -> bool = |byte| PLAIN(byte) || b"-_".contains(byte);
const BASE64: fn(&u8) -> bool = |byte| PLAIN(byte) || b"+/".contains(byte);

const SHAPES: &[Shape] = &[
    shape("an age key", &["AGE-SECRET-KEY-1"], CAPITALS, 58),
    shape("an Anthropic key", &["sk-ant-"], URL_SAFE, 80),
    shape("an AWS access key", &["AKIA", "ASIA"], CAPITALS, 16),
    shape("an Azure key", &["AccountKey=", "SharedAccessKey="], BASE64, 43),
    shape("a DigitalOcean token", &["dop_v1_", "doo_v1_"], HEX, 64),
    shape("a Docker Hub token", &["dckr_pat_"], URL_SAFE, 27),
    shape("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], PLAIN, 36),
    shape("a GitHub token", &["github_pat_"], URL_SAFE, 82),
    shape("a GitLab token", &["glpat-", "gldt-", "glrt-", "glptt-"], URL_SAFE, 20),
    shape("a Google API key", &["AIza"], URL_SAFE, 35),
    shape("a Google OAuth credential", &["GOCSPX-", "ya29."], URL_SAFE, 28),
    shape("a Grafana token", &["glsa_"], PLAIN, 32),
    shape("a Hugging Face token", &["hf_"], PLAIN, 34),
    shape("an npm token", &["npm_"], PLAIN, 36),
    shape("an OpenAI key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], URL_SAFE, 48),
    shape("a PyPI token", &["pypi-AgE"], URL_SAFE, 50),
    shape("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xapp-"], URL_SAFE, 32),
    shape("a Slack webhook", &["hooks.slack.com/services/"], BASE64, 42),
    shape("a Stripe key", &["sk_live_", "rk_live_"], PLAIN, 24),
    shape("a Vault token", &["hvs.", "hvb."], URL_SAFE, 24),
];

/// No more of a text is read for one candidate, which keeps the scan linear.
const WINDOW: usize = 4096;

pub(crate) fn find(text: &str) -> Option<Hit> {
    let bytes = text.as_bytes();
    // `\n` in JSON and `%20` in a URL end a word too.
    let starts_word = |offset: usize| match &bytes[..offset] {
        [] | [.., b'\\', _] | [.., b'%', _, _] => true,
        [.., before] => !PLAIN(before),
    };
    text.char_indices().find_map(|(offset, first)| {
        let rest = &bytes[offset..bytes.len().min(offset + WINDOW)];
        let what = match first {
            ':' => url_password(rest),
            '-' => private_key(rest),
            'A'..='Z' | 'a'..='z' if starts_word(offset) => token(rest).or_else(|| web_token(rest)),
            _ => None,
        };
        Some((offset, what?))
    })
}

fn token(text: &[u8]) -> Option<&'static str> {
    let fits = |shape: &&Shape| {
        let rest = shape.prefixes.iter().find_map(|prefix| text.strip_prefix(prefix.as_bytes()));
        let body = rest.and_then(|rest| rest.get(..shape.length));
        body.is_some_and(|body| body.iter().all(shape.alphabet) && !is_filler(body))
    };
    SHAPES.iter().find(fits).map(|shape| shape.what)
}

/// What documentation puts in a token's place.
fn is_filler(body: &[u8]) -> bool {
    body.ends_with(b"EXAMPLE") || body.windows(8).any(|run| run.eq_ignore_ascii_case(b"xxxxxxxx"))
}

/// Two JSON objects and a signature, in base64.
fn web_token(text: &[u8]) -> Option<&'static str> {
    let mut rest = text;
    for _ in 0..2 {
        rest = rest.strip_prefix(b"eyJ")?;
        rest = rest[run_of(URL_SAFE, rest)..].strip_prefix(b".")?;
    }
    (run_of(URL_SAFE, rest) >= 20).then_some("a JSON Web Token")
}

/// A PEM or PGP header with a key after it. A script may well mention the header alone.
fn private_key(text: &[u8]) -> Option<&'static str> {
    let mut parts = text.strip_prefix(b"-----BEGIN ")?.splitn(6, |byte| *byte == b'-');
    let (label, rest) = (parts.next()?, parts.nth(4)?);
    let is_private = label.ends_with(b"PRIVATE KEY") || label.ends_with(b"PRIVATE KEY BLOCK");
    let near = &rest[..rest.len().min(256)];
    let has_body = || near.split(|byte| !BASE64(byte)).any(|run| run.len() >= 48);
    (is_private && has_body()).then_some("a private key")
}

fn url_password(text: &[u8]) -> Option<&'static str> {
    let rest = text.strip_prefix(b"://")?;
    let authority =
        &rest[..run_of(|byte| byte.is_ascii_graphic() && !b"/?#\"'".contains(byte), rest)];
    let (credentials, _host) = str::from_utf8(authority).ok()?.rsplit_once('@')?;
    let (_user, password) = credentials.split_once(':')?;
    (!is_placeholder(password)).then_some("a URL with a password")
}

fn run_of(alphabet: fn(&u8) -> bool, text: &[u8]) -> usize {
    text.iter().take_while(|byte| alphabet(byte)).count()
}
