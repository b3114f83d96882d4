//! `'%s has %d'.format([…])`, and its check at compile time.

mod write;

use self::write::Writer;
use super::{ArgumentError, Arguments, Cost, Library, Prepared, split_digits};
use crate::run::{Frame, Outcome};
use crate::{Error, Type, Value};

pub(super) fn declare(library: &mut Library) {
    let parameters = [Type::String, Type::list(Type::Dyn)];
    library.method("format", parameters, Type::String, format).cost(Cost::SCAN).prepare(check);
}

enum Piece<'t> {
    Text(&'t str),
    Clause { verb: char, precision: usize },
}

/// Takes the next piece from a template that is not empty.
fn take_piece<'t>(rest: &mut &'t str) -> Result<Piece<'t>, String> {
    let Some(clause) = rest.strip_prefix('%') else {
        let (text, after) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
        *rest = after;
        return Ok(Piece::Text(text));
    };
    if let Some(after) = clause.strip_prefix('%') {
        *rest = after;
        return Ok(Piece::Text("%"));
    }
    let (precision, after) = clause.strip_prefix('.').map_or(("6", clause), split_digits);
    let cause = match (precision.parse::<i64>(), after.chars().next()) {
        (_, None) => "unexpected end of string".to_owned(),
        (Err(_), _) => "error while parsing precision".to_owned(),
        (Ok(precision), Some(verb @ ('s' | 'd' | 'f' | 'e' | 'b' | 'x' | 'X' | 'o'))) => {
            *rest = &after[1..];
            return Ok(Piece::Clause { verb, precision: precision as usize });
        }
        (_, Some(verb)) => format!("unrecognized formatting clause \"{}\"", verb.escape_debug()),
    };
    Err(format!("could not parse formatting clause: {cause}"))
}

fn wrong_type_message(verb: char, type_name: &str) -> String {
    let rule = match verb {
        'd' => "decimal clause can only be used on integers",
        'f' => "fixed-point clause can only be used on doubles",
        'e' => "scientific clause can only be used on doubles",
        'b' => "only integers and bools can be formatted as binary",
        'x' | 'X' => "only integers, byte buffers, and strings can be formatted as hex",
        'o' => "octal clause can only be used on integers",
        _ => {
            "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, \
             types, durations, and timestamps"
        }
    };
    format!("error during formatting: {rule}, was given {type_name}")
}

fn takes(verb: char, ty: &Type) -> bool {
    matches!(
        (verb, ty),
        (_, Type::Dyn)
            | ('d' | 'b' | 'x' | 'X' | 'o', Type::Int | Type::Uint)
            | ('f' | 'e', Type::Double | Type::String)
            | ('b', Type::Bool)
            | ('x' | 'X', Type::String | Type::Bytes)
    ) || (verb == 's' && !matches!(ty, Type::Optional(_) | Type::Opaque(_) | Type::Object(..)))
}

/// Kubernetes checks a call only if both the template and the list are literals.
fn check(arguments: &Arguments<'_>) -> Prepared {
    let ([Some(Value::String(template)), _], [written, list]) =
        (arguments.constants, arguments.written)
    else {
        return Ok(None);
    };
    let Some(members) = list.members.as_ref().filter(|_| written.is_literal) else {
        return Ok(None);
    };
    let mut rest = *template;
    let mut used = 0;
    while !rest.is_empty() {
        if let Piece::Clause { verb, .. } =
            take_piece(&mut rest).map_err(|cause| ArgumentError::new(0, cause))?
        {
            let types = members
                .get(used)
                .ok_or_else(|| ArgumentError::new(1, format!("index {used} out of range")))?;
            if let Some(ty) = types.iter().find(|ty| !takes(verb, ty)) {
                return Err(ArgumentError::new(1, wrong_type_message(verb, &ty.to_string())));
            }
            used += 1;
        }
    }
    match members.len() {
        given if given > used => Err(ArgumentError::new(
            1,
            format!("too many arguments supplied to string.format (expected {used}, got {given})"),
        )),
        _ => Ok(None),
    }
}

fn format<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(mut rest), Value::List(values)] = *arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let mut writer = Writer::new(frame);
    let mut used = 0;
    while !rest.is_empty() {
        match take_piece(&mut rest).map_err(Error::new)? {
            Piece::Text(text) => writer.push(text)?,
            Piece::Clause { verb, precision } => {
                let value = values
                    .get(used)
                    .ok_or_else(|| Error::new(format!("index {used} out of range")))?;
                writer.clause(verb, precision, *value)?;
                used += 1;
            }
        }
    }
    let text = writer.text;
    frame.string(&text)
}
