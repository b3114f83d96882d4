//! `authorizer`: a question is built up call by call, and `check` puts it to the scope.

use bumpalo::Bump;

use super::{Cost, Library, Native};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{AccessCheck, Error, Opaque, Question, Type, Value};

const AUTHORIZER: &str = "kubernetes.authorization.Authorizer";
const PATH: &str = "kubernetes.authorization.PathCheck";
const GROUP: &str = "kubernetes.authorization.GroupCheck";
const RESOURCE: &str = "kubernetes.authorization.ResourceCheck";
const DECISION: &str = "kubernetes.authorization.Decision";

const CHECK_COST: u64 = 350_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum AuthorizerValue<'a> {
    /// An access check that is still being built, with the name of its type.
    Building(&'static str, &'a AccessCheck<'a>),
    /// The scope's answer.
    Decided(Value<'a>),
}

impl AuthorizerValue<'_> {
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            AuthorizerValue::Building(name, _) => name,
            AuthorizerValue::Decided(_) => DECISION,
        }
    }
}

impl Type {
    /// The type of `authorizer`.
    pub const AUTHORIZER: Type = Type::Opaque(AUTHORIZER);
    /// The type of `authorizer.requestResource`.
    pub const RESOURCE_CHECK: Type = Type::Opaque(RESOURCE);
}

impl<'a> AccessCheck<'a> {
    /// The value of `authorizer`, or if a resource is set, of `authorizer.requestResource`.
    pub fn into_value(self, arena: &'a Bump) -> Value<'a> {
        building(arena, if self.resource.is_empty() { AUTHORIZER } else { RESOURCE }, self)
    }
}

fn building<'a>(arena: &'a Bump, stage: &'static str, check: AccessCheck<'a>) -> Value<'a> {
    Value::Opaque(
        arena
            .alloc(Opaque(Inner::Authorizer(AuthorizerValue::Building(stage, arena.alloc(check))))),
    )
}

pub(super) fn declare(library: &mut Library) {
    let steps: [(&str, &str, &str, Native); 8] = [
        ("path", AUTHORIZER, PATH, |f, a| step(f, a, AUTHORIZER, PATH, |check| &mut check.path)),
        ("group", AUTHORIZER, GROUP, |f, a| {
            step(f, a, AUTHORIZER, GROUP, |check| &mut check.group)
        }),
        ("resource", GROUP, RESOURCE, |f, a| {
            step(f, a, GROUP, RESOURCE, |check| &mut check.resource)
        }),
        ("subresource", RESOURCE, RESOURCE, |f, a| narrow(f, a, |check| &mut check.subresource)),
        ("namespace", RESOURCE, RESOURCE, |f, a| narrow(f, a, |check| &mut check.namespace)),
        ("name", RESOURCE, RESOURCE, |f, a| narrow(f, a, |check| &mut check.name)),
        ("fieldSelector", RESOURCE, RESOURCE, |f, a| {
            narrow(f, a, |check| &mut check.field_selector)
        }),
        ("labelSelector", RESOURCE, RESOURCE, |f, a| {
            narrow(f, a, |check| &mut check.label_selector)
        }),
    ];
    for (name, from, to, native) in steps {
        library.method(name, [Type::Opaque(from), Type::String], Type::Opaque(to), native);
    }
    let account = [Type::AUTHORIZER, Type::String, Type::String];
    library.method("serviceAccount", account, Type::AUTHORIZER, service_account);
    for from in [PATH, RESOURCE] {
        let parameters = [Type::Opaque(from), Type::String];
        library
            .method("check", parameters, Type::Opaque(DECISION), check)
            .cost(Cost::Fixed(CHECK_COST));
    }
    let decision = || [Type::Opaque(DECISION)];
    library.method("allowed", decision(), Type::Bool, |_, arguments| answer(arguments, "allowed"));
    library.method("reason", decision(), Type::String, |_, arguments| answer(arguments, "reason"));
    library.method("error", decision(), Type::String, |_, arguments| answer(arguments, "error"));
    library.method("errored", decision(), Type::Bool, |_, arguments| {
        Ok(Value::Bool(answer(arguments, "error")?.as_str() != Some("")))
    });
}

type Part = for<'c, 'a> fn(&'c mut AccessCheck<'a>) -> &'c mut &'a str;

fn question<'a>(value: &Value<'a>, stages: &[&str]) -> Result<AccessCheck<'a>, Error> {
    match value {
        Value::Opaque(Opaque(Inner::Authorizer(AuthorizerValue::Building(stage, check))))
            if stages.contains(stage) =>
        {
            Ok(**check)
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn step<'a>(
    frame: &Frame<'a>,
    arguments: &[Value<'a>],
    from: &str,
    to: &'static str,
    part: Part,
) -> Outcome<'a> {
    let [receiver, Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    let mut check = question(receiver, &[from])?;
    if text.trim().is_empty() && (to == PATH || from == GROUP) {
        return Err(Error::new(format!(
            "{} must not be empty",
            if to == PATH { "path" } else { "resource" }
        )));
    }
    *part(&mut check) = text;
    Ok(building(frame.arena, to, check))
}

fn narrow<'a>(frame: &Frame<'a>, arguments: &[Value<'a>], part: Part) -> Outcome<'a> {
    step(frame, arguments, RESOURCE, RESOURCE, part)
}

fn service_account<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [receiver, Value::String(namespace), Value::String(name)] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let check = question(receiver, &[AUTHORIZER])?;
    Ok(building(
        frame.arena,
        AUTHORIZER,
        AccessCheck { service_account: Some((namespace, name)), ..check },
    ))
}

fn check<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [receiver, Value::String(verb)] = arguments else { return Err(Error::NO_OVERLOAD) };
    let check = AccessCheck { verb, ..question(receiver, &[PATH, RESOURCE])? };
    let decision = frame.ask(&Question::Access(&check))?;
    Ok(frame.opaque(Inner::Authorizer(AuthorizerValue::Decided(decision))))
}

fn answer<'a>(arguments: &[Value<'a>], part: &str) -> Outcome<'a> {
    match arguments {
        [Value::Opaque(Opaque(Inner::Authorizer(AuthorizerValue::Decided(decision))))] => decision
            .field(part)
            .ok_or_else(|| Error::new(format!("the authorizer gave no `{part}`"))),
        _ => Err(Error::NO_OVERLOAD),
    }
}
