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
//! let (arena, budget) = (Arena::new(), Budget::new(10_000_000));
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
pub mod json;
mod library;
mod path;
mod program;
mod run;
mod scope;
mod stack;
mod syntax;
mod tree;
mod types;
mod value;
/// For `celgate` alone: it may change in any release.
#[doc(hidden)]
pub mod view;

pub use budget::Budget;
/// Holds the values that parsing and evaluation make, and frees them all at once.
pub use bumpalo::Bump as Arena;
pub use env::{Env, Strictness};
pub use error::{CompileError, Error, did_you_mean};
pub use explain::{Explanation, Field, Inquiry, REDACTED, Step};
pub use foreign::Foreign;
pub use library::Library;
pub use library::kyverno::image::image_parts;
pub use library::quantity::{canonical_quantity, canonical_resource_quantity};
pub use path::{Path, Segment};
pub use program::Program;
pub use scope::{AccessCheck, Collection, Question, Scope};
pub use types::Type;
pub use value::{Map, Opaque, OwnedValue, Timestamp, Value};
