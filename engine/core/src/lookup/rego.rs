//! The traits for Rego. `celgate-rego` implements them, so that this crate needs no interpreter.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use celgate_cel::Value;

/// Compiles the Rego of ConstraintTemplates.
pub trait RegoCompiler: Send + Sync {
    /// `modules` are a template's own module, and then its libraries.
    fn compile(
        &self,
        modules: &[&str],
        version: RegoVersion,
    ) -> Result<Arc<dyn RegoProgram>, RegoError>;
}

/// The version of Rego's syntax.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "OPA's own names")]
pub enum RegoVersion {
    V0,
    V1,
}

/// A compiled template. Its calls may come from many threads at once.
pub trait RegoProgram: Send + Sync {
    /// All that it may read of `input` and of `data.inventory`.
    fn reads(&self) -> &[RegoRead];

    /// The `msg` of each member of `violation`.
    fn violations(&self, call: &RegoCall<'_>) -> Result<Vec<String>, RegoError>;
}

/// A place that a program may read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegoRead {
    /// It starts with `input` or `data`. `None` stands for any key or index.
    pub path: Vec<Option<String>>,
    /// If not, only whether something is there matters, and its type.
    pub is_whole: bool,
}

/// The arguments and limits of one evaluation.
pub struct RegoCall<'a> {
    /// `input`.
    pub input: Value<'a>,
    /// `data.inventory`.
    pub inventory: Value<'a>,
    /// For `time.now_ns`.
    pub now: &'a dyn Fn() -> SystemTime,
    /// When it must have ended.
    pub deadline: Instant,
    /// The most that all its values may take together, its arguments included.
    pub max_bytes: usize,
}

/// Why Rego did not compile, or gave no result.
#[derive(Debug)]
pub struct RegoError {
    /// What sort of error it is.
    pub kind: RegoErrorKind,
    /// The index of a module, and a line of that, counted from 1.
    pub place: Option<(usize, usize)>,
    /// At run time, it may quote any value.
    pub message: String,
}

/// The errors that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegoErrorKind {
    /// The Rego is at fault, or a value that it got.
    Invalid,
    /// OPA would run it, but celgate does not.
    Unsupported,
    /// It needs more than [`RegoCall::max_bytes`].
    OutOfMemory,
    /// It ran past [`RegoCall::deadline`].
    OutOfTime,
}
