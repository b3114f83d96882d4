//! Go templates, bounded in time and memory, since tenants write them and a shared process runs them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate_cel::did_you_mean;
use gotmpl::parse::{Expr, ListNode, Node, Parser, PipeNode};
use gotmpl::{Template, TemplateError, Value};
use serde_json::{Value as Json, json};

use super::recipe::{MAX_BYTES, TOO_LARGE};
use crate::document::decode_base64;

const MAX_CHARACTERS: usize = 100_000;
/// The template's length times the turns of all its loops.
const MAX_WORK: usize = 4_000_000;
/// What all calls may make or compare together, by a generous estimate.
const MAX_TEXT_BYTES: usize = 256 << 20;
/// The most that one `%` can pad to.
const WIDEST_VERB: usize = 2 << 16;

const CHEAP_FUNCTIONS: [&str; 5] = ["and", "index", "len", "not", "or"];
const COMPARISONS: [&str; 6] = ["eq", "ge", "gt", "le", "lt", "ne"];
/// Go's own, and then four of Helm's.
const TEXT_FUNCTIONS: [&str; 11] = [
    "html", "js", "print", "printf", "println", "slice", "urlquery", "b64dec", "b64enc", "quote",
    "toJson",
];

const NO_VALUE: &str = "the template reads a field that its sources lack";

/// Finds what is wrong whatever the sources are.
pub(super) fn check(text: &str) -> Result<(), String> {
    if text.chars().count() > MAX_CHARACTERS {
        return Err("the template is longer than the limit of 100,000 characters".to_owned());
    }
    let parsed = Parser::new(text, "{{", "}}").and_then(Parser::parse);
    match parsed.map_err(|error| error.to_string())? {
        (tree, definitions) if definitions.is_empty() => check_list(&tree),
        _ => Err(NESTED.to_owned()),
    }
}

/// Templates that call each other can take exponential time.
const NESTED: &str = "`define`, `block` and `template` are not supported";

fn check_list(list: &ListNode) -> Result<(), String> {
    list.nodes.iter().try_for_each(|node| match node {
        Node::List(list) => check_list(list),
        Node::Action(action) => check_pipe(&action.pipe),
        Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
            check_pipe(&branch.pipe)?;
            [&branch.body].into_iter().chain(&branch.else_body).try_for_each(check_list)
        }
        Node::Template(_) | Node::Define(_) => Err(NESTED.to_owned()),
        Node::Text(_) | Node::Break(_) | Node::Continue(_) => Ok(()),
    })
}

fn check_pipe(pipe: &PipeNode) -> Result<(), String> {
    pipe.commands.iter().flat_map(|command| &command.args).try_for_each(check_argument)
}

fn check_argument(argument: &Expr) -> Result<(), String> {
    let known = || CHEAP_FUNCTIONS.into_iter().chain(COMPARISONS).chain(TEXT_FUNCTIONS);
    match argument {
        Expr::Pipe(_, pipe) => check_pipe(pipe),
        Expr::Chain(_, start, _) => check_argument(start),
        Expr::Identifier(position, name) if !known().any(|it| it == name.as_str()) => {
            let help = did_you_mean(name, known()).map_or(String::new(), |it| format!("; {it}"));
            Err(format!("line {}: there is no function `{name}`{help}", position.line))
        }
        _ => Ok(()),
    }
}

/// `text` has passed [`check`].
pub(super) fn render(text: &str, sources: &[&Json]) -> Result<String, String> {
    let spent = Arc::new(AtomicUsize::new(0));
    let metered = |template: Template, name: &'static str| {
        let spent = Arc::clone(&spent);
        template.func(name, move |arguments| call(name, arguments, &spent))
    };
    let template = TEXT_FUNCTIONS.into_iter().chain(COMPARISONS).fold(Template::new(""), metered);
    let turns = (MAX_WORK / text.len().max(400)).max(1);
    let template = template.max_range_iters(turns as u64).parse(text);
    let sources = Value::List(sources.iter().copied().map(to_template).collect());
    let mut output = Bounded(String::new());
    match template.and_then(|template| template.execute_fmt(&mut output, &sources)) {
        // Go prints this where a field is missing, which would end up in the target.
        Ok(()) if output.0.contains("<no value>") => Err(NO_VALUE.to_owned()),
        Ok(()) => Ok(output.0),
        Err(TemplateError::Write) => Err(TOO_LARGE.to_owned()),
        Err(TemplateError::RangeIterLimit) => Err(format!(
            "the template is past the limit, for its length, of {turns} turns of `range`"
        )),
        Err(TemplateError::Exec(cause)) => Err(cause),
        Err(error) => Err(error.to_string()),
    }
}

fn call(name: &str, arguments: &[Value], spent: &AtomicUsize) -> gotmpl::Result<Value> {
    let fail = |cause: &str| Err(TemplateError::Exec(cause.to_owned()));
    let cost = cost(name, arguments).min(MAX_TEXT_BYTES + 1);
    if spent.fetch_add(cost, Ordering::Relaxed) + cost > MAX_TEXT_BYTES {
        return fail("the template is past the limit of 256 MiB of text");
    } else if COMPARISONS.contains(&name) {
        return Ok(Value::Bool(call_own(name, arguments)? == "true"));
    } else if arguments.iter().any(|argument| matches!(argument, Value::Nil)) {
        return fail(NO_VALUE);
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
        _ => call_own(name, arguments)?,
    };
    Ok(Value::String(text.into()))
}

/// Calls the crate's own function, which only a template can reach.
fn call_own(name: &str, arguments: &[Value]) -> gotmpl::Result<String> {
    let each = (0..arguments.len()).map(|index| format!(" (index . {index})"));
    let call = format!("{{{{{name}{}}}}}", String::from_iter(each));
    gotmpl::execute(&call, &Value::List(arguments.into()))
}

/// No less than the bytes that a call gives. An escape has at most six for one, and each verb of
/// a format can repeat any argument.
fn cost(name: &str, arguments: &[Value]) -> usize {
    let whole = arguments.iter().map(size).fold(256, usize::saturating_add).saturating_mul(6);
    match arguments.first().and_then(Value::as_str).filter(|_| name == "printf") {
        Some(format) => {
            let is_padded = format.contains(|it: char| it == '*' || it.is_ascii_digit());
            let padding = arguments.iter().map(count).max().unwrap_or(1) * WIDEST_VERB;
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

/// A verb pads each scalar within a list or a map.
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

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0.len() + text.len() <= MAX_BYTES).then(|| self.0.push_str(text)).ok_or(fmt::Error)
    }
}
