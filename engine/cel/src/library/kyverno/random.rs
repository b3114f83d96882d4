//! `random(pattern)`: some string that the pattern matches. It is not fit for secrets.

use fastrand::Rng;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

use crate::library::{Library, only_text, regex};
use crate::run::{Frame, Outcome};
use crate::{Error, Type, Value, stack};

const DEFAULT_PATTERN: &str = "[0-9a-z]{8}";
/// How far `*`, `+` and `{n,}` go past their minimum.
const MAX_EXTRA_REPEATS: u32 = 8;

pub(super) fn declare(library: &mut Library) {
    for parameters in [&[][..], &[Type::String]] {
        library.functions(&["random", "random.random"], parameters, &Type::String, random);
    }
}

fn random<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let pattern = if arguments.is_empty() { DEFAULT_PATTERN } else { only_text(arguments)? };
    let parsed = regex::parse(pattern);
    frame.budget.work(parsed.as_ref().map_or_else(|error| error.work, |(_, work)| *work))?;
    let (node, _) = parsed.map_err(|error| error.unquoted())?;
    let mut text = String::new();
    generate(frame, &node.hir, &mut Rng::new(), &mut text)?;
    frame.string(&text)
}

fn generate(frame: &Frame<'_>, hir: &Hir, rng: &mut Rng, text: &mut String) -> Result<(), Error> {
    frame.budget.work(4)?;
    stack::deeper(|| match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Ok(()),
        HirKind::Literal(literal) => frame.append(text, &String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) if let Some(character) = pick(class, rng) => {
            frame.budget.work(class.ranges().len())?;
            frame.append(text, character.encode_utf8(&mut [0; 4]))
        }
        HirKind::Class(_) => Err(Error::new("random: nothing matches the pattern")),
        HirKind::Capture(group) => generate(frame, &group.sub, rng, text),
        HirKind::Concat(parts) => {
            parts.iter().try_for_each(|part| generate(frame, part, rng, text))
        }
        HirKind::Alternation(parts) => generate(frame, &parts[rng.usize(..parts.len())], rng, text),
        HirKind::Repetition(run) => {
            let can_match = run.sub.properties().minimum_len().is_some();
            let max =
                if can_match { run.max.unwrap_or(run.min + MAX_EXTRA_REPEATS) } else { run.min };
            (0..rng.u32(run.min..=max)).try_for_each(|_| generate(frame, &run.sub, rng, text))
        }
    })
}

/// Printable ASCII where the class has any, so that `.` gives something readable.
fn pick(class: &ClassUnicode, rng: &mut Rng) -> Option<char> {
    let mut printable = ClassUnicode::new([ClassUnicodeRange::new(' ', '~')]);
    printable.intersect(class);
    let characters = Vec::from_iter(printable.iter().flat_map(|range| range.start()..=range.end()));
    rng.choice(characters)
        .or_else(|| rng.choice(class.ranges()).map(|range| rng.char(range.start()..=range.end())))
}
