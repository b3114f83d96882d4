use celgate_sdk::{Error, Finding, NoSettings, Operation, Path, Plugin, Request, Result, json};
use serde::Deserialize;

#[derive(Deserialize)]
struct Scale {
    replicas: u32,
}

#[derive(Deserialize)]
struct Bounds {
    most: u32,
    #[serde(default)]
    least: u32,
}

impl celgate_sdk::Settings for Bounds {
    fn validate(&self) -> Result<()> {
        if self.least > self.most { Err(Error::new("`least` is above `most`")) } else { Ok(()) }
    }
}

fn replicas(request: &Request<Scale>, bounds: &Bounds) -> Result<Vec<Finding>> {
    let too_many = request.object.iter().filter(|scale| scale.replicas > bounds.most);
    Ok(too_many.map(|_| Finding::new("too many").at("replicas")).collect())
}

fn plugin() -> Plugin {
    Plugin::new()
        .check("replicas", replicas)
        .check("idle", |_: &Request, _: &NoSettings| Ok(vec![]))
}

celgate_sdk::export!(plugin());

#[test]
fn a_check_answers_with_its_findings() {
    let run = |request: &str| plugin().run_check("replicas", request, r#"{"most": 2}"#);
    assert_eq!(
        run(r#"{"operation": "CREATE", "object": {"replicas": 3}}"#).unwrap(),
        r#"{"findings":[{"message":"too many","path":"replicas","sensitive":false}]}"#
    );
    assert_eq!(run(r#"{"operation": "DELETE", "object": null}"#).unwrap(), r#"{"findings":[]}"#);
    let error = run(r#"{"operation": "CREATE", "object": {}}"#).unwrap_err().to_string();
    assert!(error.starts_with("cannot read the request: missing field `replicas`"), "{error}");
}

#[test]
fn bad_settings_are_refused_with_the_field() {
    assert_eq!(plugin().validate_settings("replicas", r#"{"most": 2}"#), Ok(()));
    assert_eq!(plugin().validate_settings("idle", "{}"), Ok(()));
    for (check, settings, reason) in [
        ("replicas", "{}", "missing field `most`"),
        ("replicas", r#"{"most": "2"}"#, r#"most: invalid type: string "2", expected u32"#),
        ("replicas", r#"{"most": 2, "leest": 1}"#, "unknown field `leest`"),
        ("replicas", r#"{"most": 2, "least": 3}"#, "`least` is above `most`"),
        ("idle", r#"{"most": 2}"#, "unknown field `most`"),
        ("other", "{}", "there is no check 'other'"),
    ] {
        assert_eq!(plugin().validate_settings(check, settings), Err(Error::new(reason)));
    }
}

#[test]
fn a_test_request_takes_its_identity_from_the_object() {
    let object = json!({"apiVersion": "apps/v1", "kind": "Deployment",
                        "metadata": {"name": "web", "namespace": "shop"}});
    let request: Request = Request::delete(object.clone()).unwrap();
    assert_eq!((request.operation, &*request.name), (Operation::Delete, "web"));
    assert_eq!((&*request.kind.group, &*request.namespace), ("apps", "shop"));
    assert_eq!((request.object, request.old_object), (None, Some(object)));
}

#[test]
fn a_path_quotes_what_is_no_identifier() {
    let path = Path::default().key("data").key("it's").key("").key("1st").index(2).key("_a");
    assert_eq!(path.to_string(), r"data['it\'s']['']['1st'][2]._a");
}

#[test]
fn a_mutation_answers_with_its_patch() {
    let scale = |_: &Request, bounds: &Bounds| {
        Ok(celgate_sdk::Patch::new().replace("/replicas", bounds.most))
    };
    let answer = Plugin::new().mutation("cap", scale).run_check(
        "cap",
        r#"{"operation": "CREATE"}"#,
        r#"{"most": 2}"#,
    );
    assert_eq!(
        answer.unwrap(),
        r#"{"findings":[],"patch":[{"op":"replace","path":"/replicas","value":2}]}"#
    );
}
