//! Why a patch cannot be used.

use super::json_patch::{MAX_COPIES, MAX_PATH_DEPTH};

/// Why a patch is invalid, or cannot be applied. No message quotes a value, which may be a Secret's.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum PatchError {
    #[error("a list is a patch only with `patchType: application/json-patch+json`")]
    UnexpectedList,
    #[error("the patch, and any `metadata` in it, must be a map")]
    NotAMap,
    #[error("a patch cannot delete its target")]
    DeletesTarget,
    #[error("the directive `{0}` is not valid")]
    InvalidDirective(String),
    #[error("an item lacks its key `{0}`")]
    MissingMergeKey(&'static str),
    #[error(
        "a JSON patch must be a list of operations, each with its `op`, `path`, and `value` or `from`"
    )]
    NotAJsonPatch,
    #[error("a JSON patch may have at most {MAX_COPIES} `copy` operations")]
    TooManyCopies,
    #[error("operation {operation} must have a `path` of 1 to {MAX_PATH_DEPTH} parts")]
    InvalidPath { operation: usize },
    #[error("operation {operation} would remove another item each time; `test` the item first")]
    UntestedRemoval { operation: usize },
    #[error("operation {operation} of the JSON patch fails")]
    OperationFails { operation: usize },
}
