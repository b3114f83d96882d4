//! What a mutating policy does to an object.

use celgate_cel::Program;

use super::PluginCheck;
use crate::patch::mutation::{AtomicFields, ListOrder, MissingPaths, Operations};

#[derive(Default)]
pub(crate) struct Mutations {
    /// Each sees the work of those before it.
    pub(crate) steps: Vec<Mutation>,
    /// Whether they run once more if the object has changed since: `reinvocationPolicy: IfNeeded`.
    pub(crate) is_reinvoked: bool,
}

pub(crate) enum Mutation {
    Expression(Program, PatchKind),
    /// The check's answer holds a JSON patch.
    Plugin(PluginCheck),
    /// Adds to each of the policy's images the digest that its tag stands for.
    PinTags,
}

/// What the value of a mutation's expression is.
#[derive(Clone, Copy)]
pub(crate) enum PatchKind {
    /// One apply configuration, or a list of them.
    ApplyConfiguration(AtomicFields),
    JsonPatch(MissingPaths),
    /// A list, in which a map is a strategic merge patch with anchors, and a list a JSON patch.
    StrategicMergeOrJson,
}

/// Each way in which formats mutate differently. Like a [`Dialect`](super::Dialect), it has no default.
pub(crate) struct MutationDialect {
    pub(crate) defaulting: Defaulting,
    /// If not, variables are computed again for each mutation.
    pub(crate) keeps_variables: bool,
    /// If not, an error drops only the mutation that has it.
    pub(crate) error_discards_policy: bool,
    pub(crate) list_order: ListOrder,
    pub(crate) operations: Operations,
    /// Whether an apply configuration may hold only what JSON has, and so no quantity or bytes.
    pub(crate) takes_only_json: bool,
    /// Whether a field that a built-in kind lacks is an error in any patch. The API server drops it.
    pub(crate) refuses_unknown_fields: bool,
    /// If not, a policy that changes nothing passes.
    pub(crate) unchanged_is_skip: bool,
    /// Whether policies must expect to see their own output, as when a webhook is called twice.
    pub(crate) expects_own_output: bool,
    /// Whether the policies run as one block, before the webhook's others, until nothing changes.
    pub(crate) runs_until_stable: bool,
}

/// Which of the API server's defaults the next mutation sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Defaulting {
    None,
    /// Those of what a mutation added, such as a container. They stay out of the patch.
    NewParts,
    WholeObject,
}

impl Mutation {
    pub(crate) fn program(&self) -> Option<&Program> {
        if let Mutation::Expression(program, _) = self { Some(program) } else { None }
    }
}
