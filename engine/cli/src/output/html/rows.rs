//! The table of results: a row for each result, except that an object's passes share one row.

use celgate::RuleResult;
use maud::{Markup, html};

use super::{label, outcome};
use crate::output::terminal::sanitize;
use crate::output::{ObjectResults, Verdict, describe, error_remark, pluralize};

pub(super) fn render(object: &ObjectResults<'_, '_>) -> Markup {
    let (passes, others): (Vec<_>, Vec<_>) =
        object.results.iter().partition(|result| Verdict::of(object, result) == Verdict::Pass);
    let mut passed_policies = Vec::from_iter(passes.into_iter().map(RuleResult::policy));
    passed_policies.dedup();
    let cells = object_cells(object);
    html! {
        @for result in others {
            (row(Verdict::of(object, result), &[result.policy()], &cells, details(object, result)))
        }
        @if !passed_policies.is_empty() {
            (row(Verdict::Pass, &passed_policies, &cells, html! {}))
        }
    }
}

fn row(verdict: Verdict, policies: &[&str], object_cells: &Markup, details: Markup) -> Markup {
    let outcome = outcome(verdict);
    html! {
        tr class=(outcome) data-policies=(sanitize(&policies.join(" "))) {
            td { span class="badge" { (label(outcome)) } }
            td {
                @match policies {
                    [only] => (sanitize(only)),
                    _ => (pluralize(policies.len(), "policy", "policies")),
                }
            }
            (object_cells)
            td { (details) }
        }
        "\n"
    }
}

/// The cells of the columns Namespace and Object.
fn object_cells(object: &ObjectResults<'_, '_>) -> Markup {
    let subject = object.subject;
    let location = object.location.map(|location| format!("{}:{}", location.file, location.line));
    let remark = location.or_else(|| object.owned().map(|owned| format!("in {owned}")));
    html! {
        td { (sanitize(&subject.namespace)) }
        td {
            (sanitize(&subject.kind)) " " b { (sanitize(&subject.name)) }
            @if let Some(remark) = remark { small { (sanitize(&remark)) } }
        }
    }
}

fn details(object: &ObjectResults<'_, '_>, result: &RuleResult<'_>) -> Markup {
    html! {
        (sanitize(result.message()))
        @for field in result.fields() {
            code {
                (sanitize(&describe(field)))
                @if let Some(location) = &field.location { " (line " (location.line) ")" }
            }
        }
        @if let Some(binding) = result.binding().filter(|binding| *binding != result.policy()) {
            small { "by the binding " (sanitize(binding)) }
        }
        @if let Some(rule) = result.rule() { small { "by the rule " (sanitize(rule)) } }
        @if let Verdict::Error(action) = Verdict::of(object, result) {
            small { (error_remark(result)) ", with the action " (action) }
        }
    }
}
