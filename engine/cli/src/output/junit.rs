//! JUnit XML: a suite for each file or namespace, and a case for each result. Only a denial fails
//! a case.

use std::collections::HashMap;
use std::io::{self, Write};
use std::mem;

use celgate::{Action, Diagnostic, Location, RuleResult};
use quick_xml::escape::escape;

use super::audit::ListStatus;
use super::spool::Spool;
use super::terminal::sanitize;
use super::{Formatter, ObjectResults, Report, Stdout, Verdict, VerdictCounts, describe, label};

const COUNTED_TAGS: [&str; 3] = ["failure", "error", "skipped"];

#[derive(Default)]
pub(super) struct Junit {
    all: Element,
    suite: Element,
    suite_name: String,
    /// How often each class and name has occurred. Viewers merge namesakes, and may keep the pass.
    names: HashMap<(String, String), usize>,
}

/// A `<testsuites>` or `<testsuite>`. Its content is buffered, because its start tag has the counts.
#[derive(Default)]
struct Element {
    content: Spool,
    /// The number of all cases, and then the number with each of [`COUNTED_TAGS`].
    counts: [usize; 4],
}

pub(super) struct Case<'a> {
    pub(super) suite: &'a str,
    pub(super) location: Option<&'a Location>,
    pub(super) class: String,
    pub(super) name: String,
    /// The tag, message and lines of the child element, such as `<failure>`. `None` for a pass.
    pub(super) child: Option<(&'static str, &'a str, Vec<String>)>,
}

impl Formatter for Junit {
    fn add(&mut self, _: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()> {
        // A cluster has no two objects of one name, and may have too many to remember.
        if object.location.is_none() {
            self.names.clear();
        }
        object.results.iter().try_for_each(|result| self.push(&case(object, result)))
    }

    fn finish(
        mut self: Box<Self>,
        out: &mut Stdout,
        report: &Report<'_>,
        _: &VerdictCounts,
    ) -> io::Result<()> {
        let resources = report.audit.iter().flat_map(|audit| &audit.resources);
        // A resource that could not be listed is already in `report.errors`.
        for listed in resources.filter(|listed| !listed.is_gap()) {
            let lines = vec![format!("{} judged; {}", listed.objects, listed.describe_status())];
            let tag = if listed.status == ListStatus::Complete { "system-out" } else { "skipped" };
            let class = listed.resource.to_owned();
            let name = "are audited".to_owned();
            let child = Some((tag, listed.cause, lines));
            self.push(&Case { suite: "coverage", location: None, class, name, child })?;
        }
        self.close(out, report)
    }
}

impl Junit {
    pub(super) fn close(mut self, out: &mut Stdout, report: &Report<'_>) -> io::Result<()> {
        report.skipped.iter().try_for_each(|name| self.push(&skipped_case(name)))?;
        report.errors.iter().try_for_each(|diagnostic| self.push(&error_case(diagnostic)))?;
        self.close_suite()?;
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        self.all.write(out, "", "testsuites", "celgate")
    }

    pub(super) fn push(&mut self, case: &Case<'_>) -> io::Result<()> {
        if case.suite != self.suite_name {
            self.close_suite()?;
            case.suite.clone_into(&mut self.suite_name);
        }
        let tag = case.child.as_ref().map(|child| child.0);
        let counted = COUNTED_TAGS.iter().position(|counted| Some(*counted) == tag);
        for index in [0].into_iter().chain(counted.map(|index| index + 1)) {
            self.suite.counts[index] += 1;
            self.all.counts[index] += 1;
        }
        let count = self.names.entry((case.class.clone(), case.name.clone())).or_default();
        *count += 1;
        let suffix = if *count == 1 { String::new() } else { format!(" #{count}") };
        case.write(&mut self.suite.content, &suffix)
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
        let name = escape(valid_xml(name));
        let [tests, failures, errors, skipped] = self.counts;
        writeln!(
            out,
            r#"{indent}<{tag} name="{name}" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}">"#
        )?;
        self.content.copy_to(out)?;
        writeln!(out, "{indent}</{tag}>")
    }
}

fn case<'a>(object: &ObjectResults<'a, '_>, result: &'a RuleResult<'_>) -> Case<'a> {
    let verdict = Verdict::of(object, result);
    let tag = match verdict {
        Verdict::Pass => None,
        Verdict::Skip | Verdict::NotAuditable => Some("skipped"),
        Verdict::Deny => Some("failure"),
        Verdict::Error(Action::Deny) => Some("error"),
        Verdict::Warn | Verdict::Audit | Verdict::Error(_) => Some("system-out"),
    };
    let lines = || {
        let prefix = match verdict {
            Verdict::NotAuditable => "not auditable".to_owned(),
            _ => label(result),
        };
        let fields = result.fields().iter().map(|field| {
            let location = field.location.as_ref().or(object.location);
            location.into_iter().fold(describe(field), |text, place| format!("{place}: {text}"))
        });
        [format!("{prefix}: {}", result.message())].into_iter().chain(fields).collect()
    };
    let binding = result.binding().filter(|binding| *binding != result.policy());
    let rule =
        Vec::from_iter([result.policy()].into_iter().chain(binding).chain(result.rule())).join("/");
    let namespace = Some(&*object.subject.namespace).filter(|namespace| !namespace.is_empty());
    Case {
        suite: object.location.map(|location| &*location.file).or(namespace).unwrap_or("cluster"),
        location: object.location,
        class: object.full_title(),
        name: result.validation().into_iter().fold(rule, |rule, index| format!("{rule}[{index}]")),
        child: tag.map(|tag| (tag, result.message(), lines())),
    }
}

fn skipped_case(name: &str) -> Case<'static> {
    let child = Some(("skipped", "left out as unsupported", Vec::new()));
    Case {
        suite: "celgate",
        location: None,
        class: name.to_owned(),
        name: "is supported".to_owned(),
        child,
    }
}

fn error_case(error: &Diagnostic) -> Case<'_> {
    let location = error.location.as_deref();
    let file = location.map_or("celgate", |location| &location.file);
    let child = Some(("error", &*error.message, vec![error.to_string()]));
    Case { suite: file, location, class: file.to_owned(), name: "can be read".to_owned(), child }
}

impl Case<'_> {
    fn write(&self, out: &mut impl Write, name_suffix: &str) -> io::Result<()> {
        let text = |text: &str| escape(valid_xml(text));
        write!(
            out,
            r#"    <testcase classname="{}" name="{}{name_suffix}""#,
            text(&self.class),
            text(&self.name)
        )?;
        if let Some(location) = self.location {
            write!(out, r#" file="{}" line="{}""#, text(&location.file), location.line)?;
        }
        let Some((tag, message, lines)) = &self.child else { return writeln!(out, "/>") };
        write!(out, ">\n      <{tag}")?;
        if *tag != "system-out" {
            write!(out, r#" message="{}""#, text(message))?;
        }
        let lines = Vec::from_iter(lines.iter().map(|line| text(line))).join("\n");
        writeln!(out, ">{lines}</{tag}>\n    </testcase>")
    }
}

/// Removes what XML cannot represent: control characters, U+FFFE and U+FFFF.
fn valid_xml(text: &str) -> String {
    sanitize(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
