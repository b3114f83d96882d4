//! A baseline: the findings that a repository already had, and that do not fail `check`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::{fmt, fs};

use celgate::{Diagnostic, Field, Manifest, RuleResult, Subject};
use serde::{Deserialize, Serialize};

use crate::config::read_one;

const VERSION: u32 = 1;

/// What makes two findings the same. It has no line and no value, since those change.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    policy: String,
    rule: String,
    object: String,
    field: String,
}

/// How often each finding occurs, by file.
#[derive(Default)]
pub(crate) struct Baseline(BTreeMap<Key, BTreeMap<String, usize>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u32,
    findings: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    policy: String,
    rule: String,
    object: String,
    field: String,
    count: usize,
    /// Where it was found. It tells one environment's object from another's of the same name.
    #[serde(default)]
    file: String,
}

/// The objects that were judged, each with its file.
pub(crate) type Judged = HashSet<(String, String)>;

/// Such as `Deployment.apps shop/web`. A document that is no object has only its file's name.
pub(crate) fn object_name(subject: &Subject, file: &str) -> String {
    let group = subject
        .api_version
        .rsplit_once('/')
        .map_or(String::new(), |(group, _)| format!(".{group}"));
    match subject {
        Subject { kind, .. } if kind.is_empty() => {
            file.rsplit(['/', '\\']).next().unwrap_or(file).to_owned()
        }
        Subject { kind, namespace, name, .. } if namespace.is_empty() => {
            format!("{kind}{group} {name}")
        }
        Subject { kind, namespace, name, .. } => format!("{kind}{group} {namespace}/{name}"),
    }
}

impl Key {
    pub(crate) fn of(
        object: &str,
        manifest: &Manifest,
        result: &RuleResult<'_>,
        field: Option<&Field>,
    ) -> Key {
        let rule = [
            result.binding().filter(|binding| *binding != result.policy()).map(str::to_owned),
            result.rule().map(str::to_owned),
            result.validation().map(|index| index.to_string()),
            result.is_undetermined().then(|| "undetermined".to_owned()),
        ];
        Key {
            policy: result.policy().to_owned(),
            rule: Vec::from_iter(rule.into_iter().flatten()).join("/"),
            object: object.to_owned(),
            field: field.map_or(String::new(), |field| manifest.stable_path(field)),
        }
    }
}

impl Baseline {
    /// The objects that have findings, by [`object_name`].
    pub(crate) fn objects(&self) -> HashSet<&str> {
        self.0.keys().map(|key| &*key.object).collect()
    }

    pub(crate) fn read(path: &Path) -> Result<Baseline, Diagnostic> {
        let stored: Option<Stored> = read_one(path)?;
        let Some(stored) = stored.filter(|stored| stored.version == VERSION) else {
            return Err(Diagnostic::error(format!(
                "{} is no baseline of version {VERSION}",
                path.display()
            )));
        };
        let mut baseline = Baseline::default();
        for Entry { policy, rule, object, field, count, file } in stored.findings {
            baseline.add(Key { policy, rule, object, field }, &file, count);
        }
        Ok(baseline)
    }

    /// Writes one finding a line, so that a change to the file is easy to review.
    pub(crate) fn write(&self, path: &Path) -> Result<(), Diagnostic> {
        let write = || {
            let lines =
                self.entries().map(|entry| Ok(format!("\n    {}", serde_json::to_string(&entry)?)));
            let lines = lines.collect::<std::io::Result<Vec<_>>>()?.join(",");
            fs::write(
                path,
                format!("{{\n  \"version\": {VERSION},\n  \"findings\": [{lines}\n  ]\n}}\n"),
            )
        };
        write()
            .map_err(|error| Diagnostic::error(format!("cannot write {}: {error}", path.display())))
    }

    pub(crate) fn add(&mut self, key: Key, file: &str, count: usize) {
        let total = self.0.entry(key).or_default().entry(file.to_owned()).or_default();
        *total = total.saturating_add(count);
    }

    /// Uses up one occurrence of `key` in `file`, if there is one left.
    pub(crate) fn take(&mut self, key: &Key, file: &str) -> bool {
        self.take_where(key, |listed| listed == file)
    }

    /// Uses up one occurrence from a file in which the object was not judged, since it may have
    /// moved. If it is still there and was mended, no other object inherits its offence.
    pub(crate) fn take_moved(&mut self, key: &Key, judged: &Judged) -> bool {
        self.take_where(key, |listed| !judged.contains(&(key.object.clone(), listed.to_owned())))
    }

    fn take_where(&mut self, key: &Key, is_usable: impl Fn(&str) -> bool) -> bool {
        let mut files = self.0.get_mut(key).into_iter().flatten();
        files
            .find(|(file, left)| **left > 0 && is_usable(file))
            .map(|(_, left)| *left -= 1)
            .is_some()
    }

    /// What has not been used up, in order.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.iter().flat_map(|(key, files)| {
            files.iter().filter(|(_, count)| **count > 0).map(|(file, count)| {
                let Key { policy, rule, object, field } = key.clone();
                Entry { policy, rule, object, field, count: *count, file: file.clone() }
            })
        })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = if self.field.is_empty() { "" } else { " at " };
        write!(formatter, "{} in {}{at}{}", self.policy, self.object, self.field)
    }
}
