//! Lookups and the clock are played back, except for lookups that could hold a Secret's data.

use std::time::{SystemTime, UNIX_EPOCH};

use celgate::{Access, Authorization, Collection, HttpRequest, LookupError, Manifest, Object};

use super::*;

const PLAINTEXT: &str = "hunter2-value";

/// Repeats each lookup's arguments in its answer, so that a leak through either one shows.
struct EchoCluster;

fn object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

impl Cluster for EchoCluster {
    fn get(&self, of: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "{}"});
        let metadata =
            json!({"name": name, "labels": {"tier": "gold"}, "annotations": annotations});
        match of.plural {
            "secrets" | "configmaps" => Ok(Some(object(json!({"data": {"k": PLAINTEXT}})))),
            "pods" => Ok(None),
            "nodes" => Err(LookupError::Failed(format!("no {name}, but {PLAINTEXT}"))),
            _ => Ok(Some(object(json!({"metadata": metadata})))),
        }
    }

    fn list(&self, of: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        let item = match of.plural {
            "secrets" => json!({"data": {"k": PLAINTEXT}}),
            _ => json!({"metadata": {"namespace": of.namespace}}),
        };
        Ok(vec![object(item); if of.plural == "events" { 5000 } else { 2 }])
    }

    fn create(&self, _: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        Ok(body.clone())
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        Ok(Authorization::new(access.verb == "get", access.name))
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        Ok((202, object(json!({"url": request.url}))))
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        Ok(object(json!({"image": reference})))
    }

    fn global_context(&self, name: &str, _: &str) -> Result<Object, LookupError> {
        Ok(object(json!(name)))
    }

    fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(1_900_000_000)
    }
}

/// One rule for each kind of lookup, all true of [`EchoCluster`]. The stored version 1 journal has
/// their answers.
const EACH_KIND: [&str; 10] = [
    "namespaceObject.metadata.labels.tier == 'gold'",
    "resource.Get('v1', 'pods', 'shop', 'a') == null",
    "size(resource.List(resource.ToGVR('v1', 'Service'), 'shop').items) == 2",
    "resource.Post('v1', 'things', 'shop', {'a': 1}).a == 1",
    "authorizer.group('').resource('pods').name('a').check('get').reason() == 'a'",
    "!authorizer.path('/metrics').check('put').allowed()",
    "http.Post('https://a.example', {'a': 1}, {'Authorization': 'sesame'}).statusCode == 202",
    "image.GetMetadata('nginx').image == 'nginx'",
    "globalContext.Get('zones') == 'zones'",
    "time.now() == timestamp('2030-03-17T17:46:40Z')",
];

/// Records one request under the rule `expression`. Returns the journal's text and its entry.
fn record(kind: &str, expression: &str) -> (String, Entry) {
    let folder = Folder::new();
    let fields = if kind == "Secret" { json!({"data": {"k": PLAINTEXT}}) } else { Value::Null };
    folder.record(&engine(expression), &EchoCluster, &[review(kind, "a", fields)]);
    (folder.text(), folder.read().0.remove(0))
}

#[test]
fn each_kind_of_lookup_is_played_back_and_any_other_is_undetermined() {
    let (text, entry) = record("Pod", &EACH_KIND.join(" && "));
    assert!(entry.allowed() && !text.contains("sesame"));
    let (_, without) = record("Pod", "true");
    for rule in EACH_KIND {
        assert_eq!(outcome(&entry, rule, &State::default()), "pass", "{rule}");
        let expected = if rule.starts_with("time") { "pass" } else { "undetermined" };
        assert_eq!(outcome(&without, rule, &State::default()), expected, "{rule}");
    }
}

#[test]
fn the_lookups_of_version_1_are_still_found() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/journal-v1/lookups");
    let mut entries = Vec::new();
    read_journals(&[folder], &mut |entry| entries.push(entry)).unwrap();
    for rule in EACH_KIND {
        assert_eq!(outcome(&entries[0], rule, &State::default()), "pass", "{rule}");
    }
}

#[test]
fn lookups_are_written_with_the_same_bytes_as_in_version_1() {
    // The first lookup is skipped: the stored Namespace lacks the annotation of `EchoCluster`'s.
    fn lookups(journal: &str) -> &str {
        let second = r#"{"question":["get","v1","pods""#;
        journal.lines().find_map(|line| line.split_once(second)).unwrap().1
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/journal-v1/lookups");
    let stored = fs::read_to_string(&files::list(&folder).unwrap()[0].path).unwrap();
    let (written, _) = record("Pod", &EACH_KIND.join(" && "));
    assert_eq!(lookups(&written), lookups(&stored));
}

#[test]
fn a_failed_lookup_fails_again_without_its_text_and_a_huge_one_is_undetermined() {
    for (rule, expected) in [
        ("resource.Get('v1', 'nodes', '', 'a') == null", "error"),
        ("size(resource.List('v1', 'events', '').items) > 0", "undetermined"),
    ] {
        let (text, entry) = record("Pod", rule);
        assert!(!text.contains(PLAINTEXT));
        assert_eq!(outcome(&entry, rule, &State::default()), expected);
    }
}

#[test]
fn no_question_or_answer_carries_a_secret_s_value_out() {
    for (kind, value) in [
        ("Secret", "object.data.k"),
        ("Pod", "resource.Get('v1', 'secrets', 'shop', 'db').data.k"),
        ("Pod", "resource.List('v1', 'secrets', 'shop').items[0].data.k"),
    ] {
        for lookup in [
            "resource.Get('v1', 'services', 'shop', VALUE)",
            "resource.Get('v1', 'namespaces', '', VALUE)",
            "resource.List('v1', 'services', VALUE)",
            "resource.ToGVR('v1', VALUE)",
            "resource.Post('v1', 'things', 'shop', {'a': VALUE})",
            "authorizer.group('').resource('pods').name(VALUE).check('get').allowed()",
            "http.Get('https://a.example/' + VALUE)",
            "image.GetMetadata(VALUE)",
            "globalContext.Get(VALUE)",
        ] {
            let rule = format!("dyn({}) != null", lookup.replace("VALUE", value));
            let (text, entry) = record(kind, &rule);
            assert!(!text.contains(PLAINTEXT), "{rule}: {text}");
            assert_eq!(outcome(&entry, &rule, &State::default()), "undetermined", "{rule}");
        }
    }
    let safe = format!("{} && {}", EACH_KIND[0], EACH_KIND[2]);
    assert_eq!(outcome(&record("Secret", &safe).1, &safe, &State::default()), "pass");
}

#[test]
fn the_state_fills_in_only_what_it_holds_and_the_journal_lacks() {
    let mut state = State::default();
    for manifest in [
        "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: tin}}}",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}, data: {k: v}}",
    ] {
        state.add(&manifest.parse::<Manifest>().unwrap());
    }
    let redacted = "resource.Get('v1', 'configmaps', 'shop', 'a').data.k == 'v'";
    let (_, entry) = record("Pod", &format!("{} && {redacted}", EACH_KIND[0]));
    assert_eq!(outcome(&entry, redacted, &State::default()), "undetermined");
    for (rule, expected) in [
        (EACH_KIND[0], "pass"),
        (redacted, "pass"),
        ("size(resource.List('v1', 'configmaps', 'other').items) == 0", "pass"),
        ("size(resource.List('v1', 'services', 'shop').items) == 0", "undetermined"),
        ("resource.Get('v1', 'configmaps', 'shop', 'b') == null", "undetermined"),
    ] {
        assert_eq!(outcome(&entry, rule, &state), expected, "{rule}");
    }
    assert_eq!(outcome(&record("Pod", "true").1, EACH_KIND[0], &state), "fail");
    let assumed = entry.judge(&engine(redacted), &state, None).map(|it| it.1).unwrap();
    assert!(assumed[0].starts_with("the state answered"));
}
