//! The conformance tests of the CEL specification, as JSON Lines in the file that the variable
//! `CELGATE_CEL_SPEC` names.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate_cel::{Arena, Budget, Env, Error, Library, Map, Scope, Strictness, Type, Value};
use serde_json::{Value as Json, json};

/// The cases in which kube-apiserver 1.34.3 departs from the specification, and celgate with it.
const DIFFERENCES: &[(&str, &[&str])] = &[
    (
        "It takes a double as a key, and the last of repeated keys",
        &[
            "fields/qualified_identifier_resolution/map_key_float",
            "fields/qualified_identifier_resolution/map_value_repeat_key",
            "fields/qualified_identifier_resolution/map_value_repeat_key_heterogeneous",
        ],
    ),
    (
        "It refuses IPv4-mapped addresses in every spelling",
        &["network_ext/ipv4/ipv4_equals_ipv6", "network_ext/ipv4/ipv4_not_equals_ipv6"],
    ),
    (
        "Past an optional, a field of something that is no map is empty",
        &[
            "optionals/optionals/map_null_entry_no_such_key",
            "optionals/optionals/map_present_key_invalid_field",
        ],
    ),
    (
        "In version 2, `%e` and `%f` follow the locale: `1.5×10⁰³`, `∞`",
        &[
            "string_ext/format/scientific notation formatting clause",
            "string_ext/format/default precision for scientific notation",
            "string_ext/format/NaN support for scientific notation",
            "string_ext/format/positive infinity support for scientific notation",
            "string_ext/format/negative infinity support for scientific notation",
            "string_ext/format/positive infinity support for fixed-point",
            "string_ext/format/negative infinity support for fixed-point",
            "string_ext/format/dyntype support for scientific notation",
            "string_ext/format/scientific notation formatting clause in a string variable",
        ],
    ),
    (
        "In version 2, `%d` takes only integers, and `%e` and `%f` only doubles",
        &[
            "string_ext/format/default precision for fixed-point clause with int",
            "string_ext/format/default precision for fixed-point clause with uint",
            "string_ext/format/default precision for scientific notation with int",
            "string_ext/format/default precision for scientific notation with uint",
            "string_ext/format/NaN support for decimal",
            "string_ext/format/positive infinity support for decimal",
            "string_ext/format/negative infinity support for decimal",
        ],
    ),
    (
        "In version 2, `%s` writes members of lists and maps as CEL literals",
        &[
            "string_ext/format/list support for string",
            "string_ext/format/map support for string",
            "string_ext/format/map support (all key types)",
            "string_ext/format/dyntype NaN/infinity support",
            "string_ext/format/dyntype support for lists",
            "string_ext/format/dyntype support for maps",
        ],
    ),
    (
        "A search from past the end gives -1",
        &[
            "string_ext/value_errors/indexof_out_of_range",
            "string_ext/value_errors/lastindexof_out_of_range",
        ],
    ),
    (
        "Strings version 2 has no `reverse`",
        &[
            "string_ext/reverse/empty",
            "string_ext/reverse/single_character",
            "string_ext/reverse/multiple",
        ],
    ),
];

struct Bindings<'a>(Vec<Value<'a>>);

impl Scope for Bindings<'_> {
    fn global(&self, index: usize) -> Result<Value<'_>, Error> {
        Ok(self.0[index])
    }
}

fn read<'a>(typed: &'a Json, arena: &'a Arena) -> Value<'a> {
    let (kind, content) = typed.as_object().unwrap().iter().next().unwrap();
    let text = content.as_str().unwrap_or_default();
    let members = content.as_array().into_iter().flatten();
    match kind.as_str() {
        "null" => Value::Null,
        "bool" => Value::Bool(content.as_bool().unwrap()),
        "int" => Value::Int(text.parse().unwrap()),
        "uint" => Value::Uint(text.parse().unwrap()),
        "double" => Value::Double(content.as_f64().unwrap_or_else(|| text.parse().unwrap())),
        "string" => Value::String(text),
        "bytes" => Value::Bytes(arena.alloc_slice_copy(&STANDARD.decode(text).unwrap())),
        "type" => Value::Type(text.to_owned().leak()),
        "list" => Value::List(
            arena.alloc_slice_copy(&Vec::from_iter(members.map(|item| read(item, arena)))),
        ),
        "map" => {
            let entries = members.map(|entry| (read(&entry[0], arena), read(&entry[1], arena)));
            Value::Map(Map::new(arena, &Vec::from_iter(entries)))
        }
        other => panic!("a value of the unknown kind {other}"),
    }
}

/// A text that is the same only for the same value of the same type.
fn exact(value: Value<'_>) -> String {
    match value {
        Value::List(items) => {
            format!("[{}]", Vec::from_iter(items.iter().copied().map(exact)).join(", "))
        }
        Value::Map(map) => {
            let entries = map
                .entries()
                .iter()
                .map(|(key, value)| format!("{}: {}", exact(*key), exact(*value)));
            let mut entries = Vec::from_iter(entries);
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        scalar => format!("{scalar:?}"),
    }
}

/// What is wrong with our answer to a case.
fn fault(base: &Env, case: &Json) -> Option<String> {
    let arena = Arena::new();
    let unchecked = case["disable_check"] == json!(true);
    let mut env = base.clone().with_strictness(if unchecked {
        Strictness::Unchecked
    } else {
        Strictness::Specification
    });
    let mut bindings = Bindings(Vec::new());
    for (name, value) in case["bindings"].as_object().unwrap() {
        env = env.with_global(name, bindings.0.len(), Type::Dyn);
        bindings.0.push(read(value, &arena));
    }
    let found = env
        .compile(case["expr"].as_str().unwrap())
        .map_err(|error| error.message)
        .and_then(|program| {
            program
                .run(&bindings, &arena, &Budget::new(u64::MAX))
                .map(exact)
                .map_err(|error| error.to_string())
        });
    let expected =
        case["expect"].get("error").is_none().then(|| exact(read(&case["expect"], &arena)));
    (found.as_ref().ok() != expected.as_ref())
        .then(|| format!("{}: expected {expected:?}, found {found:?}", case["expr"]))
}

#[test]
#[ignore = "needs CELGATE_CEL_SPEC"]
fn every_case_passes_but_where_kubernetes_differs() {
    let path = std::env::var("CELGATE_CEL_SPEC")
        .expect("CELGATE_CEL_SPEC must name the specification's cases, as JSON Lines");
    let text = std::fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{path}: {cause}"));
    let env = Env::new(Library::kubernetes().with_kyverno(false));
    let mut unmet = Vec::from_iter(DIFFERENCES.iter().flat_map(|(_, names)| *names));
    let mut faults = Vec::new();
    for line in text.lines() {
        let case: Json = serde_json::from_str(line).unwrap();
        let name = ["file", "section", "name"].map(|part| case[part].as_str().unwrap()).join("/");
        if let Some(fault) = fault(&env, &case) {
            match unmet.iter().position(|listed| **listed == name) {
                Some(position) => drop(unmet.remove(position)),
                None => faults.push(format!("{name} {fault}")),
            }
        }
    }
    assert!(faults.is_empty(), "{} cases fail:\n{}", faults.len(), faults.join("\n"));
    assert!(unmet.is_empty(), "listed as different, but passing or missing: {unmet:#?}");
}
