//! Which images a policy is for, who may sign them, and what else it demands of them.

use std::borrow::Cow;

use celgate_cel::Program;
use celgate_types::{ImageGrammar, ImageRef, names};

use crate::lookup::Signer;

pub(crate) struct ImageRules {
    /// The index of `images` among the policy's variables. `allImages` follows it.
    pub(crate) variable: usize,
    /// An image must match one of these globs or `expressions`, unless there are none.
    pub(crate) globs: Vec<String>,
    /// Their one global is `ref`.
    pub(crate) expressions: Vec<Program>,
    /// Globs for the images to leave out.
    pub(crate) skipped: Vec<String>,
    pub(crate) attestors: Vec<Attestor>,
    /// Names, and their predicate types.
    pub(crate) attestations: Vec<(String, String)>,
    pub(crate) switches: ImageSwitches,
    /// Whether an update's `images` leave out those that the old object has.
    pub(crate) skips_unchanged: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct ImageSwitches {
    /// `mutateDigest`.
    pub(crate) pins_tags: bool,
    /// `verifyDigest`.
    pub(crate) needs_digest: bool,
    /// `required`: some policy must have verified each image.
    pub(crate) is_required: bool,
}

pub(crate) struct Attestor {
    pub(crate) name: String,
    pub(crate) signers: Signers,
    /// Whether, of several keys, each must have signed.
    pub(crate) needs_all_keys: bool,
}

pub(crate) enum Signers {
    Fixed(Vec<Signer>),
    /// Made for each request from the values of the expressions, which are strings.
    Computed(Vec<Program>, Box<MakeSigners>),
}

pub(crate) type MakeSigners = dyn Fn(&[&str]) -> Result<Vec<Signer>, String> + Send + Sync;

impl ImageRules {
    /// The expressions of the attestors.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &Program> {
        self.attestors.iter().flat_map(|attestor| match &attestor.signers {
            Signers::Fixed(_) => &[][..],
            Signers::Computed(programs, _) => programs,
        })
    }

    /// Only Kyverno's own spelling counts here. It has no tag beside a digest, and such a tag says
    /// nothing of what will run.
    pub(crate) fn skips(&self, image: &str) -> bool {
        !self.skipped.is_empty()
            && ImageRef::parse(image, ImageGrammar::Kyverno).is_ok_and(|parsed| {
                let name = in_kyverno(image, &parsed);
                let spelling = match parsed.digest() {
                    Some(digest) => format!("{name}@{digest}"),
                    None => format!("{name}:{}", parsed.identifier()),
                };
                names::matches_any(&self.skipped, &spelling)
            })
    }
}

/// The ways to write `image`, itself first. A policy is for an image if it matches any of them, so
/// that neither pinning nor another spelling of the registry takes an image out of its reach.
pub(crate) fn spellings(image: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let unpinned = image.split_once('@').map(|(tagged, _)| tagged);
    let normalized = move || {
        let parsed = ImageRef::parse(image, ImageGrammar::Kyverno).ok()?;
        let host = if parsed.is_on_docker_hub() { "docker.io" } else { parsed.registry() };
        let host = host.trim_end_matches(":443").to_ascii_lowercase();
        let repository = parsed.repository();
        let short = repository.strip_prefix("library/").filter(|_| host == "docker.io");
        let paths = [Some(&*repository), short].into_iter().flatten();
        let tag = parsed.tag().unwrap_or("latest");
        let each = paths.flat_map(|path| {
            let pinned = parsed.digest().map(|digest| format!("{host}/{path}@{digest}"));
            [format!("{host}/{path}:{tag}")].into_iter().chain(pinned)
        });
        Some(Vec::from_iter(each))
    };
    let written = [image].into_iter().chain(unpinned).map(Cow::Borrowed);
    written.chain(std::iter::once_with(normalized).flatten().flatten().map(Cow::Owned))
}

/// `image` without its tag and digest.
pub(crate) fn image_name(image: &str) -> &str {
    let tagged = image.split('@').next().unwrap_or(image);
    tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(tagged, |(name, _)| name)
}

/// The name, with the registry that Kyverno assumes.
fn in_kyverno(image: &str, parsed: &ImageRef<'_>) -> String {
    let registry = if parsed.host().is_some() { "" } else { "docker.io/" };
    format!("{registry}{}", image_name(image))
}
