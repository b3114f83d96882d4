//! Computes a patch from its sources.

use celgate_cel::{Arena, Budget, CompileError, Env, Library, Program, Strictness, Type, json};
use serde_json::Value;

use super::template;
use crate::document::parse_yaml_value;

/// Of a patch, as text.
pub(super) const MOST_BYTES: usize = 2 << 20;
pub(super) const TOO_LARGE: &str = "the patch is larger than the limit of 2 MiB";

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
        let text = match self {
            Recipe::Template(text) => {
                let patch = parse_yaml_value(&template::render(text, sources)?, &arena);
                let patch = patch.map_err(|cause| format!("the patch is not YAML: {cause}"))?;
                json::to_string(patch, MOST_BYTES)
            }
            Recipe::Expression(program) => {
                let sources = serde_json::json!(sources).to_string();
                let scope = [json::parse(&sources, &arena).map_err(|error| error.to_string())?];
                let patch = program.run(&scope, &arena, &budget).map_err(|it| it.to_string())?;
                json::to_string(patch, MOST_BYTES)
            }
        };
        let patch = serde_json::from_str(&text.ok_or(TOO_LARGE)?);
        patch.map_err(|_| "the patch nests deeper than the limit of 128".to_owned())
    }
}
