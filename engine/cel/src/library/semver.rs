//! Semantic versions.

use std::cmp::Ordering;

use super::{Cost, Folding, Library, Native, is_plain_number};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Opaque, Type, Value};

pub(crate) const NAME: &str = "kubernetes.Semver";
const SEMVER: Type = Type::Opaque(NAME);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Version<'a> {
    pub(crate) text: &'a str,
    numbers: [u64; 3],
    /// Empty for a release.
    prerelease: &'a str,
}

impl<'a> Version<'a> {
    pub(super) fn read(text: &'a str) -> Result<Self, &'static str> {
        let cut = |text: &'a str, at: char| {
            text.split_once(at).map_or((text, None), |(a, b)| (a, Some(b)))
        };
        let (rest, build) = cut(text, '+');
        let (rest, prerelease) = cut(rest, '-');
        let mut parts = rest.splitn(3, '.');
        let mut numbers = [0; 3];
        for (number, part) in numbers.iter_mut().zip([parts.next(), parts.next(), parts.next()]) {
            let part = part.filter(|_| rest.matches('.').nth(1).is_some());
            *number = read_number(part.ok_or("No Major.Minor.Patch elements found")?)?;
        }
        let identifiers = |text: Option<&'a str>| text.into_iter().flat_map(|text| text.split('.'));
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        if identifiers(prerelease)
            .chain(identifiers(build))
            .any(|part| part.is_empty() || !part.bytes().all(is_allowed))
        {
            return Err("the parts after a version's numbers must be letters, digits and hyphens");
        }
        for part in identifiers(prerelease).filter(|part| is_numeric(part)) {
            read_number(part)?;
        }
        Ok(Version { text, numbers, prerelease: prerelease.unwrap_or("") })
    }

    pub(crate) fn compare(&self, other: &Version<'_>) -> Ordering {
        /// Numbers sort before words, and a longer number is a larger one.
        fn identifiers(text: &str) -> impl Iterator<Item = (usize, &str)> {
            text.split('.')
                .map(|part| (if is_numeric(part) { part.len() } else { usize::MAX }, part))
        }
        (self.numbers, self.prerelease.is_empty())
            .cmp(&(other.numbers, other.prerelease.is_empty()))
            .then_with(|| identifiers(self.prerelease).cmp(identifiers(other.prerelease)))
    }
}

fn is_numeric(part: &str) -> bool {
    part.bytes().all(|byte| byte.is_ascii_digit())
}

fn read_number(part: &str) -> Result<u64, &'static str> {
    let number = part.parse().ok().filter(|_| is_plain_number(part));
    number.ok_or("a number in a version must be digits, with no leading zero")
}

/// Drops a `v` and leading zeros, and pads to three numbers.
fn normalize(text: &str) -> Result<String, &'static str> {
    let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(|part| {
        match part.trim_start_matches('0') {
            _ if part.len() <= 1 => part.to_owned(),
            rest if rest.starts_with(|first: char| first.is_ascii_digit()) => rest.to_owned(),
            rest => format!("0{rest}"),
        }
    });
    let mut parts = Vec::from_iter(parts);
    if parts.len() < 3 && parts.last().is_some_and(|last| last.contains(['+', '-'])) {
        return Err("short version cannot contain PreRelease/Build meta data");
    }
    parts.resize(3, "0".to_owned());
    Ok(parts.join("."))
}

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Int, String};
    for parameters in [&[String][..], &[String, Bool]] {
        library
            .function("semver", parameters, SEMVER, |frame, arguments| {
                let version = Input::new(frame, arguments)?.parse(frame).map_err(Error::new)?;
                Ok(frame.opaque(Inner::Version(frame.arena.alloc(version))))
            })
            .cost(Cost::SCAN)
            .folding(Folding::Constructor);
        library
            .function("isSemver", parameters, Bool, |frame, arguments| {
                Ok(Value::Bool(Input::new(frame, arguments)?.parse(frame).is_ok()))
            })
            .cost(Cost::SCAN);
    }
    library.method("major", [SEMVER], Int, |_, arguments| number(arguments, 0));
    library.method("minor", [SEMVER], Int, |_, arguments| number(arguments, 1));
    library.method("patch", [SEMVER], Int, |_, arguments| number(arguments, 2));
    let comparisons: [(_, _, Native); 3] = [
        ("isLessThan", Bool, |f, a| Ok(Value::Bool(compare(f, a)?.is_lt()))),
        ("isGreaterThan", Bool, |f, a| Ok(Value::Bool(compare(f, a)?.is_gt()))),
        ("compareTo", Int, |f, a| Ok(Value::Int(compare(f, a)? as i64))),
    ];
    for (name, result, native) in comparisons {
        library.method(name, [SEMVER, SEMVER], result, native);
    }
}

/// The text of a call to `semver` or `isSemver`, and how it is to be read.
struct Input<'a> {
    text: &'a str,
    normalizes: bool,
}

impl<'a> Input<'a> {
    fn new(frame: &Frame<'a>, arguments: &[Value<'a>]) -> Result<Self, Error> {
        match *arguments {
            [Value::String(text)] | [Value::String(text), Value::Bool(false)] => {
                Ok(Input { text, normalizes: false })
            }
            [Value::String(text), Value::Bool(true)] => {
                frame.reserve(text.len())?;
                Ok(Input { text, normalizes: true })
            }
            _ => Err(Error::NO_OVERLOAD),
        }
    }

    /// The error is the run-time message for a text that is not a version.
    fn parse(self, frame: &Frame<'a>) -> Result<Version<'a>, &'static str> {
        if self.normalizes {
            Version::read(frame.arena.alloc_str(&normalize(self.text)?))
        } else {
            Version::read(self.text)
        }
    }
}

fn number<'a>(arguments: &[Value<'a>], position: usize) -> Outcome<'a> {
    let [Value::Opaque(Opaque(Inner::Version(version)))] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    Ok(Value::Int(version.numbers[position] as i64))
}

fn compare(frame: &Frame<'_>, arguments: &[Value<'_>]) -> Result<Ordering, Error> {
    let [Value::Opaque(Opaque(Inner::Version(left))), Value::Opaque(Opaque(Inner::Version(right)))] =
        arguments
    else {
        return Err(Error::NO_OVERLOAD);
    };
    frame.budget.work(left.text.len() + right.text.len())?;
    Ok(left.compare(right))
}
