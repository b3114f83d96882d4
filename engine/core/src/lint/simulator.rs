//! Interprets validations for a hypothetical object, such as one whose lists are empty. The result
//! tells a real way to evade a policy from an unread field that does no harm.

use super::Linter;
use super::access_log::Event;
use super::interpreter::Interpreter;
use super::policy::PolicyExpressions;
use super::request_shape::RequestShape;
use crate::schema::NodeId;

/// The result that a simulation asks about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expected {
    Pass,
    Fail,
}

pub(super) struct Simulator<'a, 'e, 'p> {
    pub(super) linter: &'a mut Linter<'e>,
    pub(super) expressions: &'p PolicyExpressions<'p>,
    pub(super) budget: &'a mut usize,
}

impl<'p> Simulator<'_, '_, 'p> {
    /// Whether some validation reads one of `nodes` in `shape`, and each that does has the
    /// `expected` result in at least one of the `scenarios`.
    pub(super) fn all_readers_give(
        &mut self,
        expected: Expected,
        shape: &RequestShape<'p>,
        nodes: &[NodeId],
        scenarios: &[RequestShape<'p>],
    ) -> bool {
        let PolicyExpressions { bound, variables, validations, .. } = self.expressions;
        let mut run = |shape: &RequestShape<'p>, validation| {
            let mut interpreter =
                Interpreter::new(self.linter, shape, &bound.policy, variables, self.budget);
            let result = interpreter.eval_expression(validation);
            let is_read =
                |event: &Event<'_>| matches!(event, Event::Read(it, _) if nodes.contains(&it.node));
            (
                interpreter.as_bool(&result),
                interpreter.log.entries.iter().any(|entry| is_read(&entry.event)),
            )
        };
        let readers = Vec::from_iter(validations.iter().filter(|it| run(shape, it).1));
        let outcome = expected == Expected::Pass;
        let is_as_expected = |reader: &&'p _| {
            scenarios.iter().any(|scenario| run(scenario, *reader).0 == Some(outcome))
        };
        !readers.is_empty() && readers.iter().all(is_as_expected)
    }
}
