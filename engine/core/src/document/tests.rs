use celgate_cel::Arena;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::testing::{assert_refused, node, outcomes};
use super::{Node, Position, Source};

fn line_and_column(position: Option<Position>) -> (u32, u32) {
    position.map(|position| (position.line, position.column)).unwrap()
}

#[test]
fn empty_documents_are_skipped() {
    let text = "# head\n---\n--- # note\na: 1\n...\n---\nnull\n---\r\nb: 2\r\n---";
    assert_eq!(outcomes(text), [r#"{"a":1}"#, r#"{"b":2}"#]);
    assert!(outcomes("").is_empty());
}

#[test]
fn a_broken_document_does_not_hide_the_others() {
    assert_eq!(
        outcomes("a: 1\n---\nb: 'open\n---\nc: 3\n"),
        [r#"{"a":1}"#, "3:4: the quote is never closed", r#"{"c":3}"#]
    );
    assert_eq!(
        outcomes("{\"a\":1}\n{\"b\":2\n{\"c\":3}\n{\"d\":}\n{\"e\":5}"),
        [
            r#"{"a":1}"#,
            "3:1: expected ',' or '}'",
            r#"{"c":3}"#,
            "4:6: expected a JSON value",
            r#"{"e":5}"#
        ]
    );
}

#[test]
fn text_that_kubectl_would_lose_is_an_error() {
    assert_refused("  a: 1\nb: 2\n", "2:1: kubectl ignores the text from here on");
    assert_refused("a: 1\n...\nb: 2\n", "3:1: kubectl ignores the text from here on");
    assert_refused("--- {a: 1}\n", "1:1: only a comment may follow `---`");
}

#[test]
fn json_comes_in_any_layout() {
    assert_eq!(
        outcomes("{\"a\":1.0}{\"a\":1,\"a\":2}\n\u{feff}{\n\t\"a\":\"\\/\"}"),
        [r#"{"a":1}"#, r#"{"a":2}"#, r#"{"a":"/"}"#]
    );
    assert_eq!(outcomes("{\"a\": 1}\n---\n{\"b\": 2}"), [r#"{"a":1}"#, r#"{"b":2}"#]);
    assert_eq!(outcomes("{\"a\": yes, b: 2,} # flow"), [r#"{"a":true,"b":2}"#]);
    assert_eq!(outcomes("{\"a\": 1}\nb: 2"), [r#"{"a":1}"#, r#"{"b":2}"#]);
    assert_refused("{a: [1}", "1:7: expected `,` or `]`");
}

#[test]
fn files_joined_with_their_byte_order_marks_read() {
    let text = "\u{feff}a: 1\n---\n\u{feff}b: 2\n\u{feff}---\nc: 3\n";
    assert_eq!(outcomes(text), [r#"{"a":1}"#, r#"{"b":2}"#, r#"{"c":3}"#]);
}

#[test]
fn utf16_reads_with_a_byte_order_mark() {
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes = "\u{feff}a: é😀\r\n".encode_utf16().flat_map(bytes_of).collect();
        assert_eq!(Source::from_bytes("f", bytes).unwrap().line(1), "a: é😀");
    }
}

#[test]
fn utf16_without_a_byte_order_mark_and_utf32_are_refused() {
    let mut files: Vec<Vec<u8>> = Vec::new();
    for text in ["a: 1\n", "# é\na: 1\n"] {
        for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
            files.push(text.encode_utf16().flat_map(bytes_of).collect());
        }
    }
    for bytes_of in [u32::to_le_bytes, u32::to_be_bytes] {
        files.push("\u{feff}a: 1\n".chars().map(u32::from).flat_map(bytes_of).collect());
    }
    for bytes in files {
        assert_eq!(
            Source::from_bytes("f", bytes).unwrap_err().to_string(),
            "f:1:1: the text is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8"
        );
    }
}

#[test]
fn bad_encodings_name_their_line() {
    let error = |bytes: &[u8]| Source::from_bytes("f", bytes.to_vec()).unwrap_err().to_string();
    assert_eq!(error(b"a: 1\nb: caf\xe9\n"), "f:2:7: the text is not valid UTF-8");
    assert_eq!(error(b"\xff\xfea\0\n\0\0\xd8"), "f:2:1: the text is not valid UTF-16");
    assert_eq!(error(b"\xff\xfea\0b"), "f:1:2: the text is not valid UTF-16");
    let missing = Source::read("no/such.yaml".as_ref()).unwrap_err();
    assert!(missing.message.starts_with("cannot read no/such.yaml: "));
}

#[test]
fn positions_count_characters_from_the_start_of_the_file() {
    for (text, key, item) in [
        ("---\r\n# é\r\né: [ü, 'x']\r\n", (3, 1), (3, 8)),
        ("\n{ \"é\":\n  [\"ü\", \"x\"]}", (2, 3), (3, 9)),
    ] {
        let root = node(text);
        let entry = root.entry("é").unwrap();
        assert_eq!(
            (line_and_column(entry.position), line_and_column(entry.value.items()[1].position)),
            (key, item)
        );
    }
}

#[test]
fn errors_show_nothing_of_the_file() {
    for text in ["a: \"hunter2\\q\"", "a: *hunter2", "a: !!int hunter2", "{\"a\": \"hunter2\" x}"] {
        let source = Source::new("f", text);
        let error = source.documents().remove(0).unwrap_err();
        assert!(!format!("{error:?} {source:?}").contains("hunter2"), "{error:?}");
    }
}

#[test]
fn likely_causes_are_named() {
    for (text, cause) in [
        ("name: {{ .Release.Name }}\n", "`helm template`"),
        ("{{- if .Values.on }}\na: 1\n{{- end }}\n", "`helm template`"),
        ("```yaml\na: 1\n```\n", "Markdown fences"),
        ("a:\u{a0}1\nb: 2\n", "no-break spaces"),
        ("a: 1\r---\rb: 2\r", "not in CR alone"),
        ("// note\n{\"a\": 1}", "JSON has no comments"),
    ] {
        assert!(outcomes(text)[0].contains(cause), "{:?}", outcomes(text));
    }
}

#[test]
fn size_and_nesting_have_limits() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    for key in ["a", "\"a\""] {
        assert_eq!(
            outcomes(&format!("{{{key}: {}}}", nested(511))),
            [format!("{{\"a\":{}}}", nested(511))]
        );
        let too_deep = &outcomes(&format!("{{{key}: {}}}", nested(100_000)))[0];
        assert!(too_deep.ends_with("nesting is deeper than the limit of 512 levels"));
    }
    assert_refused(&"- ".repeat(513), "1:1025: nesting is deeper than the limit of 512");
    let large = format!("{{\"a\": \"{}\"}}\n", "x".repeat(64 << 20));
    assert_refused(&large, "1:1: the document is larger than the limit of 64 MiB");
}

#[test]
fn a_very_long_line_gets_no_excerpt() {
    let source = Source::new("f", format!("short\n{}", "x".repeat(5000)));
    assert_eq!(source.locate(Position { line: 2, column: 9 }, 3).excerpt, None);
    let short = source.locate(Position { line: 1, column: 4 }, 9);
    assert_eq!((short.excerpt.as_deref(), short.width), (Some("short"), 2));
}

#[test]
fn a_part_of_a_scalar_is_found_in_every_style() {
    for (text, part, line, underlined) in [
        ("a: one &&\n  two.three", "two", 2, "two"),
        ("a: 'it''s é two'", "two", 1, "two"),
        ("a: 'x ''two'''", "'two'", 1, "''two''"),
        ("a: \"\\x74wo\\n\\\"\\\n  two \\u00e9\"", "two é", 2, "two \\u00e9"),
        ("a: &name !!str >- # two\n  one\n\n  two\n  three\n", "two three", 4, "two"),
        ("a: |\r\n  \"one\"\r\n    two\r\n", "two", 3, "two"),
        ("{\"a\": \"\\ud83d\\ude00\\/\\t two\"}", "two", 1, "two"),
    ] {
        let source = Source::new("f", text);
        let root = node(text);
        let start = root.text_at(&["a"]).rfind(part).unwrap();
        let found =
            source.locate_in_scalar(root.get("a").unwrap(), start..start + part.len()).unwrap();
        let excerpt = found.excerpt.unwrap();
        let shown = String::from_iter(excerpt.chars().skip(found.column - 1).take(found.width));
        assert_eq!((found.line, shown.as_str()), (line, underlined), "{text}");
    }
}

#[test]
fn the_end_of_a_scalar_is_just_past_its_text() {
    let text = "a: |\n  one &&\nb: 1";
    let found =
        Source::new("f", text).locate_in_scalar(node(text).get("a").unwrap(), 7..7).unwrap();
    assert_eq!((found.line, found.column, found.width), (2, 9, 1));
}

#[test]
fn values_and_nodes_convert_both_ways() {
    let original = node("a: [1, 1.5, true, null, {b: c}]");
    assert_eq!(Node::from_value(original.to_value(&Arena::new())).to_json(), original.to_json());
}

const PIECES: &[&str] = &[
    "\n", "\r", "\t", " ", "  ", "- ", "a: ", "---", "...", "[", "]", "{", "}", "\"", "'", ",",
    ":", "?", "#", "|", ">", "!", "%", "\\", "<<", "&x ", "*x", "é", "\u{85}", "\u{2028}",
    "\u{feff}", "1", "a",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_documents_or_located_errors(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24)
    ) {
        let source = Source::new("f", pieces.concat());
        for document in source.documents() {
            match document {
                Err(error) => prop_assert!(error.location.is_some_and(|at| at.excerpt.is_none())),
                Ok(root) => prop_assert!(root.position.is_some()),
            }
        }
    }

    #[test]
    fn a_json_string_reads_the_same_as_yaml(value in "[ -~\n\té😀]{0,20}") {
        let text = format!("a: {}", serde_json::to_string(&value).unwrap());
        let root = node(&text);
        prop_assert_eq!(root.text_at(&["a"]), &value);
        let whole = Source::new("f", text).locate_in_scalar(root.get("a").unwrap(), 0..value.len());
        prop_assert!(whole.is_some());
    }
}
