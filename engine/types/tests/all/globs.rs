use celgate_types::Glob;

/// Every text of up to four of `characters`.
fn texts(characters: &str) -> Vec<String> {
    (0..4).fold(vec![String::new()], |shorter, _| {
        let longer =
            shorter.iter().flat_map(|it| characters.chars().map(move |c| format!("{it}{c}")));
        longer.chain([String::new()]).collect()
    })
}

#[test]
fn each_shape_matches_what_the_general_matcher_does() {
    for pattern in texts("aé*?") {
        for text in texts("aé*") {
            let expected = Glob::General(&pattern).matches(&text);
            assert_eq!(Glob::new(&pattern).matches(&text), expected, "{pattern:?} {text:?}");
        }
    }
}
