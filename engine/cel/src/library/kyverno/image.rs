//! Image references, read as go-containerregistry reads them.

use std::borrow::Cow;
use std::fmt;

use celgate_types::{ImageGrammar, ImageRef};

use crate::library::{Folding, Library, Native, only_text};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Opaque, Type, Value};

pub(crate) const NAME: &str = "kyverno.image";
const IMAGE: Type = Type::Opaque(NAME);

/// The value of `image(…)`. Exactly one of `tag` and `digest` is empty: a digest hides the tag.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Image<'a> {
    registry: &'a str,
    repository: &'a str,
    tag: &'a str,
    digest: &'a str,
}

impl fmt::Display for Image<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Image { registry, repository, tag, digest } = self;
        let separator = if digest.is_empty() { ':' } else { '@' };
        write!(formatter, "{registry}/{repository}{separator}{tag}{digest}")
    }
}

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, String};
    for name in ["image", "parseImageReference"] {
        library.function(name, [String], IMAGE, image).folding(Folding::Constructor);
    }
    library.function("isImage", [String], Bool, |_, arguments| {
        Ok(Value::Bool(parse(only_text(arguments)?).is_some()))
    });
    library.method("containsDigest", [IMAGE], Bool, |_, arguments| {
        Ok(Value::Bool(!only(arguments)?.digest.is_empty()))
    });
    let parts: [(_, Native); 5] = [
        ("registry", |_, a| Ok(Value::String(only(a)?.registry))),
        ("repository", |_, a| Ok(Value::String(only(a)?.repository))),
        ("tag", |_, a| Ok(Value::String(only(a)?.tag))),
        ("digest", |_, a| Ok(Value::String(only(a)?.digest))),
        ("identifier", |_, a| only(a).map(|image| Value::String(image.tag.max(image.digest)))),
    ];
    for (name, native) in parts {
        library.method(name, [IMAGE], String, native);
    }
}

fn only<'a>(arguments: &[Value<'a>]) -> Result<&'a Image<'a>, Error> {
    let [Value::Opaque(Opaque(Inner::Image(image)))] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    Ok(image)
}

fn image<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let parsed = parse(only_text(arguments)?)
        .ok_or_else(|| Error::new("could not parse image reference"))?;
    let repository = match parsed.repository() {
        Cow::Borrowed(repository) => repository,
        Cow::Owned(repository) => frame.arena.alloc_str(&repository),
    };
    let (tag, digest) = match parsed.digest() {
        Some(digest) => ("", digest),
        None => (parsed.identifier(), ""),
    };
    let image = Image { registry: parsed.registry(), repository, tag, digest };
    Ok(frame.opaque(Inner::Image(frame.arena.alloc(image))))
}

/// The registry, the repository, and the tag or digest of an image reference, as `image(…)` reads it.
pub fn image_parts(reference: &str) -> Option<[String; 3]> {
    let image = parse(reference)?;
    Some([image.registry().into(), image.repository().into(), image.identifier().into()])
}

fn parse(text: &str) -> Option<ImageRef<'_>> {
    ImageRef::parse(text, ImageGrammar::Kyverno).ok()
}
