//! Why an expression gave its value: the fields behind it, and each step on the way.
//!
//! An explanation is a second evaluation, so a rule that passes pays nothing for it. It walks the
//! checked tree with the evaluator's own primitives, and carries two things along with each value:
//! where it came from (`origin`), and whether it may be shown (`secrecy`). Unlike the evaluator it
//! goes on past a deciding term or element, so that it finds every offending field.

mod calls;
mod fields;
mod loops;
mod members;
mod origin;
mod steps;
mod terms;
mod walk;

use bumpalo::Bump;

use self::origin::Found;
pub use self::steps::Step;
use self::walk::Walk;
use crate::secrecy::Secrecy;
use crate::{Budget, Error, Path, Program, Scope, Segment, Value};

/// The most JSON that a field's value is shown with.
const MAX_FIELD_BYTES: usize = 4096;
const FIRST_ARENA_BYTES: usize = 3000;
const COST_BUDGET: u64 = 10_000_000;

/// What to explain an expression against.
pub struct ExplainOptions<'a> {
    /// As for [`Program::run`]. It should give no answer that the first run did not ask for.
    pub scope: &'a dyn Scope,
    /// The names and programs of `variables`, in the order of declaration.
    pub variables: &'a [(String, Program)],
    /// The global whose fields are of interest.
    pub subject: usize,
    /// Whether to fill in [`Explanation::steps`].
    pub with_steps: bool,
}

/// A field of the subject that the value depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Where it is, or would be.
    pub path: Path,
    /// Whether the expression looked for it in vain.
    pub missing: bool,
    /// Its value as JSON, with a Secret's data redacted; `None` if it is missing or very large.
    pub value: Option<String>,
}

/// The result of [`Program::explain`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The fields that decided the value, or caused the error.
    pub fields: Vec<Field>,
    /// The sub-expressions and their values, outermost first.
    pub steps: Vec<Step>,
    /// Whether the value, or the error's text, is made from a Secret's data.
    pub reveals_secret: bool,
    /// False if the walk was cut short at its limit, so that fields may be lacking.
    pub complete: bool,
    /// The value as JSON with a Secret's data redacted, where `reveals_secret` holds.
    pub redacted: Option<String>,
    /// The first unknown value that the walk met. What it hides may be at fault too.
    pub unknown: Option<Error>,
}

impl Field {
    /// The field of `subject` at `path`.
    pub fn at(subject: Value<'_>, path: Path) -> Field {
        let found =
            path.0.iter().try_fold((subject, Secrecy::Open), |(container, secrecy), segment| {
                let key =
                    if let Segment::Key(key) = segment { Value::String(key) } else { Value::Null };
                let member = segment.find(container)?;
                Some((member, secrecy.of_member(container, key, member)))
            });
        Field::new(path, found)
    }

    fn new(path: Path, found: Found<'_>) -> Field {
        let value = found.and_then(|(value, secrecy)| secrecy.show(value, MAX_FIELD_BYTES));
        Field { path, missing: found.is_none(), value }
    }
}

/// A rule reads these to find the objects around the subject, and to tell the subject from them.
fn is_identity(path: &Path) -> bool {
    matches!(&path.0[..], [Segment::Key(metadata), Segment::Key(key)]
        if metadata == "metadata" && matches!(key.as_str(), "name" | "namespace" | "uid"))
}

impl Program {
    /// Evaluates the expression again, to say what lies behind its value.
    pub fn explain(&self, options: &ExplainOptions<'_>) -> Explanation {
        let arena = Bump::with_capacity(FIRST_ARENA_BYTES);
        let budget = Budget::new(COST_BUDGET);
        let mut walk = Walk::new(options, &arena, &budget);
        let traced = walk.program(self);
        let locations = traced.origin.locations(&mut |bytes| walk.allocate(bytes));
        let complete = walk.is_within_limits() && locations.is_some();
        let mut locations = locations.unwrap_or_default();
        if walk.has_looked_up && !locations.iter().all(|(path, _)| is_identity(path)) {
            locations.retain(|(path, _)| !is_identity(path));
        }
        let fields = locations.into_iter().map(|(path, found)| Field::new(path, found));
        let reveals_secret = !complete || traced.reveals_secret(&budget);
        let redacted = match traced.value {
            Ok(value) if reveals_secret && complete => traced.secrecy.show(value, usize::MAX),
            _ => None,
        };
        Explanation {
            fields: fields.collect(),
            steps: walk.steps.finish(),
            reveals_secret,
            complete,
            redacted,
            unknown: walk.unknown,
        }
    }
}
