//! The parts of an image reference, as Kyverno's `images` variable has them.

use celgate_types::{ImageGrammar, ImageRef};

use crate::library::{Library, only_text};
use crate::run::{Frame, Outcome};
use crate::{Error, Map, Type, Value};

pub(super) fn declare(library: &mut Library) {
    library.function("kyverno.image", [Type::Dyn], Type::Dyn, image);
}

/// Unlike `image(…)`, this calls Docker Hub `docker.io`, adds no `library/`, and keeps a tag beside
/// a digest.
fn image<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let written = only_text(arguments)?;
    let image = ImageRef::parse(written, ImageGrammar::Kyverno)
        .map_err(|_| Error::new("could not parse image reference"))?;
    let registry = image.host().unwrap_or("docker.io");
    let rest = image.host().map_or(written, |host| &written[host.len() + 1..]);
    let path = rest.split([':', '@']).next().unwrap_or(rest);
    let tag = image.tag().or(image.digest().is_none().then_some("latest"));
    let with_tag = format!("{registry}/{path}:{}", tag.unwrap_or_default());
    let reference = image.digest().map(|digest| format!("{registry}/{path}@{digest}"));
    let fields = [
        ("registry", Some(registry)),
        ("path", Some(path)),
        ("name", path.rsplit('/').next()),
        ("tag", tag),
        ("digest", image.digest()),
        ("reference", Some(frame.arena.alloc_str(reference.as_ref().unwrap_or(&with_tag)))),
        ("referenceWithTag", Some(frame.arena.alloc_str(&with_tag))),
    ];
    let entries = fields
        .into_iter()
        .filter_map(|(name, text)| Some((Value::String(name), Value::String(text?))));
    Ok(Value::Map(Map::new(frame.arena, &Vec::from_iter(entries))))
}
