//! Text for a terminal: colour where it is wanted, source excerpts, and no control characters.

use std::borrow::Cow;
use std::env;
use std::io::{IsTerminal, Write, stderr};

use annotate_snippets::renderer::Style;
use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use celgate::{Diagnostic, Location, Severity};

use crate::features;

pub(crate) fn supports_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub(crate) fn coloured(text: &str, style: Style, stream: &impl IsTerminal) -> String {
    let style = if supports_colour(stream) { style } else { Style::new() };
    format!("{style}{text}{style:#}")
}

pub(crate) fn renderer(stream: &impl IsTerminal) -> Renderer {
    if supports_colour(stream) { Renderer::styled() } else { Renderer::plain() }
}

/// Makes untrusted text safe to print on one line. Line breaks and tabs become spaces. Characters
/// that could move the cursor, change colours or reorder text are escaped.
pub(crate) fn sanitize(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| {
        character.is_control()
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut safe = String::new();
    for character in Vec::from_iter(lines).join(" ").chars() {
        match character {
            '\t' => safe.push(' '),
            _ if is_unsafe(character) => safe.extend(character.escape_unicode()),
            _ => safe.push(character),
        }
    }
    safe.into()
}

/// Renders a location with its source line, underlined and labelled. Without the source line, the
/// label is a note.
pub(crate) fn excerpt<'a>(location: &'a Location, label: Option<String>) -> Vec<Element<'a>> {
    let file = sanitize(&location.file);
    let label = label.map(|label| sanitize(&label).into_owned());
    let before = location.column.saturating_sub(1);
    let Some(line) = &location.excerpt else {
        let origin = Origin::path(file).line(location.line).char_column(location.column);
        return [origin.into()]
            .into_iter()
            .chain(label.map(|label| Level::NOTE.no_name().message(label).into()))
            .collect();
    };
    let line: String = line
        .chars()
        .map(
            |character| {
                if character.is_control() && character != '\t' { '\u{fffd}' } else { character }
            },
        )
        .collect();
    let [start, end] = [before, before + location.width]
        .map(|count| line.char_indices().nth(count).map_or(line.len(), |(offset, _)| offset));
    let annotation = AnnotationKind::Primary.span(start..end).label(label);
    vec![Snippet::source(line).line_start(location.line).path(file).annotation(annotation).into()]
}

/// Prints diagnostics to stderr.
pub(crate) fn report(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        let level =
            if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let help = features::help_for(diagnostic).or_else(|| diagnostic.help.clone());
        let group = Group::with_title(level.primary_title(sanitize(&diagnostic.message)))
            .elements(diagnostic.location.iter().flat_map(|location| excerpt(location, None)))
            .elements(help.iter().map(|help| Level::HELP.message(sanitize(help))));
        print_group(group, if diagnostic.location.is_some() { "\n" } else { "" });
    }
}

/// Prints a note to stderr.
pub(crate) fn note(message: &str) {
    print_group(Group::with_title(Level::NOTE.primary_title(sanitize(message))), "");
}

fn print_group(group: Group<'_>, spacing: &str) {
    // A failed write to stderr cannot be reported anywhere.
    let _ = writeln!(stderr(), "{}{spacing}", renderer(&stderr()).render(&[group]));
}
