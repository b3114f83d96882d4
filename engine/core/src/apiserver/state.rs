//! Objects from files, standing in for a cluster.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use super::list_cache::ListCache;
use super::nearest::shared_end;
use super::{misplaced_fields, update};
use crate::document::edit::Edit;
use crate::document::{Content, Diagnostic, Manifest, Node, split_api_version};
use crate::lookup::{
    Cluster, Collection, HttpRequest, ImageAnswers, ImageRequest, LookupError, Object, Remote,
    Resource,
};
use crate::schema::{Kinds, english_plural, guess_plural, plausible_plurals};

/// What a generated name keeps of `generateName`.
const MAX_PREFIX_LENGTH: usize = 58;

/// What any verdict may depend on, even if no rule makes a lookup: group, kind and plural.
pub const FUNDAMENTAL_KINDS: [(&str, &str, &str); 3] = [
    ("", "Namespace", "namespaces"),
    ("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions"),
    ("cli.kyverno.io", "Context", "contexts"),
];

/// A cluster made of files: Namespaces, parameters, CRDs and whatever rules look up.
///
/// What it does not hold does not exist. While it holds nothing at all it answers no lookups, so
/// that a forgotten state is an error and not an empty cluster.
#[derive(Default)]
pub struct State {
    kinds: Kinds,
    /// By group and kind.
    objects: BTreeMap<(String, String), Objects>,
    /// Emptied whenever `objects` changes.
    lists: ListCache,
    images: BTreeMap<String, Object>,
    /// Answers what is outside any cluster.
    remote: Option<AssertUnwindSafe<Arc<dyn Remote>>>,
    default_namespace: Option<String>,
    as_written: bool,
    /// Set once an answer has depended on objects that are not of the [`FUNDAMENTAL_KINDS`].
    has_read_others: AtomicBool,
    now: Option<SystemTime>,
}

/// By name and namespace. An object that names no namespace is filed under the default one, even
/// if its kind is cluster-scoped.
type Objects = BTreeMap<(String, String), Definitions>;

#[derive(Default)]
struct Definitions {
    /// The object that the cluster has.
    existing: Option<Stored>,
    /// Those that are about to be applied, each in its own environment. They replace `existing`.
    pending: Vec<Stored>,
}

impl Definitions {
    fn current(&self) -> &[Stored] {
        if self.pending.is_empty() { self.existing.as_slice() } else { &self.pending }
    }
}

pub(super) struct Stored {
    pub(super) manifest: Manifest,
    text: OnceLock<String>,
    /// Made on first use, when all CRDs are known.
    object: OnceLock<Result<Object, Diagnostic>>,
}

impl Stored {
    fn new(manifest: &Manifest) -> Stored {
        Stored { manifest: manifest.clone(), text: OnceLock::new(), object: OnceLock::new() }
    }

    /// The same for two definitions that differ only in their layout.
    pub(super) fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let mut json = self.manifest.to_node().to_json();
            json.sort_all_objects();
            json.to_string()
        })
    }
}

/// What the API server is about to do with an object, or has done.
#[derive(Clone, Copy)]
pub(crate) enum Stage<'o> {
    /// It puts a new object to mutating policies.
    Admit,
    Create,
    /// It replaces this stored object.
    Replace(&'o Node),
    Stored,
}

/// How a manifest would reach the API server.
pub(crate) struct Prepared {
    pub(crate) manifest: Manifest,
    pub(crate) resource: Resource,
    /// Whether the manifest as it was written has any [`misplaced_fields`].
    pub(crate) had_misplaced_fields: bool,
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

    /// Passes rules' HTTP calls and questions about images on to `remote`.
    #[doc(hidden)]
    pub fn with_remote(self, remote: Arc<dyn Remote>) -> State {
        State { remote: Some(AssertUnwindSafe(remote)), ..self }
    }

    /// Stops the clock at `now`.
    pub fn with_time(self, now: SystemTime) -> State {
        State { now: Some(now), ..self }
    }

    /// Adds an object, in place of an earlier one of its name. A Kyverno `Context` adds its
    /// resources and images. Says whether the document was of use.
    pub fn add(&mut self, manifest: &Manifest) -> bool {
        self.insert(manifest, |definitions, stored| {
            *definitions = Definitions { existing: Some(stored), pending: Vec::new() };
        })
    }

    /// Adds an object that is about to be applied, beside any others of its name.
    pub(crate) fn add_pending(&mut self, manifest: &Manifest) -> bool {
        self.insert(manifest, |definitions, stored| definitions.pending.push(stored))
    }

    /// Undoes [`State::add_pending`].
    pub(crate) fn clear_pending(&mut self) {
        self.lists = ListCache::default();
        for objects in self.objects.values_mut() {
            objects.retain(|_, definitions| {
                let existing = definitions.existing.as_ref().map(|it| Stored::new(&it.manifest));
                *definitions = Definitions { existing, pending: Vec::new() };
                definitions.existing.is_some()
            });
        }
        self.objects.retain(|_, objects| !objects.is_empty());
    }

    pub(crate) fn has_read_others(&self) -> bool {
        self.has_read_others.load(Ordering::Relaxed)
    }

    fn note_read_of_others(&self) {
        if !self.has_read_others() {
            self.has_read_others.store(true, Ordering::Relaxed);
        }
    }

    fn insert(&mut self, manifest: &Manifest, put: fn(&mut Definitions, Stored)) -> bool {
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
        self.lists = ListCache::default();
        let key = (manifest.name().to_owned(), self.namespace_of(manifest).to_owned());
        let objects = self
            .objects
            .entry((manifest.group().to_owned(), manifest.kind().to_owned()))
            .or_default();
        put(objects.entry(key).or_default(), Stored::new(manifest));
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

    /// The object of the same group, kind, namespace and name as `manifest`. Of several, it is the
    /// one whose file is named most like that of `manifest`.
    pub(crate) fn same_object(&self, manifest: &Manifest) -> Option<&Manifest> {
        let objects =
            self.objects.get(&(manifest.group().to_owned(), manifest.kind().to_owned()))?;
        let definitions =
            objects.get(&(manifest.name().to_owned(), self.namespace_of(manifest).to_owned()))?;
        let stored = definitions.current().iter().max_by_key(|stored| {
            shared_end(stored.manifest.source().name(), manifest.source().name())
        })?;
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

    /// Does to a manifest what kubectl and the API server do before admission. `guess` counts only
    /// for a kind that has no CRD.
    pub(crate) fn prepare(
        &self,
        manifest: &Manifest,
        stage: Stage<'_>,
        guess: Option<&Resource>,
    ) -> Result<Prepared, Diagnostic> {
        let known = self.kinds.of_kind(manifest.api_version(), manifest.kind());
        let resource = match (&known, guess) {
            (Some(known), _) => Resource::new(known.plural, known.namespaced),
            (None, Some(guess)) => guess.clone(),
            (None, None) => guess_resource(manifest),
        };
        let mut node = manifest.to_node();
        let had_misplaced_fields = !misplaced_fields(&node).is_empty();
        let namespace =
            resource.namespaced.then(|| Content::String(self.namespace_of(manifest).to_owned()));
        node.set_at(&["metadata", "namespace"], namespace);
        if !self.as_written {
            let prefix = node.text_at(&["metadata", "generateName"]);
            if manifest.name().is_empty() && !prefix.is_empty() && !matches!(stage, Stage::Admit) {
                let name = Content::String(format!("{prefix:.MAX_PREFIX_LENGTH$}xxxxx"));
                node.set_at(&["metadata", "name"], Some(name));
            }
            let outcome = match stage {
                Stage::Admit => super::admit(&self.kinds, &mut node),
                Stage::Create => super::create(&self.kinds, &mut node),
                Stage::Stored => super::store(&self.kinds, &mut node),
                Stage::Replace(old) => super::decode(&self.kinds, &mut node)
                    .map(|()| update::prepare(&self.kinds, &mut node, old)),
            };
            outcome.map_err(|fault| {
                Diagnostic::error(fault.message).at(manifest.locate(fault.position, 1))
            })?;
        }
        Ok(Prepared { manifest: manifest.with_node(node), resource, had_misplaced_fields })
    }

    /// The objects of a collection, or with `name` only those of that name.
    pub(super) fn find<'s>(
        &'s self,
        collection: &Collection<'_>,
        name: Option<&str>,
        choose: impl Fn(&'s [Stored]) -> Option<&'s Stored>,
    ) -> Result<Vec<Object>, LookupError> {
        let Collection { api_version, plural, namespace } = *collection;
        let group = split_api_version(api_version).0;
        if self.objects.is_empty()
            || !FUNDAMENTAL_KINDS.iter().any(|it| (it.0, it.2) == (group, plural))
        {
            self.note_read_of_others();
        }
        if self.objects.is_empty() {
            return Err(LookupError::Unanswered);
        }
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
        let (kind, objects) =
            match self.objects.iter().find(|(key, _)| key.0 == group && is_it(&key.1)) {
                Some(((_, kind), objects)) => (kind, objects),
                None if known.is_some() => return Ok(Vec::new()),
                None => {
                    return Err(LookupError::Failed(format!(
                        "no CRD or object of {plural} in {api_version} is known"
                    )));
                }
            };
        let list_key = name.is_none().then(|| [group, kind, namespace].map(str::to_owned));
        if let Some(list) = list_key.as_ref().and_then(|key| self.lists.get(key)) {
            return Ok(list);
        }
        let mut has_choice = false;
        let from = (name.unwrap_or_default().to_owned(), String::new());
        let found: Vec<_> =
            (objects.range(from..).take_while(|(key, _)| name.is_none_or(|name| key.0 == name)))
                .filter(|(key, _)| namespace.is_empty() || key.1 == namespace)
                .filter_map(|(_, definitions)| Some((definitions, choose(definitions.current())?)))
                .map(|(definitions, stored)| {
                    has_choice |= definitions.current().len() > 1;
                    let made = stored.object.get_or_init(|| self.make_object(stored, definitions));
                    made.clone().map_err(|error| LookupError::Failed(error.to_string()))
                })
                .collect::<Result<_, _>>()?;
        // Another caller may choose other definitions.
        if let Some(key) = list_key.filter(|_| !has_choice) {
            self.lists.insert(key, &found);
        }
        Ok(found)
    }

    /// Applying a Namespace keeps the labels that others gave it, such as an administrator's.
    fn make_object(&self, stored: &Stored, all: &Definitions) -> Result<Object, Diagnostic> {
        let node =
            |it: &Stored| Ok(self.prepare(&it.manifest, Stage::Stored, None)?.manifest.to_node());
        let mut object = node(stored)?;
        let is_namespace = (stored.manifest.group(), stored.manifest.kind()) == ("", "Namespace");
        if let Some(existing) =
            all.existing.as_ref().filter(|_| is_namespace && !all.pending.is_empty())
        {
            let existing: Node = node(existing)?;
            for key in ["labels", "annotations"] {
                let entries = existing.at(&["metadata", key]).map_or(&[][..], Node::entries);
                object.ensure_path(&["metadata"]).merge_missing(key, entries);
            }
        }
        Ok(Object::from_node(&object))
    }
}

/// The likeliest plural and scope, where nothing else tells them.
pub(super) fn guess_resource(manifest: &Manifest) -> Resource {
    let namespaced = !manifest.namespace().is_empty() || !manifest.kind().starts_with("Cluster");
    Resource::new(english_plural(manifest.kind()), namespaced)
}

impl Cluster for State {
    /// A kind without a CRD is known by its objects, and has namespaces if they name one.
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        if let Some(known) = self.kinds.of_kind(api_version, kind) {
            return Ok(Some(Resource::new(known.plural, known.namespaced)));
        }
        self.note_read_of_others();
        let objects =
            self.objects.get(&(split_api_version(api_version).0.to_owned(), kind.to_owned()));
        let namespaced = |objects: &Objects| {
            objects
                .values()
                .flat_map(Definitions::current)
                .any(|it| !it.manifest.namespace().is_empty())
        };
        Ok(objects.map(|objects| Resource::new(guess_plural(kind), namespaced(objects))))
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        Ok(self.find(collection, Some(name), <[_]>::last)?.pop())
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        self.find(collection, None, <[_]>::last)
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        match self.images.get(reference) {
            None if self.images.is_empty() => Err(LookupError::Unanswered),
            found => found.cloned().ok_or_else(|| {
                LookupError::Failed(format!("the context lists no image {reference:?}"))
            }),
        }
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        self.remote.as_ref().ok_or(LookupError::Unanswered)?.http(request)
    }

    /// Metadata that the state holds wins over the registry's.
    fn images(&self, request: &ImageRequest<'_>) -> ImageAnswers {
        let own = request.answer_each(|lookup| lookup.ask_metadata(self));
        match &self.remote {
            Some(remote) if own.iter().any(Result::is_err) => remote.images(request, self),
            _ => own,
        }
    }

    fn now(&self) -> SystemTime {
        self.now.unwrap_or_else(SystemTime::now)
    }
}
