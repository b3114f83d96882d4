//! Expressions as text: on one line with a source map, or on several for people.

use celgate_cel::internal::Mapping;
use serde_json::Value as Json;

use super::Expr;

const INDENT: usize = 2;
/// An operand of up to this length stays on its operator's line, even if that is full.
const MAX_TRAILING_OPERAND: usize = 8;

/// How tightly an expression binds, from the loosest up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Conditional,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Unary,
    Member,
}

#[derive(Default)]
struct Printer {
    text: String,
    mappings: Vec<Mapping>,
    /// With none, there are no line breaks.
    width: Option<usize>,
    indent: usize,
}

impl Expr {
    /// The text on one line, and where its [`Expr::Mapped`] parts are in that.
    pub(crate) fn print(&self) -> (String, Vec<Mapping>) {
        let mut printer = Printer::default();
        printer.expr(self);
        (printer.text, printer.mappings)
    }

    /// The text, broken into lines of about `width` characters.
    pub(crate) fn print_wrapped(&self, width: usize) -> String {
        let mut printer = Printer { width: Some(width), ..Printer::default() };
        printer.expr(self);
        printer.text
    }

    fn precedence(&self) -> Precedence {
        match self {
            Expr::Mapped(inner, _) => inner.precedence(),
            Expr::Conditional(_) | Expr::Source(_) => Precedence::Conditional,
            Expr::Or(_) => Precedence::Or,
            Expr::And(_) => Precedence::And,
            Expr::Binary(_, "+" | "-", _) => Precedence::Sum,
            Expr::Binary(_, "*" | "/" | "%", _) => Precedence::Product,
            Expr::Binary(..) => Precedence::Comparison,
            Expr::Has(select) if as_membership(select).is_some() => Precedence::Comparison,
            Expr::Not(_) | Expr::Literal(Json::Number(_)) => Precedence::Unary,
            _ => Precedence::Member,
        }
    }

    pub(crate) fn is_optional_chain(&self) -> bool {
        match self {
            Expr::Select { of, is_optional, .. } => *is_optional || of.is_optional_chain(),
            Expr::Mapped(inner, _) => inner.is_optional_chain(),
            _ => false,
        }
    }
}

/// Whether `text` can follow a dot.
pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !matches!(text, "true" | "false" | "null" | "in")
}

/// The key and the map, if the test for `select` is best written `key in map`.
fn as_membership(select: &Expr) -> Option<(&Expr, &Expr)> {
    let Expr::Select { of, key, .. } = select else { return None };
    let is_other_key = key.as_str().is_some_and(|key| !is_identifier(key));
    (is_other_key && !of.is_optional_chain()).then_some((key, of))
}

impl Printer {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// A line break if `is_broken`, or else `otherwise`.
    fn separate(&mut self, is_broken: bool, otherwise: &str) {
        if is_broken {
            self.text.push('\n');
            self.text.extend(std::iter::repeat_n(' ', self.indent));
        } else {
            self.push(otherwise);
        }
    }

    fn overflows(&self, expr: &Expr) -> bool {
        let column = || self.text.len() - self.text.rfind('\n').map_or(0, |end| end + 1);
        self.width.is_some_and(|width| column() + expr.print().0.len() > width)
    }

    fn indented(&mut self, print: impl FnOnce(&mut Printer)) {
        self.indent += INDENT;
        print(self);
        self.indent -= INDENT;
    }

    fn operand(&mut self, expr: &Expr, least: Precedence) {
        if expr.precedence() >= least {
            return self.expr(expr);
        }
        self.push("(");
        self.indented(|printer| printer.expr(expr));
        // Written CEL may end in a comment.
        self.separate(matches!(expr, Expr::Source(text) if text.contains("//")), "");
        self.push(")");
    }

    fn expr(&mut self, expr: &Expr) {
        let is_broken = self.overflows(expr);
        match expr {
            Expr::Literal(value) => self.literal(value),
            Expr::Name(text) | Expr::Source(text) => self.push(text),
            Expr::Select { of, key, is_optional } => self.select(of, key, *is_optional),
            Expr::Has(select) => self.has(select),
            Expr::Call(function, arguments) => self.call(function, arguments, is_broken),
            Expr::Method(receiver, method, arguments) => {
                self.operand(receiver, Precedence::Member);
                self.push(".");
                let is_broken = self.overflows(&Expr::Call(method, arguments.clone()));
                self.call(method, arguments, is_broken);
            }
            Expr::Not(operand) => {
                self.push("!");
                self.operand(operand, Precedence::Member);
            }
            // An `&&` within `||` needs no parentheses, but is clearer with them.
            Expr::And(terms) => self.run(terms, "&&", Precedence::Comparison, is_broken),
            Expr::Or(terms) => self.run(terms, "||", Precedence::Comparison, is_broken),
            Expr::Binary(left, "+", right) if is_broken && right.precedence() > Precedence::Sum => {
                self.operand(left, Precedence::Sum);
                self.push(" +");
                self.separate(self.overflows(right), " ");
                self.expr(right);
            }
            Expr::Binary(left, operator, right) => {
                let (for_left, for_right) = match expr.precedence() {
                    Precedence::Comparison => (Precedence::Sum, Precedence::Sum),
                    Precedence::Sum => (Precedence::Sum, Precedence::Product),
                    _ => (Precedence::Product, Precedence::Unary),
                };
                self.operand(left, for_left);
                self.push(&format!(" {operator}"));
                let needs_line =
                    self.overflows(right) && right.print().0.len() > MAX_TRAILING_OPERAND;
                self.indented(|printer| {
                    printer.separate(needs_line, " ");
                    printer.operand(right, for_right);
                });
            }
            Expr::Conditional(parts) => {
                self.operand(&parts[0], Precedence::Or);
                self.indented(|printer| {
                    for (symbol, part) in [("? ", &parts[1]), (": ", &parts[2])] {
                        printer.separate(is_broken, " ");
                        printer.push(symbol);
                        printer.operand(part, Precedence::Or);
                    }
                });
            }
            Expr::List(items) if is_broken && matches!(items[..], [Expr::Struct(..), _, ..]) => {
                self.block(["[", "]"], items, true, Printer::expr);
            }
            Expr::Struct(name, fields) => {
                self.push(name);
                // A chain of single fields stays on one line, or it would drift to the right.
                let is_broken = is_broken
                    && !matches!(&fields[..], [(_, Expr::Struct(inner, _))] if !self.overflows(&super::name(format!("{inner}{inner}"))));
                self.block(["{", "}"], fields, is_broken, |printer, (field, value)| {
                    printer.push(&format!("{field}: "));
                    printer.expr(value);
                });
            }
            Expr::List(items) => self.delimited(["[", "]"], items, Printer::expr),
            Expr::Map(entries) => self.delimited(["{", "}"], entries, |printer, (key, value)| {
                printer.expr(key);
                printer.push(": ");
                printer.expr(value);
            }),
            Expr::Mapped(inner, source) => {
                let start = self.text.len();
                self.expr(inner);
                let (field, text) = (**source).clone();
                self.mappings.push(Mapping { range: start..self.text.len(), field, text });
            }
        }
    }

    fn run(&mut self, terms: &[Expr], operator: &str, least: Precedence, is_broken: bool) {
        for (index, term) in terms.iter().enumerate() {
            if index > 0 {
                self.push(&format!(" {operator}"));
                self.separate(is_broken, " ");
            }
            self.operand(term, least);
        }
    }

    /// A macro keeps its variables on its first line.
    fn call(&mut self, function: &str, arguments: &[Expr], is_broken: bool) {
        self.push(function);
        match arguments {
            [variables @ .., body] if is_broken && matches!(variables, [Expr::Name(_), ..]) => {
                self.delimited(["(", ","], variables, Printer::expr);
                self.indented(|printer| {
                    printer.separate(true, "");
                    printer.expr(body);
                });
                self.push(")");
            }
            _ => self.delimited(["(", ")"], arguments, Printer::expr),
        }
    }

    fn delimited<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl IntoIterator<Item = T>,
        print: impl Fn(&mut Printer, T),
    ) {
        self.push(open);
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.push(",");
                let is_full = self.overflows(&super::name("'an item'"));
                self.indented(|printer| printer.separate(is_full, " "));
            }
            print(self, item);
        }
        self.push(close);
    }

    /// If it `is_broken`, each item has a line of its own.
    fn block<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: &[T],
        is_broken: bool,
        print: impl Fn(&mut Printer, &T),
    ) {
        self.push(open);
        let indent = if is_broken { INDENT } else { 0 };
        self.indent += indent;
        for (index, item) in items.iter().enumerate() {
            self.push(if index == 0 { "" } else { "," });
            self.separate(is_broken, if index == 0 { "" } else { " " });
            print(self, item);
        }
        self.indent -= indent;
        self.separate(is_broken, "");
        self.push(close);
    }

    fn select(&mut self, of: &Expr, key: &Expr, is_optional: bool) {
        self.operand(of, Precedence::Member);
        let mark = if is_optional { "?" } else { "" };
        match key.as_str().filter(|key| is_identifier(key)) {
            Some(field) => self.push(&format!(".{mark}{field}")),
            None => self.delimited([&format!("[{mark}"), "]"], [key], Printer::expr),
        }
    }

    fn has(&mut self, select: &Expr) {
        match (select, as_membership(select)) {
            (_, Some((key, map))) => self.expr(&key.clone().binary("in", map.clone())),
            (Expr::Select { of, key, .. }, _) if key.as_str().is_some_and(is_identifier) => {
                self.push("has(");
                self.select(of, key, false);
                self.push(")");
            }
            _ => self.expr(&select.clone().method("hasValue", [])),
        }
    }

    fn literal(&mut self, value: &Json) {
        match value {
            Json::String(text) => self.string(text),
            Json::Array(items) => self.delimited(["[", "]"], items, Printer::literal),
            Json::Object(entries) => {
                self.delimited(["{", "}"], entries, |printer, (key, value)| {
                    printer.string(key);
                    printer.push(": ");
                    printer.literal(value);
                })
            }
            scalar => self.push(&scalar.to_string()),
        }
    }

    fn string(&mut self, text: &str) {
        let needs_escape =
            |it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}' | '\u{feff}');
        let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
        if text.contains('\\') && !text.contains(quote) && !text.contains(needs_escape) {
            return self.push(&format!("r{quote}{text}{quote}"));
        }
        self.text.push(quote);
        for character in text.chars() {
            match character {
                '\n' => self.push("\\n"),
                _ if character == '\\' || character == quote => self.text.extend(['\\', character]),
                _ if needs_escape(character) => {
                    self.push(&format!("\\u{:04x}", u32::from(character)))
                }
                _ => self.text.push(character),
            }
        }
        self.text.push(quote);
    }
}
