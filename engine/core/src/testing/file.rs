//! Reads a test document, and the files that it refers to.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use celgate_cel::{Path as Field, did_you_mean};
use serde::de::DeserializeOwned;

use crate::document::{
    Content, Diagnostic, Location, Manifest, Node, Source, files_under, from_node, require_regular,
    unreadable,
};
use crate::engine::LoadError;

/// The errors that keep a test from running.
pub(super) struct SetupErrors(pub(super) Vec<Diagnostic>);

/// A test document, or a part of one.
pub(super) struct TestFile {
    pub(super) document: Manifest,
    /// The folder that the document's paths are relative to.
    pub(super) folder: PathBuf,
}

impl TestFile {
    pub(super) fn new(document: Manifest, path: &Path) -> TestFile {
        TestFile { document, folder: path.parent().unwrap_or(path).to_owned() }
    }

    pub(super) fn with_node(&self, node: Node) -> TestFile {
        TestFile { document: self.document.with_node(node), folder: self.folder.clone() }
    }

    /// The items of the list under `key`. A value that is not a list counts as one item.
    pub(super) fn parts(&self, key: &str) -> Vec<TestFile> {
        let nodes = match self.document.node().get(key) {
            None | Some(Node { content: Content::Null, .. }) => &[],
            Some(Node { content: Content::List(items), .. }) => &items[..],
            Some(only) => std::slice::from_ref(only),
        };
        nodes.iter().map(|node| self.with_node(node.clone())).collect()
    }

    pub(super) fn decode<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        from_node(self.document.node(), self.document.source()).map_err(|mut error| {
            error.location = error.location.map(|at| Box::new(self.document.without_secrets(*at)));
            error
        })
    }

    /// Where `key` is written, or else where this part starts.
    pub(super) fn locate(&self, key: &str) -> Location {
        self.document.locate_field(&Field::of_keys(key))
    }

    /// Where this part starts. If the part is a string, the location spans the whole string.
    pub(super) fn location(&self) -> Location {
        let node = self.document.node();
        self.document.locate(node.position, node.as_str().map_or(1, |text| text.chars().count()))
    }

    pub(super) fn error(&self, key: &str, problem: &str) -> Diagnostic {
        Diagnostic::error(format!("`{key}` {problem}")).at(self.locate(key))
    }

    /// The file or folder that this part names, which must exist.
    pub(super) fn path(&self) -> Result<PathBuf, Diagnostic> {
        let error_here = |message: &str| Diagnostic::error(message).at(self.location());
        let written = self.document.node().as_str().filter(|written| !written.is_empty());
        let written = written.ok_or_else(|| error_here("expected a path"))?;
        if written.contains("://") {
            return Err(error_here("a test reads no URL; save the file beside it"));
        }
        let path = normalize(self.folder.join(written));
        let found = fs::metadata(&path).and_then(|found| require_regular(&found));
        found.map_err(|error| unreadable(&path, &error).at(self.location()))?;
        Ok(path)
    }

    /// If this part is a path, the documents in that file or folder. Otherwise, the part itself.
    pub(super) fn documents(&self) -> Result<Vec<TestFile>, Diagnostic> {
        if self.document.node().as_str().is_none() {
            return Ok(vec![self.with_node(self.document.node().clone())]);
        }
        let path = self.path()?;
        let mut documents = Vec::new();
        for file in files_under(&path)? {
            for document in Source::read(&file)?.manifests() {
                documents.push(TestFile::new(document?, &file));
            }
        }
        Ok(documents)
    }

    /// The documents of all [`TestFile::parts`].
    pub(super) fn documents_at(&self, key: &str) -> Result<Vec<TestFile>, Diagnostic> {
        let documents =
            self.parts(key).iter().map(TestFile::documents).collect::<Result<Vec<_>, _>>()?;
        Ok(documents.into_iter().flatten().collect())
    }

    /// [`TestFile::documents_at`], where each must be a Kubernetes object.
    pub(super) fn objects_at(&self, key: &str) -> Result<Vec<Manifest>, Diagnostic> {
        self.documents_at(key)?.into_iter().map(|part| require_object(part.document)).collect()
    }
}

pub(super) fn require_object(document: Manifest) -> Result<Manifest, Diagnostic> {
    document.require_object().map(|()| document)
}

/// Shortens `a/b/../c` to `a/c`, unless `b` is a symbolic link.
fn normalize(path: PathBuf) -> PathBuf {
    let mut short = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir if short.file_name().is_some() && !short.is_symlink() => {
                short.pop();
            }
            other => short.push(other),
        }
    }
    if short.as_os_str().is_empty() { path } else { short }
}

/// A folder's entries, sorted by name. Hidden entries are left out, except Kyverno's test folders.
pub(super) fn entries_of(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let listed = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let names = fs::read_dir(listed)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| {
        let name = name.as_encoded_bytes();
        !name.starts_with(b".") || name.starts_with(b".kyverno-test")
    });
    names.sort();
    let folder = if folder == Path::new(".") { Path::new("") } else { folder };
    Ok(names.iter().map(|name| folder.join(name)).collect())
}

pub(super) fn is_data_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// A message such as "there is no policy 'x'; did you mean `y`?".
pub(super) fn not_found_message<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> String {
    let help = did_you_mean(name, known).map_or(String::new(), |help| format!("; {help}"));
    format!("there is no {what} '{name}'{help}")
}

/// Names an object for a report, such as `Deployment shop/web`.
pub(super) fn title(object: &Manifest) -> String {
    match (object.kind(), object.namespace(), object.name()) {
        ("", ..) | (_, _, "") => format!("the document at {}", object.location()),
        (kind, "", name) => format!("{kind} {name}"),
        (kind, namespace, name) => format!("{kind} {namespace}/{name}"),
    }
}

impl From<Diagnostic> for SetupErrors {
    fn from(error: Diagnostic) -> SetupErrors {
        SetupErrors(vec![error])
    }
}

impl From<LoadError> for SetupErrors {
    fn from(error: LoadError) -> SetupErrors {
        SetupErrors(error.diagnostics().to_vec())
    }
}
