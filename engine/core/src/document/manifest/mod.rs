//! One document of a file, with lists unwrapped.

mod lists;
mod locate;
mod repeated_keys;
mod tree;

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

use celgate_cel::Path;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::lists::unwrap_lists;
pub(crate) use self::locate::FieldLocator;
use self::locate::{find_secrets, merge_ranges};
use self::tree::{Identity, Tree};
use crate::document::{
    Content, Diagnostic, Location, Node, Position, RepeatedKeys, Source, from_node,
};

/// Groups whose documents configure a tool and are never sent to a cluster.
const TOOL_GROUPS: [&str; 5] = [
    "kustomize.config.k8s.io",
    "cli.kyverno.io",
    "chainsaw.kyverno.io",
    "kind.x-k8s.io",
    "test.gatekeeper.sh",
];

/// A document as it was written, usually a Kubernetes object. It is cheap to clone.
#[derive(Clone)]
pub struct Manifest {
    file: Arc<File>,
    tree: Arc<Tree>,
}

struct File {
    source: Source,
    /// The lines of Secrets, which diagnostics never quote. The ranges are sorted and disjoint.
    secret_lines: Vec<RangeInclusive<u32>>,
    repeated_keys: RepeatedKeys,
}

impl Source {
    /// The documents in order. A `List` is replaced by its items, and a broken document by an
    /// error.
    pub fn manifests(self) -> Vec<Result<Manifest, Diagnostic>> {
        self.into_manifests(unwrap_lists)
    }

    /// The documents in order, with a `List` left whole.
    pub(crate) fn documents_with_lists(self) -> Vec<Result<Manifest, Diagnostic>> {
        self.into_manifests(|node, emit| emit(node))
    }

    fn into_manifests(
        self,
        split: fn(Node, &mut dyn FnMut(Node)),
    ) -> Vec<Result<Manifest, Diagnostic>> {
        self.manifests_of(split, |source, emit| source.each_document(emit))
    }

    /// The manifests of the documents that `read` emits.
    fn manifests_of(
        self,
        split: fn(Node, &mut dyn FnMut(Node)),
        read: impl FnOnce(&Source, &mut dyn FnMut(Result<Node, Diagnostic>)) -> RepeatedKeys,
    ) -> Vec<Result<Manifest, Diagnostic>> {
        let mut trees = Vec::new();
        let mut secret_lines = Vec::new();
        let repeated_keys = read(&self, &mut |document| match document {
            Ok(whole) => split(whole, &mut |node| {
                find_secrets(&node, &mut secret_lines);
                trees.push(Ok(Arc::new(Tree::pack(&node))));
            }),
            Err(error) => trees.push(Err(error)),
        });
        merge_ranges(&mut secret_lines);
        let file = Arc::new(File { source: self, secret_lines, repeated_keys });
        let manifest = |tree| Manifest { file: Arc::clone(&file), tree };
        trees.into_iter().map(|tree| tree.map(manifest)).collect()
    }
}

fn is_typed(node: &Node) -> bool {
    ["apiVersion", "kind"].iter().all(|key| !node.text_at(&[key]).is_empty())
}

/// Marks every node as written, since one with no position counts as a default.
fn place_at_start(node: &mut Node) {
    node.position = Some(Position::START);
    match &mut node.content {
        Content::List(items) => items.iter_mut().for_each(place_at_start),
        Content::Map(entries) => entries.iter_mut().for_each(|it| place_at_start(&mut it.value)),
        _ => {}
    }
}

fn only_one(manifests: Vec<Result<Manifest, Diagnostic>>) -> Result<Manifest, Diagnostic> {
    <[Manifest; 1]>::try_from(manifests.into_iter().collect::<Result<Vec<_>, _>>()?)
        .map(|[only]| only)
        .map_err(|all| Diagnostic::error(format!("expected one document, found {}", all.len())))
}

impl Manifest {
    /// The document that `value` serializes to, such as a Pod of k8s-openapi. Every location in it
    /// is `<value>:1:1`.
    pub fn from_serialize(value: &impl Serialize) -> Result<Manifest, Diagnostic> {
        let json = serde_json::to_value(value);
        let mut node = Node::from(json.map_err(|error| Diagnostic::error(error.to_string()))?);
        place_at_start(&mut node);
        only_one(Source::new("<value>", "").manifests_of(unwrap_lists, |_, emit| {
            emit(Ok(node));
            RepeatedKeys::default()
        }))
    }

    /// Reads the document as a `T`. An error names the field and its line.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        from_node(self.node(), self.source())
    }

    /// Whether it is a Kubernetes object: it has an `apiVersion` and a `kind`, and is not a tool's
    /// own file such as a Kustomization or a policy test.
    pub fn is_object(&self) -> bool {
        self.is_typed()
            && !TOOL_GROUPS.contains(&self.group())
            && (self.group(), self.kind()) != ("celgate.dev", "Test")
    }

    /// The error for a document that looks like an object but lacks its `apiVersion` or `kind`.
    pub(crate) fn missing_type(&self) -> Option<Diagnostic> {
        let has = |key| self.node().get(key).is_some();
        let looks_like_object = has("metadata")
            && (has("apiVersion") || has("kind") || has("spec"))
            || has("kind") && has("spec");
        let missing = if self.kind().is_empty() { "kind" } else { "apiVersion" };
        (looks_like_object && !self.is_typed())
            .then(|| self.error(format!("this object has no `{missing}`")))
    }

    /// Fails, with the reason, unless [`Manifest::is_object`] holds.
    pub fn require_object(&self) -> Result<(), Diagnostic> {
        let no_object =
            || self.error("this is not a Kubernetes object: it needs an `apiVersion` and a `kind`");
        if self.is_object() { Ok(()) } else { Err(self.missing_type().unwrap_or_else(no_object)) }
    }

    /// Its `apiVersion`, or "".
    pub fn api_version(&self) -> &str {
        self.tree.text(Identity::ApiVersion)
    }

    /// Its `kind`, or "".
    pub fn kind(&self) -> &str {
        self.tree.text(Identity::Kind)
    }

    /// Its `metadata.name`, or "".
    pub fn name(&self) -> &str {
        self.tree.text(Identity::Name)
    }

    /// Its `metadata.namespace` as written, or "".
    pub fn namespace(&self) -> &str {
        self.tree.text(Identity::Namespace)
    }

    /// Where it starts.
    pub fn location(&self) -> Location {
        self.source().point(self.tree.position().unwrap_or(Position::START))
    }

    fn is_typed(&self) -> bool {
        !self.api_version().is_empty() && !self.kind().is_empty()
    }

    pub(crate) fn group(&self) -> &str {
        split_api_version(self.api_version()).0
    }

    /// The document's tree. Once unpacked, the tree stays in memory for as long as the manifest
    /// does.
    pub(crate) fn node(&self) -> &Node {
        self.tree.node()
    }

    /// A copy of the document's tree. Unlike [`Manifest::node`], this leaves the manifest packed.
    pub(crate) fn to_node(&self) -> Node {
        self.tree.to_node()
    }

    #[cfg(test)]
    pub(crate) fn is_packed(&self) -> bool {
        matches!(&*self.tree, Tree::Packed { unpacked, .. } if unpacked.get().is_none())
    }

    pub(crate) fn node_at(&self, path: &Path) -> Option<&Node> {
        path.0.iter().try_fold(self.node(), Node::child)
    }

    /// Whether both are clones of one manifest, and not merely equal.
    pub(crate) fn is_clone_of(&self, other: &Manifest) -> bool {
        Arc::ptr_eq(&self.tree, &other.tree)
    }

    /// Whether the manifest's file holds a Secret in any document.
    pub(crate) fn holds_secret(&self) -> bool {
        !self.file.secret_lines.is_empty()
    }

    pub(crate) fn source(&self) -> &Source {
        &self.file.source
    }

    /// Another tree from the same file, such as a part of this one or an edited copy.
    pub(crate) fn with_node(&self, node: Node) -> Manifest {
        Manifest { file: Arc::clone(&self.file), tree: Arc::new(Tree::Unpacked(node)) }
    }

    /// An error at the document's start.
    pub(crate) fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.location())
    }
}

/// The group and the version. The core group is "".
pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(crate) fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

/// Reads YAML or JSON that holds exactly one document.
impl FromStr for Manifest {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Manifest, Diagnostic> {
        only_one(Source::new("<text>", text).manifests())
    }
}

/// Leaves out the content, which may be a Secret.
impl fmt::Debug for Manifest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Manifest({} {:?} at {})", self.kind(), self.name(), self.location())
    }
}
