use celgate_types::{FieldSelector, LabelSelector, Operator, Requirement, SelectorError};

fn label(key: &str) -> Option<&'static str> {
    match key {
        "a.io/tier" => Some("front"),
        "empty" => Some(""),
        _ => None,
    }
}

#[test]
fn each_operator_on_a_listed_an_unlisted_and_an_absent_label() {
    for (operator, values, expected) in [
        ("In", vec!["a"], [true, false, false]),
        ("NotIn", vec!["a"], [false, true, true]),
        ("In", vec![], [false, false, false]),
        ("NotIn", vec![], [true, true, true]),
        ("Exists", vec![], [true, true, false]),
        ("DoesNotExist", vec![], [false, false, true]),
    ] {
        let requirement = Requirement { key: "key", operator: operator.parse().unwrap(), values };
        let found = [Some("a"), Some("b"), None].map(|label| requirement.matches(label));
        assert_eq!(found, expected, "{requirement:?}");
    }
    assert_eq!("in".parse::<Operator>(), Err(SelectorError::UnknownOperator("in".into())));
}

#[test]
fn all_requirements_must_hold() {
    for (text, expected) in [
        (" ", true),
        ("a.io/tier = front, empty==,!team", true),
        ("a.io/tier=front,team", false),
        ("team=", false),
        ("team!=shop", true),
        ("a.io/tier in (back, front),team notin(shop)", true),
        ("a.io/tier notin (back,front)", false),
    ] {
        assert_eq!(LabelSelector::parse(text).unwrap().matches(label), expected, "{text}");
    }
    let owned = LabelSelector::from_iter([Requirement::equals("empty".to_owned(), String::new())]);
    assert!(owned.matches(label) && !owned.matches(|_| None));
}

#[test]
fn a_field_selector_compares_each_field() {
    let is_running = |path: &str, value: &str| (path, value) == ("status.phase", "Running");
    for (text, expected) in
        [("status.phase=Running,a!=b", true), ("status.phase!=Running", false), ("", true)]
    {
        assert_eq!(FieldSelector::parse(text).unwrap().matches(is_running), expected, "{text}");
    }
}

#[test]
fn an_error_quotes_the_malformed_term() {
    let invalid = |term: &str| Some(SelectorError::InvalidRequirement(term.into()));
    for term in ["", "a b", "=a", "a=b=c", "a in (b", "a of (b)", "a>1"] {
        assert_eq!(LabelSelector::parse(&format!("x=y,{term}")).err(), invalid(term));
    }
    for term in ["a", "a in (b)", r"a=b\=c"] {
        assert_eq!(FieldSelector::parse(term).err(), invalid(term));
    }
}
