//! URLs.

mod escape;
mod parse;

use std::collections::BTreeMap;

pub(super) use self::parse::check_request;
use super::{Cost, Folding, Library, Native, only_text};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Map, Opaque, Type, Value};

pub(crate) const NAME: &str = "kubernetes.URL";
const URL: Type = Type::Opaque(NAME);

#[derive(Debug)]
pub(crate) struct Url<'a> {
    pub(crate) text: &'a str,
    scheme: &'a str,
    /// With the port, and an IPv6 address in its brackets.
    host: &'a str,
    hostname: &'a str,
    port: &'a str,
    escaped_path: &'a str,
    query: &'a str,
}

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, String};
    library.function("url", [String], URL, url).cost(Cost::SCAN).folding(Folding::Constructor);
    library.function("isURL", [String], Bool, is_url);
    let parts: [(_, Native); 5] = [
        ("getScheme", |_, a| Ok(Value::String(only(a)?.scheme))),
        ("getHost", |_, a| Ok(Value::String(only(a)?.host))),
        ("getHostname", |_, a| Ok(Value::String(only(a)?.hostname))),
        ("getPort", |_, a| Ok(Value::String(only(a)?.port))),
        ("getEscapedPath", |_, a| Ok(Value::String(only(a)?.escaped_path))),
    ];
    for (name, native) in parts {
        library.method(name, [URL], String, native);
    }
    library.method("getQuery", [URL], Type::map(String, Type::list(String)), query);
}

fn only<'a>(arguments: &[Value<'a>]) -> Result<&'a Url<'a>, Error> {
    let [Value::Opaque(Opaque(Inner::Url(url)))] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    Ok(url)
}

/// Escaping may triple a text, of which there are then a few copies.
fn reserve_for(frame: &Frame<'_>, text: &str) -> Result<(), Error> {
    frame.reserve(text.len().saturating_mul(8))?;
    frame.budget.work(text.len())
}

fn is_url<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let text = only_text(arguments)?;
    reserve_for(frame, text)?;
    Ok(Value::Bool(check_request(text).is_ok()))
}

fn url<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let text = only_text(arguments)?;
    reserve_for(frame, text)?;
    let parts = check_request(text).and_then(|()| parse::parse_with_fragment(text));
    let parts = parts.map_err(|cause| {
        Error::new(format!("URL parse error during conversion from string: {cause}"))
    })?;
    let [text, scheme, host, escaped_path] =
        [parts.text, parts.scheme, parts.host, parts.escaped_path]
            .map(|part| &*frame.arena.alloc_str(&part));
    let (name, port) = match host.rfind(':').map(|colon| host.split_at(colon)) {
        Some((name, port)) if parse::is_optional_port(port) => (name, &port[1..]),
        _ => (host, ""),
    };
    let hostname = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(name);
    let url = Url { text, scheme, host, hostname, port, escaped_path, query: parts.query };
    Ok(frame.opaque(Inner::Url(frame.arena.alloc(url))))
}

/// Go drops a pair that has a semicolon or a bad escape.
fn query<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let query = only(arguments)?.query;
    frame.reserve_list(query.len().saturating_mul(4))?;
    let decode = |text: &str| {
        let bytes = escape::unescape(&text.replace('+', " "))?;
        Some(&*frame.arena.alloc_str(&String::from_utf8_lossy(&bytes)))
    };
    let mut values: BTreeMap<&str, Vec<Value<'a>>> = BTreeMap::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if let (Some(key), Some(value)) = (decode(key), decode(value)) {
            values.entry(key).or_default().push(Value::String(value));
        }
    }
    let entries =
        values.into_iter().map(|(key, list)| Ok((Value::String(key), frame.list(&list)?)));
    Ok(Value::Map(Map::new(frame.arena, &entries.collect::<Result<Vec<_>, Error>>()?)))
}
