//! A value with a name, such as `DB_PASSWORD=…` or `"apiKey": "…"`, and whether it is a credential.

use crate::entropy::{is_generated, is_random};

/// How names end, in small letters without separators. `PASSWORD_FILE` ends otherwise.
const PASSWORD_NAMES: &[&str] = &["password", "passwd", "passphrase", "requirepass"];
const KEY_NAMES: &[&str] = &[
    "accesskey",
    "apikey",
    "authkey",
    "bearer",
    "credential",
    "credentials",
    "encryptionkey",
    "licensekey",
    "masterkey",
    "privatekey",
    "secret",
    "secretkey",
    "secretkeybase",
    "signingkey",
    "token",
];
/// Words in the names of values that are random and still no secret.
const PUBLIC_WORDS: &[&str] = &[
    "checksum",
    "digest",
    "etag",
    "fingerprint",
    "hash",
    "id",
    "integrity",
    "md5",
    "pin",
    "pub",
    "public",
    "publickey",
    "sha",
    "sha1",
    "sha256",
    "sha384",
    "sha512",
    "sitekey",
    "uid",
    "uuid",
];
/// How digests and public keys begin.
const PUBLIC_PREFIXES: &[&str] =
    &["sha1-", "sha256-", "sha256/", "sha256:", "sha384-", "sha512-", "sha512:", "h1:", "pk_"];
const SWITCHES: &[&str] =
    &["true", "false", "none", "null", "enabled", "disabled", "required", "optional"];
const MAX_VALUE_CHARACTERS: usize = 512;

pub(crate) struct Assignment<'a> {
    pub(crate) name: &'a str,
    pub(crate) value: &'a str,
    pub(crate) offset: usize,
    /// Whether the value is surely a literal. In a file it may be code or prose.
    pub(crate) is_certain: bool,
}

impl Assignment<'_> {
    /// What kind of credential it is, if any.
    pub(crate) fn credential(&self, use_entropy: bool) -> Option<&'static str> {
        let value = self.value;
        let is_random = is_random(value);
        let is_public = PUBLIC_PREFIXES.iter().any(|prefix| starts_with_in_any_case(value, prefix));
        if value.len() < 4 || is_public || is_placeholder(value) || is_location(value) && !is_random
        {
            return None;
        }
        let words = words(self.name);
        let ends_in = |names: &[&str]| {
            let joined = words.concat();
            names.iter().any(|name| joined.ends_with(name))
        };
        if ends_in(PASSWORD_NAMES) || is_short_for_password(&words) {
            let is_switch = SWITCHES.iter().any(|switch| switch.eq_ignore_ascii_case(value));
            (self.is_certain && !is_switch || is_mixed(value)).then_some("a password")
        } else if ends_in(KEY_NAMES) {
            // A value in small letters is more often the name of a Secret.
            let has_capitals = value.contains(|letter: char| letter.is_ascii_uppercase());
            (is_generated(value) || is_mixed(value) && has_capitals).then_some("a key or token")
        } else {
            let is_public = words.iter().any(|word| PUBLIC_WORDS.contains(&word.as_str()));
            (use_entropy && is_random && !is_public).then_some("a random-looking value")
        }
    }
}

/// Each `NAME=VALUE`, `NAME: VALUE`, `--NAME VALUE` and `Bearer VALUE` in a text.
pub(crate) fn within(text: &str) -> impl Iterator<Item = Assignment<'_>> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let mut next = 0;
    text.as_bytes().split(move |byte| !is_in_name(byte)).filter_map(move |name| {
        let offset = next;
        next += name.len() + 1;
        let name = text.get(offset..next - 1).filter(|name| !name.is_empty())?;
        let rest = &text[next - 1..];
        let after = rest.strip_prefix(['"', '\'']).unwrap_or(rest).trim_start_matches([' ', '\t']);
        let takes_a_word = name.starts_with("--") || name.eq_ignore_ascii_case("bearer");
        let value = match after.strip_prefix(['=', ':']) {
            // `${PASSWORD:-default}` and `${PASSWORD:?message}` are the shell's.
            Some(_) if text[..offset].ends_with("${") => return None,
            Some(value) => value,
            None if takes_a_word && rest.starts_with(' ') && !after.starts_with('-') => after,
            None => return None,
        };
        let is_shell = name.starts_with("--") || !name.contains(char::is_lowercase);
        let is_certain = is_shell && rest.starts_with('=') && !rest.starts_with("= ");
        Some(Assignment { name, value: first_value(value)?, offset, is_certain })
    })
}

/// The quoted text or the one word that `text` starts with.
fn first_value(text: &str) -> Option<&str> {
    let text = text.trim_start_matches([' ', '\t']);
    let (text, ends) = match text.strip_prefix(['"', '\'']) {
        Some(quoted) => (quoted, "\"'\n"),
        None => (text, "\"' \t\r\n,;&"),
    };
    let mut characters = text.char_indices().chain([(text.len(), '\n')]).take(MAX_VALUE_CHARACTERS);
    characters.find(|(_, character)| ends.contains(*character)).map(|(end, _)| &text[..end])
}

/// Whether something else will be put here: `$(VAR)`, `${VAR}`, `{{ .Value }}`, `<password>`, `***`.
pub(crate) fn is_placeholder(value: &str) -> bool {
    let is_variable = |name: &str| {
        let is_one_case = name == name.to_ascii_uppercase() || name == name.to_ascii_lowercase();
        is_one_case && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let is_between = |open, close| value.starts_with(open) && value.ends_with(close);
    ["$(", "${", "{{", "%(", "%{", "#{", "<%", "$__"].iter().any(|mark| value.contains(mark))
        || value.trim_start_matches('\\').strip_prefix('$').is_some_and(is_variable)
        || [("<", ">"), ("{", "}"), ("[", "]"), ("%", "%"), ("__", "__")]
            .into_iter()
            .any(|(open, close)| is_between(open, close))
        || value.starts_with('`')
        || value == "%s"
        || value.bytes().all(|byte| b"*xX.".contains(&byte))
}

/// Whether it says where a credential is kept.
fn is_location(value: &str) -> bool {
    let prefixes = ["/", "./", "../", "~/", "file:", "env:", "vault:", "arn:", "projects/"];
    value.contains("://") || prefixes.iter().any(|prefix| value.starts_with(prefix))
}

/// Letters and digits in one word that is no call or lookup in a program.
fn is_mixed(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    value.len() >= 6
        && has(u8::is_ascii_alphabetic)
        && has(u8::is_ascii_digit)
        && !value.contains([' ', '(', '['])
}

/// `DB_PASS` and `MYSQL_PWD`, but not nginx's `proxy_pass`.
fn is_short_for_password(words: &[String]) -> bool {
    let upstreams = ["proxy", "fastcgi", "uwsgi", "scgi", "grpc", "by"];
    matches!(words, [.., before, last]
        if (last == "pass" || last == "pwd") && !upstreams.contains(&before.as_str()))
}

fn starts_with_in_any_case(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// `db.rootPassword` is `db`, `root`, `password`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if previous.is_ascii_lowercase() && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphanumeric() { character } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_ascii_lowercase).collect()
}
