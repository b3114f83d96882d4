//! What `celgate replay` computes: changed verdicts, and what the recorded traffic did not test.

pub(crate) mod changes;
pub(crate) mod untested;
