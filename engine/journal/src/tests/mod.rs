mod coverage;
mod damage;
mod lookups;
mod redaction;
mod versions;

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use celgate::{Cluster, Engine, Source, State};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Cause, Coverage, Entry, Journal, Settings, Window, files, read_journals};

/// Builds an engine with one policy, which applies `expression` to every request.
fn engine(expression: &str) -> Engine {
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]});
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": expression}],
    });
    let policy = json!({
        "apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"}, "spec": spec,
    });
    Engine::builder().source(Source::new("policy", policy.to_string())).build().unwrap()
}

/// Builds an AdmissionReview that creates a core object with `fields` beside its metadata.
fn review(kind: &str, name: &str, fields: Value) -> Vec<u8> {
    let metadata = json!({"name": name, "namespace": "shop"});
    let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
    object.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
    let request = json!({
        "uid": format!("uid-{name}"),
        "operation": "CREATE",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "resource": {"group": "", "version": "v1", "resource": kind.to_lowercase() + "s"},
        "namespace": "shop",
        "name": name,
        "userInfo": {"username": "jane", "groups": ["developers"]},
        "object": object,
    });
    let whole =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    whole.to_string().into_bytes()
}

/// A folder that journals are written to.
struct Folder {
    settings: Settings,
    _root: TempDir,
}

impl Folder {
    fn new() -> Folder {
        let root = TempDir::new().unwrap();
        let mut settings = Settings::new(root.path().join("journal"));
        settings.most_bytes = 1 << 20;
        Folder { settings, _root: root }
    }

    fn path(&self) -> &Path {
        &self.settings.folder
    }

    fn open(&self) -> Journal {
        Journal::open(&self.settings).unwrap()
    }

    /// Opens a journal, records `reviews`, and closes it.
    fn record(&self, engine: &Engine, cluster: &dyn Cluster, reviews: &[Vec<u8>]) {
        let journal = self.open();
        reviews.iter().for_each(|body| drop(journal.review(engine, body, cluster).unwrap()));
        journal.close();
    }

    /// Returns the segments' paths, oldest first.
    fn segments(&self) -> Vec<PathBuf> {
        let mut all = files::list(self.path()).unwrap();
        all.sort_by_key(|file| (file.modified, file.index));
        all.into_iter().map(|file| file.path).collect()
    }

    fn text(&self) -> String {
        self.segments().iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    fn read(&self) -> (Vec<Entry>, Coverage) {
        read(&[self], Window::default())
    }
}

fn read(folders: &[&Folder], window: Window) -> (Vec<Entry>, Coverage) {
    let paths = Vec::from_iter(folders.iter().map(|folder| folder.path().to_owned()));
    let mut entries = Vec::new();
    let sources = read_journals(&paths, &mut |entry| entries.push(entry)).unwrap();
    entries.sort_by_key(Entry::time);
    (entries, Coverage::of(sources, window))
}

/// Records the creation of a Pod that is padded with `bytes` bytes.
fn send(journal: &Journal, name: &str, bytes: usize) {
    static ENGINE: std::sync::LazyLock<Engine> = std::sync::LazyLock::new(|| engine("true"));
    let body = review("Pod", name, json!({"spec": {"padding": "x".repeat(bytes)}}));
    journal.review(&ENGINE, &body, &State::default()).unwrap();
}

fn names(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.summary().name).collect()
}

fn causes(coverage: &Coverage) -> Vec<Cause> {
    coverage.gaps.iter().map(|gap| gap.cause).collect()
}

/// Replays `entry` against one rule. Returns `pass`, `fail`, `error` or `undetermined`.
fn outcome(entry: &Entry, expression: &str, state: &State) -> String {
    let engine = engine(expression);
    let (decision, _) = entry.judge(&engine, state, None).unwrap();
    let result = &decision.results()[0];
    if result.is_undetermined() { "undetermined".to_owned() } else { result.outcome().to_string() }
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting");
        sleep(Duration::from_millis(10));
    }
}
