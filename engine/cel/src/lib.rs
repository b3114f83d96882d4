//! CEL as Kubernetes runs it. This crate knows nothing of policies; most programs want `celgate`.
//!
//! ```text
//! source -> syntax -> check -> tree -> run (closures)      -> value
//!                                   -> explain (tree walk) -> the fields behind the value
//! ```
//!
//! ```
//! use celgate_cel::{Arena, Budget, Env, Library, Type, Value, json};
//!
//! let env = Env::new(Library::kubernetes()).with_global("object", 0, Type::Dyn);
//! let program = env.compile("object.ports.all(port, port >= 1024)")?;
//!
//! let arena = Arena::new();
//! let budget = Budget::new(10_000_000);
//! let scope = [json::parse(r#"{"ports": [80, 8080]}"#, &arena)?];
//! assert!(matches!(program.run(&scope, &arena, &budget)?, Value::Bool(false)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod budget;
mod check;
mod env;
mod error;
mod explain;
mod foreign;
mod hint;
#[doc(hidden)]
pub mod internal;
pub mod json;
mod library;
mod path;
mod program;
mod run;
mod scope;
mod secrecy;
mod source_map;
mod stack;
mod syntax;
mod tree;
mod types;
mod value;

pub use budget::Budget;
/// Holds the values that parsing and evaluation make, and frees them all at once.
pub use bumpalo::Bump as Arena;
pub use celgate_types::{canonical_quantity, canonical_resource_quantity};
pub use env::{Env, Strictness};
pub use error::{CompileError, Error, did_you_mean};
pub use explain::{ExplainOptions, Explanation, Field, Step};
pub use foreign::Foreign;
#[doc(hidden)]
pub use internal::view;
pub use library::Library;
pub use library::kyverno::image::image_parts;
pub use path::{Path, Segment};
pub use program::Program;
pub use scope::{AccessCheck, Collection, ImageCall, Question, Scope};
pub use secrecy::REDACTED;
pub use types::Type;
pub use value::{Map, Opaque, OwnedValue, Timestamp, Value};

/// Another name for [`ExplainOptions`].
pub type Inquiry<'a> = ExplainOptions<'a>;
