//! Objects from files, standing in for a cluster.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::SystemTime;

use crate::document::{Content, Diagnostic, Manifest, split_api_version};
use crate::lookup::{Cluster, Collection, LookupError, Object, Resource};
use crate::request::Operation;
use crate::schema::{Kinds, guess_plural, plausible_plurals};

/// A cluster made of files: Namespaces, parameters, CRDs and whatever rules look up.
///
/// What it does not hold does not exist. While it holds nothing at all it answers no lookups, so
/// that a forgotten state is an error and not an empty cluster.
#[derive(Default)]
pub struct State {
    kinds: Kinds,
    /// By group and kind.
    objects: BTreeMap<(String, String), Objects>,
    images: BTreeMap<String, Object>,
    default_namespace: Option<String>,
    as_written: bool,
    now: Option<SystemTime>,
}

/// By name and namespace. An object that names no namespace is filed under the default one, even
/// if its kind is cluster-scoped.
type Objects = BTreeMap<(String, String), Stored>;

struct Stored {
    manifest: Manifest,
    /// Made on first use, when all CRDs are known.
    object: OnceLock<Result<Object, Diagnostic>>,
}

/// How a manifest would reach the API server.
pub(crate) struct Prepared {
    pub(crate) manifest: Manifest,
    pub(crate) resource: Resource,
    /// Whether no table or CRD confirms `resource`.
    pub(crate) is_guess: bool,
}

impl State {
    /// Puts objects that name no namespace into this one rather than `default`. Call it first.
    pub fn with_default_namespace(self, namespace: impl Into<String>) -> State {
        State { default_namespace: Some(namespace.into()), ..self }
    }

    /// Leaves objects as they are written, without the API server's defaults and clean-up.
    pub(crate) fn without_defaults(self) -> State {
        State { as_written: true, ..self }
    }

    /// Stops the clock at `now`.
    pub fn with_time(self, now: SystemTime) -> State {
        State { now: Some(now), ..self }
    }

    /// Adds an object, in place of an earlier one of its name. A Kyverno `Context` adds its
    /// resources and images. Says whether the document was of use.
    pub fn add(&mut self, manifest: &Manifest) -> bool {
        if (manifest.group(), manifest.kind()) == ("cli.kyverno.io", "Context") {
            self.add_context(manifest);
            return true;
        }
        if !manifest.is_object() {
            return false;
        }
        if (manifest.group(), manifest.kind())
            == ("apiextensions.k8s.io", "CustomResourceDefinition")
        {
            self.kinds.add_definition(manifest.node());
        }
        let key = (manifest.name().to_owned(), self.namespace_of(manifest).to_owned());
        let objects = self
            .objects
            .entry((manifest.group().to_owned(), manifest.kind().to_owned()))
            .or_default();
        objects.insert(key, Stored { manifest: manifest.clone(), object: OnceLock::new() });
        true
    }

    fn add_context(&mut self, context: &Manifest) {
        let listed = |key| {
            context
                .node()
                .get("spec")
                .and_then(|spec| spec.get(key))
                .map_or(&[][..], |list| list.items())
        };
        for resource in listed("resources") {
            self.add(&context.with_node(resource.clone()));
        }
        for image in listed("images") {
            self.images.insert(image.text_at(&["image"]).to_owned(), Object::from_node(image));
        }
    }

    /// The object of the same group, kind, namespace and name as `manifest`.
    pub(crate) fn same_object(&self, manifest: &Manifest) -> Option<&Manifest> {
        let objects =
            self.objects.get(&(manifest.group().to_owned(), manifest.kind().to_owned()))?;
        let stored =
            objects.get(&(manifest.name().to_owned(), self.namespace_of(manifest).to_owned()))?;
        Some(&stored.manifest).filter(|_| !manifest.name().is_empty())
    }

    pub(crate) fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    pub(crate) fn is_as_written(&self) -> bool {
        self.as_written
    }

    fn namespace_of<'a>(&'a self, manifest: &'a Manifest) -> &'a str {
        match manifest.namespace() {
            "" => self.default_namespace.as_deref().unwrap_or("default"),
            written => written,
        }
    }

    /// Does to a manifest what kubectl and the API server do before admission. Only an object
    /// that is being created loses its status and gets what is added on creation.
    pub(crate) fn prepare(
        &self,
        manifest: &Manifest,
        operation: Operation,
    ) -> Result<Prepared, Diagnostic> {
        let known = self.kinds.of_kind(manifest.api_version(), manifest.kind());
        let resource = known.as_ref().map_or_else(
            || {
                Resource::new(
                    guess_plural(manifest.kind()),
                    !manifest.namespace().is_empty() || !manifest.kind().starts_with("Cluster"),
                )
            },
            |known| Resource::new(known.plural, known.namespaced),
        );
        let mut node = manifest.to_node();
        let namespace =
            resource.namespaced.then(|| Content::String(self.namespace_of(manifest).to_owned()));
        node.set_at(&["metadata", "namespace"], namespace);
        if !self.as_written {
            let prefix = node.text_at(&["metadata", "generateName"]);
            if manifest.name().is_empty() && !prefix.is_empty() {
                let name = Content::String(format!("{prefix}xxxxx"));
                node.set_at(&["metadata", "name"], Some(name));
            }
            let outcome = if operation == Operation::Create {
                super::create(&self.kinds, &mut node)
            } else {
                super::decode(&self.kinds, &mut node)
            };
            outcome.map_err(|fault| {
                Diagnostic::error(fault.message).at(manifest.locate(fault.position, 1))
            })?;
        }
        Ok(Prepared { manifest: manifest.with_node(node), resource, is_guess: known.is_none() })
    }

    /// The objects of a collection, or with `name` only those of that name.
    fn find(
        &self,
        collection: &Collection<'_>,
        name: Option<&str>,
    ) -> Result<Vec<Object>, LookupError> {
        let Collection { api_version, plural, namespace } = *collection;
        if self.objects.is_empty() {
            return Err(LookupError::Unanswered);
        }
        let group = split_api_version(api_version).0;
        let known = self.kinds.of_plural(api_version, plural);
        // A live cluster refuses these too.
        match known.map(|known| known.namespaced) {
            Some(true) if namespace.is_empty() && name.is_some() => {
                return Err(LookupError::Failed(format!(
                    "{plural} are in namespaces, and none was given"
                )));
            }
            Some(false) if !namespace.is_empty() => {
                return Err(LookupError::Failed(format!(
                    "{plural} are in no namespace, but one was given"
                )));
            }
            _ => {}
        }
        let is_it = |kind: &str| match &known {
            Some(known) => known.kind == kind,
            None => plausible_plurals(kind).iter().any(|candidate| candidate == plural),
        };
        let objects = match self.objects.iter().find(|(key, _)| key.0 == group && is_it(&key.1)) {
            Some((_, objects)) => objects,
            None if known.is_some() => return Ok(Vec::new()),
            None => {
                return Err(LookupError::Failed(format!(
                    "no CRD or object of {plural} in {api_version} is known"
                )));
            }
        };
        let from = (name.unwrap_or_default().to_owned(), String::new());
        (objects.range(from..).take_while(|(key, _)| name.is_none_or(|name| key.0 == name)))
            .filter(|(key, _)| namespace.is_empty() || key.1 == namespace)
            .map(|(_, stored)| {
                let made = stored.object.get_or_init(|| {
                    Ok(Object::from_node(
                        self.prepare(&stored.manifest, Operation::Update)?.manifest.node(),
                    ))
                });
                made.clone().map_err(|error| LookupError::Failed(error.to_string()))
            })
            .collect()
    }
}

impl Cluster for State {
    /// A kind without a CRD is known by its objects, and has namespaces if they name one.
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        if let Some(known) = self.kinds.of_kind(api_version, kind) {
            return Ok(Some(Resource::new(known.plural, known.namespaced)));
        }
        let objects =
            self.objects.get(&(split_api_version(api_version).0.to_owned(), kind.to_owned()));
        let namespaced = |objects: &Objects| {
            objects.values().any(|stored| !stored.manifest.namespace().is_empty())
        };
        Ok(objects.map(|objects| Resource::new(guess_plural(kind), namespaced(objects))))
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        Ok(self.find(collection, Some(name))?.pop())
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        self.find(collection, None)
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        match self.images.get(reference) {
            None if self.images.is_empty() => Err(LookupError::Unanswered),
            found => found.cloned().ok_or_else(|| {
                LookupError::Failed(format!("the context lists no image {reference:?}"))
            }),
        }
    }

    fn now(&self) -> SystemTime {
        self.now.unwrap_or_else(SystemTime::now)
    }
}
