//! Label and field selectors, and their text form in `kubectl get -l` and `--field-selector`.

/// Requirements on labels that must all hold. With none, it selects everything.
///
/// A selector that is read from text borrows from that text: `S` is then `&str`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector<S = String> {
    /// `matchLabels` and `matchExpressions` together.
    pub requirements: Vec<Requirement<S>>,
}

/// One condition on one label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement<S = String> {
    /// The label's key.
    pub key: S,
    /// How the label is tested.
    pub operator: Operator,
    /// The values for `In` and `NotIn`. The other operators ignore them.
    pub values: Vec<S>,
}

/// The operators of `matchExpressions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// The label has one of the values.
    In,
    /// The label is absent, or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
}

/// Conditions on fields that must all hold, such as `status.phase!=Running`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldSelector<'a> {
    comparisons: Vec<Comparison<'a>>,
}

/// Why a selector could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SelectorError {
    /// One of the comma-separated terms is malformed or not supported.
    #[error("cannot read the requirement {0:?}")]
    InvalidRequirement(String),
    /// A `matchExpressions` entry names an operator that does not exist.
    #[error("{0:?} is not a label selector operator")]
    UnknownOperator(String),
}

/// `key=value`, `key==value` or `key!=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Comparison<'a> {
    key: &'a str,
    value: &'a str,
    is_negated: bool,
}

impl<S: AsRef<str>> LabelSelector<S> {
    /// Whether the selector has no requirements, and so selects everything.
    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty()
    }

    /// Whether an object is selected. `label` gives the value of the object's label with a key.
    pub fn matches<'v>(&self, label: impl Fn(&str) -> Option<&'v str>) -> bool {
        self.requirements
            .iter()
            .all(|requirement| requirement.matches(label(requirement.key.as_ref())))
    }
}

impl<'a> LabelSelector<&'a str> {
    /// Reads the text form, such as `tier in (front,back),!canary`. `<` and `>` are not supported.
    pub fn parse(text: &'a str) -> Result<Self, SelectorError> {
        Ok(LabelSelector { requirements: parse_terms(text, label_requirement)? })
    }
}

impl<S> FromIterator<Requirement<S>> for LabelSelector<S> {
    fn from_iter<I: IntoIterator<Item = Requirement<S>>>(requirements: I) -> Self {
        LabelSelector { requirements: requirements.into_iter().collect() }
    }
}

impl<S: AsRef<str>> Requirement<S> {
    /// The requirement that an entry of `matchLabels` stands for.
    pub fn equals(key: S, value: S) -> Self {
        Requirement { key, operator: Operator::In, values: vec![value] }
    }

    /// Whether the requirement holds for a label with this value, or for an absent label.
    pub fn matches(&self, label: Option<&str>) -> bool {
        let is_listed = |label: &str| self.values.iter().any(|value| value.as_ref() == label);
        match self.operator {
            Operator::In => label.is_some_and(is_listed),
            Operator::NotIn => !label.is_some_and(is_listed),
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    }
}

impl std::str::FromStr for Operator {
    type Err = SelectorError;

    fn from_str(name: &str) -> Result<Operator, SelectorError> {
        match name {
            "In" => Ok(Operator::In),
            "NotIn" => Ok(Operator::NotIn),
            "Exists" => Ok(Operator::Exists),
            "DoesNotExist" => Ok(Operator::DoesNotExist),
            _ => Err(SelectorError::UnknownOperator(name.to_owned())),
        }
    }
}

impl<'a> FieldSelector<'a> {
    /// Reads the text form. Backslash escapes are not supported.
    pub fn parse(text: &'a str) -> Result<Self, SelectorError> {
        let parse_term = |term: &'a str| {
            comparison(term).filter(|comparison| is_key(comparison.key) && !term.contains('\\'))
        };
        Ok(FieldSelector { comparisons: parse_terms(text, parse_term)? })
    }

    /// Whether the selector has no conditions, and so selects everything.
    pub fn is_empty(&self) -> bool {
        self.comparisons.is_empty()
    }

    /// Whether an object is selected. `field_equals` gets a field's dotted path and a value.
    pub fn matches(&self, field_equals: impl Fn(&str, &str) -> bool) -> bool {
        self.comparisons.iter().all(|comparison| {
            field_equals(comparison.key, comparison.value) != comparison.is_negated
        })
    }
}

/// Parses each term between the commas that are outside parentheses.
fn parse_terms<'a, T>(
    text: &'a str,
    parse_term: impl Fn(&'a str) -> Option<T>,
) -> Result<Vec<T>, SelectorError> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut in_parentheses = false;
    let is_separator = move |character| {
        in_parentheses = character == '(' || in_parentheses && character != ')';
        character == ',' && !in_parentheses
    };
    text.split(is_separator)
        .map(str::trim)
        .map(|term| parse_term(term).ok_or_else(|| SelectorError::InvalidRequirement(term.into())))
        .collect()
}

fn label_requirement(term: &str) -> Option<Requirement<&str>> {
    let requirement = match comparison(term) {
        Some(Comparison { key, value, is_negated }) => {
            let operator = if is_negated { Operator::NotIn } else { Operator::In };
            Requirement { key, operator, values: vec![value] }
        }
        None => set_requirement(term).unwrap_or_else(|| existence_requirement(term)),
    };
    let is_valid = is_key(requirement.key) && requirement.values.iter().copied().all(is_word);
    is_valid.then_some(requirement)
}

fn comparison(term: &str) -> Option<Comparison<'_>> {
    let (key, value) = ["!=", "==", "="].into_iter().find_map(|sign| term.split_once(sign))?;
    Some(Comparison { key: key.trim(), value: value.trim(), is_negated: term.contains("!=") })
}

/// `key in (a,b)` or `key notin (a,b)`.
fn set_requirement(term: &str) -> Option<Requirement<&str>> {
    let (head, values) = term.strip_suffix(')')?.split_once('(')?;
    let (key, operator) = match Vec::from_iter(head.split_whitespace())[..] {
        [key, "in"] => (key, Operator::In),
        [key, "notin"] => (key, Operator::NotIn),
        _ => return None,
    };
    Some(Requirement { key, operator, values: values.split(',').map(str::trim).collect() })
}

/// `key` or `!key`.
fn existence_requirement(term: &str) -> Requirement<&str> {
    let (key, operator) = match term.strip_prefix('!') {
        Some(key) => (key.trim(), Operator::DoesNotExist),
        None => (term, Operator::Exists),
    };
    Requirement { key, operator, values: Vec::new() }
}

fn is_key(text: &str) -> bool {
    !text.is_empty() && is_word(text)
}

fn is_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
}
