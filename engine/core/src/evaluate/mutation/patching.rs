//! Applies one mutation's patch, and checks that the API server would take the result.

use celgate_cel::{Budget, Error, Field, Value};

use super::Mutator;
use crate::apiserver::{Decoder, NewParts};
use crate::document::{at, text};
use crate::evaluate::lookup_cache::ClusterKind;
use crate::evaluate::matching::View;
use crate::patch::mutation::{
    ApplyOptions, JsonPatchOptions, MissingPaths, ObjectNames, is_equal, is_identical, members,
};
use crate::policy::{Controller, Defaulting, MutationDialect, PatchKind, Policy};
use crate::request::Operation;
use crate::schema::MergeSchema;
use crate::schema::table::Kind;

pub(in crate::evaluate) struct PatchError {
    pub(in crate::evaluate) cause: Error,
    /// The fields at fault, where those are known.
    pub(in crate::evaluate) fields: Vec<Field>,
    /// Whether the API server refuses the request, whatever the `failurePolicy`.
    pub(in crate::evaluate) always_denies: bool,
}

impl From<Error> for PatchError {
    fn from(cause: Error) -> PatchError {
        PatchError { cause, fields: Vec::new(), always_denies: false }
    }
}

pub(super) struct Patching<'p, 'm, 'e, 'r> {
    mutator: &'p Mutator<'m, 'e, 'r>,
    dialect: &'p MutationDialect,
    runs_in_api_server: bool,
    /// The controller whose template the patch is for.
    controller: Option<&'static Controller>,
    budget: &'p Budget,
    defaulting: Defaulting,
}

impl<'m, 'e, 'r> Mutator<'m, 'e, 'r> {
    pub(super) fn patching<'p>(
        &'p self,
        dialect: &'p MutationDialect,
        policy: &Policy,
        view: View<'_>,
        budget: &'p Budget,
        as_written: bool,
    ) -> Patching<'p, 'm, 'e, 'r> {
        Patching {
            mutator: self,
            dialect,
            runs_in_api_server: policy.dialect.runs_in_api_server,
            controller: view.controller(),
            budget,
            defaulting: if as_written { Defaulting::None } else { dialect.defaulting },
        }
    }
}

impl<'r> Patching<'_, '_, '_, 'r> {
    /// `object` after `patch`, which is an expression's value.
    pub(super) fn run(
        &self,
        object: Value<'r>,
        patch: Value<'_>,
        kind: PatchKind,
    ) -> Result<Value<'r>, PatchError> {
        let editor = &self.mutator.editor;
        let target = self.controller.map_or(object, |it| it.as_pod(object, editor.arena));
        let patched = self.patched(target, patch, kind)?;
        if is_identical(patched, target) {
            return Ok(object);
        }
        let patched =
            self.controller.map_or(Ok(patched), |it| it.with_pod(object, patched, editor))?;
        let fails_request =
            |cause: Error| PatchError { always_denies: self.runs_in_api_server, ..cause.into() };
        let patched = self.with_identity(object, patched).map_err(fails_request)?;
        self.decoded(object, patched).map_err(|cause| match kind {
            PatchKind::JsonPatch(_) => fails_request(cause),
            _ => cause.into(),
        })
    }

    fn patched(
        &self,
        target: Value<'r>,
        patch: Value<'_>,
        kind: PatchKind,
    ) -> Result<Value<'r>, Error> {
        let editor = &self.mutator.editor;
        let json_patch = |target, patch, missing_paths| {
            editor.json_patch(
                target,
                patch,
                JsonPatchOptions { missing_paths, operations: self.dialect.operations },
            )
        };
        match kind {
            PatchKind::ApplyConfiguration(atomic_fields) => {
                let options = ApplyOptions { atomic_fields, list_order: self.dialect.list_order };
                let mut each = patch.as_list().unwrap_or(std::slice::from_ref(&patch)).iter();
                let applied = each.try_fold(target, |target, patch| {
                    let patch = editor.import(
                        *patch,
                        ObjectNames::Exactly("Object"),
                        self.dialect.takes_only_json,
                    )?;
                    editor.apply(target, patch, self.schema(target, patch)?, options)
                });
                applied.map_err(|error| match error.is_unknown() {
                    true => error,
                    false => Error::new(format!("error applying patch: {error}")),
                })
            }
            PatchKind::JsonPatch(missing_paths) => {
                json_patch(target, editor.import(patch, ObjectNames::Any, false)?, missing_paths)
            }
            PatchKind::StrategicMergeOrJson => {
                let patches = editor.import(patch, ObjectNames::Any, false)?.known()?;
                patches.as_list().unwrap_or_default().iter().try_fold(target, |target, patch| {
                    match patch {
                        Value::List(_) => json_patch(target, *patch, MissingPaths::Allow),
                        _ => editor.strategic_merge(target, *patch, self.budget),
                    }
                })
            }
        }
    }

    /// Metadata is the same for every kind, so a patch for nothing else needs no CRD.
    fn schema(&self, target: Value<'r>, patch: Value<'r>) -> Result<MergeSchema<'r>, Error> {
        let kind =
            if self.controller.is_some() { Kind::find("v1", "Pod") } else { self.mutator.kind };
        if let Some(kind) = kind {
            return Ok(MergeSchema::of_built_in(kind));
        } else if members(patch).all(|(key, _)| key == "metadata") {
            return Ok(MergeSchema::UNKNOWN_RESOURCE);
        }
        let definition = self.definition()?;
        if let Value::Null = definition {
            self.mutator.lookups.assume(format!(
                "no CRD is known for {}, so a mutation replaces its lists rather than merging them",
                text(target, "kind")
            ));
        }
        Ok(MergeSchema::of_custom(definition, self.mutator.admission.resource.version))
    }

    fn definition(&self) -> Result<Value<'r>, Error> {
        let Mutator { lookups, admission, .. } = self.mutator;
        let definition = lookups.definition(admission.resource);
        definition.map_err(|error| error.to_rule_error(format!("cannot look up the CRD: {error}")))
    }

    /// The API server fills in a namespace that was removed, and refuses any other.
    fn with_identity(&self, before: Value<'r>, after: Value<'r>) -> Result<Value<'r>, Error> {
        let namespace = ["metadata", "namespace"];
        let own = at(before, &namespace);
        let after = match (own, at(after, &namespace)) {
            (Value::String(_), Value::Null | Value::String("")) => {
                self.mutator.editor.with_field(after, &namespace, Some(own))?
            }
            _ => after,
        };
        let admission = &self.mutator.admission;
        let may_move = !admission.is_namespaced()
            || text(at(after, &["metadata"]), "namespace") == admission.namespace;
        let may_rename = admission.operation != Operation::Update || !self.runs_in_api_server;
        let fixed = [
            (&["apiVersion"][..], false),
            (&["kind"], false),
            (&namespace, may_move),
            (&["metadata", "name"], may_rename),
        ];
        match fixed
            .into_iter()
            .find(|(path, may_change)| !may_change && !is_equal(at(before, path), at(after, path)))
        {
            Some((path, _)) => {
                Err(Error::new(format!("a mutation cannot change `{}`", path.join("."))))
            }
            None => Ok(after),
        }
    }

    fn decoded(&self, before: Value<'r>, after: Value<'r>) -> Result<Value<'r>, Error> {
        let Mutator { lookups, kind, added, .. } = self.mutator;
        if lookups.kind == ClusterKind::KyvernoTest {
            return Ok(after);
        }
        let decoder = Decoder {
            arena: lookups.arena,
            kind: *kind,
            added,
            refuses_unknown_fields: self.dialect.refuses_unknown_fields,
            new_parts: match self.defaulting {
                Defaulting::NewParts => NewParts::Defaulted,
                Defaulting::None | Defaulting::WholeObject => NewParts::AsWritten,
            },
        };
        let checked = decoder.changes(before, after)?;
        match (self.defaulting, kind) {
            (Defaulting::WholeObject, Some(_)) => {
                // Encoding gives every object these two, which is no policy's change.
                let is_absent = |key: &&str| before.field(key).or(checked.field(key)).is_none();
                let absent = Vec::from_iter(
                    ["spec", "status"].into_iter().filter(is_absent).map(|key| (key, None)),
                );
                self.mutator.editor.with_members(decoder.whole(checked, Value::Null)?, &absent)
            }
            (Defaulting::WholeObject, None) => decoder.whole(checked, self.definition()?),
            _ => Ok(checked),
        }
    }
}
