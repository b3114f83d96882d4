//! What rules ask of the world outside.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use celgate::internal::{Answer, Query, Resolver};
use celgate::{
    Access, Authorization, Cluster, Collection, HttpRequest, LookupError, Object, State,
};
use serde_json::json;

use crate::support::*;

/// Records what it is asked.
#[derive(Default)]
struct Recorder(Mutex<Vec<String>>);

impl Cluster for Recorder {
    fn get(&self, _: &Collection<'_>, _: &str) -> Result<Option<Object>, LookupError> {
        Err(LookupError::Failed("the API server is away".to_owned()))
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        let Access { user, groups, verb, resource, namespace, name, .. } = access;
        self.0
            .lock()
            .map(|mut asked| {
                asked.push(format!("{user} {groups:?} {verb} {resource} {namespace}/{name}"))
            })
            .ok();
        Ok(Authorization::new(*verb == "get", "by the recorder"))
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        self.0
            .lock()
            .map(|mut asked| asked.push(format!("{} {}", request.method, request.url)))
            .ok();
        Ok((
            200,
            Object::from_json(r#"{"ok": false}"#)
                .map_err(|error| LookupError::Failed(error.message))?,
        ))
    }
}

/// The results, and what was asked.
fn recorded(policies: &str) -> (Vec<String>, Vec<String>) {
    let (engine, recorder) = (engine(policies), Recorder::default());
    let results = engine.review(&review(json!({})), &recorder).map(|decision| told(&decision));
    (results.unwrap_or_default(), recorder.0.into_inner().unwrap_or_default())
}

#[test]
fn the_authorizer_is_asked_as_the_user_or_as_a_service_account() {
    let (results, asked) = recorded(&denying(&format!(
        "{PODS}, {}",
        rules(&[
            "authorizer.requestResource.check('get').allowed()",
            "authorizer.requestResource.check('get').reason() == 'by the recorder'",
            "!authorizer.serviceAccount('ci', 'bot').group('').resource('secrets').namespace('a').check('list').allowed()",
        ])
    )));
    assert_eq!(results, ["pass deny"]);
    let bot = r#"system:serviceaccount:ci:bot ["system:serviceaccounts", "system:serviceaccounts:ci"] list secrets a/"#;
    assert_eq!(asked, [r#"jane ["dev"] get pods shop/web"#, bot]);
}

#[test]
fn a_question_that_nobody_answers_is_an_error_that_names_it() {
    for (rule, name) in [
        ("authorizer.path('/healthz').check('get').allowed()", "authorizer"),
        ("http.Get('https://example.com').ok == true", "http.Get"),
        ("image.GetMetadata('web:1').digest != ''", "image.GetMetadata"),
        ("globalContext.Get('x') == 1", "globalContext.Get"),
        ("resource.Post('v1', 'pods', {}).kind != ''", "resource.Post"),
        ("resource.List('v1', 'pods', '').items == []", "resource.List"),
    ] {
        let told = check(&ours(&format!("{PODS}, {}", rules(&[rule]))), &plain_pod()).concat();
        assert!(
            told.starts_with("error deny")
                && told.contains(&format!("error: {name}: nobody answers it here")),
            "{told}"
        );
    }
}

#[test]
fn explaining_a_failure_asks_nothing_again_and_nothing_new() {
    let rule =
        "http.Get('https://a.example').ok == true && http.Post('https://b.example', {}).ok == true";
    let (results, asked) = recorded(&ours(&format!("{PODS}, {}", rules(&[rule]))));
    assert!(results[0].starts_with("fail deny"), "{results:?}");
    assert_eq!(asked, ["GET https://a.example"]);
}

#[test]
fn a_failed_lookup_is_never_taken_for_not_found() {
    let (results, _) = recorded(&ours(&format!(
        "{PODS}, {}",
        rules(&["resource.Get('v1', 'configmaps', 'a', 'b') == null"])
    )));
    assert!(results[0].ends_with("resource.Get: the API server is away"), "{results:?}");
}

#[test]
fn the_state_answers_lookups_with_objects_as_the_cluster_stores_them() {
    let state = state(
        "{apiVersion: v1, kind: Service, metadata: {name: a, labels: {app: x}}, spec: {ports: [{port: 80}]}}\n---\n\
         {apiVersion: v1, kind: Service, metadata: {name: b, namespace: other}}\n---\n\
         {apiVersion: example.com/v1, kind: Gateway, metadata: {name: g}}",
    );
    for rule in [
        "resource.Get('v1', 'services', 'default', 'a').spec.ports[0].protocol == 'TCP'",
        "resource.Get('v1', 'services', 'other', 'a') == null",
        "resource.List('v1', 'services', '').items.map(s, s.metadata.name) == ['a', 'b']",
        "resource.List('v1', 'services', '', {'app': 'x'}).items.size() == 1",
        "resource.List(resource.ToGVR('v1', 'Service'), 'other').items.size() == 1",
        "resource.Get('example.com/v1', 'gateways', '', 'g').kind == 'Gateway'",
    ] {
        assert_eq!(
            check_in(&ours(&format!("{PODS}, {}", rules(&[rule]))), &plain_pod(), &state),
            ["pass deny"],
            "{rule}"
        );
    }
    let unknown = ours(&format!(
        "{PODS}, {}",
        rules(&["resource.List('example.com/v1', 'widgets', '').items == []"])
    ));
    assert!(
        check_in(&unknown, &plain_pod(), &state)[0]
            .ends_with("no CRD or object of widgets in example.com/v1 is known")
    );
}

#[test]
fn a_list_has_an_object_that_was_added_after_the_last_list() {
    let service = |name| format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}}}");
    let at_most_one =
        |namespace| format!("resource.List('v1', 'services', '{namespace}').items.size() < 2");
    let policy = ours(&format!("{PODS}, {}", rules(&[&at_most_one(""), &at_most_one("default")])));
    let mut state = state(&service("a"));
    assert_eq!(check_in(&policy, &plain_pod(), &state), ["pass deny"]);
    state.add(&manifest(&service("b")));
    let told = check_in(&policy, &plain_pod(), &state);
    assert!(told.len() == 2 && told.iter().all(|it| it.starts_with("fail")), "{told:?}");
}

#[test]
fn the_pack_finds_a_taken_host_among_30_000_ingresses() {
    struct Ingresses(Vec<Object>);
    impl Cluster for Ingresses {
        fn list(&self, _: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
            Ok(self.0.clone())
        }
    }
    let ingress = |namespace: &str, hosts: &[String]| {
        let rules = Vec::from_iter(hosts.iter().map(|host| json!({"host": host})));
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "web", "namespace": namespace}, "spec": {"rules": rules}})
    };
    let host = |index: usize| format!("team-{index}.example.com");
    let stored = (0..30_000).map(|index| Object::from_serialize(&ingress("other", &[host(index)])));
    let cluster = Ingresses(stored.map(Result::unwrap).collect());
    let engine = celgate::Engine::builder().pack("best-practices").build().unwrap();
    let offending_fields = |first: usize| {
        let object = ingress("shop", &Vec::from_iter((first..first + 50).map(host)));
        let request = celgate::Request::new(&manifest(&object.to_string()));
        let decision = engine.judge_with(&request, &State::default(), &cluster).unwrap();
        let violations = decision.results().iter().filter(|result| result.is_violation());
        let paths = |result: &celgate::RuleResult<'_>| {
            Vec::from_iter(result.fields().iter().map(|it| it.path.to_string()))
        };
        Vec::from_iter(violations.map(paths))
    };
    assert_eq!(offending_fields(30_000), [[""; 0]; 0]);
    assert_eq!(offending_fields(29_999), [["spec.rules[0].host"]]);
}

#[test]
fn a_lookup_in_the_wrong_scope_is_an_error_as_in_a_cluster() {
    let state = state("{apiVersion: v1, kind: Service, metadata: {name: a}}");
    for (lookup, error) in [
        ("'services', '', 'a'", "and none was given"),
        ("'nodes', 'default', 'a'", "but one was given"),
    ] {
        let policy = ours(&format!(
            "{PODS}, {}",
            rules(&[&format!("resource.Get('v1', {lookup}) != null")])
        ));
        assert!(check_in(&policy, &plain_pod(), &state)[0].ends_with(error), "{lookup}");
    }
}

#[test]
fn the_clock_is_the_clusters() {
    let state = State::default().with_time(UNIX_EPOCH + Duration::from_secs(86_400));
    let policy =
        ours(&format!("{PODS}, {}", rules(&["time.now() == timestamp('1970-01-02T00:00:00Z')"])));
    assert_eq!(check_in(&policy, &plain_pod(), &state), ["pass deny"]);
}

#[test]
fn stored_and_updated_objects_keep_their_status() {
    let running = "{apiVersion: v1, kind: Pod, metadata: {name: web}, status: {phase: Running}}";
    let phases = "[object, oldObject, resource.Get('v1', 'pods', 'default', 'web')].all(pod, pod.status.phase == 'Running')";
    let engine = engine(&ours(&format!("{PODS}, {}", rules(&[phases]))));
    let update = celgate::Request::new(&manifest(running)).replacing(&manifest(running));
    assert_eq!(told(&engine.judge(&update, &state(running)).unwrap()), ["pass deny"]);
}

#[test]
fn a_resolver_that_passes_queries_on_changes_no_result() {
    struct Wrapper(Recorder);
    impl Resolver for Wrapper {
        fn resolve(&self, query: Query<'_>) -> Result<Answer, LookupError> {
            query.ask(&self.0)
        }
        fn request_deadline(&self) -> Option<Instant> {
            self.0.deadline()
        }
        fn current_time(&self) -> SystemTime {
            self.0.now()
        }
    }
    let policy = ours(&format!(
        "{PODS}, {}",
        rules(&[
            "authorizer.requestResource.check('list').allowed()",
            "http.Get('https://example.com/').ok == true",
            "resource.Get('v1', 'configmaps', 'a', 'b') == null",
            "resource.List('v1', 'configmaps', 'a').size() == 0",
        ])
    ));
    let wrapper = Wrapper(Recorder::default());
    let results = told(&engine(&policy).review(&review(json!({})), &wrapper).unwrap());
    assert_eq!(results.len(), 4, "{results:?}");
    assert_eq!((results, wrapper.0.0.into_inner().unwrap()), recorded(&policy));
}
