//! Parses a module with regorus's parser, as OPA would.

use std::num::{NonZeroU32, NonZeroUsize};

use anyhow::{Result, bail};
use celgate::internal::{RegoError, RegoErrorKind, RegoVersion};
use regorus::unstable::{Expr, Lexer, Parser, Ref, Rule, Span, TokenKind};
use regorus::{PolicyLengthConfig, Source};

use crate::error::{self, FILE};
use crate::value::check_number;

/// No limits on length, since a document's own size is limited.
pub(crate) const ANY_LENGTH: PolicyLengthConfig = PolicyLengthConfig {
    max_col: NonZeroU32::MAX,
    max_file_bytes: NonZeroUsize::new(1 << 30).unwrap(),
    max_lines: NonZeroUsize::MAX,
};

pub(crate) struct Module {
    pub(crate) package: Vec<String>,
    /// Each name, and the path that it stands for.
    pub(crate) imports: Vec<(String, Vec<String>)>,
    pub(crate) rules: Vec<Rule>,
}

pub(crate) fn module(index: usize, text: &str, version: RegoVersion) -> Result<Module, RegoError> {
    let parsed = with_semicolons(text).and_then(|text| parse(&source(text)?, version));
    parsed.map_err(|error| {
        let (line, message) = error::split(&error);
        RegoError { kind: RegoErrorKind::Invalid, place: Some((index, line.unwrap_or(1))), message }
    })
}

fn source(text: String) -> Result<Source> {
    let PolicyLengthConfig { max_file_bytes, max_lines, .. } = ANY_LENGTH;
    Source::from_contents_with_limits(FILE.to_owned(), text, max_file_bytes, max_lines)
}

/// Puts `;` before each `(` that starts a line after a reference, which regorus takes for a call.
fn with_semicolons(text: &str) -> Result<String> {
    const KEYWORDS: [&str; 7] = ["as", "contains", "every", "if", "in", "not", "some"];
    let source = source(text.to_owned())?;
    let mut lexer = Lexer::new(&source);
    lexer.set_max_col(ANY_LENGTH.max_col);
    let (mut fixed, mut copied) = (String::new(), 0);
    let (mut previous, mut reference_line) = (String::new(), None);
    loop {
        let token = lexer.next_token()?;
        let (kind, span) = (&token.0, &token.1);
        match kind {
            TokenKind::Eof => return Ok(fixed + &text[copied..]),
            TokenKind::Number => {
                check_number(span.text()).map_err(|it| span.error(&it.to_string()))?
            }
            TokenKind::Symbol
                if span.text() == "(" && reference_line.is_some_and(|line| line < span.line) =>
            {
                fixed.extend([&text[copied..span.start as usize], ";"]);
                copied = span.start as usize;
            }
            _ => {}
        }
        let ends_reference = match kind {
            TokenKind::Ident => previous == "." || !KEYWORDS.contains(&span.text()),
            TokenKind::Symbol => span.text() == "]",
            _ => false,
        };
        reference_line = ends_reference.then_some(span.line);
        span.text().clone_into(&mut previous);
    }
}

/// Unlike [`Parser::parse`], it takes several bodies after the head of a set rule.
fn parse(source: &Source, version: RegoVersion) -> Result<Module> {
    let mut parser = Parser::new(source)?;
    parser.set_max_col(ANY_LENGTH.max_col);
    if version == RegoVersion::V1 {
        parser.enable_rego_v1()?;
    }
    let package = path(&parser.parse_package()?.refr)?;
    let mut module = Module { package, imports: Vec::new(), rules: Vec::new() };
    while parser.token_text() == "import" {
        parser.next_token()?;
        module.imports.extend(import(&mut parser)?);
    }
    // A string has no token text either, and is then parsed as a rule to get the error.
    while !parser.token_text().is_empty() || parser.clone().parse_expr().is_ok() {
        module.rules.push(match parser.token_text() {
            "default" => parser.parse_default_rule()?,
            _ => {
                let head = parser.parse_rule_head()?;
                Rule::Spec {
                    span: head_span(&head).clone(),
                    head,
                    bodies: parser.parse_rule_bodies()?,
                }
            }
        });
    }
    Ok(module)
}

fn head_span(head: &regorus::unstable::RuleHead) -> &Span {
    use regorus::unstable::RuleHead::{Compr, Func, Set};
    let (Compr { span, .. } | Func { span, .. } | Set { span, .. }) = head;
    span
}

/// `None` for an import that only turns keywords on.
fn import(parser: &mut Parser<'_>) -> Result<Option<(String, Vec<String>)>> {
    let reference = Ref::new(parser.parse_expr()?);
    let path = path(&reference)?;
    match Vec::from_iter(path.iter().map(String::as_str))[..] {
        ["rego", "v1"] => parser.enable_rego_v1()?,
        ["future", "keywords"] => {
            for keyword in ["contains", "every", "if", "in"] {
                parser.set_future_keyword(keyword, &None)?;
            }
        }
        ["future", "keywords", keyword @ ("contains" | "every" | "if" | "in")] => {
            parser.set_future_keyword(keyword, &None)?;
        }
        ["data" | "input", ..] => {
            let mut name = path[path.len() - 1].clone();
            if parser.token_text() == "as" {
                parser.next_token()?;
                name = parser.token_text().to_owned();
                parser.next_token()?;
            }
            return Ok(Some((name, path)));
        }
        _ => bail!(reference.span().error(&format!("`{}` cannot be imported", path.join(".")))),
    }
    Ok(None)
}

pub(crate) fn path(reference: &Ref<Expr>) -> Result<Vec<String>> {
    let parts = Parser::get_path_ref_components(reference)?;
    Ok(parts.iter().map(|part| part.text().to_owned()).collect())
}
