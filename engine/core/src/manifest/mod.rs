//! One document of a file, with lists unwrapped.

mod lists;
mod locate;

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

use celgate_cel::Path;

use self::lists::unwrap_lists;
use self::locate::find_secrets;
use crate::document::Node;
use crate::{Diagnostic, Location, Source};

/// Groups whose documents configure a tool and are never sent to a cluster.
const TOOL_GROUPS: [&str; 4] =
    ["kustomize.config.k8s.io", "cli.kyverno.io", "chainsaw.kyverno.io", "kind.x-k8s.io"];

/// A document as it was written, usually a Kubernetes object. It is cheap to clone.
#[derive(Clone)]
pub struct Manifest {
    file: Arc<File>,
    node: Arc<Node>,
}

struct File {
    source: Source,
    /// Lines that are never quoted.
    secret_lines: Vec<RangeInclusive<u32>>,
}

impl Source {
    /// The documents in order. A `List` gives its items, and a broken document an error in its place.
    pub fn manifests(self) -> Vec<Result<Manifest, Diagnostic>> {
        let mut nodes = Vec::new();
        for document in self.documents() {
            match document {
                Ok(node) => unwrap_lists(node, &mut nodes),
                Err(error) => nodes.push(Err(error)),
            }
        }
        self.into_manifests(nodes)
    }

    /// The documents in order, with a `List` left whole.
    pub fn whole_documents(self) -> Vec<Result<Manifest, Diagnostic>> {
        let nodes = Vec::from_iter(self.documents());
        self.into_manifests(nodes)
    }

    fn into_manifests(
        self,
        nodes: Vec<Result<Node, Diagnostic>>,
    ) -> Vec<Result<Manifest, Diagnostic>> {
        let mut secret_lines = Vec::new();
        nodes.iter().flatten().for_each(|node| find_secrets(node, &mut secret_lines));
        let file = Arc::new(File { source: self, secret_lines });
        let manifest = |node| Manifest { file: Arc::clone(&file), node: Arc::new(node) };
        nodes.into_iter().map(|node| node.map(manifest)).collect()
    }
}

fn is_typed(node: &Node) -> bool {
    ["apiVersion", "kind"].iter().all(|key| !node.text_at(&[key]).is_empty())
}

impl Manifest {
    /// Whether it is a Kubernetes object: it has an `apiVersion` and a `kind`, and is not a tool's
    /// own file such as a Kustomization or a policy test.
    pub fn is_object(&self) -> bool {
        is_typed(&self.node)
            && !TOOL_GROUPS.contains(&self.group())
            && (self.group(), self.kind()) != ("celgate.dev", "Test")
    }

    /// The error for a document that is meant as an object but lacks its `apiVersion` or `kind`.
    pub fn incomplete(&self) -> Option<Diagnostic> {
        let has = |key| self.node.get(key).is_some();
        let is_meant = has("metadata") && (has("apiVersion") || has("kind") || has("spec"))
            || has("kind") && has("spec");
        let lacking = if self.kind().is_empty() { "kind" } else { "apiVersion" };
        (is_meant && !is_typed(&self.node))
            .then(|| self.error(format!("this object has no `{lacking}`")))
    }

    /// Fails, with the reason, unless [`Manifest::is_object`] holds.
    pub fn require_object(&self) -> Result<(), Diagnostic> {
        let no_object =
            || self.error("this is not a Kubernetes object: it needs an `apiVersion` and a `kind`");
        if self.is_object() { Ok(()) } else { Err(self.incomplete().unwrap_or_else(no_object)) }
    }

    /// Its `apiVersion`, or "".
    pub fn api_version(&self) -> &str {
        self.node.text_at(&["apiVersion"])
    }

    /// Its `kind`, or "".
    pub fn kind(&self) -> &str {
        self.node.text_at(&["kind"])
    }

    /// Its `metadata.name`, or "".
    pub fn name(&self) -> &str {
        self.node.text_at(&["metadata", "name"])
    }

    /// Its `metadata.namespace` as written, or "".
    pub fn namespace(&self) -> &str {
        self.node.text_at(&["metadata", "namespace"])
    }

    /// Where it starts.
    pub fn location(&self) -> Location {
        Location { excerpt: None, ..self.locate(self.node.position, 1) }
    }

    pub(crate) fn group(&self) -> &str {
        split_api_version(self.api_version()).0
    }

    pub(crate) fn node(&self) -> &Node {
        &self.node
    }

    pub(crate) fn node_at(&self, path: &Path) -> Option<&Node> {
        path.0.iter().try_fold(self.node(), Node::child)
    }

    /// Whether its file holds a Secret anywhere.
    pub(crate) fn holds_secret(&self) -> bool {
        !self.file.secret_lines.is_empty()
    }

    pub(crate) fn source(&self) -> &Source {
        &self.file.source
    }

    /// Another tree from the same file, such as a part of this one or an edited copy.
    pub(crate) fn with_node(&self, node: Node) -> Manifest {
        Manifest { file: Arc::clone(&self.file), node: Arc::new(node) }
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
        let manifests =
            Source::new("<text>", text).manifests().into_iter().collect::<Result<Vec<_>, _>>()?;
        <[Manifest; 1]>::try_from(manifests)
            .map(|[only]| only)
            .map_err(|all| Diagnostic::error(format!("expected one document, found {}", all.len())))
    }
}

/// The content stays out, since it may be a Secret.
impl fmt::Debug for Manifest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Manifest({} {:?} at {})", self.kind(), self.name(), self.location())
    }
}
