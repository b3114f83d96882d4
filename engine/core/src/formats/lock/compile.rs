//! Compiles a ResourceLock.

use std::sync::Arc;

use celgate_cel::Path;
use serde_json::Value;

use super::spec::{LockSpec, LockedPatch, LockedResource, ObjectRef};
use super::{Content, DesiredState, EntryError, Lock, LockEntry, PatchSource, Reference};
use crate::apiserver::require_decodable;
use crate::document::{Diagnostic, split_api_version};
use crate::formats::common::{CompileContext, first_repeat, names, spec_path};
use crate::patch::JsonPath;
use crate::schema::Kinds;

/// Limits the objects that one lock names, since the controller keeps a watch on each.
const MAX_OBJECTS: usize = 256;

pub(super) fn lock(context: &mut CompileContext<'_>) -> Option<Lock> {
    let document = context.document::<LockSpec>()?;
    let written = document.spec;
    let metadata = document.metadata;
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
    let mut entries = Vec::new();
    for (index, written) in written.resources.into_iter().enumerate() {
        let path = spec_path("resources").index(index);
        let entry = resource(context, written, &path);
        if entries.iter().any(|earlier: &LockEntry| earlier.target == entry.target) {
            context.error(&path.key("object"), "is the same object as an earlier one");
        }
        entries.push(entry);
    }
    for (index, written) in written.patches.into_iter().enumerate() {
        entries.extend(patch(context, written, &spec_path("patches").index(index)));
    }
    Some(Lock {
        manifest: context.manifest.clone(),
        account,
        enforcement: written.enforcement,
        entries,
    })
}

fn resource(context: &mut CompileContext<'_>, written: LockedResource, path: &Path) -> LockEntry {
    let object = Value::Object(written.object);
    let field = path.key("object");
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or("");
    let parts = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"].map(text);
    let target = reference(context, parts, &field, &field.key("metadata"));
    if let Some(node) = context.manifest.node_at(&field).cloned()
        && let Err(invalid) = require_decodable(node)
    {
        let error = Diagnostic::error(format!("`{field}`: {}", invalid.message));
        context.report(error.at(context.manifest.locate(invalid.position, 1)));
    }
    let mut excluded = Vec::new();
    for (index, text) in written.excluded_paths.iter().enumerate() {
        let field = path.key("excludedPaths").index(index);
        let Some(parsed) = json_path(context, text, &field) else { continue };
        if let Some(key) = parsed.likely_dotted_key(&object) {
            context.warn(&field, &format!("excludes nothing; write a key with dots as ['{key}']"));
        }
        excluded.push(parsed);
    }
    let content = Content::Fixed(Arc::new(DesiredState::of_object(&target, object, &excluded)));
    LockEntry { id: None, target, sources: Vec::new(), content }
}

fn patch(context: &mut CompileContext<'_>, written: LockedPatch, path: &Path) -> Option<LockEntry> {
    if written.id.is_empty() {
        context.error(&path.key("id"), "must not be empty");
    }
    let target = object_ref(context, &written.target_object_ref, &path.key("targetObjectRef"));
    let mut sources = Vec::new();
    for (index, source) in written.source_object_refs.iter().enumerate() {
        let field = path.key("sourceObjectRefs").index(index);
        let part = Some(&source.field_path).filter(|text| !text.is_empty());
        let part = part.and_then(|text| json_path(context, text, &field.key("fieldPath")));
        sources.push((object_ref(context, source, &field), part));
    }
    let reported = context.diagnostics.len();
    let content = content(context, &written, &target, path);
    // A patch for a Secret holds the Secret's data, so no diagnostic may quote its lines.
    for diagnostic in context.diagnostics[reported..].iter_mut().filter(|_| target.is_secret()) {
        diagnostic.location.iter_mut().for_each(|it| (it.excerpt, it.width) = (None, 1));
    }
    Some(LockEntry { id: Some(written.id), target, sources, content: content? })
}

/// A patch with no sources is computed here, so that its errors are reported when it loads.
fn content(
    context: &mut CompileContext<'_>,
    written: &LockedPatch,
    target: &Reference,
    path: &Path,
) -> Option<Content> {
    let (field, patch_source) = match (&written.patch_template, &written.patch_expression) {
        (Some(text), None) => (path.key("patchTemplate"), PatchSource::template(text)),
        (None, Some(text)) => {
            let field = path.key("patchExpression");
            let patch_source =
                PatchSource::expression(text).map_err(|it| context.expression_error(&field, it));
            (field, Ok(patch_source.ok()?))
        }
        _ => {
            context.error(path, "must have one of `patchTemplate` and `patchExpression`");
            return None;
        }
    };
    let patch_type = written.patch_type.unwrap_or_default();
    let content = patch_source.map_err(EntryError::from).and_then(|patch_source| {
        match written.source_object_refs.is_empty() {
            true => Ok(Content::Fixed(
                DesiredState::of_patch(target, patch_type, patch_source.run(&[])?)?.into(),
            )),
            false => Ok(Content::Computed(patch_type, Arc::new(patch_source))),
        }
    });
    content.map_err(|cause| context.error(&field, &format!("is not valid: {cause}"))).ok()
}

fn json_path(context: &mut CompileContext<'_>, text: &str, field: &Path) -> Option<JsonPath> {
    JsonPath::parse(text).map_err(|problem| context.error(field, problem)).ok()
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

/// Validates an apiVersion, kind, namespace and name, since each ends up in a URL. `type_path` is
/// the map that holds the first two, and `name_path` the one that holds the others.
fn reference(
    context: &mut CompileContext<'_>,
    parts: [&str; 4],
    type_path: &Path,
    name_path: &Path,
) -> Reference {
    let [api_version, kind, namespace, name] = parts;
    let (group, version) = split_api_version(api_version);
    let is_group = names::subdomain(group).is_ok() || !api_version.contains('/');
    if !is_group || names::dns1035_label(version).is_err() {
        context.error(&type_path.key("apiVersion"), "must be given, as in v1 or apps/v1");
    } else if names::dns1035_label(&kind.to_lowercase()).is_err() {
        context.error(&type_path.key("kind"), "must be given, as in ConfigMap");
    } else if version == "v1"
        && !group.contains('.')
        && Kinds::default().of_kind(api_version, kind).is_none()
    {
        context.error(&type_path.key("kind"), &format!("is no kind of Kubernetes' {api_version}"));
    }
    if !namespace.is_empty() && (names::subdomain(namespace).is_err() || namespace.contains('.')) {
        context.error(&name_path.key("namespace"), "must be the name of a namespace");
    }
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-._:@+~".contains(it);
    if name.is_empty() || !name.chars().all(is_plain) || names::path_segment(name).is_err() {
        context
            .error(&name_path.key("name"), "must be given, in letters, digits and any of -._:@+~");
    }
    let namespace = if namespace.is_empty() { context.manifest.namespace() } else { namespace };
    let [api_version, kind, namespace, name] =
        [api_version, kind, namespace, name].map(str::to_owned);
    Reference { api_version, kind, namespace, name }
}
