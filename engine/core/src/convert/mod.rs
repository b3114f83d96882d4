//! `celgate convert`: other engines' policies, with their exceptions and tests, as `celgate.dev/v1`.
//!
//! `compiled` has Gatekeeper's and Kubewarden's, and `image_policy` Kyverno's ImageValidatingPolicy. The
//! rest is for Kyverno's ClusterPolicies:
//!
//! ```text
//! rule -> readable -> a draft for each action -> drafts that match alike are merged -> tidy -> YAML
//! ```
//!
//! All output is loaded again before it is given out, so what does not compile is an error here.

mod compiled;
mod document;
mod draft;
mod exception;
mod image_policy;
mod images;
mod matching;
mod readable;
mod tests_beside;
mod tidy;
mod written_cel;

use std::collections::HashSet;

use celgate_cel::Path;

use self::draft::{Draft, Tools};
use self::exception::ExceptionSource;
use self::image_policy::{image_policy_refs, is_image_policy};
use crate::document::{Diagnostic, Manifest, Severity, Source};
use crate::engine::{Engine, classify};
use crate::formats::cluster_policy::syntax::{ClusterPolicy, PolicyException, RuleError};
use crate::formats::{CompileContext, Role, cluster_policy, kubewarden};

/// The result of [`convert`].
#[derive(Default)]
pub struct ConvertedPolicies {
    /// In the order of the input.
    pub policies: Vec<ConvertedPolicy>,
    /// Each error names something that was left out.
    pub diagnostics: Vec<Diagnostic>,
}

/// What one policy, constraint or mutator became.
pub struct ConvertedPolicy {
    /// Unique among those of one conversion, and fit for a folder.
    pub name: String,
    /// One or more policies, as YAML.
    pub policies: String,
    /// Its exceptions, as YAML. Empty if it has none.
    pub exceptions: String,
    original: Manifest,
    /// The other documents that the original needs: its exceptions, or its template.
    companions: Vec<Manifest>,
    /// The name of each policy, and the rules that it has.
    rules: Vec<(String, Vec<String>)>,
}

/// Converts other engines' policies among `documents`, with the exceptions that name them.
pub fn convert(documents: &[Manifest]) -> ConvertedPolicies {
    let mut conversion = ConvertedPolicies::default();
    let (mut policies, mut exceptions) = (Vec::new(), Vec::new());
    let mut to_compile = Vec::new();
    let (mut image_policies, mut image_exceptions) = (Vec::new(), Vec::new());
    for manifest in documents {
        let diagnostics = &mut conversion.diagnostics;
        match classify(manifest) {
            Err(error) => diagnostics.push(Diagnostic { help: None, ..error }),
            Ok(Some(kind))
                if kind.group.ends_with(".gatekeeper.sh") || kind.group == kubewarden::GROUP =>
            {
                to_compile.push(manifest);
            }
            Ok(Some(kind)) if is_image_policy(kind.name) => image_policies.push(manifest),
            Ok(Some(_)) if image_policy_refs(manifest).next().is_some() => {
                image_exceptions.push(manifest);
            }
            Ok(Some(kind)) if kind.group != cluster_policy::GROUP => {
                let message = format!(
                    "{} '{}' is left out, since it is CEL already and runs as it is",
                    kind.name,
                    manifest.name()
                );
                diagnostics.push(Diagnostic::warning(message).at(manifest.location()));
            }
            Ok(Some(kind)) if kind.role() == Role::Policy => policies.push(manifest),
            Ok(Some(_)) => {
                let start = diagnostics.len();
                let exception =
                    PolicyException::read(&mut CompileContext::new(manifest, diagnostics));
                let exception = exception.filter(|_| diagnostics.len() == start);
                exceptions.extend(exception.map(|exception| ExceptionSource {
                    manifest,
                    exception,
                    is_used: false,
                }));
            }
            Ok(None) => {}
        }
    }
    let mut run =
        Run { tools: Tools::default(), exceptions, folders: HashSet::new(), names: HashSet::new() };
    for manifest in policies {
        let converted = run.policy(manifest, &mut conversion.diagnostics);
        conversion.policies.extend(converted);
    }
    run.names.extend(run.folders);
    for manifest in &image_policies {
        let diagnostics = &mut conversion.diagnostics;
        let converted =
            image_policy::convert(manifest, &image_exceptions, &mut run.names, diagnostics);
        conversion.policies.extend(converted);
    }
    compiled::convert(&to_compile, &mut run.names, &mut conversion);
    let companions = conversion.policies.iter().flat_map(|it| &it.companions);
    image_exceptions.retain(|own| !companions.clone().any(|it| it.is_clone_of(own)));
    let unused = run.exceptions.iter().filter(|it| !it.is_used);
    let unused = unused.map(|it| (it.manifest, "spec.exceptions"));
    for (manifest, field) in
        unused.chain(image_exceptions.iter().map(|it| (*it, "spec.policyRefs")))
    {
        let problem =
            "names no rule that was converted; convert the exception together with its policy";
        CompileContext::new(manifest, &mut conversion.diagnostics)
            .error(&Path::of_keys(field), problem);
    }
    conversion
}

struct Run<'m> {
    tools: Tools,
    exceptions: Vec<ExceptionSource<'m>>,
    folders: HashSet<String>,
    /// Those of the documents written so far.
    names: HashSet<String>,
}

impl Run<'_> {
    fn policy(
        &mut self,
        manifest: &Manifest,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<ConvertedPolicy> {
        let loaded = load(manifest, diagnostics);
        let is_sound = |path: &Path| {
            let mut own = loaded
                .policies
                .all()
                .iter()
                .filter(|it| it.policy.rule.as_ref().is_some_and(|rule| rule.path == *path));
            own.clone().next().is_some() && own.all(|it| it.policy.compile_error.is_none())
        };
        let policy = ClusterPolicy::read(&mut CompileContext::new(manifest, &mut Vec::new()))?;
        let context = &mut CompileContext::new(manifest, diagnostics);
        if policy.applies_one_rule() {
            let path = Path::of_keys("spec.applyRules");
            RuleError::unsupported(&path, "cannot be converted: policies have no order; exclude in each rule what the earlier ones match").report(context, None);
            return None;
        }
        let (mut drafts, mut left_out): (Vec<Draft>, _) = (Vec::new(), Vec::new());
        for (rule, node) in
            policy.rules.iter().zip(manifest.node().get("spec")?.get("rules")?.items())
        {
            let rule = rule.as_ref().ok().filter(|rule| is_sound(&rule.path));
            let converted = rule.and_then(|rule| {
                let drafts = Draft::of(&policy, rule, &mut self.tools).and_then(|drafts| {
                    drafts
                        .iter()
                        .try_for_each(|draft| check_compiles(&policy, draft, &rule.path))
                        .map(|()| drafts)
                });
                drafts.map_err(|error| error.report(context, Some(&rule.spec.name))).ok()
            });
            left_out.extend(converted.is_none().then(|| node.text_at(&["name"])));
            for mut draft in converted.into_iter().flatten() {
                draft.exceptions =
                    self.exceptions.iter().map(|it| it.coverage(&policy, &draft)).collect();
                match drafts.iter_mut().find(|earlier| earlier.can_take(&draft)) {
                    Some(earlier) => earlier.take(draft),
                    None => drafts.push(draft),
                }
            }
        }
        let base = match &policy.namespace {
            Some(namespace) if self.folders.contains(manifest.name()) => {
                format!("{namespace}-{}", manifest.name())
            }
            _ => manifest.name().to_owned(),
        };
        let base = unique(&mut self.folders, &base);
        // A policy that lacks a rule must not pass for the whole.
        let is_whole = left_out.is_empty() && drafts.iter().all(|it| it.rules == drafts[0].rules);
        // Mutating policies run in the order of their names, so a number keeps that of the rules.
        let mut mutating = Vec::from_iter(
            drafts.iter().filter(|it| !it.mutations.is_empty()).map(|it| it.rules[0].clone()),
        );
        mutating.dedup();
        let width = mutating.len().to_string().len();
        let named = Vec::from_iter(drafts.into_iter().map(|draft| {
            let position =
                mutating.iter().position(|it| *it == draft.rules[0]).filter(|_| mutating.len() > 1);
            let number = position.map(|position| format!("{:0width$}", position + 1));
            let rule = Some(&draft.rules[0])
                .filter(|rule| !is_whole && (**rule != base || !left_out.is_empty()));
            let parts = [
                Some(&*base),
                number.as_deref(),
                rule.map(String::as_str),
                Some(draft.suffix.as_str()),
            ];
            (unique(&mut self.names, &Vec::from_iter(parts.into_iter().flatten()).join("-")), draft)
        }));
        let policies = named
            .iter()
            .map(|(name, draft)| document::policy(manifest, &policy, name, draft, &left_out));
        let policies = Vec::from_iter(policies).join("---\n");
        let (exceptions, companions) = self.exceptions_for(&named, diagnostics);
        let rules = Vec::from_iter(named.into_iter().map(|(name, draft)| (name, draft.rules)));
        (!rules.is_empty()).then(|| ConvertedPolicy {
            name: base,
            policies,
            exceptions,
            original: manifest.clone(),
            companions,
            rules,
        })
    }

    /// The exceptions of one policy's drafts as YAML, and their originals.
    fn exceptions_for(
        &mut self,
        drafts: &[(String, Draft)],
        diagnostics: &mut Vec<Diagnostic>,
    ) -> (String, Vec<Manifest>) {
        let (mut documents, mut originals) = (Vec::new(), Vec::new());
        for (index, source) in self.exceptions.iter_mut().enumerate() {
            let mut coverages = Vec::from_iter(
                drafts.iter().filter_map(|(_, draft)| draft.exceptions[index].clone()),
            );
            while let Some(coverage) = coverages.first().cloned() {
                coverages.retain(|other| *other != coverage);
                let targets = Vec::from_iter(
                    drafts
                        .iter()
                        .filter(|(_, it)| it.exceptions[index].as_ref() == Some(&coverage)),
                );
                let name =
                    unique_in(&mut self.names, source.manifest.namespace(), source.manifest.name());
                match source.convert(&name, &targets, coverage, &mut self.tools) {
                    Ok(document) => documents.push(document),
                    Err(error) => {
                        error.report(&mut CompileContext::new(source.manifest, diagnostics), None)
                    }
                }
                source.is_used = true;
                originals.push(source.manifest.clone());
            }
        }
        (documents.join("---\n"), originals)
    }
}

/// Loading finds faults that reading alone does not, such as a bad regular expression.
fn load(manifest: &Manifest, diagnostics: &mut Vec<Diagnostic>) -> Engine {
    let loaded = Engine::builder().manifest(manifest.clone()).build_leniently();
    diagnostics.extend(loaded.warnings().iter().map(|it| Diagnostic {
        // The help for what is unsupported names an option of other commands.
        help: it.help.clone().filter(|_| it.unsupported.is_none()),
        ..it.clone()
    }));
    loaded
}

/// [`unique`], among the names of one namespace.
fn unique_in(taken: &mut HashSet<String>, namespace: &str, wanted: &str) -> String {
    let prefix = format!("{namespace}.");
    let name = unique(taken, &format!("{prefix}{wanted}"));
    name.strip_prefix(&prefix).unwrap_or(&name).to_owned()
}

/// `wanted` as a valid name, with a number at its end if it is taken.
fn unique(taken: &mut HashSet<String>, wanted: &str) -> String {
    let words = wanted
        .split(|it: char| !it.is_ascii_alphanumeric() && it != '.')
        .filter(|it| !it.is_empty());
    let mut valid = Vec::from_iter(words).join("-").to_lowercase();
    valid.truncate(240);
    let mut candidates =
        (1..).map(|number| if number == 1 { valid.clone() } else { format!("{valid}-{number}") });
    candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

fn check_compiles(policy: &ClusterPolicy, draft: &Draft, rule: &Path) -> Result<(), RuleError> {
    let text = document::bare_policy(policy, draft);
    let engine = Engine::builder().source(Source::new("", text)).build_leniently();
    match engine.warnings().iter().find(|it| it.severity == Severity::Error) {
        Some(error) => {
            let cause =
                error.message.rsplit_once("`: ").map_or(&*error.message, |(_, cause)| cause);
            Err(RuleError::unsupported(
                rule,
                format!("cannot be converted: it mixes types in a way that CEL refuses ({cause})"),
            ))
        }
        None => Ok(()),
    }
}
