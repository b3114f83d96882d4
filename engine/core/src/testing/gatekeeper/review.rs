//! Puts a case's object to an engine as `gator verify` does: as it is written, with its inventory as
//! the whole cluster.

use celgate_cel::{Arena, Map, Value};

use crate::decision::Decision;
use crate::document::{Diagnostic, Manifest, at, split_api_version, text};
use crate::engine::Engine;
use crate::evaluate::{
    AnswerStore, ClusterKind, Conversion, LookupCache, MemoryLimiter, Options, evaluate_request,
};
use crate::lookup::{Cluster, Collection, LookupError, Object, Resource};
use crate::request::{AdmissionRequest, Operation, ResourceName};
use crate::schema::{Kinds, english_plural};

pub(super) fn is_review(document: &Manifest) -> bool {
    (document.group(), document.kind()) == ("admission.k8s.io", "AdmissionReview")
}

/// Rego's messages are not redacted, so that assertions can match them.
pub(super) fn review<'e>(
    engine: &'e Engine,
    document: &Manifest,
    inventory: &[Manifest],
) -> Result<Decision<'e>, Diagnostic> {
    let (arena, store, limiter) = (Arena::new(), AnswerStore::new(), MemoryLimiter::default());
    let cluster = Inventory(inventory);
    let admission = admission(document, &arena).map_err(|problem| document.error(problem))?;
    let lookups = LookupCache::new(&cluster, ClusterKind::Live, &arena, &store, &limiter);
    let options = Options { as_written: true, keeps_secrets: true, ..Options::default() };
    Ok(evaluate_request(&engine.policies, &admission, lookups, Conversion::ByCelgate, options))
}

/// A review may leave out all but its object, so the object decides what it matches.
fn admission<'a>(
    document: &Manifest,
    arena: &'a Arena,
) -> Result<AdmissionRequest<'a>, &'static str> {
    let written = document.node().to_value(arena);
    let request = if is_review(document) { at(written, &["request"]) } else { Value::Null };
    let object = if is_review(document) { at(request, &["object"]) } else { written };
    let old_object = at(request, &["oldObject"]);
    let operation = match text(request, "operation") {
        "" => Operation::Create,
        given => given
            .parse()
            .map_err(|_| "`request.operation` must be CREATE, UPDATE, DELETE or CONNECT")?,
    };
    let is_old = operation == Operation::Delete || object.as_map().is_none();
    let subject = if is_old { old_object } else { object };
    let (kind, (group, version)) =
        (text(subject, "kind"), split_api_version(text(subject, "apiVersion")));
    if kind.is_empty() {
        return Err("the review needs an `object` with a `kind`, or for a DELETE an `oldObject`");
    }
    let metadata = at(subject, &["metadata"]);
    let name = text(metadata, "name");
    let namespace = match (text(metadata, "namespace"), group, kind) {
        (_, "", "Namespace") => name,
        ("", ..) => text(request, "namespace"),
        (own, ..) => own,
    };
    let resource = ResourceName { group, version, plural: arena.alloc_str(&plural(kind)) };
    let typed = [("group", group), ("version", version), ("kind", kind)];
    let typed = Value::Map(Map::of_fields(arena, typed.map(|(key, it)| (key, Value::String(it)))));
    let bare = AdmissionRequest {
        request: Value::Map(Map::of_fields(arena, [("kind", typed)])),
        operation,
        resource,
        requested: resource,
        subresource: "",
        name,
        namespace,
        object,
        old_object,
        is_from_api_server: false,
        is_partial: false,
        is_generated: false,
    }
    .bare(arena);
    let entries = [bare.request, request].map(|it| it.as_map().unwrap_or_default().entries());
    Ok(AdmissionRequest { request: Value::Map(Map::new(arena, &entries.concat())), ..bare })
}

fn plural(kind: &str) -> String {
    let built_in = Kinds::built_in().into_iter().find(|it| it.kind == kind);
    built_in.map_or_else(|| english_plural(kind), |it| it.plural.to_owned())
}

/// Unlike a [`State`](crate::State), it has each object only in the version that is written.
struct Inventory<'m>(&'m [Manifest]);

impl Cluster for Inventory<'_> {
    fn resource(&self, _: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        Ok(Some(Resource::new(plural(kind), true)))
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        let is_named = |it: &Object| text(at(it.value(), &["metadata"]), "name") == name;
        Ok(self.list(collection)?.into_iter().find(is_named))
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        let own = self.0.iter().filter(|it| {
            it.api_version() == collection.api_version && plural(it.kind()) == collection.plural
        });
        Ok(own.map(|it| Object::from_node(it.node())).collect())
    }
}
