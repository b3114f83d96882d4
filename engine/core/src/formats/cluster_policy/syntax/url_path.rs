//! The `urlPath` of an API call, as a resource to look up.
//!
//! The path is split before its variables have values, so a value cannot add a segment or a
//! parameter and reach another resource.

use celgate_cel::Path;
use celgate_types::LabelSelector;
use percent_encoding::percent_decode_str;

use super::context::ResourceLookup;
use super::{Query, RuleError, template};

/// Text and variables.
type Parts = Vec<Query>;

pub(super) fn parse(text: &str, path: &Path) -> Result<ResourceLookup, RuleError> {
    let unsupported =
        |what: &str| RuleError::unsupported(path, format!("{what}, which is unsupported"));
    let mut halves = split(template::parse(text.trim(), path)?, '?').into_iter();
    let segments = split(halves.next().unwrap_or_default(), '/');
    let segments =
        Vec::from_iter(segments.into_iter().filter(|parts| !parts.is_empty()).map(Query::joined));
    let (api_version, rest) = match &segments[..] {
        [root, version, rest @ ..] if root.as_str() == Some("api") => (version.clone(), rest),
        [root, group, version, rest @ ..] if root.as_str() == Some("apis") => {
            (Query::joined(vec![group.clone(), Query::Literal("/".into()), version.clone()]), rest)
        }
        _ => return Err(unsupported("names no resource under /api or /apis")),
    };
    let (namespace, rest) = match rest {
        [first, namespace, rest @ ..]
            if first.as_str() == Some("namespaces") && !rest.is_empty() =>
        {
            (Some(namespace.clone()), rest)
        }
        _ => (None, rest),
    };
    let (plural, name) = match rest {
        [plural] => (plural, None),
        [plural, name] => (plural, Some(name.clone())),
        [] => return Err(unsupported("asks for API discovery")),
        _ => return Err(unsupported("names a subresource")),
    };
    let plural =
        plural.as_str().map_or(plural.clone(), |it| Query::Literal(it.to_lowercase().into()));
    let mut lookup = ResourceLookup { namespace, name, ..ResourceLookup::of(api_version, plural) };
    for parameter in halves.flat_map(|query| split(query, '&')) {
        let mut parameter = Vec::from_iter(parameter.into_iter().map(decoded));
        let first = parameter.first().and_then(Query::as_str).unwrap_or_default().to_owned();
        match first.split_once('=') {
            Some(("labelSelector", start)) => {
                parameter[0] = Query::Literal(start.into());
                add_selector(&mut lookup, parameter).ok_or_else(|| {
                    unsupported(
                        "has a labelSelector that is invalid or has a variable outside `KEY=VALUE`",
                    )
                })?;
            }
            // A whole list answers whatever its first page would.
            Some(("limit", _)) => {}
            other => {
                return Err(unsupported(&format!(
                    "has the parameter `{}`",
                    other.map_or(&*first, |it| it.0)
                )));
            }
        }
    }
    Ok(lookup)
}

fn add_selector(lookup: &mut ResourceLookup, selector: Parts) -> Option<()> {
    let whole = Query::joined(selector.clone());
    if let Some(text) = whole
        .as_str()
        .filter(|text| text.contains(['(', '!']) || text.split(',').any(|it| !it.contains('=')))
    {
        LabelSelector::parse(text).ok()?;
        text.clone_into(&mut lookup.selector);
        return Some(());
    }
    for requirement in split(selector, ',') {
        let mut sides = split(requirement, '=');
        if sides.len() == 3 && sides[1].is_empty() {
            sides.remove(1);
        }
        let [key, value] = <[Parts; 2]>::try_from(sides).ok()?.map(Query::joined);
        (!key.written().ends_with('!')).then(|| lookup.labels.push((key, value)))?;
    }
    Some(())
}

fn decoded(part: Query) -> Query {
    match part.as_str() {
        Some(text) => {
            Query::Literal(percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into())
        }
        None => part,
    }
}

/// Splits the text, and leaves the variables whole.
fn split(parts: Parts, separator: char) -> Vec<Parts> {
    let mut pieces = Vec::new();
    let mut piece = Parts::new();
    for part in parts {
        let Some(text) = part.as_str() else {
            piece.push(part);
            continue;
        };
        for (index, text) in text.split(separator).enumerate() {
            pieces.extend((index > 0).then(|| std::mem::take(&mut piece)));
            piece.extend((!text.is_empty()).then(|| Query::Literal(text.into())));
        }
    }
    pieces.push(piece);
    pieces
}
