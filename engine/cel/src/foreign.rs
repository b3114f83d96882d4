//! Functions that the caller declares and its [`Scope`](crate::Scope) runs. Arguments and
//! results cross as JSON, and are held to their declared types on the way.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::library::{Cost, Specialized, time};
use crate::run::{Frame, Outcome};
use crate::tree::Callee;
use crate::{Error, Map, Question, Type, Value, json};

/// What the explainer knows a function by whose results it must not show.
pub(crate) const READS_SECRETS: &str = "@foreign-secret";

const CALL_COST: u64 = 100;
const MAX_ARGUMENT_BYTES: usize = 16 << 20;

/// A function to declare with [`Env::with_foreign`](crate::Env::with_foreign).
#[derive(Clone, Debug)]
pub struct Foreign {
    /// With its dots. One that ends in a dot stands for every name that starts with it.
    pub name: String,
    /// The parameters and the result; `None` takes anything and gives `dyn`.
    pub signature: Option<(Vec<Type>, Type)>,
    /// Whether its results may hold a Secret's data that its arguments did not.
    pub reads_secrets: bool,
}

impl Foreign {
    pub(crate) fn is_named(&self, name: &str) -> bool {
        if self.name.ends_with('.') { name.starts_with(&self.name) } else { name == self.name }
    }

    pub(crate) fn callee(&self, name: &str) -> Callee {
        let name = name.to_owned();
        let (parameters, result) = self.signature.clone().unwrap_or((Vec::new(), Type::Dyn));
        let call: Specialized = Arc::new(move |frame, arguments| {
            if let Some((ty, given)) =
                parameters.iter().zip(arguments).find(|(ty, given)| !is_of(ty, given, frame))
            {
                return Err(Error::new(format!(
                    "{name} takes {ty}, not this {}",
                    given.type_name()
                )));
            }
            let text = json::to_string(Value::List(arguments), MAX_ARGUMENT_BYTES);
            let text = text.ok_or_else(|| {
                Error::new(format!("{name}: the arguments are larger than the limit of 16 MiB"))
            })?;
            frame.budget.charge(text.len() as u64 / 100)?;
            let answer = frame.scope.ask(&Question::Foreign { name: &name, arguments: &text })?;
            decode(&result, answer, frame)
                .map_err(|_| Error::new(format!("{name} gave something other than {result}")))
        });
        let name = if self.reads_secrets { READS_SECRETS } else { "@foreign" };
        Callee { name, natives: Vec::new(), specialized: Some(call), cost: Cost::Fixed(CALL_COST) }
    }
}

fn is_of(ty: &Type, value: &Value<'_>, frame: &Frame<'_>) -> bool {
    frame.budget.work(1).is_ok()
        && match (ty, value) {
            (Type::List(element), Value::List(items)) => {
                items.iter().all(|item| is_of(element, item, frame))
            }
            (Type::Map(keys, values), Value::Map(map)) => map
                .entries()
                .iter()
                .all(|(key, value)| is_of(keys, key, frame) && is_of(values, value, frame)),
            (Type::Duration, Value::Duration(_))
            | (Type::Timestamp, Value::Timestamp(_))
            | (Type::Dyn, _) => true,
            _ => ty.to_string() == value.type_name(),
        }
}

/// The value of type `ty` that a JSON value stands for.
fn decode<'a>(ty: &Type, value: Value<'a>, frame: &mut Frame<'a>) -> Outcome<'a> {
    match (ty, value) {
        (Type::Uint, Value::Int(number)) => {
            number.try_into().map(Value::Uint).map_err(|_| Error::NO_OVERLOAD)
        }
        (Type::Double, Value::Int(number)) => Ok(Value::Double(number as f64)),
        (Type::Bytes, Value::String(text)) => {
            frame.bytes(&STANDARD.decode(text).map_err(|_| Error::NO_OVERLOAD)?)
        }
        (Type::Duration, Value::String(_)) => time::to_duration(frame, &[value]),
        (Type::Timestamp, Value::String(_)) => time::to_timestamp(frame, &[value]),
        (Type::List(element), Value::List(items)) => {
            let items = items
                .iter()
                .map(|item| decode(element, *item, frame))
                .collect::<Result<Vec<_>, _>>()?;
            frame.list(&items)
        }
        (Type::Map(_, values), Value::Map(map)) => {
            let entries =
                map.entries().iter().map(|(key, value)| Ok((*key, decode(values, *value, frame)?)));
            let entries = entries.collect::<Result<Vec<_>, Error>>()?;
            frame.reserve_list(2 * entries.len())?;
            Ok(Value::Map(Map::new(frame.arena, &entries)))
        }
        _ if is_of(ty, &value, frame) => Ok(value),
        _ => Err(Error::NO_OVERLOAD),
    }
}

impl Type {
    /// Reads a type that can cross as JSON, such as `list(map(string, int))`.
    pub fn of_foreign(text: &str) -> Option<Type> {
        const MAX_BYTES: usize = 200;
        let text = Some(text.trim()).filter(|text| text.len() <= MAX_BYTES)?;
        let inside = |name| text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')');
        if let Some(element) = inside("list") {
            return Type::of_foreign(element).map(Type::list);
        }
        if let Some((key, value)) = inside("map").and_then(|both| both.split_once(',')) {
            return Type::of_foreign(value)
                .filter(|_| key.trim() == "string")
                .map(|value| Type::map(Type::String, value));
        }
        use Type::{Bool, Bytes, Double, Duration, Dyn, Int, String, Timestamp, Uint};
        [Bool, Int, Uint, Double, String, Bytes, Duration, Timestamp, Dyn]
            .into_iter()
            .find(|ty| ty.to_string() == text)
    }
}
