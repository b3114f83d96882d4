//! Go templates, bounded in time and memory, since tenants write them and a shared process runs them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate_cel::did_you_mean;
use gotmpl::parse::{Expr, ListNode, Node, Parser, PipeNode};
use gotmpl::{Template, Value};
use serde_json::{Value as Json, json};

use super::patch_source::MAX_BYTES;
use super::{EntryError, TemplateError};
use crate::document::decode_base64;

const MAX_CHARACTERS: usize = 100_000;
/// Limits the template's length times the iterations of all its loops.
const MAX_WORK: usize = 4_000_000;
/// Limits the text that all function calls together produce or compare, as [`cost`] estimates it.
const MAX_TEXT_BYTES: usize = 256 << 20;
/// The widest padding that one `%` verb of `printf` can ask for.
const MAX_VERB_WIDTH: usize = 2 << 16;

const CHEAP_FUNCTIONS: [&str; 5] = ["and", "index", "len", "not", "or"];
const COMPARISONS: [&str; 6] = ["eq", "ge", "gt", "le", "lt", "ne"];
/// Go's built-in functions, and then four of Helm's.
const TEXT_FUNCTIONS: [&str; 11] = [
    "html", "js", "print", "printf", "println", "slice", "urlquery", "b64dec", "b64enc", "quote",
    "toJson",
];

/// Finds the errors that do not depend on the sources.
pub(super) fn check(text: &str) -> Result<(), TemplateError> {
    if text.chars().count() > MAX_CHARACTERS {
        return Err(TemplateError::TooLong);
    }
    let parsed = Parser::new(text, "{{", "}}").and_then(Parser::parse);
    match parsed.map_err(|error| TemplateError::Syntax(error.to_string()))? {
        (tree, definitions) if definitions.is_empty() => check_list(&tree),
        _ => Err(TemplateError::Nested),
    }
}

fn check_list(list: &ListNode) -> Result<(), TemplateError> {
    list.nodes.iter().try_for_each(|node| match node {
        Node::List(list) => check_list(list),
        Node::Action(action) => check_pipe(&action.pipe),
        Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
            check_pipe(&branch.pipe)?;
            [&branch.body].into_iter().chain(&branch.else_body).try_for_each(check_list)
        }
        Node::Template(_) | Node::Define(_) => Err(TemplateError::Nested),
        Node::Text(_) | Node::Break(_) | Node::Continue(_) => Ok(()),
    })
}

fn check_pipe(pipe: &PipeNode) -> Result<(), TemplateError> {
    pipe.commands.iter().flat_map(|command| &command.args).try_for_each(check_argument)
}

fn check_argument(argument: &Expr) -> Result<(), TemplateError> {
    let known = || CHEAP_FUNCTIONS.into_iter().chain(COMPARISONS).chain(TEXT_FUNCTIONS);
    match argument {
        Expr::Pipe(_, pipe) => check_pipe(pipe),
        Expr::Chain(_, start, _) => check_argument(start),
        Expr::Identifier(position, name) if !known().any(|it| it == name.as_str()) => {
            Err(TemplateError::UnknownFunction {
                line: position.line,
                name: name.to_string(),
                help: did_you_mean(name, known()),
            })
        }
        _ => Ok(()),
    }
}

/// Renders a template that has passed [`check`].
pub(super) fn render(text: &str, sources: &[&Json]) -> Result<String, EntryError> {
    let spent = Arc::new(AtomicUsize::new(0));
    let metered = |template: Template, name: &'static str| {
        let spent = Arc::clone(&spent);
        template.func(name, move |arguments| call(name, arguments, &spent))
    };
    let template = TEXT_FUNCTIONS.into_iter().chain(COMPARISONS).fold(Template::new(""), metered);
    let iterations = (MAX_WORK / text.len().max(400)).max(1);
    let template = template.max_range_iters(iterations as u64).parse(text);
    let sources = Value::List(sources.iter().copied().map(to_template).collect());
    let mut output = BoundedString(String::new());
    match template.and_then(|template| template.execute_fmt(&mut output, &sources)) {
        // Go prints this where a field is missing, which would end up in the target.
        Ok(()) if output.0.contains("<no value>") => Err(TemplateError::MissingField.into()),
        Ok(()) => Ok(output.0),
        Err(gotmpl::TemplateError::Write) => Err(EntryError::TooLarge),
        Err(gotmpl::TemplateError::RangeIterLimit) => {
            Err(TemplateError::TooManyIterations { limit: iterations }.into())
        }
        Err(gotmpl::TemplateError::Exec(cause)) => Err(TemplateError::Execution(cause).into()),
        Err(error) => Err(TemplateError::Execution(error.to_string()).into()),
    }
}

fn call(name: &str, arguments: &[Value], spent: &AtomicUsize) -> gotmpl::Result<Value> {
    let fail = |cause: &str| Err(gotmpl::TemplateError::Exec(cause.to_owned()));
    let cost = cost(name, arguments).min(MAX_TEXT_BYTES + 1);
    if spent.fetch_add(cost, Ordering::Relaxed) + cost > MAX_TEXT_BYTES {
        return fail("the template is past the limit of 256 MiB of text");
    } else if COMPARISONS.contains(&name) {
        return Ok(Value::Bool(call_builtin(name, arguments)? == "true"));
    } else if arguments.iter().any(|argument| matches!(argument, Value::Nil)) {
        return fail(&TemplateError::MissingField.to_string());
    }
    let text = match (name, arguments) {
        ("toJson", [value]) => to_json(value).to_string(),
        ("quote", [value]) => json!(value.to_string()).to_string(),
        ("b64enc", [Value::String(text)]) => BASE64_STANDARD.encode(text.as_bytes()),
        ("b64dec", [Value::String(text)]) => match decode_base64(text).map(String::from_utf8) {
            Some(Ok(text)) => text,
            _ => return fail("`b64dec` takes text in base64"),
        },
        ("toJson" | "quote", _) => return fail(&format!("`{name}` takes one value")),
        ("b64enc" | "b64dec", _) => return fail(&format!("`{name}` takes one string")),
        ("slice", [whole, ends @ ..]) if ends.iter().all(|end| end.as_int().is_some()) => {
            let end = |index: usize| ends.get(index).and_then(Value::as_int);
            return whole.slice(end(0), end(1));
        }
        _ => call_builtin(name, arguments)?,
    };
    Ok(Value::String(text.into()))
}

/// Calls one of gotmpl's built-in functions, through a template, since it does not export them.
fn call_builtin(name: &str, arguments: &[Value]) -> gotmpl::Result<String> {
    let each = (0..arguments.len()).map(|index| format!(" (index . {index})"));
    let call = format!("{{{{{name}{}}}}}", String::from_iter(each));
    gotmpl::execute(&call, &Value::List(arguments.into()))
}

/// An upper bound on the bytes that a call returns. Escaping turns one byte into at most six, and
/// each verb of a `printf` format can repeat any argument.
fn cost(name: &str, arguments: &[Value]) -> usize {
    let whole = arguments.iter().map(size).fold(256, usize::saturating_add).saturating_mul(6);
    match arguments.first().and_then(Value::as_str).filter(|_| name == "printf") {
        Some(format) => {
            let is_padded = format.contains(|it: char| it == '*' || it.is_ascii_digit());
            let padding = arguments.iter().map(count).max().unwrap_or(1) * MAX_VERB_WIDTH;
            let each = whole.saturating_add(if is_padded { padding } else { 0 });
            each.saturating_mul(format.matches('%').count().max(1))
        }
        None => whole,
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::List(items) => items.iter().map(size).sum::<usize>() + 2,
        Value::Map(fields) => fields.iter().map(|it| it.0.len() + size(it.1) + 4).sum(),
        _ => 64,
    }
}

/// The number of values within `value`, each of which a `printf` verb pads on its own.
fn count(value: &Value) -> usize {
    match value {
        Value::List(items) => items.iter().map(count).sum::<usize>() + 1,
        Value::Map(fields) => fields.values().map(|it| count(it) + 1).sum::<usize>() + 1,
        _ => 1,
    }
}

fn to_template(value: &Json) -> Value {
    match value {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(number) => {
            number.as_i64().map_or(Value::Float(number.as_f64().unwrap_or_default()), Value::Int)
        }
        Json::String(text) => Value::String(text.as_str().into()),
        Json::Array(items) => Value::List(items.iter().map(to_template).collect()),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(key, it)| (key.as_str().into(), to_template(it)));
            Value::Map(Arc::new(fields.collect()))
        }
    }
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(value) => json!(value),
        Value::Int(number) => json!(number),
        Value::Uint(number) => json!(number),
        Value::Float(number) => json!(number),
        Value::String(text) => json!(**text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(fields) => fields.iter().map(|(key, it)| (&**key, to_json(it))).collect(),
        _ => Json::Null,
    }
}

struct BoundedString(String);

impl fmt::Write for BoundedString {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0.len() + text.len() <= MAX_BYTES).then(|| self.0.push_str(text)).ok_or(fmt::Error)
    }
}
