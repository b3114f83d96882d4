//! One document of a file, with lists unwrapped.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

use celgate_cel::{Path, Segment};

use crate::document::{Content, Node, Position};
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

fn unwrap_lists(mut node: Node, out: &mut Vec<Result<Node, Diagnostic>>) {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| node.text_at(&[key]).to_owned());
    let items = match (&mut node.content, kind.ends_with("List")) {
        (Content::List(items), _) if items.iter().any(is_typed) => std::mem::take(items),
        (Content::Map(entries), true) => match entries
            .iter_mut()
            .find(|entry| entry.key == "items")
            .map(|entry| &mut entry.value.content)
        {
            Some(Content::List(items)) => std::mem::take(items),
            Some(Content::Null) => Vec::new(),
            _ => return out.push(Ok(node)),
        },
        _ => return out.push(Ok(node)),
    };
    for mut item in items {
        // The items of a typed list, as the API server writes it, do not repeat their type.
        if let Some(kind) = kind.strip_suffix("List").filter(|kind| !kind.is_empty()) {
            for (key, text) in [("apiVersion", api_version.as_str()), ("kind", kind)] {
                if item.get(key).is_none() {
                    item.set_at(&[key], Some(Content::String(text.to_owned())));
                }
            }
        }
        unwrap_lists(item, out);
    }
}

fn is_typed(node: &Node) -> bool {
    ["apiVersion", "kind"].iter().all(|key| !node.text_at(&[key]).is_empty())
}

fn children(node: &Node) -> impl Iterator<Item = &Node> {
    node.items().iter().chain(node.entries().iter().map(|entry| &entry.value))
}

fn find_secrets(node: &Node, lines: &mut Vec<RangeInclusive<u32>>) {
    let holds_data = ["data", "stringData", "metadata"].iter().any(|key| node.get(key).is_some());
    if holds_data && matches!(node.text_at(&["kind"]), "Secret" | "SecretList") {
        let (mut first, mut last, mut pending) = (u32::MAX, 0, vec![node]);
        while let Some(node) = pending.pop() {
            for position in
                node.entries().iter().map(|entry| entry.position).chain([node.position]).flatten()
            {
                (first, last) = (first.min(position.line), last.max(position.line));
            }
            pending.extend(children(node));
        }
        lines.push(first..=last);
    } else {
        children(node).for_each(|child| find_secrets(child, lines));
    }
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

    /// Where a field is written: at its value if that is a scalar, else at its key. One that the
    /// file does not hold is placed at the nearest field that encloses it.
    pub(crate) fn locate_field(&self, path: &Path) -> Location {
        let (mut node, mut place) =
            (&*self.node, (self.node.position, first_key_width(&self.node)));
        for (depth, segment) in path.0.iter().enumerate() {
            let Some(child) = node.child(segment).filter(|child| child.position.is_some()) else {
                break;
            };
            let is_scalar =
                !matches!(child.content, Content::List(_) | Content::Map(_) | Content::Null);
            place = match segment {
                _ if is_scalar && depth + 1 == path.0.len() => {
                    (child.position, self.scalar_width(child))
                }
                Segment::Key(key) => {
                    (node.entry(key).and_then(|entry| entry.position), key.chars().count())
                }
                Segment::Index(_) => (child.position, first_key_width(child)),
            };
            node = child;
        }
        self.locate(place.0, place.1)
    }

    pub(crate) fn locate(&self, position: Option<Position>, width: usize) -> Location {
        let position = position.or(self.node.position).unwrap_or(Position { line: 1, column: 1 });
        self.without_secrets(self.source().locate(position, width))
    }

    pub(crate) fn without_secrets(&self, mut location: Location) -> Location {
        if self.file.secret_lines.iter().any(|lines| lines.contains(&(location.line as u32))) {
            (location.excerpt, location.width) = (None, 1);
        }
        location
    }

    /// The characters that a scalar takes on its first line.
    fn scalar_width(&self, scalar: &Node) -> usize {
        let Some(position) = scalar.position else { return 1 };
        let rest = self.source().line(position.line).chars().skip(position.column as usize - 1);
        let rest: String = rest.take(200).collect();
        let end = match (rest.chars().next(), scalar.as_str()) {
            (Some(quote @ ('"' | '\'')), _) => rest[1..].find(quote).map(|inside| inside + 2),
            (_, Some(text)) if rest.starts_with(text) => Some(text.len()),
            _ => rest.find([' ', ',', ']', '}']),
        };
        rest[..end.unwrap_or(rest.len())].chars().count()
    }
}

fn first_key_width(node: &Node) -> usize {
    let first = node.entries().first().filter(|entry| entry.position == node.position);
    first.map_or(1, |entry| entry.key.chars().count())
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

impl Node {
    /// Sets the field at the end of `keys`, making maps on the way, or with `None` removes it.
    pub(crate) fn set_at(&mut self, keys: &[&str], content: Option<Content>) {
        let Some((key, rest)) = keys.split_first() else { return };
        if self.is_null() && content.is_some() {
            self.content = Content::Map(Vec::new());
        }
        let Content::Map(entries) = &mut self.content else { return };
        let index = entries.iter().position(|entry| entry.key == *key);
        let entry = match (index, &content) {
            (Some(index), None) if rest.is_empty() => return drop(entries.remove(index)),
            (None, None) => return,
            (Some(index), _) => &mut entries[index],
            (None, Some(_)) => entries.push_mut(crate::document::Entry {
                key: (*key).to_owned(),
                position: None,
                value: Content::Null.into(),
            }),
        };
        match content {
            Some(content) if rest.is_empty() => entry.value.content = content,
            content => entry.value.set_at(rest, content),
        }
    }
}
