//! Parses JMESPath that may have variables inside it.
//!
//! Kyverno pastes an inner variable's value into the text and parses the result, so an object could
//! supply JMESPath. Here a placeholder is parsed in its place, and the value stays an operand: part
//! of a string, a key or an index.

use celgate_cel::{Path, did_you_mean};
use jmespath::ast::{Ast, Comparator};
use serde_json::Value as Json;

use super::functions::FUNCTIONS;
use super::{Query, RuleError};

/// A placeholder is the variable's number between two of these, which is valid in a name too.
const MARK: &str = "__celgate__";
/// The placeholder for an index is this plus the variable's number.
const INDEX_MARK: i32 = 1_999_999_000;
/// The parser recurses, at most once for each operator or bracket.
const MAX_OPERATORS: usize = 150;

struct Parser<'a> {
    source: &'a str,
    variables: &'a [Query],
    path: &'a Path,
}

/// `parts` are the text and the variables within it.
pub(super) fn parse(parts: Vec<Query>, path: &Path) -> Result<Query, RuleError> {
    let written = String::from_iter(parts.iter().map(Query::written));
    if written.contains(MARK) || count_operators(&written) > MAX_OPERATORS {
        let problem = format!("has JMESPath with more than {MAX_OPERATORS} operators and brackets");
        return Err(RuleError::unsupported(path, problem));
    }
    let (mut source, mut variables) = (String::new(), Vec::new());
    for part in parts {
        match part.as_str() {
            Some(text) => source.push_str(text),
            None => {
                source += &format!("{MARK}{}{MARK}", variables.len());
                variables.push(part);
            }
        }
    }
    for (number, index) in (0..variables.len()).zip(INDEX_MARK..) {
        let placeholder = format!("{MARK}{number}{MARK}");
        source = source
            .replace(&format!("[{placeholder}]"), &format!("[{index}]"))
            .replace(&format!("`{placeholder}`"), &format!("{MARK}({placeholder})"));
    }
    for (object, key) in [("object", Query::POD), ("oldObject", Query::OLD_POD)] {
        for part in ["spec", "metadata"] {
            source = source
                .replace(&format!("request.{object}.{part}"), &format!("request.{key}.{part}"));
        }
    }
    let ast = jmespath::parse(&source).map_err(|error| {
        let reason = error.reason.to_string();
        let reason =
            reason.trim_start_matches("Parse error: ").split(" -- ").next().unwrap_or_default();
        let problem = format!("has `{}`, which is not valid JMESPath: {reason}", written.trim());
        RuleError { is_unsupported: !variables.is_empty(), ..RuleError::invalid(path, problem) }
    })?;
    Parser { source: &source, variables: &variables, path }.query(&ast)
}

/// Leaves out those in quotes, where a regular expression may have many.
fn count_operators(source: &str) -> usize {
    let (mut count, mut quote, mut is_escaped) = (0, None, false);
    for character in source.chars() {
        match quote {
            Some(_) if is_escaped => {}
            Some(open) => quote = (character != open).then_some(open),
            None if "'\"`".contains(character) => quote = Some(character),
            None => count += usize::from("([{.|&!=<>*".contains(character)),
        }
        is_escaped = !is_escaped && character == '\\';
    }
    count
}

impl Parser<'_> {
    fn boxed(&self, ast: &Ast) -> Result<Box<Query>, RuleError> {
        self.query(ast).map(Box::new)
    }

    fn query(&self, ast: &Ast) -> Result<Query, RuleError> {
        Ok(match ast {
            Ast::Identity { .. } => Query::Current,
            Ast::Field { name, .. } => Query::Field(Box::new(self.text(name))),
            Ast::Index { idx, .. } => {
                let variable = usize::try_from(idx.saturating_sub(INDEX_MARK)).ok();
                let variable = variable.and_then(|number| self.variables.get(number));
                Query::Index(Box::new(variable.cloned().unwrap_or(Query::Literal((*idx).into()))))
            }
            Ast::Literal { value, .. } => {
                self.literal(serde_json::to_value(&**value).unwrap_or_default())
            }
            // The parser gives both the same node, but they differ for a missing key.
            Ast::Subexpr { offset, lhs, rhs }
                if self.source.as_bytes().get(*offset) == Some(&b'|') =>
            {
                Query::Pipe(self.boxed(lhs)?, self.boxed(rhs)?)
            }
            Ast::Subexpr { lhs, rhs, .. } => Query::Chain(self.boxed(lhs)?, self.boxed(rhs)?),
            Ast::Projection { lhs, rhs, .. } => {
                let (filter, each) = match &**rhs {
                    Ast::Condition { predicate, then, .. } => (Some(self.boxed(predicate)?), then),
                    _ => (None, rhs),
                };
                Query::Projection { list: self.boxed(lhs)?, filter, each: self.boxed(each)? }
            }
            Ast::Flatten { node, .. } => Query::Flatten(self.boxed(node)?),
            Ast::ObjectValues { node, .. } => Query::Values(self.boxed(node)?),
            Ast::Slice { step: 0, .. } => {
                return Err(RuleError::invalid(self.path, "has a slice with the step 0"));
            }
            Ast::Slice { start, stop, step, .. } => {
                Query::Slice { start: *start, stop: *stop, step: *step }
            }
            Ast::MultiList { elements, .. } => {
                Query::List(elements.iter().map(|it| self.query(it)).collect::<Result<_, _>>()?)
            }
            Ast::MultiHash { elements, .. } => Query::Map(
                (elements.iter().map(|it| Ok((self.text(&it.key), self.query(&it.value)?))))
                    .collect::<Result<_, _>>()?,
            ),
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                Query::Compare(self.boxed(lhs)?, symbol(comparator), self.boxed(rhs)?)
            }
            Ast::And { lhs, rhs, .. } => Query::And(self.boxed(lhs)?, self.boxed(rhs)?),
            Ast::Or { lhs, rhs, .. } => Query::Or(self.boxed(lhs)?, self.boxed(rhs)?),
            Ast::Not { node, .. } => Query::Not(self.boxed(node)?),
            Ast::Function { name, args, .. } => self.call(name, args)?,
            Ast::Expref { .. } | Ast::Condition { .. } => {
                return Err(RuleError::invalid(
                    self.path,
                    "has an `&` where no function takes an expression",
                ));
            }
        })
    }

    fn call(&self, name: &str, arguments: &[Ast]) -> Result<Query, RuleError> {
        if let (MARK, [Ast::Field { name, .. }]) = (name, arguments)
            && let Query::Text(mut parts) = self.text(name)
        {
            return Ok(Query::ParsedJson(Box::new(parts.swap_remove(0))));
        }
        let Some(function) = FUNCTIONS.iter().find(|function| function.name == name) else {
            let help = did_you_mean(name, FUNCTIONS.iter().map(|function| function.name));
            let help = help.map_or(String::new(), |help| format!("; {help}"));
            let problem =
                format!("calls the JMESPath function `{name}`, which is unsupported{help}");
            return Err(RuleError::unsupported(self.path, problem));
        };
        if !function.takes(arguments.len()) {
            let problem = format!(
                "calls `{name}` with {} arguments, but it takes {}",
                arguments.len(),
                function.parameters.len()
            );
            return Err(RuleError::invalid(self.path, problem));
        }
        let arguments = arguments.iter().enumerate().map(|(index, argument)| {
            match (argument, function.takes_expression(index)) {
                (Ast::Expref { ast, .. }, true) => self.query(ast),
                (_, true) => Err(RuleError::invalid(
                    self.path,
                    format!("must pass `{name}` an expression, as in `&name`"),
                )),
                (_, false) => self.query(argument),
            }
        });
        Ok(Query::Call(function, arguments.collect::<Result<_, _>>()?))
    }

    fn literal(&self, value: Json) -> Query {
        match value {
            _ if !value.to_string().contains(MARK) => Query::Literal(value),
            Json::String(text) => self.text(&text),
            Json::Array(items) => {
                Query::List(items.into_iter().map(|item| self.literal(item)).collect())
            }
            Json::Object(entries) => Query::Map(
                entries
                    .into_iter()
                    .map(|(key, value)| (self.text(&key), self.literal(value)))
                    .collect(),
            ),
            scalar => Query::Literal(scalar),
        }
    }

    /// A string or a name, with the variables back in place of their placeholders.
    fn text(&self, text: &str) -> Query {
        // The same words within a string are only text.
        let text = text
            .replace(&format!(".{}.", Query::POD), ".object.")
            .replace(&format!(".{}.", Query::OLD_POD), ".oldObject.");
        let parts = text.split(MARK).enumerate().filter(|(_, part)| !part.is_empty());
        let parts = parts.map(|(index, part)| {
            let number = part.parse::<usize>().ok().filter(|_| index % 2 == 1);
            number
                .and_then(|number| self.variables.get(number).cloned())
                .unwrap_or(Query::Literal(part.into()))
        });
        Query::joined(parts.collect())
    }
}

fn symbol(comparator: &Comparator) -> &'static str {
    match comparator {
        Comparator::Equal => "==",
        Comparator::NotEqual => "!=",
        Comparator::LessThan => "<",
        Comparator::LessThanEqual => "<=",
        Comparator::GreaterThan => ">",
        Comparator::GreaterThanEqual => ">=",
    }
}
