//! `celgate mutate`: prints manifests as they are written, plus what the policies change.

use std::io::Write;

use celgate::{Diagnostic, Manifest, RuleResult};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::manifests::{CheckedDocument, ManifestArgs};
use crate::exit::{Failure, Status};
use crate::output::{changes, print, terminal};

#[derive(Args)]
#[command(after_help = EXIT_CODES)]
pub(crate) struct Mutate {
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,

    #[command(flatten)]
    manifests: ManifestArgs,
}

const EXIT_CODES: &str = "Exit codes: 0 every object is printed; 1 a mutation failed, so that a cluster would refuse \
    its object; 2 the job could not be done. Unless it is 0, `yaml` and `json` print nothing.";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Every object, for kubectl
    Yaml,
    /// The object, or a List of several
    Json,
    /// For people: each change with its policy, and no Secret's data
    Diff,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List<T> {
    api_version: &'static str,
    kind: &'static str,
    items: Vec<T>,
}

impl Mutate {
    pub(crate) fn run(mut self) -> Result<Status, Failure> {
        let (_, selection) = self.manifests.apply_config()?;
        let engine = self.manifests.policies.builder()?.build()?;
        terminal::report(engine.warnings());
        if !engine.mutates() {
            terminal::note("none of the policies mutates");
        }
        let decide = |request, state: &_| engine.mutate(&request, state);
        let mut run = self.manifests.judge_all(&engine, &selection, &decide, &|_| true)?;
        run.summary.non_objects +=
            run.checked.extract_if(.., |it| !it.manifest.is_object()).count();
        run.notes().iter().chain(&run.summary.clauses()).for_each(|note| terminal::note(note));
        terminal::report(&run.errors);
        let mut status = if run.errors.is_empty() { Status::Clean } else { Status::Incomplete };
        for checked in &run.checked {
            for result in checked.decision.results().iter().filter(|it| it.is_violation()) {
                status = status.max(report_failure(checked, result));
            }
        }
        let objects = run.checked.iter().map(|it| it.decision.mutated().unwrap_or(&it.manifest));
        let text = match self.output {
            Format::Diff => {
                changes::diff(run.checked.iter().map(|it| (&it.decision, &it.location)))
            }
            // kubectl would apply a part as if it were the whole.
            _ if status != Status::Clean => return Ok(status),
            Format::Yaml => {
                objects.map(Manifest::to_yaml).collect::<Result<Vec<_>, _>>()?.join("---\n")
            }
            Format::Json => to_json(objects)?,
        };
        print(|out| out.write_all(text.as_bytes()))?;
        Ok(status)
    }
}

fn report_failure(checked: &CheckedDocument<'_>, result: &RuleResult<'_>) -> Status {
    let status = match (result.is_undetermined(), result.denies()) {
        (true, _) => Status::Incomplete,
        (false, true) => Status::Denied,
        (false, false) => Status::Clean,
    };
    let CheckedDocument { manifest, location, .. } = checked;
    let message = format!(
        "{location}: the policy {} cannot mutate {} '{}': {}",
        result.policy(),
        manifest.kind(),
        manifest.name(),
        result.message()
    );
    let diagnostic = if status == Status::Clean { Diagnostic::warning } else { Diagnostic::error };
    terminal::report(&[diagnostic(message)]);
    status
}

fn to_json<'m>(objects: impl Iterator<Item = &'m Manifest>) -> Result<String, Failure> {
    let items = objects.map(Manifest::as_serializable).collect::<Result<Vec<_>, _>>()?;
    let text = match &items[..] {
        [only] => serde_json::to_string_pretty(only),
        _ => serde_json::to_string_pretty(&List { api_version: "v1", kind: "List", items }),
    };
    Ok(text.map_err(std::io::Error::from)? + "\n")
}
