use celgate_types::names;

type Rule = fn(&str) -> bool;

const RULES: [(char, Rule); 5] = [
    ('L', names::is_dns_label),
    ('R', names::is_dns1035_label),
    ('S', names::is_dns_subdomain),
    ('Q', names::is_qualified_name),
    ('V', names::is_label_value),
];

#[test]
fn each_name_passes_only_its_rules() {
    for (text, expected) in [
        ("web-1", "LRSQV"),
        ("1web", "LSQV"),
        ("a.b", "SQV"),
        ("My_Name", "QV"),
        ("a..b", "QV"),
        ("example.com/Name", "Q"),
        ("", "V"),
        ("-a", ""),
        ("a-", ""),
        ("é", ""),
        ("/a", ""),
        ("a/", ""),
        ("a/b/c", ""),
        ("Example.com/a", ""),
        (&"a".repeat(63), "LRSQV"),
        (&"a".repeat(64), "S"),
        (&"a".repeat(253), "S"),
        (&"a".repeat(254), ""),
    ] {
        let passed = RULES.iter().filter(|(_, rule)| rule(text)).map(|(letter, _)| letter);
        assert_eq!(String::from_iter(passed), expected, "{text}");
    }
}
