//! `variables`. The outcomes are those of kube-apiserver 1.34.3.

use celgate_cel::{Arena, Error, Scope, Type, Value, json};

use crate::support::{Outcome, kubernetes, run_in};

/// `variables.maybe` is `optional.of({'app': 'shop'})`, and `variables.broken` fails.
struct Variables<'a>(Value<'a>);

impl Scope for Variables<'_> {
    fn global(&self, _: usize) -> Result<Value<'_>, Error> {
        Ok(self.0)
    }

    fn variable(&self, index: usize) -> Result<Value<'_>, Error> {
        if index == 0 { Ok(Value::Optional(Some(&self.0))) } else { Err(Error::new("it broke")) }
    }
}

fn run(source: &str) -> Outcome {
    let mut env = kubernetes();
    env.declare_variable("maybe", Type::optional(Type::Dyn).as_declared());
    env.declare_variable("broken", Type::Int);
    let arena = Arena::new();
    run_in(&env, source, &Variables(json::parse(r#"{"app": "shop"}"#, &arena).unwrap()))
}

#[test]
fn an_optional_in_a_variable_has_no_fields() {
    run("variables.maybe.app").assert_error("no such key: app");
    assert_eq!(run("variables.maybe.?app.hasValue() || has(variables.maybe.app)").value(), "false");
    assert_eq!(run("variables.maybe.orValue({}).app").value(), r#""shop""#);
    assert_eq!(run("dyn(variables.maybe).app.hasValue()").value(), "true");
}

#[test]
fn a_variable_is_evaluated_where_it_is_named_even_by_a_test() {
    assert_eq!(run("has(variables.maybe) || variables.broken == 1").value(), "true");
    run("has(variables.broken)").assert_error("it broke");
    run("variables.?broken.hasValue()").assert_error("it broke");
}
