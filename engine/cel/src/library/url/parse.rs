//! Takes a URL apart as Go's `net/url` does. Crates follow the WHATWG standard, which lowers
//! hosts, resolves `..` and drops default ports; a rule would then see another URL.

use std::net::Ipv6Addr;

use super::escape::{FRAGMENT, HOST, PATH, USER, escaped_byte, unescape};

type Parsed<T> = Result<T, &'static str>;

const BAD_ESCAPE: &str = "invalid URL escape";

#[derive(Default)]
pub(super) struct Parts<'t> {
    pub(super) scheme: String,
    pub(super) host: String,
    pub(super) escaped_path: String,
    pub(super) query: &'t str,
    /// The whole, put together again: equal URLs have the same.
    pub(super) text: String,
}

/// Whether an HTTP request could name this: an absolute URL or path. A `#` is nothing special.
pub(crate) fn check_request(text: &str) -> Parsed<()> {
    parse(text, true).map(drop)
}

pub(super) fn parse_with_fragment(text: &str) -> Parsed<Parts<'_>> {
    let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
    let mut parts = parse(text, false)?;
    if !fragment.is_empty() {
        parts.text = format!("{}#{}", parts.text, FRAGMENT.normalize(fragment).ok_or(BAD_ESCAPE)?);
    }
    Ok(parts)
}

fn parse(text: &str, is_request: bool) -> Parsed<Parts<'_>> {
    if text.bytes().any(|byte| byte.is_ascii_control()) {
        return Err("invalid control character in URL");
    } else if text == "*" {
        return Ok(Parts {
            escaped_path: text.to_owned(),
            text: text.to_owned(),
            ..Parts::default()
        });
    }
    let (scheme, rest) = split_scheme(text);
    let (mut rest, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
    let mut parts = Parts {
        scheme: scheme.to_ascii_lowercase(),
        query: query.get(1..).unwrap_or(""),
        ..Parts::default()
    };
    if !scheme.is_empty() {
        parts.text = format!("{}:", parts.scheme);
    }
    if !rest.starts_with('/') {
        parts.text = parts.text + rest + query;
        return if scheme.is_empty() { Err("invalid URI for request") } else { Ok(parts) };
    }
    if let Some(after) = rest.strip_prefix("//")
        && (!scheme.is_empty() || !(is_request || after.starts_with('/')))
    {
        let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
        let (user, host) = match authority.rsplit_once('@') {
            Some((user, host)) => (normalize_user(user).ok_or("invalid userinfo")? + "@", host),
            None => (String::new(), authority),
        };
        let host = read_host(host)?;
        if !authority.is_empty() || !path.is_empty() {
            parts.text = format!("{}//{user}{}", parts.text, HOST.escape(&host));
        }
        (parts.host, rest) = (String::from_utf8_lossy(&host).into_owned(), path);
    }
    parts.escaped_path = PATH.normalize(rest).ok_or(BAD_ESCAPE)?;
    parts.text = parts.text + &parts.escaped_path + query;
    Ok(parts)
}

fn split_scheme(text: &str) -> (&str, &str) {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text))
}

fn normalize_user(text: &str) -> Option<String> {
    if !text.bytes().all(|byte| USER.allows(byte) || b":!'()*%@".contains(&byte)) {
        return None;
    }
    let parts = text.splitn(2, ':').map(|part| Some(USER.escape(&unescape(part)?)));
    Some(parts.collect::<Option<Vec<_>>>()?.join(":"))
}

/// Whether this is empty, or a colon and any number of digits.
pub(super) fn is_optional_port(text: &str) -> bool {
    text.is_empty()
        || text.strip_prefix(':').is_some_and(|port| port.bytes().all(|b| b.is_ascii_digit()))
}

fn read_host(text: &str) -> Parsed<Vec<u8>> {
    const BAD_PORT: &str = "invalid port after host";
    let Some((_, bracketed)) = text.rsplit_once('[') else {
        let port = text.rfind(':').map_or("", |colon| &text[colon..]);
        return if is_optional_port(port) { unescape_host(text, false) } else { Err(BAD_PORT) };
    };
    let (inside, port) = bracketed.rsplit_once(']').ok_or("missing ']' in host")?;
    let (address, zone) = inside.split_at(inside.find("%25").unwrap_or(inside.len()));
    if !is_optional_port(port) {
        return Err(BAD_PORT);
    } else if address.parse::<Ipv6Addr>().is_err() || zone == "%25" {
        return Err("invalid IP-literal");
    }
    Ok([&b"["[..], address.as_bytes(), &unescape_host(zone, true)?, b"]", port.as_bytes()].concat())
}

/// A host may escape only what is not ASCII; a zone only what it could also write plainly.
fn unescape_host(text: &str, is_zone: bool) -> Parsed<Vec<u8>> {
    if text.bytes().any(|byte| byte.is_ascii() && byte != b'%' && !HOST.allows(byte)) {
        return Err("invalid character in host name");
    }
    let may_be_escaped = |byte: u8| {
        byte == b'%' || if is_zone { byte == b' ' || HOST.allows(byte) } else { !byte.is_ascii() }
    };
    let is_valid =
        text.split('%').skip(1).all(|rest| escaped_byte(rest).is_some_and(may_be_escaped));
    unescape(text).filter(|_| is_valid).ok_or(BAD_ESCAPE)
}
