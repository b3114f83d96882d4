//! The JMESPath functions, and the CEL for those that need none of Kyverno's coercions.

use celgate_cel::Path;

use super::RuleError;
use crate::codegen::{Expr, NULL, call, concat, literal, matches_glob, name};

pub(crate) struct Function {
    pub(crate) name: &'static str,
    /// The types that each argument may have, as an error names them.
    pub(crate) parameters: &'static [&'static str],
}

const ANY: &str = "";
const EXPRESSION: &str = "&";
const STRING: &str = "string";
const NUMBER: &str = "number";
const ARRAY: &str = "array";
const OBJECT: &str = "object";
const SCALAR: &str = "string or number";

const fn function(name: &'static str, parameters: &'static [&'static str]) -> Function {
    Function { name, parameters }
}

pub(super) static FUNCTIONS: &[Function] = &[
    // JMESPath's own.
    function("abs", &[NUMBER]),
    function("avg", &[ARRAY]),
    function("ceil", &[NUMBER]),
    function("contains", &["string or array", ANY]),
    function("ends_with", &[STRING, STRING]),
    function("floor", &[NUMBER]),
    function("join", &[STRING, ARRAY]),
    function("keys", &[OBJECT]),
    function("length", &["string, array or object"]),
    function("map", &[EXPRESSION, ARRAY]),
    function("max", &[ARRAY]),
    function("max_by", &[ARRAY, EXPRESSION]),
    function("merge", &[OBJECT]),
    function("min", &[ARRAY]),
    function("min_by", &[ARRAY, EXPRESSION]),
    function("not_null", &[ANY]),
    function("reverse", &[ARRAY]),
    function("sort", &[ARRAY]),
    function("sort_by", &[ARRAY, EXPRESSION]),
    function("starts_with", &[STRING, STRING]),
    function("to_array", &[ANY]),
    function("to_number", &[ANY]),
    function("to_string", &[ANY]),
    function("type", &[ANY]),
    function("values", &[OBJECT]),
    // Kyverno's.
    function("add", &[SCALAR, SCALAR]),
    function("base64_decode", &[STRING]),
    function("base64_encode", &[STRING]),
    function("compare", &[STRING, STRING]),
    function("divide", &[SCALAR, SCALAR]),
    function("equal_fold", &[STRING, STRING]),
    function("image_normalize", &[STRING]),
    function("items", &["array or object", STRING, STRING]),
    function("label_match", &[OBJECT, OBJECT]),
    function("lookup", &["array or object", SCALAR]),
    function("md5", &[STRING]),
    function("modulo", &[SCALAR, SCALAR]),
    function("multiply", &[SCALAR, SCALAR]),
    function("object_from_lists", &[ARRAY, ARRAY]),
    function("parse_json", &[STRING]),
    function("parse_yaml", &[STRING]),
    function("pattern_match", &[STRING, SCALAR]),
    function("random", &[STRING]),
    function("regex_match", &[STRING, SCALAR]),
    function("regex_replace_all", &[STRING, SCALAR, SCALAR]),
    function("regex_replace_all_literal", &[STRING, SCALAR, SCALAR]),
    function("replace", &[STRING, STRING, STRING, NUMBER]),
    function("replace_all", &[STRING, STRING, STRING]),
    function("round", &[NUMBER, NUMBER]),
    function("semver_compare", &[STRING, STRING]),
    function("sha1", &[STRING]),
    function("sha256", &[STRING]),
    function("split", &[STRING, STRING]),
    function("subtract", &[SCALAR, SCALAR]),
    function("sum", &[ARRAY]),
    function("time_add", &[STRING, STRING]),
    function("time_after", &[STRING, STRING]),
    function("time_before", &[STRING, STRING]),
    function("time_between", &[STRING, STRING, STRING]),
    function("time_diff", &[STRING, STRING]),
    function("time_now", &[]),
    function("time_now_utc", &[]),
    function("time_since", &[STRING, STRING, STRING]),
    function("time_to_cron", &[STRING]),
    function("time_truncate", &[STRING, STRING]),
    function("time_utc", &[STRING]),
    function("to_boolean", &[STRING]),
    function("to_lower", &[STRING]),
    function("to_upper", &[STRING]),
    function("trim", &[STRING, STRING]),
    function("trim_prefix", &[STRING, STRING]),
    function("truncate", &[STRING, NUMBER]),
    function("x509_decode", &[STRING]),
];

impl Function {
    pub(super) fn takes(&self, count: usize) -> bool {
        count == self.parameters.len() || count > 1 && matches!(self.name, "merge" | "not_null")
    }

    pub(crate) fn takes_expression(&self, index: usize) -> bool {
        self.types_at(index) == EXPRESSION
    }

    /// Empty if the argument may have any type.
    pub(crate) fn types_at(&self, index: usize) -> &'static str {
        self.parameters.get(index).or(self.parameters.last()).copied().unwrap_or(ANY)
    }

    /// Whether a number at `index` stands for its text.
    pub(crate) fn takes_text(&self, index: usize) -> bool {
        self.types_at(index) == SCALAR
            && (self.name.starts_with("regex_") || self.name == "pattern_match")
    }
}

/// The CEL for a call, if it is the same in a translation and in a conversion. The arguments have
/// the right types. `time_since` and `time_diff` give a duration rather than its text.
pub(crate) fn in_plain_cel(
    function: &str,
    arguments: &[Expr],
    path: &Path,
) -> Result<Option<Expr>, RuleError> {
    let at = |index: usize| arguments[index].clone();
    let string = |value| call("string", [value]);
    let time = |index| match at(index) {
        Expr::Call("string", mut time) if is_time(&time[0]) => time.swap_remove(0),
        text => call("timestamp", [text]),
    };
    let constant = |index: usize, what: &str| {
        let problem = format!("passes `{function}` a variable as its {what}, which is unsupported");
        arguments[index].as_str().ok_or_else(|| RuleError::unsupported(path, problem))
    };
    let now = || call("time.now", []);
    Ok(Some(match function {
        "abs" => call("math.abs", [at(0)]),
        "ceil" => call("int", [call("math.ceil", [call("double", [at(0)])])]),
        "floor" => call("int", [call("math.floor", [call("double", [at(0)])])]),
        "round" => call("math.round", [call("double", [at(0)]), int(at(1))]),
        "starts_with" => at(0).method("startsWith", [at(1)]),
        "ends_with" => at(0).method("endsWith", [at(1)]),
        "join" => at(1).method("join", [at(0)]),
        "length" => at(0).method("size", []),
        "reverse" => at(0).method("reverse", []),
        "sort" => at(0).method("sort", []),
        "split" => at(0).method("split", [at(1)]),
        "replace_all" => at(0).method("replace", [at(1), at(2)]),
        "replace" => at(0).method("replace", [at(1), at(2), int(at(3))]),
        "truncate" => at(0).method(
            "substring",
            [literal(0), call("math.least", [int(at(1)), at(0).method("size", [])])],
        ),
        "trim" => {
            let set = format!("[{}]", regex_literal(constant(1, "set of characters")?));
            call("regex.replace", [at(0), literal(format!("^{set}+|{set}+$")), literal("")])
        }
        "trim_prefix" => at(0)
            .method("startsWith", [at(1)])
            .then(at(0).method("substring", [at(1).method("size", [])]), at(0)),
        "compare" => at(0)
            .binary("<", at(1))
            .then(literal(-1), at(0).equals(at(1)).then(literal(0), literal(1))),
        "to_boolean" => literal(serde_json::json!({"true": true, "false": false}))
            .select(at(0).method("lowerAscii", []), false),
        "base64_decode" => string(call("base64.decode", [at(0)])),
        "base64_encode" => call("base64.encode", [call("bytes", [at(0)])]),
        "md5" => call("md5", [at(0)]),
        "sha1" => call("sha1", [at(0)]),
        "sha256" => call("sha256", [at(0)]),
        "random" => call("random", [at(0)]),
        "parse_json" => call("json.unmarshal", [at(0)]),
        "parse_yaml" => call("yaml.parse", [at(0)]),
        // Through JSON, the certificate's times become strings.
        "x509_decode" => {
            call("json.unmarshal", [call("json.marshal", [call("x509.decode", [at(0)])])])
        }
        "regex_match" => at(1).method("matches", [at(0)]),
        "pattern_match" => match at(0).as_str() {
            Some(pattern) => matches_glob(at(1), pattern),
            None => at(1).method("matchesGlob", [at(0)]),
        },
        "regex_replace_all" | "regex_replace_all_literal" => {
            let replacement = match at(2).as_str() {
                Some(text) if function == "regex_replace_all" => {
                    literal(group_references(text, path)?)
                }
                Some(text) => literal(text.replace('\\', "\\\\")),
                None => concat(
                    at(2)
                        .into_summands()
                        .into_iter()
                        .map(|part| match part.as_str() {
                            Some(text) if function == "regex_replace_all" => {
                                group_references(text, path).map(literal)
                            }
                            _ => Ok(part.method("replace", [literal("\\"), literal("\\\\")])),
                        })
                        .collect::<Result<Vec<_>, _>>()?,
                ),
            };
            call("regex.replace", [at(1), at(0), replacement])
        }
        "label_match" => {
            at(1).method("matchesSelector", [Expr::Map(vec![(literal("matchLabels"), at(0))])])
        }
        "semver_compare" => version_in_range(&at(0), constant(1, "range")?, path)?,
        "time_now" | "time_now_utc" => {
            string(call("time.truncate", [now(), call("duration", [literal("1s")])]))
        }
        "time_utc" => string(call("timestamp", [call("int", [time(0)])])),
        "time_add" => string(time(0).binary("+", call("duration", [at(1)]))),
        "time_truncate" => string(call("time.truncate", [time(0), call("duration", [at(1)])])),
        "time_to_cron" => call("time.toCron", [time(0)]),
        "time_before" => time(0).binary("<", time(1)),
        "time_after" => time(0).binary(">", time(1)),
        "time_between" => time(0).binary(">", time(1)).and(time(0).binary("<", time(2))),
        "time_diff" => time(1).binary("-", time(0)),
        "time_since" if !matches!(constant(0, "layout")?, "" | "2006-01-02T15:04:05Z07:00") => {
            let problem = "passes `time_since` a layout other than RFC 3339, which is unsupported";
            return Err(RuleError::unsupported(path, problem));
        }
        "time_since" => at(2).equals(literal("")).then(now(), time(2)).binary("-", time(1)),
        "items" => {
            let entry = [(at(1), name("key")), (at(2), name("value"))]
                .map(|(key, it)| (key, call("dyn", [it])));
            let entries = at(0)
                .method("transformList", [name("key"), name("value"), Expr::Map(entry.into())]);
            entries.each("sortBy", "item", name("item").select(at(1), false))
        }
        "object_from_lists" => {
            let value = at(1).select(name("position"), true).or_value(NULL);
            at(0).method(
                "transformMapEntry",
                [name("position"), name("key"), Expr::Map(vec![(name("key"), value)])],
            )
        }
        _ => return Ok(None),
    }))
}

fn is_time(expr: &Expr) -> bool {
    match expr {
        Expr::Call(function, _) => matches!(*function, "time.truncate" | "timestamp"),
        Expr::Binary(left, "+", _) => is_time(left),
        _ => false,
    }
}

fn int(number: Expr) -> Expr {
    if number.as_literal().is_some_and(|it| it.is_i64()) { number } else { call("int", [number]) }
}

fn regex_literal(text: &str) -> String {
    text.chars()
        .flat_map(|it| it.is_ascii_punctuation().then_some('\\').into_iter().chain([it]))
        .collect()
}

/// Rewrites Go's `$1` and `${1}` as the `\1` of `regex.replace`.
fn group_references(replacement: &str, path: &Path) -> Result<String, RuleError> {
    let escaped = replacement.replace('\\', "\\\\");
    let (mut result, mut rest) = (String::new(), escaped.as_str());
    while let Some((before, after)) = rest.split_once('$') {
        result.push_str(before);
        let is_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
        let (group, remainder) = (after
            .strip_prefix('{')
            .and_then(|inside| inside.split_once('}')))
        .unwrap_or_else(|| after.split_at(after.find(|it| !is_name(it)).unwrap_or(after.len())));
        rest = remainder;
        match group.as_bytes() {
            [] => {
                result.push('$');
                rest = rest.strip_prefix('$').unwrap_or(rest);
            }
            [b'0'..=b'9'] => result.extend(["\\", group]),
            _ => {
                let problem = format!(
                    "refers to the group `{group}`, but only `${{0}}` to `${{9}}` are supported"
                );
                return Err(RuleError::unsupported(path, problem));
            }
        }
    }
    Ok(result + rest)
}

/// For a range such as `>=1.2.0 <2.0.0 || 3.1.x`.
fn version_in_range(version: &Expr, range: &str, path: &Path) -> Result<Expr, RuleError> {
    let compared = |symbol, bound: &str| {
        let [version, bound] = [version.clone(), literal(bound)].map(|it| call("semver", [it]));
        version.method("compareTo", [bound]).binary(symbol, literal(0))
    };
    let term = |(operator, bound): (&str, &str)| {
        let symbol = [
            ("", "=="),
            ("=", "=="),
            ("==", "=="),
            ("!", "!="),
            ("!=", "!="),
            ("<", "<"),
            ("<=", "<="),
            (">", ">"),
            (">=", ">="),
        ];
        let (_, symbol) = symbol.into_iter().find(|(written, _)| *written == operator)?;
        let Some((fixed, _)) = bound.split_once(".x") else { return Some(compared(symbol, bound)) };
        let mut numbers = fixed
            .split('.')
            .map(|it| it.parse::<u32>().ok().map(u64::from))
            .collect::<Option<Vec<_>>>()?;
        let text = |numbers: &[u64]| format!("{}.{}.0", numbers[0], numbers.get(1).unwrap_or(&0));
        let first = text(&numbers);
        *numbers.last_mut()? += 1;
        let (from, below) = (compared(">=", &first), compared("<", &text(&numbers)));
        Some(match symbol {
            "==" => from.and(below),
            "!=" => !from.and(below),
            ">=" => from,
            "<" => !from,
            "<=" => below,
            _ => !below,
        })
    };
    let alternative = |text: &str| {
        let mut rest = text.trim();
        let mut terms = Vec::new();
        while !rest.is_empty() {
            let (operator, bound) = rest.split_at(rest.find(|it: char| it.is_ascii_digit())?);
            let (bound, after) = bound.split_once(' ').unwrap_or((bound, ""));
            terms.push(term((operator.trim(), bound))?);
            rest = after;
        }
        (!terms.is_empty()).then(|| Expr::all(terms))
    };
    let alternatives = range.split("||").map(alternative).collect::<Option<Vec<_>>>();
    alternatives.map(Expr::any).ok_or_else(|| {
        RuleError::invalid(path, format!("has `{range}`, which is no range of versions"))
    })
}
