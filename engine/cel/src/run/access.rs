//! Fields and indexes. A whole chain such as `c.?securityContext.?privileged` is one closure.

use super::fields::Fields;
use super::{Frame, Operand, Outcome, Step, lower, lower_uncharged};
use crate::tree::{Expr, Key, Kind, Mode};
use crate::{Error, Value};

enum Start {
    Global(usize),
    Variable(usize),
    Local(usize),
    Computed(Step),
}

enum Link {
    Field(Box<str>),
    Computed(Step),
}

struct Chain {
    start: Start,
    start_cost: u64,
    /// Whether an optional at the start has fields.
    opens_start: bool,
    is_for_jmespath: bool,
    links: Box<[(Link, Mode)]>,
    /// The same links, if they all name fields.
    fields: Option<Fields>,
}

/// Where a chain ended. Once it has met an optional, a missing key is no error.
enum End<'a> {
    Plain(Value<'a>),
    Optional(Option<&'a Value<'a>>),
}

impl Chain {
    fn of(mut expr: &Expr, name_cost: u64) -> Chain {
        let mut links = Vec::new();
        let mut opens_start = true;
        let is_for_jmespath = matches!(&expr.kind, Kind::Access(access) if access.is_for_jmespath);
        while let Kind::Access(access) = &expr.kind
            && (links.is_empty() || access.mode != Mode::Test)
        {
            let link = match &access.key {
                Key::Field(name) => Link::Field(name.clone()),
                Key::Computed(key) => Link::Computed(lower_uncharged(key)),
            };
            links.push((link, access.mode));
            (expr, opens_start) = (&access.operand, !access.is_on_closed_variable);
        }
        let is_test = links.first().is_some_and(|(_, mode)| *mode == Mode::Test);
        links.reverse();
        let start = match expr.kind {
            Kind::Global(index) => Start::Global(index),
            Kind::Variable(index) => Start::Variable(index),
            Kind::Local(slot) => Start::Local(slot),
            Kind::Conditional(_) => Start::Computed(lower_uncharged(expr)),
            _ => Start::Computed(lower(expr)),
        };
        let is_free = is_test || matches!(expr.kind, Kind::Conditional(_));
        let start_cost =
            if is_free { 0 } else { name_cost } + u64::from(matches!(start, Start::Variable(_)));
        let fields = Fields::of(links.iter().map(|(link, mode)| match link {
            Link::Field(name) => Some((&**name, *mode)),
            Link::Computed(_) => None,
        }));
        Chain { start, start_cost, opens_start, is_for_jmespath, links: links.into(), fields }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn follow<'a>(&self, frame: &mut Frame<'a>) -> Result<End<'a>, Error> {
        frame.budget.add(self.start_cost);
        let start = match &self.start {
            Start::Global(index) => frame.scope.global(*index)?,
            Start::Variable(index) => frame.scope.variable(*index)?,
            Start::Local(slot) => frame.local(*slot)?,
            Start::Computed(step) => step(frame)?,
        };
        if let (Some(fields), Value::Map(map)) = (&self.fields, start)
            && let Some((found, cost)) = fields.find(map)
        {
            frame.budget.add(cost as u64);
            return Ok(match found {
                Some(value) if !fields.is_optional() => End::Plain(*value),
                found => End::Optional(found),
            });
        }
        self.follow_links(start, frame)
    }

    #[inline(never)]
    fn follow_links<'a>(&self, start: Value<'a>, frame: &mut Frame<'a>) -> Result<End<'a>, Error> {
        // Kubernetes looks into an optional only at the start of a chain. One that is stored in a
        // list, a map or `variables` has no fields, so `variables.maybe.?field` is always empty.
        let mut end = match start {
            Value::Optional(inner) if self.opens_start => End::Optional(inner),
            _ => End::Plain(start),
        };
        for (link, mode) in &self.links {
            let (container, in_optional) = match end {
                End::Optional(Some(container)) => (*container, true),
                End::Optional(None) => return Ok(End::Optional(None)),
                End::Plain(container) => (container, false),
            };
            let may_miss = in_optional || *mode != Mode::Required;
            let found = match (link, container) {
                (Link::Field(name), Value::Map(map)) => match map.field(name) {
                    None if !may_miss => Err(no_such_key(&Value::String(name))),
                    found => Ok(found),
                },
                (Link::Field(name), _) => {
                    access(container, &Value::String(name), may_miss, self.is_for_jmespath)
                }
                (Link::Computed(key), _) => key(frame).and_then(|key| {
                    frame.budget.work_on_key(&key)?;
                    access(container, &key, may_miss, self.is_for_jmespath)
                }),
            };
            frame.budget.add(u64::from(*mode == Mode::Test || !matches!(found, Ok(None))));
            end = match found? {
                Some(value) if !may_miss => End::Plain(*value),
                found => End::Optional(found),
            };
        }
        Ok(end)
    }
}

pub(super) fn lower_chain(expr: &Expr, name_cost: u64) -> Step {
    let chain = Chain::of(expr, name_cost);
    if matches!(&expr.kind, Kind::Access(access) if access.mode == Mode::Test) {
        return Box::new(move |frame| {
            Ok(Value::Bool(!matches!(chain.follow(frame)?, End::Optional(None))))
        });
    }
    Box::new(move |frame| {
        Ok(match chain.follow(frame)? {
            End::Plain(value) => value,
            End::Optional(value) => Value::Optional(value),
        })
    })
}

/// Kubernetes 1.34 hands back a receiver that is no optional, and so does Kyverno.
pub(super) fn lower_fallback([optional, fallback]: &[Expr; 2], unwrap: bool, eager: bool) -> Step {
    let fallback = Operand::of(fallback);
    let chain = match &optional.kind {
        Kind::Access(access) if access.mode != Mode::Test => Chain::of(optional, 1),
        _ => Chain {
            start: Start::Computed(lower(optional)),
            start_cost: 0,
            opens_start: true,
            is_for_jmespath: false,
            links: Box::new([]),
            fields: None,
        },
    };
    Box::new(move |frame| {
        let value = match chain.follow(frame)? {
            End::Plain(Value::Optional(inner)) | End::Optional(inner) => match inner {
                None => return fallback.run(frame),
                Some(value) if unwrap => *value,
                Some(_) => Value::Optional(inner),
            },
            End::Plain(value) => value,
        };
        if eager {
            fallback.run(frame)?;
        }
        Ok(value)
    })
}

/// The member of `container` under `key`. With `may_miss`, a missing one is `None` and no error.
pub(crate) fn access<'a>(
    container: Value<'a>,
    key: &Value<'_>,
    may_miss: bool,
    is_for_jmespath: bool,
) -> Result<Option<&'a Value<'a>>, Error> {
    let found = match container {
        _ if !key.is_primitive() => {
            return Err(key.type_error(format!("invalid qualifier type: {}", key.type_name())));
        }
        Value::Map(map) => map.get(key),
        Value::List(_) if is_for_jmespath && matches!(key, Value::String(_)) => None,
        Value::List(items) => {
            let index = list_index(key)?;
            match usize::try_from(index).ok().and_then(|index| items.get(index)) {
                None if !may_miss => {
                    return Err(Error::new(format!("index out of bounds: {index}")));
                }
                found => found,
            }
        }
        _ => container.known().map(|_| None)?,
    };
    if found.is_none() && !may_miss { Err(no_such_key(key)) } else { Ok(found) }
}

/// The value of a single access in `mode`, given what it found.
pub(crate) fn wrap<'a>(found: Option<&'a Value<'a>>, mode: Mode, in_optional: bool) -> Outcome<'a> {
    Ok(match (mode, found) {
        (Mode::Test, _) => Value::Bool(found.is_some()),
        (Mode::Required, Some(value)) if !in_optional => *value,
        _ => Value::Optional(found),
    })
}

fn list_index(key: &Value<'_>) -> Result<i64, Error> {
    let unsupported = |number: &dyn std::fmt::Display| {
        Error::new(format!("unsupported index value {number} in list"))
    };
    match *key {
        Value::Int(index) => Ok(index),
        Value::Uint(index) => index.try_into().map_err(|_| unsupported(&index)),
        Value::Double(index) if index == (index as i64) as f64 => Ok(index as i64),
        Value::Double(index) => Err(unsupported(&index)),
        _ => Err(Error::new(format!("unsupported index type '{}' in list", key.type_name()))),
    }
}

#[cold]
fn no_such_key(key: &Value<'_>) -> Error {
    const MAX_QUOTED_BYTES: usize = 512;
    Error::new(match key {
        Value::String(name) => {
            format!("no such key: {}", &name[..name.floor_char_boundary(MAX_QUOTED_BYTES)])
        }
        _ => {
            let text = crate::json::to_string(*key, MAX_QUOTED_BYTES);
            format!("no such key: {}", text.as_deref().unwrap_or(key.type_name()))
        }
    })
}
