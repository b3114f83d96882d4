//! Image references, read as go-containerregistry reads them.

use std::fmt;

use crate::library::{Folding, Library, Native, only_text, url};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Opaque, Type, Value};

pub(crate) const NAME: &str = "kyverno.image";
const IMAGE: Type = Type::Opaque(NAME);
const DOCKER_HUB: &str = "index.docker.io";
const OFFICIAL: &str = "library/";
/// More than the longest host name, repository, tag and digest together.
const LONGEST: usize = 1024;

/// It has either a tag or a digest.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Image<'a> {
    registry: &'a str,
    repository: &'a str,
    tag: &'a str,
    digest: &'a str,
}

impl Image<'_> {
    /// Whether it is written without the folder that Docker Hub keeps it in.
    fn is_official(&self) -> bool {
        self.registry == DOCKER_HUB && !self.repository.contains('/')
    }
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
        Ok(Value::Bool(read(only_text(arguments)?).is_some()))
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
    let mut image =
        read(only_text(arguments)?).ok_or_else(|| Error::new("could not parse image reference"))?;
    if image.is_official() {
        image.repository = frame.arena.alloc_str(&format!("{OFFICIAL}{}", image.repository));
    }
    Ok(frame.opaque(Inner::Image(frame.arena.alloc(image))))
}

/// The registry, the repository, and the tag or digest of an image reference, as `image(…)` reads it.
pub fn image_parts(reference: &str) -> Option<[String; 3]> {
    let image = read(reference)?;
    let prefix = if image.is_official() { OFFICIAL } else { "" };
    Some([
        image.registry.to_owned(),
        format!("{prefix}{}", image.repository),
        image.tag.max(image.digest).to_owned(),
    ])
}

fn consists_of(
    text: &str,
    lengths: std::ops::RangeInclusive<usize>,
    allowed: fn(u8) -> bool,
) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(allowed)
}

fn read(text: &str) -> Option<Image<'_>> {
    if text.len() > LONGEST {
        return None;
    }
    let Some((name, digest)) = text.split_once('@') else { return read_tagged(text) };
    let is_valid = consists_of(
        digest.strip_prefix("sha256:")?,
        64..=64,
        |b| matches!(b, b'0'..=b'9' | b'a'..=b'f'),
    );
    is_valid.then_some(Image { tag: "", digest, ..read_tagged(name)? })
}

fn read_tagged(text: &str) -> Option<Image<'_>> {
    let (name, tag) =
        text.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((text, "latest"));
    let (registry, repository) = match name.split_once('/') {
        Some(("docker.io", repository)) => (DOCKER_HUB, repository),
        Some((host, repository)) if host == "localhost" || host.contains(['.', ':']) => {
            (host, repository)
        }
        _ => (DOCKER_HUB, name),
    };
    let is_valid =
        consists_of(tag, 1..=128, |byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
            && consists_of(
                repository,
                1..=255,
                |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | b'.' | b'/'),
            )
            && url::read_host(registry).is_ok_and(|host| host == registry.as_bytes());
    is_valid.then_some(Image { registry, repository, tag, digest: "" })
}
