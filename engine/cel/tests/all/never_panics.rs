//! No input makes the crate panic, and a refusal always points into the source.

use std::sync::LazyLock;

use celgate_cel::{Env, Strictness, canonical_quantity};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::support::{everything, run, run_on, seeded};

static ENVS: LazyLock<[Env; 2]> =
    LazyLock::new(|| [everything(), everything().with_strictness(Strictness::Unchecked)]);

fn compile_and_run(source: &str) {
    for env in &*ENVS {
        match env.compile(source) {
            Ok(_) => drop(run(env, source)),
            Err(error) => assert!(source.get(error.span.clone()).is_some(), "{source}: {error:?}"),
        }
    }
}

const TOKENS: &str = r#"( ) [ ] { } . .? [? , : ? ! - + * / % == < && || in 0 1u .5 1e 0x 'é' " ''' b' r' \ ` // null true
    object x has( .all(x, .map(x, .transformMap(x,y, .optMap(x, .sortBy(x, cel.bind(x, math.least( .orValue( .format( size( dyn( type( int"#;

/// Pieces of every little language that a function reads.
const FRAGMENTS: &str = r"0 1 9 00 99999999999999999999 . , - + _ e E 0x p Ki m h s T Z : :: / // @ ? # & = % %2 %25 %s %.9 f
    [ ] [: :] ( ) (? (?i) { } * | ^ $ \ \p \x \Q \1 a v é 😀 2024-02-29 23:59:59 http: 1.2.3 sha256: -----BEGIN";

const READERS: &str = "int(#) double(#) duration(#) timestamp(#) timestamp(0).getHours(#) quantity(#) quantity(#).add(1) url(#).getQuery()
    url('http://'+#) ip(#) cidr(#) semver(#,true) image(#) #.findAll(#) regex.replace(#,#,#) random(#) #.format([1.5,#]) base64.decode(#)
    json.unmarshal(#) x509.decode(#) format.datetime().validate('2024-02-29T'+#) format.uuid().validate(#) format.dns1123LabelPrefix().validate(#)
    format.qualifiedName().validate(#) #.lastIndexOf('é',1) #.split('',3) #.substring(1,3)";

/// Values at the edges of every type, in groups that signatures tend to ask for.
const VALUES: [&str; 4] = [
    r"'' 'a' 'é😀' '%s' '(a)|' '1' '+99:99' '::/0' object.long",
    "0 1 -1 64 9223372036854775807 -9223372036854775808",
    "[] [1,2] ['a',''] [[1],[]] [0.0/0.0,1.0] object.mixed object.parts [optional.none()] {} object.limits {1:2}",
    "null true 0u 18446744073709551615u 0.5 -1e308 1.0/0.0 0.0/0.0 b'' b'\\xff' int optional.none() optional.of(1)
     duration('0') duration('-2562047h47m16.854775808s') timestamp('0001-01-01T00:00:00-23:59') timestamp('9999-12-31T23:59:59+01:00')
     quantity('-8Ei') quantity('0e-2147483648') quantity('9e2147483647') url('/') ip('::') cidr('::1/128') semver('1.0.0-a') format.uri() image('a') http.Client('')",
];

fn words(text: &'static str) -> Vec<&'static str> {
    text.split_whitespace().collect()
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn on_arbitrary_text(characters in vec(any::<char>(), 0..30)) {
        compile_and_run(&String::from_iter(characters));
    }

    #[test]
    fn on_a_soup_of_tokens(tokens in vec(select(words(TOKENS)), 0..10), closers in 0..3usize) {
        compile_and_run(&(tokens.concat() + &")".repeat(closers)));
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn on_text_that_a_function_reads(fragments in vec(select(words(FRAGMENTS)), 0..7)) {
        let text = fragments.concat();
        canonical_quantity(&text);
        let object = json!(text).to_string();
        for reader in words(READERS) {
            run_on(&ENVS[0], &reader.replace('#', "object"), &object);
        }
    }
}

#[test]
fn on_any_arguments_to_any_function() {
    let groups = VALUES.map(words);
    let mut dice = fastrand::Rng::with_seed(1);
    let operators = ["+", "-", "*", "/", "%", "<", "==", "in"];
    for name in crate::documentation::documented_functions().into_iter().chain(operators) {
        for _ in 0..120 {
            let count = if operators.contains(&name) {
                2
            } else {
                dice.choice([0, 1, 1, 2, 2, 2, 3, 3, 4]).unwrap()
            };
            let values = Vec::from_iter((0..count).map(|_| {
                let group = &groups[dice.choice([0, 0, 1, 2, 3]).unwrap()];
                format!("dyn({})", dice.choice(group).unwrap())
            }));
            let source = match values.split_first() {
                _ if operators.contains(&name) => values.join(&format!(" {name} ")),
                Some((receiver, rest)) if name.starts_with('.') => {
                    format!("{receiver}{name}({})", rest.join(", "))
                }
                _ => format!("{name}({})", values.join(", ")),
            };
            run(&ENVS[0], &source);
        }
    }
}
