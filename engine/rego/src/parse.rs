//! Parses a module with regorus's parser, as OPA would.

use std::num::{NonZeroU32, NonZeroUsize};

use anyhow::{Result, bail};
use celgate::internal::{RegoError, RegoErrorKind, RegoVersion};
use regorus::unstable::{Expr, Lexer, Parser, Ref, Rule, Span, Token, TokenKind};
use regorus::{PolicyLengthConfig, Source};

use crate::error::{self, FILE};
use crate::value::check_number;

/// No limits on length, since a document's own size is limited.
pub(crate) const ANY_LENGTH: PolicyLengthConfig = PolicyLengthConfig {
    max_col: NonZeroU32::MAX,
    max_file_bytes: NonZeroUsize::new(1 << 30).unwrap(),
    max_lines: NonZeroUsize::MAX,
};

const FUTURE_KEYWORDS: [&str; 4] = ["contains", "every", "if", "in"];

pub(crate) struct Module {
    pub(crate) package: Vec<String>,
    /// Each name, and the path that it stands for.
    pub(crate) imports: Vec<(String, Vec<String>)>,
    pub(crate) rules: Vec<Rule>,
}

pub(crate) fn module(index: usize, text: &str, version: RegoVersion) -> Result<Module, RegoError> {
    let parsed = source(text.to_owned()).and_then(|it| tokens(&it)).and_then(|tokens| {
        check_numbers(&tokens)?;
        parse(&source(with_semicolons(text, &tokens))?, &tokens, version)
    });
    parsed.map_err(|error| {
        let (line, message) = error::split(&error);
        RegoError { kind: RegoErrorKind::Invalid, place: Some((index, line.unwrap_or(1))), message }
    })
}

fn source(text: String) -> Result<Source> {
    let PolicyLengthConfig { max_file_bytes, max_lines, .. } = ANY_LENGTH;
    Source::from_contents_with_limits(FILE.to_owned(), text, max_file_bytes, max_lines)
}

fn tokens(source: &Source) -> Result<Vec<Token>> {
    let mut lexer = Lexer::new(source);
    lexer.set_max_col(ANY_LENGTH.max_col);
    let all = std::iter::repeat_with(|| lexer.next_token());
    all.take_while(|it| !matches!(it, Ok(Token(TokenKind::Eof, _)))).collect()
}

/// The text of a name or a symbol.
fn word(Token(kind, span): &Token) -> &str {
    if matches!(kind, TokenKind::Ident | TokenKind::Symbol) { span.text() } else { "" }
}

/// Puts `;` before each `(` that starts a line after a reference, which regorus takes for a call.
fn with_semicolons(text: &str, tokens: &[Token]) -> String {
    const KEYWORDS: [&str; 7] = ["as", "contains", "every", "if", "in", "not", "some"];
    let (mut fixed, mut copied) = (String::new(), 0);
    for [before, last, next] in tokens.array_windows() {
        let is_name =
            last.0 == TokenKind::Ident && (word(before) == "." || !KEYWORDS.contains(&word(last)));
        if word(next) == "(" && next.1.line > last.1.line && (is_name || word(last) == "]") {
            fixed.extend([&text[copied..next.1.start as usize], ";"]);
            copied = next.1.start as usize;
        }
    }
    fixed + &text[copied..]
}

fn check_numbers(tokens: &[Token]) -> Result<()> {
    let mut numbers = tokens.iter().filter(|it| it.0 == TokenKind::Number);
    numbers.try_for_each(|it| {
        check_number(it.1.text()).map_err(|cause| it.1.error(&cause.to_string()))
    })
}

/// Refuses a keyword that is not `imported`. regorus would write its own warning to stderr.
fn check_keywords(tokens: &[Token], imported: &[&str]) -> Result<()> {
    for [before, token, next] in tokens.array_windows() {
        let keyword = word(token);
        let starts_term = next.0 != TokenKind::Symbol || ["{", "[", "("].contains(&word(next));
        let is_used = starts_term && next.1.line == token.1.line && next.1.start > token.1.end;
        if is_used
            && word(before) != "."
            && FUTURE_KEYWORDS.contains(&keyword)
            && !imported.contains(&keyword)
        {
            bail!(token.1.error(&format!("`{keyword}` needs `import rego.v1`, or the version v1")));
        }
    }
    Ok(())
}

/// Unlike [`Parser::parse`], it takes several bodies after the head of a set rule.
fn parse(source: &Source, tokens: &[Token], version: RegoVersion) -> Result<Module> {
    let mut parser = Parser::new(source)?;
    parser.set_max_col(ANY_LENGTH.max_col);
    let mut keywords =
        if version == RegoVersion::V1 { FUTURE_KEYWORDS.to_vec() } else { Vec::new() };
    let package = path(&parser.parse_package()?.refr)?;
    let mut module = Module { package, imports: Vec::new(), rules: Vec::new() };
    while parser.token_text() == "import" {
        parser.next_token()?;
        module.imports.extend(import(&mut parser, &mut keywords)?);
    }
    keywords.iter().try_for_each(|keyword| parser.set_future_keyword(keyword, &None))?;
    check_keywords(tokens, &keywords)?;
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

/// `None` for an import that only adds to `keywords`.
fn import(
    parser: &mut Parser<'_>,
    keywords: &mut Vec<&'static str>,
) -> Result<Option<(String, Vec<String>)>> {
    let reference = Ref::new(parser.parse_expr()?);
    let path = path(&reference)?;
    match Vec::from_iter(path.iter().map(String::as_str))[..] {
        ["rego", "v1"] | ["future", "keywords"] => keywords.extend(FUTURE_KEYWORDS),
        ["future", "keywords", "every"] => keywords.extend(["every", "in"]),
        ["future", "keywords", name] if FUTURE_KEYWORDS.contains(&name) => {
            keywords.extend(FUTURE_KEYWORDS.into_iter().filter(|it| *it == name));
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
