//! Computes a patch from its sources.

use celgate_cel::{Arena, Budget, CompileError, Env, Library, Program, Strictness, Type, json};
use serde::de::DeserializeSeed;
use serde::de::value::SeqDeserializer;
use serde_json::Value;

use super::template;
use crate::document::{SerializeValue, ValueSeed, parse_yaml_value};

/// Of a patch, as text.
pub(super) const MAX_BYTES: usize = 2 << 20;
pub(super) const TOO_LARGE: &str = "the patch is larger than the limit of 2 MiB";

/// The deepest patch that serde_json, and so a reader of the lock's status, can parse.
const MAX_DEPTH: usize = 127;

pub(crate) enum Recipe {
    Template(String),
    Expression(Program),
}

impl Recipe {
    pub(crate) fn template(text: &str) -> Result<Recipe, String> {
        template::check(text).map(|()| Recipe::Template(text.to_owned()))
    }

    /// A patch is a map of unlike values, which Kubernetes' own strictness would refuse.
    pub(crate) fn expression(text: &str) -> Result<Recipe, CompileError> {
        let env = Env::new(Library::kubernetes()).with_strictness(Strictness::Specification);
        env.with_global("sources", 0, Type::list(Type::Dyn)).compile(text).map(Recipe::Expression)
    }

    /// The error may quote the sources.
    pub(crate) fn run(&self, sources: &[&Value]) -> Result<Value, String> {
        let (arena, budget) = (Arena::new(), Budget::new(u64::MAX));
        let scope;
        let patch = match self {
            Recipe::Template(text) => parse_yaml_value(&template::render(text, sources)?, &arena)
                .map_err(|cause| format!("the patch is not YAML: {cause}"))?,
            Recipe::Expression(program) => {
                let sources = SeqDeserializer::new(sources.iter().copied());
                let sources = ValueSeed::new(&arena).deserialize(sources);
                scope = [sources.map_err(|error| error.to_string())?];
                program.run(&scope, &arena, &budget).map_err(|it| it.to_string())?
            }
        };
        // A CEL value can repeat one list any number of times, so its size is checked before a copy.
        json::to_string(patch, MAX_BYTES).ok_or(TOO_LARGE)?;
        serde_json::to_value(SerializeValue { value: patch, max_depth: MAX_DEPTH })
            .map_err(|_| "the patch nests deeper than the limit of 128".to_owned())
    }
}
