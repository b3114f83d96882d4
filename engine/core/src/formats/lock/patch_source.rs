//! Computes a patch from its sources.

use celgate_cel::{Arena, Budget, CompileError, Env, Library, Program, Strictness, Type, json};
use serde::de::DeserializeSeed;
use serde::de::value::SeqDeserializer;
use serde_json::Value;

use super::{EntryError, TemplateError, template};
use crate::document::{SerializeValue, ValueSeed, parse_yaml_value};

/// The largest patch, as text.
pub(super) const MAX_BYTES: usize = 2 << 20;

/// The deepest patch that serde_json, and so a reader of the lock's status, can parse.
const MAX_DEPTH: usize = 127;

/// A `patchTemplate` or a `patchExpression`.
pub(crate) enum PatchSource {
    Template(String),
    Expression(Program),
}

impl PatchSource {
    pub(crate) fn template(text: &str) -> Result<PatchSource, TemplateError> {
        template::check(text).map(|()| PatchSource::Template(text.to_owned()))
    }

    /// A patch is a map of values of different types, which Kubernetes' type checker would refuse.
    pub(crate) fn expression(text: &str) -> Result<PatchSource, CompileError> {
        let env = Env::new(Library::kubernetes()).with_strictness(Strictness::Specification);
        env.with_global("sources", 0, Type::list(Type::Dyn))
            .compile(text)
            .map(PatchSource::Expression)
    }

    /// Computes the patch. The error may quote the sources, and so a Secret.
    pub(crate) fn run(&self, sources: &[&Value]) -> Result<Value, EntryError> {
        let arena = Arena::new();
        let budget = Budget::new(u64::MAX);
        let scope;
        let patch = match self {
            PatchSource::Template(text) => {
                parse_yaml_value(&template::render(text, sources)?, &arena)
                    .map_err(EntryError::NotYaml)?
            }
            PatchSource::Expression(program) => {
                let sources = SeqDeserializer::new(sources.iter().copied());
                let sources = ValueSeed::new(&arena).deserialize(sources);
                scope = [sources.map_err(|error| EntryError::Expression(error.to_string()))?];
                program
                    .run(&scope, &arena, &budget)
                    .map_err(|error| EntryError::Expression(error.to_string()))?
            }
        };
        // A CEL value can repeat one list any number of times, so its size is checked before a copy.
        json::to_string(patch, MAX_BYTES).ok_or(EntryError::TooLarge)?;
        serde_json::to_value(SerializeValue { value: patch, max_depth: MAX_DEPTH })
            .map_err(|_| EntryError::TooDeep)
    }
}
