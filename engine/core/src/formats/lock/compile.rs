//! Compiles a ResourceLock.

use std::sync::Arc;

use celgate_cel::Path;
use serde_json::Value;

use super::spec::{LockSpec, LockedPatch, LockedResource, ObjectRef};
use super::{Content, Demand, Hold, Lock, Recipe, Reference};
use crate::apiserver::decode;
use crate::document::{Diagnostic, split_api_version};
use crate::formats::common::{CompileContext, first_repeat, names, spec_path};
use crate::patch::JsonPath;
use crate::schema::Kinds;

/// The controller keeps a watch on each.
const MAX_OBJECTS: usize = 256;

pub(super) fn lock(context: &mut CompileContext<'_>) -> Option<Lock> {
    let document = context.document::<LockSpec>()?;
    let (written, metadata) = (document.spec, document.metadata);
    let sources = written.patches.iter().map(|patch| patch.source_object_refs.len());
    match written.resources.len() + written.patches.len() + sources.sum::<usize>() {
        0 => context
            .warn(&Path::of_keys("spec"), "has no resources and no patches, so it holds nothing"),
        1..=MAX_OBJECTS => {}
        _ => {
            context.error(&Path::of_keys("spec"), "names more than the limit of 256 objects");
            return None;
        }
    }
    if metadata.namespace.is_empty() {
        let problem = "is not set, so the lock is taken to be in the namespace of each request";
        context.warn(&Path::of_keys("metadata.namespace"), problem);
    }
    let account = Some(written.service_account_ref.name).filter(|name| !name.is_empty());
    let account = account.unwrap_or_else(|| "default".to_owned());
    context.require(names::subdomain(&account), &spec_path("serviceAccountRef").key("name"));
    if let Some(index) = first_repeat(written.patches.iter().map(|patch| &patch.id)) {
        context.error(&spec_path("patches").index(index).key("id"), "is that of an earlier patch");
    }
    let mut holds = Vec::new();
    for (index, written) in written.resources.into_iter().enumerate() {
        let path = spec_path("resources").index(index);
        let hold = resource(context, written, &path);
        if holds.iter().any(|earlier: &Hold| earlier.target == hold.target) {
            context.error(&path.key("object"), "is the same object as an earlier one");
        }
        holds.push(hold);
    }
    for (index, written) in written.patches.into_iter().enumerate() {
        holds.extend(patch(context, written, &spec_path("patches").index(index)));
    }
    Some(Lock {
        manifest: context.manifest.clone(),
        account,
        enforcement: written.enforcement,
        holds,
    })
}

fn resource(context: &mut CompileContext<'_>, written: LockedResource, path: &Path) -> Hold {
    let (object, place) = (Value::Object(written.object), path.key("object"));
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or("");
    let parts = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"].map(text);
    let target = reference(context, parts, &place, &place.key("metadata"));
    if let Some(mut node) = context.manifest.node_at(&place).cloned()
        && let Err(fault) = decode(&Kinds::default(), &mut node)
    {
        let error = Diagnostic::error(format!("`{place}`: {}", fault.message));
        context.report(error.at(context.manifest.locate(fault.position, 1)));
    }
    let mut excluded = Vec::new();
    for (index, text) in written.excluded_paths.iter().enumerate() {
        let place = path.key("excludedPaths").index(index);
        let Some(parsed) = json_path(context, text, &place) else { continue };
        if let Some(key) = parsed.misread_key(&object) {
            context.warn(&place, &format!("excludes nothing; write a key with dots as ['{key}']"));
        }
        excluded.push(parsed);
    }
    let content = Content::Fixed(Arc::new(Demand::of_object(&target, object, &excluded)));
    Hold { id: None, target, sources: Vec::new(), content }
}

fn patch(context: &mut CompileContext<'_>, written: LockedPatch, path: &Path) -> Option<Hold> {
    if written.id.is_empty() {
        context.error(&path.key("id"), "must not be empty");
    }
    let target = object_ref(context, &written.target_object_ref, &path.key("targetObjectRef"));
    let mut sources = Vec::new();
    for (index, source) in written.source_object_refs.iter().enumerate() {
        let place = path.key("sourceObjectRefs").index(index);
        let part = Some(&source.field_path).filter(|text| !text.is_empty());
        let part = part.and_then(|text| json_path(context, text, &place.key("fieldPath")));
        sources.push((object_ref(context, source, &place), part));
    }
    let reported = context.diagnostics.len();
    let content = content(context, &written, &target, path);
    // The patch's own text is then a Secret's data.
    for diagnostic in context.diagnostics[reported..].iter_mut().filter(|_| target.is_secret()) {
        diagnostic.location.iter_mut().for_each(|it| (it.excerpt, it.width) = (None, 1));
    }
    Some(Hold { id: Some(written.id), target, sources, content: content? })
}

/// A patch with no sources is computed here, so that its faults are found when it loads.
fn content(
    context: &mut CompileContext<'_>,
    written: &LockedPatch,
    target: &Reference,
    path: &Path,
) -> Option<Content> {
    let (place, recipe) = match (&written.patch_template, &written.patch_expression) {
        (Some(text), None) => (path.key("patchTemplate"), Recipe::template(text)),
        (None, Some(text)) => {
            let place = path.key("patchExpression");
            let recipe =
                Recipe::expression(text).map_err(|it| context.expression_error(&place, it));
            (place, Ok(recipe.ok()?))
        }
        _ => {
            context.error(path, "must have one of `patchTemplate` and `patchExpression`");
            return None;
        }
    };
    let patch_type = written.patch_type.unwrap_or_default();
    let content = recipe.and_then(|recipe| match written.source_object_refs.is_empty() {
        true => Ok(Content::Fixed(Demand::of_patch(target, patch_type, recipe.run(&[])?)?.into())),
        false => Ok(Content::Computed(patch_type, Arc::new(recipe))),
    });
    content.map_err(|cause| context.error(&place, &format!("is not valid: {cause}"))).ok()
}

fn json_path(context: &mut CompileContext<'_>, text: &str, place: &Path) -> Option<JsonPath> {
    JsonPath::parse(text).map_err(|problem| context.error(place, problem)).ok()
}

fn object_ref(context: &mut CompileContext<'_>, written: &ObjectRef, path: &Path) -> Reference {
    for (key, value) in [("uid", &written.uid), ("resourceVersion", &written.resource_version)] {
        if value.is_some() {
            context.warn(&path.key(key), "is not used; the object is found by its name");
        }
    }
    let ObjectRef { api_version, kind, namespace, name, .. } = written;
    reference(context, [api_version, kind, namespace, name].map(String::as_str), path, path)
}

/// Each part ends up in a URL. `typed` is where the first two stand, and `named` the others.
fn reference(
    context: &mut CompileContext<'_>,
    parts: [&str; 4],
    typed: &Path,
    named: &Path,
) -> Reference {
    let [api_version, kind, namespace, name] = parts;
    let (group, version) = split_api_version(api_version);
    let is_group = names::subdomain(group).is_ok() || !api_version.contains('/');
    if !is_group || names::dns1035_label(version).is_err() {
        context.error(&typed.key("apiVersion"), "must be given, as in v1 or apps/v1");
    } else if names::dns1035_label(&kind.to_lowercase()).is_err() {
        context.error(&typed.key("kind"), "must be given, as in ConfigMap");
    } else if version == "v1"
        && !group.contains('.')
        && Kinds::default().of_kind(api_version, kind).is_none()
    {
        context.error(&typed.key("kind"), &format!("is no kind of Kubernetes' {api_version}"));
    }
    if !namespace.is_empty() && (names::subdomain(namespace).is_err() || namespace.contains('.')) {
        context.error(&named.key("namespace"), "must be the name of a namespace");
    }
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-._:@+~".contains(it);
    if name.is_empty() || !name.chars().all(is_plain) || names::path_segment(name).is_err() {
        context.error(&named.key("name"), "must be given, in letters, digits and any of -._:@+~");
    }
    let namespace = if namespace.is_empty() { context.manifest.namespace() } else { namespace };
    let [api_version, kind, namespace, name] =
        [api_version, kind, namespace, name].map(str::to_owned);
    Reference { api_version, kind, namespace, name }
}
