//! A repository may define one object several times, once for each environment. A rule then gets the
//! definition that is nearest to the file being judged.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Component, Path};
use std::sync::Mutex;
use std::time::SystemTime;

use super::State;
use super::state::Stored;
use crate::document::Manifest;
use crate::lookup::{
    Cluster, Collection, HttpRequest, ImageAnswers, ImageRequest, LookupError, Object, Resource,
};

/// A [`State`] as the object in one file sees it.
pub(crate) struct SeenFrom<'s> {
    state: &'s State,
    file: &'s str,
    /// Which of several definitions that are equally near is used, counted from the last.
    choice: usize,
    ties: Mutex<Ties>,
}

/// The lookups that found different definitions equally near.
#[derive(Default)]
pub(crate) struct Ties {
    pub(crate) notes: BTreeSet<String>,
    /// The most definitions in any one of them.
    pub(crate) choices: usize,
}

impl<'s> SeenFrom<'s> {
    pub(crate) fn new(state: &'s State, manifest: &'s Manifest, choice: usize) -> Self {
        SeenFrom { state, file: manifest.source().name(), choice, ties: Mutex::default() }
    }

    pub(crate) fn into_ties(self) -> Ties {
        self.ties.into_inner().unwrap_or_default()
    }

    fn choose<'d>(&self, definitions: &'d [Stored]) -> Option<&'d Stored> {
        if let [only] = definitions {
            return Some(only);
        }
        let nearness = |stored: &Stored| nearness(self.file, stored.manifest.source().name());
        let best = definitions.iter().map(nearness).max()?;
        let mut seen = BTreeSet::new();
        let tied =
            definitions.iter().rev().filter(|it| nearness(it) == best && seen.insert(it.text()));
        let tied = Vec::from_iter(tied);
        if let ([first, _, ..], Ok(mut ties)) = (&tied[..], self.ties.lock()) {
            let places =
                Vec::from_iter(tied.iter().rev().map(|it| it.manifest.location().to_string()));
            ties.choices = ties.choices.max(tied.len());
            ties.notes.insert(format!(
                "{} '{}' has different definitions that are equally near to an object that needs it, so that is judged under each: {}",
                first.manifest.kind(),
                first.manifest.name(),
                places.join(", "),
            ));
        }
        tied.get(self.choice).or(tied.first()).copied()
    }
}

fn components(file: &str) -> impl DoubleEndedIterator<Item = Component<'_>> {
    Path::new(file).components().filter(|component| *component != Component::CurDir)
}

/// Sharing more of the path from the top is nearer, and then having less of a path below that.
fn nearness(from: &str, to: &str) -> (usize, Reverse<usize>) {
    let shared = components(from).zip(components(to)).take_while(|(from, to)| from == to).count();
    (shared, Reverse(components(to).count() - shared))
}

/// How much of their ends two paths share, as one file's do in two checkouts.
pub(super) fn shared_end(left: &str, right: &str) -> usize {
    components(left)
        .rev()
        .zip(components(right).rev())
        .take_while(|(left, right)| left == right)
        .count()
}

impl Cluster for SeenFrom<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        self.state.resource(api_version, kind)
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        Ok(self.state.find(collection, Some(name), |all| self.choose(all))?.pop())
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        self.state.find(collection, None, |all| self.choose(all))
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        self.state.http(request)
    }

    fn images(&self, request: &ImageRequest<'_>) -> ImageAnswers {
        self.state.images(request)
    }

    fn now(&self) -> SystemTime {
        self.state.now()
    }
}
