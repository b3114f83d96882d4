//! Image references: `[HOST/]PATH[:TAG][@DIGEST]`.
//!
//! Every tool splits a reference in the same places, but each accepts slightly different parts.
//! So a reference is split here, and `validation` checks the parts by one [`ImageGrammar`].

mod validation;

use std::borrow::Cow;
use std::fmt;

/// The host that serves Docker Hub's registry API.
const DOCKER_HUB_API: &str = "index.docker.io";
/// Docker Hub's host as references write it.
const DOCKER_HUB: &str = "docker.io";
/// Where Docker Hub keeps official images, whose references leave this prefix out.
const OFFICIAL_PREFIX: &str = "library/";
const DEFAULT_TAG: &str = "latest";

/// Whose rules decide whether a reference is valid.
///
/// | | `Kubernetes` | `Plugin` | `Kyverno` |
/// |---|---|---|---|
/// | Host | a domain or `[IPv6]` | a domain | any host of a Go URL, with no `%` |
/// | Path | words joined by `.`, `_`, `__` or dashes | as `Kubernetes` | `a-z0-9_-./` in any order |
/// | At most 255 bytes in | what follows a first part that could be a host | the repository | the path |
/// | Tag | does not start with `.` or `-` | as `Kubernetes`, with any script's letters | may start with them |
/// | Digest | SHA-256, 384 or 512 | as `Kubernetes`, in either case | SHA-256 |
/// | 64 hex digits alone | refused, as an image ID | a name | a name |
/// | Whole length | any | any | at most 1024 bytes |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageGrammar {
    /// `distribution/reference`, which the API server uses.
    Kubernetes,
    /// The references of celgate's plugins.
    Plugin,
    /// `go-containerregistry`, which Kyverno's `image()` uses.
    Kyverno,
}

/// Why a text is not an image reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageRefError {
    /// The text is empty.
    #[error("repository name must have at least one component")]
    Empty,
    /// The host, path, tag or digest is malformed.
    #[error("invalid reference format")]
    InvalidFormat,
    /// The repository's name is too long.
    #[error("repository name must not be more than 255 characters")]
    NameTooLong,
    /// The digest has the wrong number of digits for its algorithm.
    #[error("invalid checksum digest length")]
    DigestLength,
    /// The grammar does not know the digest's algorithm.
    #[error("unsupported digest algorithm")]
    DigestAlgorithm,
}

/// A valid image reference, borrowed from its text.
#[derive(Clone, Copy, Debug)]
pub struct ImageRef<'a> {
    /// The host and the path together.
    name: &'a str,
    host: Option<&'a str>,
    path: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> ImageRef<'a> {
    /// Splits `text`, and checks its parts by `grammar`.
    pub fn parse(text: &'a str, grammar: ImageGrammar) -> Result<Self, ImageRefError> {
        if text.is_empty() {
            return Err(ImageRefError::Empty);
        }
        let image = ImageRef::split(text);
        match grammar {
            ImageGrammar::Kubernetes => validation::kubernetes(text, &image),
            ImageGrammar::Plugin => validation::plugin(&image),
            ImageGrammar::Kyverno => validation::kyverno(text, &image),
        }?;
        Ok(image)
    }

    fn split(text: &'a str) -> Self {
        let (tagged, digest) = match text.split_once('@') {
            Some((tagged, digest)) => (tagged, Some(digest)),
            None => (text, None),
        };
        // A colon before a slash starts the host's port, not a tag.
        let (name, tag) = match tagged.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (tagged, None),
        };
        let (host, path) = match name.split_once('/') {
            Some((host, path)) if host == "localhost" || host.contains(['.', ':']) => {
                (Some(host), path)
            }
            _ => (None, name),
        };
        ImageRef { name, host, path, tag, digest }
    }

    /// The host and port as written, if the reference has them.
    pub fn host(&self) -> Option<&'a str> {
        self.host
    }

    /// Whether the image is on Docker Hub, by name or by default.
    pub fn is_on_docker_hub(&self) -> bool {
        matches!(self.host, None | Some(DOCKER_HUB | DOCKER_HUB_API))
    }

    /// The host and port to connect to. For Docker Hub that is `index.docker.io`.
    pub fn registry(&self) -> &'a str {
        self.host.filter(|_| !self.is_on_docker_hub()).unwrap_or(DOCKER_HUB_API)
    }

    /// The repository's name in the registry, such as `library/nginx` for `nginx`.
    pub fn repository(&self) -> Cow<'a, str> {
        if self.is_on_docker_hub() && !self.path.contains('/') {
            Cow::Owned(format!("{OFFICIAL_PREFIX}{}", self.path))
        } else {
            Cow::Borrowed(self.path)
        }
    }

    /// The tag. A reference with neither a tag nor a digest has the tag `latest`.
    pub fn tag(&self) -> Option<&'a str> {
        self.tag.or(self.digest.is_none().then_some(DEFAULT_TAG))
    }

    /// The digest, with its algorithm: `sha256:…`.
    pub fn digest(&self) -> Option<&'a str> {
        self.digest
    }

    /// What to ask the registry for: the digest if there is one, else the tag.
    pub fn identifier(&self) -> &'a str {
        self.digest.or(self.tag).unwrap_or(DEFAULT_TAG)
    }
}

/// Writes the reference in full, as Docker does: `docker.io/library/nginx:latest`.
impl fmt::Display for ImageRef<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = if self.is_on_docker_hub() { DOCKER_HUB } else { self.registry() };
        write!(formatter, "{host}/{}", self.repository())?;
        if let Some(tag) = self.tag() {
            write!(formatter, ":{tag}")?;
        }
        self.digest.map_or(Ok(()), |digest| write!(formatter, "@{digest}"))
    }
}
