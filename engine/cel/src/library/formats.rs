//! Named formats such as `format.dns1123Label()`. Their findings have Kubernetes' wording.

use std::sync::Arc;

use celgate_types::names::{self, MAX_LABEL_LENGTH, MAX_SUBDOMAIN_LENGTH};

use super::cost::{size, tenth};
use super::{Cost, Library, built_in, only_text, split_digits, time, url};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Opaque, Type, Value};

pub(crate) const NAME: &str = "kubernetes.NamedFormat";
const FORMAT: Type = Type::Opaque(NAME);

#[derive(Debug)]
pub(crate) struct Format {
    /// The CEL function that returns this format.
    pub(crate) function: &'static str,
    /// Kubernetes charges as for a regular expression of this length.
    pattern_length: u64,
    violations: fn(&str) -> Vec<String>,
}

const fn named(
    function: &'static str,
    pattern_length: u64,
    violations: fn(&str) -> Vec<String>,
) -> Format {
    Format { function, pattern_length, violations }
}

static FORMATS: [Format; 13] = [
    named("format.dns1123Label", 30, dns1123_label),
    named("format.dns1123Subdomain", 60, subdomain),
    named("format.dns1035Label", 30, dns1035_label),
    named("format.dns1123LabelPrefix", 30, |text| dns1123_label(&completed(text))),
    named("format.dns1123SubdomainPrefix", 60, |text| subdomain(&completed(text))),
    named("format.dns1035LabelPrefix", 30, |text| dns1035_label(&completed(text))),
    named("format.qualifiedName", 60, qualified_name),
    named("format.labelValue", 40, label_value),
    named("format.uri", 1103, uri),
    named("format.uuid", 70, |text| unless(is_uuid(text), "does not match the UUID format")),
    named("format.byte", 84, |text| unless(is_base64(text), "invalid base64")),
    named("format.date", 71, |text| unless(time::read_date(text).is_some(), "invalid date")),
    named("format.datetime", 71, |text| unless(is_datetime(text), "invalid datetime")),
];

pub(super) fn declare(library: &mut Library) {
    for format in &FORMATS {
        library.function(format.function, [], FORMAT, built_in).specialized =
            Some(Arc::new(move |frame, _| Ok(frame.opaque(Inner::Format(format)))));
    }
    library.function("format.named", [Type::String], Type::optional(FORMAT), |frame, arguments| {
        let name = only_text(arguments)?;
        let found =
            FORMATS.iter().find(|format| format.function.strip_prefix("format.") == Some(name));
        Ok(frame.optional(found.map(|format| frame.opaque(Inner::Format(format)))))
    });
    let cost = Cost::Formula(|arguments| match arguments {
        [Value::Opaque(Opaque(Inner::Format(format))), text] => {
            tenth(1 + size(text)) * format.pattern_length.div_ceil(4)
        }
        _ => 1,
    });
    let violations = Type::optional(Type::list(Type::String));
    library.method("validate", [FORMAT, Type::String], violations, validate).cost(cost);
}

fn validate<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Opaque(Opaque(Inner::Format(format))), Value::String(text)] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let violations = (format.violations)(text);
    let violations = violations
        .iter()
        .map(|violation| frame.string(violation))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(frame.optional(if violations.is_empty() { None } else { Some(frame.list(&violations)?) }))
}

fn unless(holds: bool, violation: &str) -> Vec<String> {
    if holds { Vec::new() } else { vec![violation.to_owned()] }
}

fn too_long(text: &str, max: usize) -> Vec<String> {
    Vec::from_iter((text.len() > max).then(|| format!("must be no more than {max} characters")))
}

/// A prefix may end in a dash. Kubernetes puts one letter in place of its last two bytes.
fn completed(prefix: &str) -> String {
    match prefix.strip_suffix('-').filter(|rest| !rest.is_empty()) {
        Some(rest) if rest.is_char_boundary(rest.len() - 1) => {
            format!("{}a", &rest[..rest.len() - 1])
        }
        _ => prefix.to_owned(),
    }
}

fn dns1123_label(text: &str) -> Vec<String> {
    let is_valid = names::matches_dns_label_pattern(text);
    let violation = match !is_valid && names::matches_dns_subdomain_pattern(text) {
        true => "must not contain dots",
        false => {
            "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', \
             and must start and end with an alphanumeric character (e.g. 'my-name',  or '123-abc', \
             regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?')"
        }
    };
    [too_long(text, MAX_LABEL_LENGTH), unless(is_valid, violation)].concat()
}

fn subdomain(text: &str) -> Vec<String> {
    let violation = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, \
        '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', \
        regex used for validation is \
        '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";
    [
        too_long(text, MAX_SUBDOMAIN_LENGTH),
        unless(names::matches_dns_subdomain_pattern(text), violation),
    ]
    .concat()
}

fn dns1035_label(text: &str) -> Vec<String> {
    let violation = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start \
        with an alphabetic character, and end with an alphanumeric character (e.g. 'my-name',  or \
        'abc-123', regex used for validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";
    let is_valid = names::matches_dns1035_label_pattern(text);
    [too_long(text, MAX_LABEL_LENGTH), unless(is_valid, violation)].concat()
}

fn qualified_name(text: &str) -> Vec<String> {
    const RULE: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start \
        and end with an alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex \
        used for validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
    const EMPTY: &str = "must be non-empty";
    let (of_prefix, name) = match text.split_once('/') {
        None => (Vec::new(), text),
        Some((_, name)) if name.contains('/') => {
            return vec![format!(
                "a qualified name {RULE} with an optional DNS subdomain prefix and '/' (e.g. \
                 'example.com/MyName')"
            )];
        }
        Some(("", name)) => (vec![EMPTY.to_owned()], name),
        Some((prefix, name)) => (subdomain(prefix), name),
    };
    let of_name = [
        unless(!name.is_empty(), EMPTY),
        too_long(name, MAX_LABEL_LENGTH),
        unless(names::matches_name_pattern(name), RULE),
    ];
    let of_prefix = of_prefix.iter().map(|violation| format!("prefix part {violation}"));
    of_prefix
        .chain(of_name.iter().flatten().map(|violation| format!("name part {violation}")))
        .collect()
}

fn label_value(text: &str) -> Vec<String> {
    let violation = "a valid label must be an empty string or consist of alphanumeric characters, '-', \
        '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or \
        'my_value',  or '12345', regex used for validation is \
        '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";
    [
        too_long(text, MAX_LABEL_LENGTH),
        unless(text.is_empty() || names::matches_name_pattern(text), violation),
    ]
    .concat()
}

fn uri(text: &str) -> Vec<String> {
    Vec::from_iter(url::check_request(text).err().map(|cause| format!("parse {text:?}: {cause}")))
}

/// Each of the dashes may be left out.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let rest = rest.strip_prefix('-').filter(|_| length != 8).unwrap_or(rest);
        let (group, rest) = rest.split_at_checked(length)?;
        group.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}

fn is_base64(text: &str) -> bool {
    let digits = text.strip_suffix("==").or_else(|| text.strip_suffix('=')).unwrap_or(text);
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
}

/// Laxer than RFC 3339: any character may start the fraction, and any digits be the offset.
fn is_datetime(text: &str) -> bool {
    let is_pair =
        |text: &str, max: &str| text.len() == 2 && split_digits(text).1.is_empty() && text <= max;
    let is_clock = |text: &str, max: &[&str]| {
        text.split(':').count() == max.len()
            && text.split(':').zip(max).all(|(part, max)| is_pair(part, max))
    };
    let check = || {
        let mut halves = text.split(['T', 't']);
        time::read_date(halves.next()?)?;
        let (clock, rest) = halves.next()?.split_at_checked(8)?;
        let fraction = rest.strip_suffix(['Z', 'z']).or_else(|| {
            let (fraction, offset) = rest.rsplit_once(['+', '-'])?;
            is_clock(offset, &["99", "99"]).then_some(fraction)
        })?;
        let digits = fraction.strip_prefix(|mark| mark != '\n').map(split_digits);
        let is_fraction =
            digits.is_some_and(|(digits, rest)| !digits.is_empty() && rest.is_empty());
        Some(is_clock(clock, &["23", "59", "59"]) && (fraction.is_empty() || is_fraction))
    };
    check() == Some(true)
}
