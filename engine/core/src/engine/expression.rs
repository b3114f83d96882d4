//! One expression on its own, outside any policy.

use celgate_cel::{
    Arena, Budget, Error, ExplainOptions, Program, Question, REDACTED, Scope, Timestamp, Value,
    json,
};

use super::Engine;
use super::simulation::payload;
use crate::apiserver::State;
use crate::document::{Diagnostic, Manifest, Position, Source};
use crate::evaluate::{AnswerStore, ClusterKind, LookupCache, answer_for};
use crate::formats::celgate;
use crate::formats::common::{Environments, PolicyScope};
use crate::lookup::Plugins;
use crate::policy::{Policy, Target, global};

const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// A scope that answers no question.
const NOBODY: &[Value<'static>; 0] = &[];

type Ask<'q> = &'q dyn Fn(&Question<'_>) -> Result<Value<'q>, Error>;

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
    let now = Timestamp::from_unix_nanos(jiff::Timestamp::now().as_nanosecond());
    let ask = |question: &Question<'_>| match (question, now) {
        (Question::Now, Some(now)) => Ok(Value::Timestamp(now)),
        _ => NOBODY.ask(question),
    };
    run(&compile(expression, Plugins::default())?, object, &ask, || false)
}

/// The outcome of an expression that may call plugins.
pub struct Evaluated {
    /// JSON, or the error in which the expression ended.
    pub value: Result<String, Diagnostic>,
    /// What the plugins logged.
    pub log: Vec<String>,
}

impl Engine {
    /// Fails if the expression does not compile.
    pub(crate) fn evaluate_in(
        &self,
        expression: &str,
        object: Option<&Manifest>,
        state: &State,
    ) -> Result<Evaluated, Diagnostic> {
        let program = compile(expression, self.plugins.clone())?;
        let policy = Policy {
            plugins: self.plugins.clone(),
            ..Policy::new(
                &Manifest::from_serialize(&())?,
                celgate::SYNTAX.dialect,
                Target::Payloads,
            )
        };
        let (arena, store) = (Arena::new(), AnswerStore::new());
        let lookups = LookupCache::new(state, ClusterKind::Files, &arena, &store, &self.limiter);
        let admission = payload(object.map_or(Value::Null, |it| it.node().to_value(&arena)));
        let ask = |question: &Question<'_>| answer_for(&policy, &admission, &lookups, question);
        let value = run(&program, object, &ask, || lookups.has_found_secret());
        let log = lookups.take_plugin_log().into_iter().map(|line| line.text).collect();
        Ok(Evaluated { value, log })
    }
}

fn compile(expression: &str, plugins: Plugins) -> Result<Program, Diagnostic> {
    let mut environments = Environments::default();
    environments.plugins = plugins;
    environments.for_payloads(&celgate::SYNTAX, PolicyScope::Cluster).compile(expression).map_err(
        |error| {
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
        },
    )
}

fn run(
    program: &Program,
    object: Option<&Manifest>,
    ask: Ask<'_>,
    has_found_secret: impl Fn() -> bool,
) -> Result<String, Diagnostic> {
    let arena = Arena::new();
    let budget = Budget::new(u64::MAX);
    let scope = ObjectScope {
        globals: [object.map_or(Value::Null, |object| object.node().to_value(&arena))],
        ask,
    };
    let outcome = program.run(&scope, &arena, &budget);
    let options = ExplainOptions {
        scope: &scope,
        variables: &[],
        subject: global::OBJECT,
        with_steps: false,
    };
    let may_reveal = (object.is_some_and(Manifest::holds_secret) || has_found_secret())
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

/// An object, and whoever answers questions.
struct ObjectScope<'a, 'q> {
    globals: [Value<'a>; 1],
    ask: Ask<'q>,
}

impl Scope for ObjectScope<'_, '_> {
    fn global(&self, index: usize) -> Result<Value<'_>, Error> {
        self.globals.global(index)
    }

    fn ask(&self, question: &Question<'_>) -> Result<Value<'_>, Error> {
        (self.ask)(question)
    }
}
