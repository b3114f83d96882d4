//! A mutator's `location`, such as `spec.containers[name: *].image`.

use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Debug, PartialEq)]
pub(super) enum Selector {
    Field(String),
    /// The items of a list whose field `key` has `value`. With `None`, all items.
    Items {
        key: String,
        value: Option<Json>,
    },
}

pub(super) struct Step {
    pub(super) selector: Selector,
    pub(super) test: Option<PathTest>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum PathTest {
    MustExist,
    MustNotExist,
}

/// The translation nests an expression for each.
const MAX_SELECTORS: usize = 32;
const NOT_A_LOCATION: &str = "must be a path such as `spec.containers[name: *].image`, with quotes \
                              around a name that has other characters than letters, digits, `_` and `-`";

pub(super) fn parse(text: &str) -> Result<Vec<Selector>, &'static str> {
    let selectors = Parser { rest: text }.location().ok_or(NOT_A_LOCATION)?;
    if selectors.len() > MAX_SELECTORS { Err("has over 32 parts") } else { Ok(selectors) }
}

struct Parser<'t> {
    rest: &'t str,
}

impl Parser<'_> {
    fn location(&mut self) -> Option<Vec<Selector>> {
        let mut selectors = Vec::new();
        loop {
            selectors.push(Selector::Field(self.name()?));
            if self.take('[') {
                selectors.push(self.items()?);
            }
            if !self.take('.') {
                return self.rest.trim().is_empty().then_some(selectors);
            }
        }
    }

    fn items(&mut self) -> Option<Selector> {
        let key = self.name()?;
        self.take(':').then_some(())?;
        let value = if self.take('*') {
            None
        } else {
            let is_quoted = self.rest.trim_start().starts_with(['"', '\'']);
            let name = self.name()?;
            Some(name.parse::<u32>().ok().filter(|_| !is_quoted).map_or(name.into(), Json::from))
        };
        self.take(']').then_some(Selector::Items { key, value })
    }

    fn take(&mut self, wanted: char) -> bool {
        self.rest.trim_start().strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn name(&mut self) -> Option<String> {
        let Some(quote) = ['"', '\''].into_iter().find(|quote| self.take(*quote)) else {
            let text = self.rest.trim_start();
            self.rest =
                text.trim_start_matches(|it: char| it.is_alphanumeric() || "_-".contains(it));
            return Some(text[..text.len() - self.rest.len()].to_owned())
                .filter(|it| !it.is_empty());
        };
        let mut name = String::new();
        let mut characters = self.rest.chars();
        loop {
            match characters.next()? {
                '\\' => name.push(characters.next()?),
                character if character == quote => break,
                character => name.push(character),
            }
        }
        self.rest = characters.as_str();
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_numbers_and_globs_are_told_apart() {
        let field = |name: &str| Selector::Field(name.to_owned());
        let items = |value| Selector::Items { key: "k".to_owned(), value };
        assert_eq!(parse(r#"a."b.c\"/d""#), Ok(vec![field("a"), field("b.c\"/d")]));
        for (text, value) in [
            ("*", None),
            ("'*'", Some(Json::from("*"))),
            ("80", Some(80.into())),
            ("\"80\"", Some("80".into())),
        ] {
            assert_eq!(
                parse(&format!("a[ k : {text} ].b")),
                Ok(vec![field("a"), items(value), field("b")])
            );
        }
        for text in ["", "a.", ".a", "a[k]", "a[k: b][k: c]", "a[k: b", "a.'b", "a/b", "a b"] {
            assert_eq!(parse(text), Err(NOT_A_LOCATION), "{text}");
        }
    }
}
