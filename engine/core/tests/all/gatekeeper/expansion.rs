//! ExpansionTemplates.

use celgate::State;

use super::*;

const NO_HOST_PID: &str = "validations: [{expression: '!object.spec.?hostPID.orValue(false)', \
    messageExpression: \"object.metadata.name + ' in ' + object.metadata.namespace\"}]";

fn expansion(
    name: &str,
    parent: [&str; 2],
    source: &str,
    generated: [&str; 2],
    more: &str,
) -> String {
    let spec = format!(
        "applyTo: [{{groups: ['{}'], versions: [v1], kinds: [{}]}}], templateSource: {source}, \
         generatedGVK: {{group: '{}', version: v1, kind: {}}}, {more}",
        parent[0], parent[1], generated[0], generated[1]
    );
    document("expansion.gatekeeper.sh/v1beta1", "ExpansionTemplate", name, &spec)
}

fn jobs(more: &str) -> String {
    expansion("jobs", ["batch", "Job"], "spec.template", ["", "Pod"], more)
}

fn job(pod: &str) -> Manifest {
    manifest(&document("batch/v1", "Job", "web", &format!("template: {{spec: {{{pod}}}}}")))
}

fn for_pods(more: &str) -> String {
    template(NO_HOST_PID) + &constraint(&format!("match: {{{POD_KIND}, {more}}}"))
}

#[test]
fn a_controller_is_judged_only_through_an_expansion() {
    let bad = job("hostPID: true");
    assert_eq!(check(&for_pods(""), &bad), [""; 0]);
    let engine = engine(&(for_pods("") + &jobs("")));
    let decision = engine.check(&bad, &State::default()).unwrap();
    assert_eq!(told(&decision), ["fail deny: [Implied by jobs] web-pod in default"]);
    assert_eq!(decision.results()[0].fields()[0].path.to_string(), "spec.template.spec.hostPID");
    assert!(engine.interests().iter().any(|it| it.resources.iter().any(|it| it == "jobs")));
}

#[test]
fn an_expansion_s_action_overrides_and_source_chooses_the_objects() {
    let warned = check(&(for_pods("") + &jobs("enforcementAction: warn")), &job("hostPID: true"));
    assert_eq!(warned, ["fail warn: [Implied by jobs] web-pod in default"]);
    for (source, expected) in [("All", [1, 1]), ("Original", [1, 0]), ("Generated", [0, 1])] {
        let policies = for_pods(&format!("source: {source}")) + &jobs("");
        let counts =
            [pod("hostPID: true"), job("hostPID: true")].map(|it| check(&policies, &it).len());
        assert_eq!(counts, expected, "{source}");
    }
}

#[test]
fn a_generated_object_is_mutated_and_expanded_again() {
    let cron_jobs =
        expansion("cron", ["batch", "CronJob"], "spec.jobTemplate", ["batch", "Job"], "");
    let spec = "schedule: '* * * * *', jobTemplate: {spec: {template: {spec: {hostPID: true}}}}";
    let cron_job = manifest(&document("batch/v1", "CronJob", "web", spec));
    let policies = for_pods("") + &jobs("") + &cron_jobs;
    assert_eq!(
        check(&policies, &cron_job),
        ["fail deny: [Implied by jobs] web-job-pod in default"]
    );

    let mutator = super::mutators::assign("a", "spec.hostPID", "assign: {value: false}");
    assert_eq!(check(&(policies + &mutator), &cron_job), ["pass deny"]);
}

#[test]
fn a_cycle_is_refused() {
    let back = expansion("back", ["", "Pod"], "spec", ["batch", "Job"], "");
    let error = refusal(&(for_pods("") + &jobs("") + &back));
    assert!(error.contains("leads back to a kind in `applyTo`"), "{error}");
}
