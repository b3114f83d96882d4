//! The objects and payloads of a Kyverno test, and which of them an expectation names.

use std::collections::HashMap;

use super::spec::ResourceSpec;
use crate::document::{Content, Diagnostic, Manifest, Node, Source, split_api_version};
use crate::testing::file::{TestFile, title};

/// The keys under which Kyverno reads null as an empty map.
const MAP_KEYS: [&str; 6] =
    ["labels", "annotations", "matchLabels", "nodeSelector", "data", "stringData"];

/// An object or a JSON payload under test.
pub(super) struct Subject {
    pub(super) document: Manifest,
    /// The path of a JSON payload, as the test writes it.
    pub(super) payload: Option<String>,
}

/// Loads the test's objects and payloads. Of two objects with the same group, kind, namespace and
/// name, the first is kept, as in Kyverno.
pub(super) fn subjects(
    file: &TestFile,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Subject>, Diagnostic> {
    let mut subjects = Vec::new();
    let mut seen = HashMap::new();
    for object in file.objects_at("resources")? {
        let identity = [object.group(), object.kind(), namespace_of(&object), object.name()];
        let first = seen.entry(identity.map(str::to_owned)).or_insert_with(|| object.location());
        if *first != object.location() && !object.name().is_empty() {
            let message =
                format!("{} is left out, since it is already defined at {first}", title(&object));
            warnings.push(Diagnostic::warning(message).at(object.location()));
            continue;
        }
        let mut node = object.node().clone();
        fill_null_maps(&mut node);
        subjects.push(Subject { document: object.with_node(node), payload: None });
    }
    for part in file.parts("jsonPayload").iter().chain(&file.parts("jsonPayloads")) {
        for document in Source::read(&part.path()?)?.documents_with_lists() {
            let payload = part.document.node().as_str().map(str::to_owned);
            subjects.push(Subject { document: document?, payload });
        }
    }
    Ok(subjects)
}

pub(super) fn namespace_of(object: &Manifest) -> &str {
    Some(object.namespace()).filter(|namespace| !namespace.is_empty()).unwrap_or("default")
}

fn fill_null_maps(node: &mut Node) {
    match &mut node.content {
        Content::List(items) => items.iter_mut().for_each(fill_null_maps),
        Content::Map(entries) => {
            for entry in entries {
                if entry.value.is_null() && MAP_KEYS.contains(&entry.key.as_str()) {
                    entry.value.content = Content::Map(Vec::new());
                }
                fill_null_maps(&mut entry.value);
            }
        }
        _ => {}
    }
}

impl Subject {
    pub(super) fn name(&self) -> &str {
        self.payload.as_deref().unwrap_or(self.document.name())
    }

    pub(super) fn title(&self) -> String {
        self.payload.clone().unwrap_or_else(|| title(&self.document))
    }

    /// Whether `name`, which is NAME, NAMESPACE/NAME or a payload's path, refers to this subject.
    pub(super) fn is_named(&self, name: &str) -> bool {
        let is_qualified = |(namespace, name)| {
            name == self.name()
                && [self.document.namespace(), namespace_of(&self.document)].contains(&namespace)
        };
        name.trim_start_matches("./") == self.name().trim_start_matches("./")
            || name.split_once('/').is_some_and(is_qualified)
    }

    pub(super) fn matches(&self, spec: &ResourceSpec) -> bool {
        let (group, version) = split_api_version(self.document.api_version());
        let parts = [
            (&spec.group, group),
            (&spec.version, version),
            (&spec.kind, self.document.kind()),
            (&spec.namespace, namespace_of(&self.document)),
            (&spec.name, self.name()),
        ];
        parts.iter().all(|(wanted, actual)| wanted.is_empty() || wanted == actual)
    }
}
