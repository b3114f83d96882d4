//! Generated expressions, evaluated by this crate and by the `cel` crate.

use std::cell::Cell;

use celgate_cel::{Arena, Budget, Env, Library, Value};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::support::seeded;

/// For each type, its leaves and then its other forms. A capital stands for an expression of the
/// type with that initial; `n` is an integer that is always in scope.
const GRAMMAR: [(char, &[&str], &[&str]); 7] = [
    (
        'I',
        &["0", "1", "2", "(-3)", "n", "9223372036854775807"],
        &[
            "(I + I)",
            "(I - I)",
            "(I * I)",
            "(I / I)",
            "(I % I)",
            "size(L)",
            "size(M)",
            "L[I]",
            "M[S]",
            "M.a",
            "int(U)",
            "(B ? I : I)",
        ],
    ),
    (
        'U',
        &["0u", "1u", "7u", "18446744073709551615u"],
        &["(U + U)", "(U - U)", "(U * U)", "(U / U)", "(U % U)", "uint(I)"],
    ),
    (
        'D',
        &["0.5", "(-2.0)", "1e300"],
        &["(D + D)", "(D - D)", "(D / 4.0)", "double(I)", "(B ? D : D)"],
    ),
    ('S', &["''", "'a'", "'ab'", "'é'"], &["(S + S)", "string(I)", "string(U)", "(B ? S : S)"]),
    (
        'B',
        &["true", "false"],
        &[
            "(B && B)",
            "(B || B)",
            "(!B)",
            "(I < I)",
            "(I == I)",
            "(U >= U)",
            "(D <= D)",
            "(S < S)",
            "(S != S)",
            "(L == L)",
            "(M == M)",
            "(I in L)",
            "(S in M)",
            "has(M.a)",
            "S.contains(S)",
            "S.startsWith(S)",
            "L.all(n, B)",
            "L.exists(n, B)",
            "L.exists_one(n, B)",
        ],
    ),
    (
        'L',
        &["[0]", "[1, 2, 0]"],
        &["[I, I]", "(L + L)", "L.map(n, I)", "L.filter(n, B)", "L.map(n, B, I)"],
    ),
    ('M', &["{'a': 1}", "{'ab': 2, '': 0}"], &["{S: I}", "{'a': I, 'é': I}"]),
];

pub(crate) fn generate(
    form: &str,
    depth: usize,
    choices: &mut impl Iterator<Item = usize>,
) -> String {
    let mut text = String::new();
    for character in form.chars() {
        let Some((_, leaves, others)) = GRAMMAR.iter().find(|(initial, ..)| *initial == character)
        else {
            text.push(character);
            continue;
        };
        let choice = choices.next().unwrap_or(0);
        let forms = if depth == 0 || choice.is_multiple_of(4) { leaves } else { others };
        text += &generate(forms[choice / 4 % forms.len()], depth.saturating_sub(1), choices);
    }
    text
}

fn same(ours: Value<'_>, theirs: &cel::Value) -> bool {
    match (ours, theirs) {
        (Value::Bool(ours), cel::Value::Bool(theirs)) => ours == *theirs,
        (Value::Int(ours), cel::Value::Int(theirs)) => ours == *theirs,
        (Value::Uint(ours), cel::Value::UInt(theirs)) => ours == *theirs,
        (Value::Double(ours), cel::Value::Float(theirs)) => ours == *theirs,
        (Value::String(ours), cel::Value::String(theirs)) => ours == **theirs,
        (Value::List(ours), cel::Value::List(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs.iter()).all(|(a, b)| same(*a, b))
        }
        _ => false,
    }
}

#[test]
fn both_give_the_same_value_or_both_fail() {
    let (env, context) = (Env::new(Library::kubernetes()), cel::Context::default());
    let forms = proptest::sample::select(&["B", "B", "I", "U", "D", "S", "L"][..]);
    let sources =
        (forms, proptest::collection::vec(0..10_000usize, 60)).prop_map(|(form, choices)| {
            format!("[2].map(n, {})", generate(form, 4, &mut choices.into_iter()))
        });
    let same_values = Cell::new(0);
    let both_failed = Cell::new(0);
    let result = TestRunner::new(seeded(600)).run(&sources, |source| {
        let theirs = cel::Program::compile(&source).unwrap().execute(&context);
        let program = match env.compile(&source) {
            Ok(program) => program,
            // As in Kubernetes, a constant that cannot be converted refuses the expression.
            Err(error) if error.message.ends_with("integer overflow") => return Ok(()),
            Err(error) => panic!("{source}: {error}"),
        };
        let (arena, budget) = (Arena::new(), Budget::new(u64::MAX));
        match (program.run(&[], &arena, &budget), theirs) {
            (Err(_), Err(_)) => both_failed.update(|count| count + 1),
            (Ok(ours), Ok(theirs)) if same(ours, &theirs) => same_values.update(|count| count + 1),
            (ours, theirs) => prop_assert!(false, "{source}: {ours:?}, but {theirs:?}"),
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(same_values.get() >= 380, "only {} of 600 values were compared", same_values.get());
    assert!(both_failed.get() >= 170, "only {} of 600 errors were compared", both_failed.get());
}
