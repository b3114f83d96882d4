//! A replay's results, for people: the changes, then the coverage, then a summary.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write, stdout};

use annotate_snippets::renderer::AnsiColor;
use celgate_journal::{Coverage, Ending, Gap, Registration, Source, Time};

use super::{Report, ending_name};
use crate::output::terminal::{self, sanitize};
use crate::output::{Stdout, pluralize, skipped_clause};
use crate::replay::changes::{ByObject, ByUser, Change, Group, Reason, Target};
use crate::replay::untested::Untested;

const MAX_LISTED: usize = 20;
const MAX_FIELDS: usize = 3;

pub(crate) fn write(out: &mut Stdout, report: &Report) -> io::Result<()> {
    for ((change, policy), by_user) in &report.changes.by_policy {
        write_policy(out, *change, policy, by_user)?;
    }
    write_untested(out, &report.untested)?;
    write_coverage(out, &report.coverage)?;
    for assumption in report.assumptions() {
        writeln!(out, "  note: {}", sanitize(assumption))?;
    }
    writeln!(out, "\n{}", summary(report))
}

fn coloured(text: &str, colour: AnsiColor) -> String {
    terminal::coloured(text, colour.on_default().bold(), &stdout())
}

fn requests(count: usize) -> String {
    pluralize(count, "request", "requests")
}

fn total(by_object: &ByObject) -> usize {
    by_object.values().map(|group| group.requests).sum()
}

fn write_policy(
    out: &mut Stdout,
    change: Change,
    policy: &str,
    by_user: &ByUser,
) -> io::Result<()> {
    let title = match change {
        Change::Denied => coloured("Newly denied", AnsiColor::Red) + " by",
        Change::Allowed => coloured("Newly allowed", AnsiColor::Green) + ", once denied by",
        Change::Mutated => coloured("Mutated differently", AnsiColor::Magenta) + ", through",
        Change::Undetermined => coloured("Undetermined", AnsiColor::Yellow) + " under",
        Change::Flagged => coloured("Newly warned of or audited", AnsiColor::Cyan) + " by",
    };
    writeln!(out, "{title} {}: {}", sanitize(policy), requests(by_user.values().map(total).sum()))?;
    let mut users = Vec::from_iter(by_user);
    users.sort_by_cached_key(|(_, by_object)| Reverse(total(by_object)));
    write_truncated(out, &users, "  ", |out, (user, by_object)| {
        writeln!(out, "  {}: {}", sanitize(user), requests(total(by_object)))?;
        let mut objects = Vec::from_iter(*by_object);
        objects.sort_by_key(|(_, group)| Reverse(group.requests));
        write_truncated(out, &objects, "    ", |out, (target, group)| {
            writeln!(out, "    {}", sanitize(&describe(target, group)))
        })
    })?;
    writeln!(out)
}

fn write_truncated<T>(
    out: &mut Stdout,
    items: &[T],
    indent: &str,
    write: impl Fn(&mut Stdout, &T) -> io::Result<()>,
) -> io::Result<()> {
    items.iter().take(MAX_LISTED).try_for_each(|item| write(out, item))?;
    match items.len().saturating_sub(MAX_LISTED) {
        0 => Ok(()),
        more => writeln!(out, "{indent}and {more} more, which -o json lists"),
    }
}

/// Such as `CREATE Pod shop/web (2 times): pin the image (spec.containers[0].image)`.
fn describe(Target { kind, namespace, name }: &Target, group: &Group) -> String {
    let operations = Vec::from_iter(group.operations.iter().map(String::as_str)).join(", ");
    let slash = if namespace.is_empty() { "" } else { "/" };
    let mut text = format!("{operations} {kind} {namespace}{slash}{name}");
    text.extend((group.requests > 1).then(|| format!(" ({} times)", group.requests)));
    let Reason { message, fields } = &group.reason;
    text.extend((!message.is_empty()).then(|| format!(": {message}")));
    if !fields.is_empty() {
        let more = if fields.len() > MAX_FIELDS { ", …" } else { "" };
        text += &format!(" ({}{more})", fields[..fields.len().min(MAX_FIELDS)].join(", "));
    }
    text
}

fn write_untested(out: &mut Stdout, untested: &Untested) -> io::Result<()> {
    let mut by_reason: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((registration, group, resource), operations) in untested {
        let dot = if group.is_empty() { "" } else { "." };
        let (plural, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
        let operations = Vec::from_iter(operations.iter().copied()).join(", ");
        let line = format!("{plural}{dot}{group}{subresource}: {operations}");
        by_reason.entry(registration).or_default().push(line);
    }
    for (registration, lines) in by_reason {
        let reason = match registration {
            Registration::Never => "never sent, since the webhook was not registered for them",
            Registration::Partly => "sent only for a part of the window, or only for some kinds",
            Registration::Unknown => "never sent, or not recorded",
            Registration::Always => "never sent, though the webhook was registered for them",
        };
        let title = coloured("Not tried", AnsiColor::Yellow);
        writeln!(out, "{title}: the candidate matches requests that were {reason}")?;
        write_truncated(out, &lines, "  ", |out, line| writeln!(out, "  {}", sanitize(line)))?;
        writeln!(out)?;
    }
    Ok(())
}

fn write_coverage(out: &mut Stdout, coverage: &Coverage) -> io::Result<()> {
    writeln!(
        out,
        "Coverage {}, of these sources only",
        time_range(coverage.window.since, coverage.window.until)
    )?;
    write_truncated(out, &coverage.sources, "  ", |out, source| {
        writeln!(out, "  {}", sanitize(&describe_source(source)))
    })?;
    write_truncated(out, &coverage.gaps, "  ", |out, Gap { cause, from, to, lost, .. }| {
        let lost = lost.map_or(String::new(), |lost| format!("; {} lost", requests(lost as usize)));
        let title = coloured("gap", AnsiColor::Red);
        writeln!(out, "  {title} {}: {}{lost}", time_range(*from, *to), cause.describe())
    })
}

fn describe_source(source: &Source) -> String {
    let span = source
        .span
        .map_or("no watermark".to_owned(), |(from, to)| time_range(Some(from), Some(to)));
    let name = if source.replica.is_empty() { &source.name } else { &source.replica };
    match source.ending {
        Ending::Log if source.refused == 0 => format!("{name}: {span}"),
        Ending::Log => {
            let refused = requests(source.refused as usize);
            format!("{name}: {span}, less {refused} that something else refused")
        }
        ending => format!("{name}: {span}, {}", ending_name(ending)),
    }
}

fn time_range(from: Option<Time>, to: Option<Time>) -> String {
    match (from, to) {
        (Some(from), Some(to)) => format!("from {from} to {to}"),
        (Some(from), None) => format!("from {from} on"),
        (None, Some(to)) => format!("up to {to}"),
        (None, None) => "at any time".to_owned(),
    }
}

fn summary(Report { policy_count, skipped, changes, coverage, untested }: &Report) -> String {
    let mut text = format!(
        "Replayed {} against {}: {} newly denied, {} newly allowed, {} undetermined",
        requests(changes.requests),
        pluralize(*policy_count, "policy", "policies"),
        changes.count(Change::Denied),
        changes.count(Change::Allowed),
        changes.count(Change::Undetermined),
    );
    let extras = [
        (changes.count(Change::Mutated), "mutated differently", "mutated differently"),
        (
            changes.count(Change::Flagged),
            "newly warned of or audited",
            "newly warned of or audited",
        ),
        (changes.unmatched, "matched no policy", "matched no policy"),
        (untested.len(), "resource not fully tried", "resources not fully tried"),
        (coverage.gaps.len(), "gap", "gaps"),
    ];
    for (count, one, many) in extras.into_iter().filter(|extra| extra.0 > 0) {
        text += &format!("; {}", pluralize(count, one, many));
    }
    text + &skipped_clause(skipped) + "."
}
