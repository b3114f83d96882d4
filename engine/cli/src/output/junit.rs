//! JUnit XML: a suite for each file or namespace, and a case for each result. Only a denial fails
//! a case.

use std::io::{self, Write};
use std::mem;

use celgate::{Action, Diagnostic, Location, RuleResult};
use celgate_server::cluster::audit::Reach;
use quick_xml::escape::escape;

use super::spool::Spool;
use super::terminal::printable;
use super::{Judged, Out, Report, Sheet, Tally, Verdict, coverage, describe};

const COUNTED_TAGS: [&str; 3] = ["failure", "error", "skipped"];

#[derive(Default)]
pub(super) struct Junit {
    all: Element,
    suite: Element,
    suite_name: String,
}

/// One that is written only once its cases have been counted.
#[derive(Default)]
struct Element {
    content: Spool,
    /// All cases, and then those with each of [`COUNTED_TAGS`].
    counts: [usize; 4],
}

pub(super) struct Case<'a> {
    pub(super) suite: &'a str,
    pub(super) location: Option<&'a Location>,
    pub(super) class: String,
    pub(super) name: String,
    /// The element that says how it ended, with its message and lines; none for a plain pass.
    pub(super) ending: Option<(&'static str, &'a str, Vec<String>)>,
}

impl Sheet for Junit {
    fn add(&mut self, _: &mut Out, judged: &Judged<'_, '_>) -> io::Result<()> {
        judged.results.iter().try_for_each(|result| self.push(&case(judged, result)))
    }

    fn end(mut self: Box<Self>, out: &mut Out, report: &Report<'_>, _: &Tally) -> io::Result<()> {
        let resources = report.audit.iter().flat_map(|audit| &audit.coverage.resources);
        // The others are among the faults.
        for listed in resources.filter(|listed| !listed.is_gap()) {
            let lines = vec![format!("{} judged; {}", listed.objects, coverage::reach(listed))];
            let tag = if listed.reach == Reach::Complete { "system-out" } else { "skipped" };
            let (class, name) = (listed.resource.clone(), "are audited".to_owned());
            let ending = Some((tag, &*listed.cause, lines));
            self.push(&Case { suite: "coverage", location: None, class, name, ending })?;
        }
        self.finish(out, report.faults)
    }
}

impl Junit {
    pub(super) fn finish(mut self, out: &mut Out, faults: &[Diagnostic]) -> io::Result<()> {
        faults.iter().try_for_each(|diagnostic| self.push(&fault(diagnostic)))?;
        self.close_suite()?;
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        self.all.write(out, "", "testsuites", "celgate")
    }

    pub(super) fn push(&mut self, case: &Case<'_>) -> io::Result<()> {
        if case.suite != self.suite_name {
            self.close_suite()?;
            case.suite.clone_into(&mut self.suite_name);
        }
        let tag = case.ending.as_ref().map(|ending| ending.0);
        let counted = COUNTED_TAGS.iter().position(|counted| Some(*counted) == tag);
        for index in [0].into_iter().chain(counted.map(|index| index + 1)) {
            self.suite.counts[index] += 1;
            self.all.counts[index] += 1;
        }
        case.write(&mut self.suite.content)
    }

    fn close_suite(&mut self) -> io::Result<()> {
        match mem::take(&mut self.suite) {
            Element { counts: [0, ..], .. } => Ok(()),
            suite => suite.write(&mut self.all.content, "  ", "testsuite", &self.suite_name),
        }
    }
}

impl Element {
    fn write(self, out: &mut impl Write, indent: &str, tag: &str, name: &str) -> io::Result<()> {
        let (name, [tests, failures, errors, skipped]) = (escape(xml(name)), self.counts);
        writeln!(
            out,
            r#"{indent}<{tag} name="{name}" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}">"#
        )?;
        self.content.empty_into(out)?;
        writeln!(out, "{indent}</{tag}>")
    }
}

fn case<'a>(judged: &Judged<'a, '_>, result: &'a RuleResult<'_>) -> Case<'a> {
    let verdict = Verdict::of(result);
    let tag = match verdict {
        Verdict::Pass => None,
        Verdict::Skip | Verdict::NotAuditable => Some("skipped"),
        Verdict::Deny => Some("failure"),
        Verdict::Error(Action::Deny) => Some("error"),
        Verdict::Warn | Verdict::Audit | Verdict::Error(_) => Some("system-out"),
    };
    let lines = || {
        let lead = match verdict {
            Verdict::NotAuditable => "not auditable".to_owned(),
            _ => result.action().to_string(),
        };
        let fields = result.fields().iter().map(|field| {
            let location = field.location.as_ref().or(judged.location);
            location.into_iter().fold(describe(field), |text, place| format!("{place}: {text}"))
        });
        [format!("{lead}: {}", result.message())].into_iter().chain(fields).collect()
    };
    let namespace = Some(&*judged.subject.namespace).filter(|namespace| !namespace.is_empty());
    Case {
        suite: judged.location.map(|location| &*location.file).or(namespace).unwrap_or("cluster"),
        location: judged.location,
        class: judged.full_title(),
        name: result
            .validation()
            .into_iter()
            .fold(result.policy().to_owned(), |policy, index| format!("{policy}[{index}]")),
        ending: tag.map(|tag| (tag, result.message(), lines())),
    }
}

fn fault(fault: &Diagnostic) -> Case<'_> {
    let location = fault.location.as_deref();
    let file = location.map_or("celgate", |location| &location.file);
    let ending = Some(("error", &*fault.message, vec![fault.to_string()]));
    Case { suite: file, location, class: file.to_owned(), name: "can be read".to_owned(), ending }
}

impl Case<'_> {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let text = |text: &str| escape(xml(text));
        write!(
            out,
            r#"    <testcase classname="{}" name="{}""#,
            text(&self.class),
            text(&self.name)
        )?;
        if let Some(location) = self.location {
            write!(out, r#" file="{}" line="{}""#, text(&location.file), location.line)?;
        }
        let Some((tag, message, lines)) = &self.ending else { return writeln!(out, "/>") };
        write!(out, ">\n      <{tag}")?;
        if *tag != "system-out" {
            write!(out, r#" message="{}""#, text(message))?;
        }
        let lines = Vec::from_iter(lines.iter().map(|line| text(line))).join("\n");
        writeln!(out, ">{lines}</{tag}>\n    </testcase>")
    }
}

/// XML has no way to write control characters, or these two.
fn xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
