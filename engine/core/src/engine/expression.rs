//! One expression on its own, outside any policy.

use celgate_cel::{
    Arena, Budget, Error, ExplainOptions, Question, REDACTED, Scope, Timestamp, Value, json,
};

use crate::document::{Diagnostic, Manifest, Position, Source};
use crate::formats::celgate;
use crate::formats::common::{Environments, PolicyScope};
use crate::policy::global;

const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// Evaluates CEL with `object` bound to a document, or to null, and gives the value as JSON.
///
/// It has the functions of a `celgate.dev/v1` policy, though nobody answers its lookups.
/// A Secret's data, and whatever is computed from it, is redacted.
///
/// ```
/// let pod = "{kind: Pod, spec: {containers: [{image: 'nginx:1.29'}]}}".parse()?;
/// let tags = celgate::evaluate("object.spec.containers.map(c, c.image.split(':')[1])", Some(&pod))?;
/// assert_eq!(tags, r#"["1.29"]"#);
/// # Ok::<(), celgate::Diagnostic>(())
/// ```
pub fn evaluate(expression: &str, object: Option<&Manifest>) -> Result<String, Diagnostic> {
    let program = Environments::default()
        .for_payloads(&celgate::SYNTAX, PolicyScope::Cluster)
        .compile(expression)
        .map_err(|error| {
            let before = &expression[..error.span.start];
            let position = Position {
                line: before.matches('\n').count() as u32 + 1,
                column: before.chars().rev().take_while(|character| *character != '\n').count()
                    as u32
                    + 1,
            };
            let location = Source::new("<expression>", expression)
                .locate(position, expression[error.span].chars().count());
            Diagnostic::error(error.message).at(location).with_help(error.help)
        })?;
    let arena = Arena::new();
    let budget = Budget::new(u64::MAX);
    let scope = ObjectScope {
        globals: [object.map_or(Value::Null, |object| object.node().to_value(&arena))],
        now: Timestamp::from_unix_nanos(jiff::Timestamp::now().as_nanosecond()),
    };
    let outcome = program.run(&scope, &arena, &budget);
    let options = ExplainOptions {
        scope: &scope,
        variables: &[],
        subject: global::OBJECT,
        with_steps: false,
    };
    let may_reveal = object.is_some_and(Manifest::holds_secret)
        && !outcome.as_ref().is_err_and(|error| error.is_cancellation());
    let explanation = may_reveal
        .then(|| program.explain(&options))
        .filter(|explanation| explanation.reveals_secret);
    match (outcome, explanation) {
        (Ok(_), Some(explanation)) => {
            Ok(explanation.redacted.unwrap_or_else(|| format!("{REDACTED:?}")))
        }
        (Ok(value), None) => json::to_string(value, MAX_OUTPUT_BYTES)
            .ok_or_else(|| Diagnostic::error("the value is larger than the limit of 64 MiB")),
        (Err(_), Some(_)) => Err(Diagnostic::error(
            "the expression ends in an error that could show a Secret's data",
        )),
        (Err(error), None) => Err(Diagnostic::error(error.to_string())),
    }
}

/// An object and the clock.
struct ObjectScope<'a> {
    globals: [Value<'a>; 1],
    now: Option<Timestamp>,
}

impl Scope for ObjectScope<'_> {
    fn global(&self, index: usize) -> Result<Value<'_>, Error> {
        self.globals.global(index)
    }

    fn ask(&self, question: &Question<'_>) -> Result<Value<'_>, Error> {
        match (question, self.now) {
            (Question::Now, Some(now)) => Ok(Value::Timestamp(now)),
            _ => self.globals.ask(question),
        }
    }
}
