//! Registries that want a login, have the referrers API, are slow or fail, and the webhook before them.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Barrier, Mutex, RwLock, mpsc};
use std::thread::{self, sleep};
use std::time::Duration;

use super::sigstore::{SIGNATURE, Sigstore, new_key};
use super::*;
use crate::support::registry::LOGIN;
use crate::support::{MIB, Webhook};

/// Gets a request's path. It gives the status, any headers and the body, or `None` to pass it on.
type Answer = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// A server in front of a registry.
struct Proxy {
    address: String,
    answer: Arc<Mutex<Answer>>,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn start(images: &Images) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let proxy = Proxy {
            address,
            answer: Arc::new(Mutex::new(Arc::new(|_| None))),
            paths: Arc::default(),
        };
        let shared = (images.registry.address.clone(), proxy.answer.clone(), proxy.paths.clone());
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let (registry, answer, paths) = shared.clone();
                thread::spawn(move || -> io::Result<()> {
                    let lines = BufReader::new(&client).lines().map_while(Result::ok);
                    let head =
                        Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\r\n");
                    let path = head.split(' ').nth(1).unwrap_or_default();
                    paths.lock().unwrap().push(path.to_owned());
                    let answer = answer.lock().unwrap().clone();
                    if let Some(response) = answer(path) {
                        return write!(client, "HTTP/1.0 {response}");
                    }
                    let mut registry = TcpStream::connect(registry)?;
                    write!(registry, "{head}\r\nconnection: close\r\n\r\n")?;
                    io::copy(&mut registry, &mut client).map(drop)
                });
            }
        });
        proxy
    }

    fn answer(&self, answer: impl Fn(&str) -> Option<String> + Send + Sync + 'static) {
        *self.answer.lock().unwrap() = Arc::new(answer);
    }

    fn fail(&self, status: u16) {
        self.answer(move |_| Some(format!("{status} Error\r\n\r\n")));
    }

    /// The paths that were asked for since the last call.
    fn take_paths(&self) -> Vec<String> {
        std::mem::take(&mut self.paths.lock().unwrap())
    }

    fn pod(&self, identifiers: &[&str]) -> Value {
        let image = |it: &&str| {
            format!("{}/app{}{it}", self.address, if it.contains(':') { '@' } else { ':' })
        };
        pod_with("web", &Vec::from_iter(identifiers.iter().map(image)))
    }

    fn webhook(&self, images: &Images, policies: &[&Value], more: &[&str]) -> Webhook {
        let text = String::from_iter(policies.iter().map(|it| format!("{it}\n")));
        let file = format!("{}.json", &digest(&text)[7..]);
        images.write(&file, text);
        let own = ["--no-tls", "--policy", &file, "--allow-host", &self.address];
        Webhook::start(images.folder(), &[&own, more].concat())
    }
}

fn review(object: &Value, old: Option<&Value>) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "7", "name": "web", "namespace": "default", "userInfo": {"username": "jane"},
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" }, "object": object, "oldObject": old,
    }})
}

#[track_caller]
fn assert_says(response: &Value, words: &str) {
    let message = response["status"]["message"].as_str().unwrap_or_default();
    assert!(response["allowed"] == false && message.contains(words), "{response}");
}

#[track_caller]
fn assert_allows(response: &Value) {
    assert_eq!(response["allowed"], true, "{response}");
}

#[test]
#[ignore = "needs cosign and a registry"]
fn a_login_comes_from_docker_s_configuration_or_from_a_named_secret() {
    let images = Images::start(true);
    images.push_signed("v1", Format::Bundle);
    let mut policy = signed_by(images.attestor("release"));
    let metadata =
        "object.spec.containers.all(c, image.GetMetadata(c.image).config.config.User == 'v1')";
    policy["spec"]["validations"].as_array_mut().unwrap().push(json!({"expression": metadata}));
    let said = images.verdict(&policy, "v1", &[]);
    assert!(said.starts_with("error") && said.contains("the registry wants credentials"), "{said}");

    let mut with_secret = policy.clone();
    with_secret["spec"]["credentials"] = json!({"secrets": ["pull"]});
    let verdict = |secret: Value| {
        images.write("secret.json", secret);
        images.verdict(&with_secret, "v1", &["--state=secret.json"])
    };
    assert_eq!(verdict(images.secret("celgate", "pull")), "");
    assert!(
        verdict(images.secret("default", "pull")).contains("the Secret celgate/pull was not read")
    );
    let mut wrong = images.secret("celgate", "pull");
    let login = base64("author:hunter2");
    wrong["data"][".dockerconfigjson"] =
        base64(images.docker_config().to_string().replace(LOGIN, &login)).into();
    let said = verdict(wrong);
    assert!(said.starts_with("error") && said.contains("401 Unauthorized"), "{said}");
    assert!(!said.contains("hunter2") && !said.contains(&login), "{said}");

    images.write("config.json", images.docker_config());
    images.assert_allowed(&policy, "v1");
}

#[test]
#[ignore = "needs cosign and a registry"]
fn every_page_of_the_referrers_api_is_read_up_to_the_limits() {
    let images = Images::start(false);
    let digest = images.push_signed("v1", Format::Bundle);
    let referrer = images.manifest(&tag_for(&digest, ""))["manifests"][0].take();
    let proxy = Proxy::start(&images);
    let policy = signed_by(images.attestor("release"));
    // `count` referrers are on the last of `pages`, and nothing is under a tag.
    let review_with = |pages: usize, count: usize| {
        let referrer = referrer.clone();
        proxy.answer(move |path| match path.split_once("/referrers/") {
            None => path.contains("/sha256-").then(|| "404 Not Found\r\n\r\n".to_owned()),
            Some(_) => {
                let (base, page) = path.split_once("?page=").unwrap_or((path, "1"));
                let next = page.parse::<usize>().unwrap() + 1;
                let (link, count) = match next > pages {
                    true => (String::new(), count),
                    false => (format!("link: <{base}?page={next}>; rel=\"next\"\r\n"), 0),
                };
                Some(format!(
                    "200 OK\r\n{link}\r\n{}",
                    json!({"manifests": vec![&referrer; count]})
                ))
            }
        });
        proxy.webhook(&images, &[&policy], &[]).review(&review(&proxy.pod(&[&digest]), None))
    };
    assert_allows(&review_with(8, 100));
    assert_says(&review_with(1, 0), "is unsigned");
    assert_says(&review_with(9, 1), "limit of 8");
    assert_says(&review_with(1, 101), "more signatures than the limit of 100");
}

#[test]
#[ignore = "needs cosign and a registry"]
fn images_are_fetched_in_parallel_once_and_only_what_is_verified_is_remembered() {
    let images = Images::start(false);
    let [first, second] = ["first", "second"].map(|tag| images.push_signed(tag, Format::Tag));
    let proxy = Proxy::start(&images);
    let webhook = proxy.webhook(&images, &[&signed_by(images.attestor("release"))], &[]);
    let both = review(&proxy.pod(&[&first, &second]), None);
    for status in [429, 500] {
        proxy.fail(status);
        assert_says(&webhook.review(&both), &format!("{status}"));
    }

    // Neither image's signatures come until both have been asked for.
    let barrier = Barrier::new(2);
    proxy.answer(move |path| {
        if path.ends_with(".sig") {
            barrier.wait();
            sleep(Duration::from_millis(300));
        }
        None
    });
    proxy.take_paths();
    thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| assert_allows(&webhook.review(&both)))))
    });
    assert_eq!(proxy.take_paths().iter().filter(|path| path.ends_with(".sig")).count(), 2);
    proxy.fail(500);
    assert_allows(&webhook.review(&both));
    assert_eq!(proxy.take_paths(), [""; 0]);

    proxy.answer(|_| None);
    let late = images.push("late");
    assert_says(&webhook.review(&review(&proxy.pod(&[&late]), None)), "is unsigned");
    images.sign_with("sign", "release", Format::Bundle, &late);
    assert_allows(&webhook.review(&review(&proxy.pod(&[&late]), None)));

    let pinned = || {
        let patch = webhook.post("/mutate", &review(&proxy.pod(&["first"]), None))["patch"].take();
        String::from_utf8(STANDARD.decode(patch.as_str().unwrap()).unwrap()).unwrap()
    };
    assert!(pinned().contains(&format!("/app:first@{first}")));
    images.put_manifest("first", &images.manifest("late"));
    assert!(!pinned().contains(&first));
}

#[test]
#[ignore = "needs cosign and a registry"]
fn an_outage_is_an_error_in_time_that_stops_no_other_policy_and_no_unchanged_image() {
    let images = Images::start(false);
    let proxy = Proxy::start(&images);
    let mut policy = signed_by(images.attestor("release"));
    let mut other = signed_by(Value::Null);
    other["metadata"]["name"] = "team".into();
    other["spec"].as_object_mut().unwrap().remove("attestors");
    other["spec"]["validations"] =
        json!([{"expression": "has(object.metadata.labels)", "message": "has no team"}]);
    let unlabelled = proxy.pod(&[&digest("old")]);
    let labelled = |pod: &Value| {
        let mut pod = pod.clone();
        pod["metadata"]["labels"] = json!({"team": "web"});
        pod
    };
    let changed = labelled(&proxy.pod(&[&digest("new")]));
    let webhook = proxy.webhook(&images, &[&policy, &other], &[]);
    policy["spec"]["failurePolicy"] = "Ignore".into();
    let lenient = proxy.webhook(&images, &[&policy, &other], &[]);
    let silence: Answer = Arc::new(|_| {
        sleep(Duration::from_secs(30));
        None
    });
    let login_page: Answer = Arc::new(|_| Some("200 OK\r\n\r\n<html>".to_owned()));
    for (answer, cause) in [(login_page, "JSON"), (silence, "no answer came in time")] {
        *proxy.answer.lock().unwrap() = answer;
        let ask = |webhook: &Webhook, object, old| {
            webhook.post("/validate?timeout=2s", &review(object, old))
        };
        let denied = ask(&webhook, &unlabelled, None);
        for words in ["no answer for the image", cause, "spec.containers[0].image", "has no team"] {
            assert_says(&denied, words);
        }
        assert_allows(
            &webhook
                .post("/validate?timeout=2s", &review(&labelled(&unlabelled), Some(&unlabelled))),
        );
        assert_says(&ask(&webhook, &changed, Some(&unlabelled)), cause);
        assert_allows(&ask(&lenient, &changed, None));
        assert_says(&ask(&lenient, &unlabelled, None), "has no team");
    }
}

#[test]
#[ignore = "needs cosign and a registry"]
fn a_replay_needs_no_registry() {
    let images = Images::start(false);
    let (signed, unsigned) =
        (images.push_signed("signed", Format::Bundle), images.push("unsigned"));
    let proxy = Proxy::start(&images);
    let mut policy = signed_by(images.attestor("release"));
    policy["spec"]["validationActions"] = json!(["Audit"]);
    let mut webhook = proxy.webhook(&images, &[&policy], &["--journal=journal"]);
    // The second of the signed ones is answered from the cache.
    for digest in [&signed, &signed, &unsigned] {
        assert_allows(&webhook.review(&review(&proxy.pod(&[digest]), None)));
    }
    webhook.signal("TERM");
    assert_eq!(webhook.exit_code(), Some(0));
    proxy.take_paths();

    let replay = |policy: Value| {
        images
            .celgate(
                &["replay", "--journal=journal", "--policy=-", "--output=json"],
                &policy.to_string(),
            )
            .json()
    };
    let report = replay(signed_by(images.attestor("release")));
    let denied = report["newlyDenied"].as_array().unwrap();
    assert_eq!((denied.len(), &denied[0]["requests"]), (1, &json!(1)), "{report}");
    assert!(denied[0].to_string().contains(&format!("{unsigned} is unsigned")), "{report}");
    assert_eq!(report["coverage"]["gaps"], json!([]));

    let report = replay(signed_by(images.attestor("stranger")));
    assert_eq!(report["undetermined"][0]["policy"], "signed", "{report}");
    assert_eq!(proxy.take_paths(), [""; 0]);
}

#[test]
#[ignore = "needs a registry"]
fn only_so_many_requests_wait_for_a_silent_registry() {
    let images = Images::start(false);
    let proxy = Proxy::start(&images);
    let is_silent = Arc::new(RwLock::new(()));
    let (silence, shared) = (is_silent.write().unwrap(), is_silent.clone());
    proxy.answer(move |_| shared.read().ok().and(None));
    let mut policy = signed_by(json!({"key": {"data": new_key().public_key_pem()}}));
    policy["spec"]["matchImageReferences"] = json!([{"glob": format!("{}/*", proxy.address)}]);
    let webhook = proxy.webhook(&images, &[&policy], &[]);
    let (sender, answers) = mpsc::channel();
    thread::scope(|scope| {
        for _ in 0..48 {
            scope.spawn(|| {
                sender.send(webhook.review(&review(&proxy.pod(&[&digest("app")]), None)))
            });
        }
        answers.iter().take(48 - 32).for_each(|it| assert_says(&it, "no answer came in time"));
        assert_allows(&webhook.review(&review(&pod_with("web", &["other:1".to_owned()]), None)));
        drop(silence);
        answers.iter().take(32).for_each(|it| assert_says(&it, "is unsigned"));
    });
}

#[test]
#[ignore = "needs cosign and a registry"]
fn signatures_are_read_up_to_the_limits_on_their_size() {
    let images = Images::start(false);
    let digest = images.push_signed("v1", Format::Tag);
    let (tag, policy) = (tag_for(&digest, ".sig"), signed_by(images.attestor("release")));
    let valid = images.manifest(&tag)["layers"][0].take();
    let verdict = |sizes: &[usize]| {
        let others = sizes.iter().map(|size| images.put_blob("text/plain", &" ".repeat(*size)));
        let layers = Vec::from_iter(others.chain([valid.clone()]));
        images.put_manifest(&tag, &images.manifest_of("", &layers));
        images.verdict(&policy, &digest, &[])
    };
    let rest = 8 * MIB - valid["size"].as_u64().unwrap() as usize;
    assert_eq!(verdict(&[8 * MIB, rest]), "");
    assert!(verdict(&[8 * MIB, rest + 1]).contains("limit of 16 MiB"));
    assert!(verdict(&[8 * MIB + 1]).contains("limit of 8 MiB"));
}

#[test]
#[ignore = "needs a registry"]
fn a_replaced_trusted_root_counts_without_a_restart() {
    let (images, sigstore) = (Images::start(false), Sigstore::new());
    let (digest, [subject, issuer]) =
        (images.push("v1"), ["a@acme.example", "https://acme.example"]);
    images.put_bundle(
        &digest,
        &sigstore.bundle(&sigstore.signer(subject, issuer, true), &digest, SIGNATURE),
    );
    images.write("root.json", Sigstore::new().trusted_root());
    let proxy = Proxy::start(&images);
    let policy =
        signed_by(json!({"keyless": {"identities": [{"subject": subject, "issuer": issuer}]}}));
    let webhook = proxy.webhook(&images, &[&policy], &["--trusted-root=root.json"]);
    let request = review(&proxy.pod(&[&digest]), None);
    assert_says(&webhook.review(&request), "does not verify");
    images.write("root.json", sigstore.trusted_root());
    assert_allows(&webhook.review(&request));
}
