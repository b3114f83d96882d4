//! What mutating policies changed, for people.

use std::fmt::Write;
use std::io::stdout;

use annotate_snippets::renderer::AnsiColor;
use celgate::{Change, Decision, Location};

use super::pluralize;
use super::report::title;
use super::terminal::{coloured, sanitize};

/// A note for each field that two policies set to different values.
pub(crate) fn overrides<'d>(decision: &'d Decision<'_>) -> impl Iterator<Item = String> + 'd {
    decision.changes().iter().filter_map(|Change { policy, path, overrides, .. }| {
        Some(format!(
            "the policies {} and {policy} disagree on {path}; {policy} runs later, and wins",
            (*overrides)?
        ))
    })
}

/// Each object's changes under the policy that made them, and then a summary.
pub(crate) fn diff<'d, 'e: 'd>(
    objects: impl Iterator<Item = (&'d Decision<'e>, &'d Location)>,
) -> String {
    let mut text = String::new();
    let (mut count, mut changed) = (0, 0);
    for (decision, location) in objects {
        count += 1;
        if decision.changes().is_empty() {
            continue;
        }
        changed += 1;
        let heading =
            format!("{} ({}:{})", title(decision.subject()), location.file, location.line);
        let _ = writeln!(text, "{}", sanitize(&heading));
        for changes in decision
            .changes()
            .chunk_by(|left, right| (left.policy, left.rule) == (right.policy, right.rule))
        {
            let rule = changes[0].rule.map_or(String::new(), |rule| format!(", rule {rule}"));
            let _ = writeln!(text, "  by {}{}", sanitize(changes[0].policy), sanitize(&rule));
            changes.iter().for_each(|change| write_change(&mut text, change));
        }
        text.push('\n');
    }
    text + &format!("The policies change {changed} of {}.\n", pluralize(count, "object", "objects"))
}

fn write_change(text: &mut String, Change { path, before, after, overrides, .. }: &Change<'_>) {
    let origin = overrides.map_or(String::new(), |policy| format!("  (set by {policy})"));
    for (sign, value, remark, colour) in
        [('-', before, &*origin, AnsiColor::Red), ('+', after, "", AnsiColor::Green)]
    {
        if let Some(value) = value {
            let line = format!("{sign} {path}: {value}{remark}");
            let _ = writeln!(
                text,
                "    {}",
                coloured(&sanitize(&line), colour.on_default(), &stdout())
            );
        }
    }
}
