//! JUnit XML: a suite for each file, and a case for each result. Only a denial fails a case.

use std::io::{self, Write};

use celgate::{Diagnostic, Outcome, RuleResult};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::terminal::printable;
use super::{Judged, Out, Report, describe};

struct Case {
    file: String,
    line: usize,
    class: String,
    name: String,
    /// The element that says how it ended, with its message and text; none for a plain pass.
    ending: Option<(&'static str, String, String)>,
}

pub(super) fn write(out: &mut Out, report: &Report<'_>) -> io::Result<()> {
    let cases = Vec::from_iter(
        report
            .results()
            .map(|(judged, result)| case(judged, result))
            .chain(report.faults.iter().map(fault)),
    );
    let mut writer = Writer::new_with_indent(&mut *out, ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    suite(&mut writer, "testsuites", "celgate", &cases, |writer| {
        cases.chunk_by(|left, right| left.file == right.file).try_for_each(|cases| {
            suite(writer, "testsuite", &cases[0].file, cases, |writer| {
                cases.iter().try_for_each(|case| case.write(writer))
            })
        })
    })?;
    writeln!(out)
}

fn suite<W: Write>(
    writer: &mut Writer<W>,
    tag: &str,
    name: &str,
    cases: &[Case],
    inner: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    let count = |tag| {
        cases
            .iter()
            .filter(|case| case.ending.as_ref().is_some_and(|ending| ending.0 == tag))
            .count()
    };
    let counts = [
        ("tests", cases.len()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
    ];
    let counts = counts.map(|(key, count)| (key, count.to_string()));
    let element = writer.create_element(tag).with_attribute(("name", xml(name).as_str()));
    element
        .with_attributes(counts.iter().map(|(key, count)| (*key, count.as_str())))
        .write_inner_content(inner)
        .map(drop)
}

fn case(judged: &Judged<'_>, result: &RuleResult<'_>) -> Case {
    let tag = match result.outcome() {
        Outcome::Pass => None,
        Outcome::Skip => Some("skipped"),
        _ if !result.denies() => Some("system-out"),
        Outcome::Fail => Some("failure"),
        Outcome::Error => Some("error"),
    };
    let fields = result.fields().iter().map(|field| {
        format!("{}: {}", field.location.as_ref().unwrap_or(&judged.location), describe(field))
    });
    let lines = [format!("{}: {}", result.action(), result.message())].into_iter().chain(fields);
    Case {
        file: judged.location.file.clone(),
        line: judged.location.line,
        class: judged.title(),
        name: result
            .validation()
            .into_iter()
            .fold(result.policy().to_owned(), |policy, index| format!("{policy}[{index}]")),
        ending: tag.map(|tag| {
            (
                tag,
                result.message().to_owned(),
                Vec::from_iter(lines.map(|line| xml(&line))).join("\n"),
            )
        }),
    }
}

fn fault(fault: &Diagnostic) -> Case {
    let (file, line) =
        fault.location.as_ref().map_or(("celgate", 1), |location| (&location.file, location.line));
    let ending = Some(("error", fault.message.clone(), xml(&fault.to_string())));
    Case {
        file: file.to_owned(),
        line,
        class: file.to_owned(),
        name: "can be read".to_owned(),
        ending,
    }
}

impl Case {
    fn write<W: Write>(&self, writer: &mut Writer<W>) -> io::Result<()> {
        let attributes = [
            ("classname", &self.class),
            ("name", &self.name),
            ("file", &self.file),
            ("line", &self.line.to_string()),
        ];
        let attributes = attributes.map(|(key, value)| (key, xml(value)));
        let element = writer
            .create_element("testcase")
            .with_attributes(attributes.iter().map(|(key, value)| (*key, value.as_str())));
        let Some((tag, message, text)) = &self.ending else {
            return element.write_empty().map(drop);
        };
        let ending = |writer: &mut Writer<W>| {
            let message = xml(message);
            let element = writer
                .create_element(*tag)
                .with_attributes((*tag != "system-out").then_some(("message", message.as_str())));
            element.write_text_content(BytesText::new(text)).map(drop)
        };
        element.write_inner_content(ending).map(drop)
    }
}

/// XML has no way to write control characters, or these two.
fn xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
