//! Finds the kustomizations and charts among some files, and what each file is to them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::render::Buildable;
use super::{normalized, up_to_repository_root};
use crate::config::read_one;
use crate::inputs::is_stdin;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
pub(super) const CHART: &str = "Chart.yaml";

/// The lists of a kustomization that name objects and other kustomizations.
const RESOURCE_LISTS: [&str; 3] = ["resources", "bases", "components"];
/// The lists that name other files, directly or by an item's `path`.
const AUXILIARY_LISTS: [&str; 8] = [
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
    "replacements",
    "configurations",
    "generators",
    "transformers",
    "validators",
];

/// All paths but those in `builds` are normalized.
#[derive(Default)]
pub(super) struct Layout {
    /// Each with the position of the command line's path that it is under.
    builds: Vec<(usize, Buildable)>,
    resources: HashSet<PathBuf>,
    /// The part of `resources` that a kustomization in `builds` lists.
    built_resources: HashSet<PathBuf>,
    auxiliary: HashSet<PathBuf>,
    charts: HashSet<PathBuf>,
}

impl Layout {
    /// A patch's kustomization may be in a folder above the files. That one is read, but not built.
    pub(super) fn of<'f>(files: impl Iterator<Item = (usize, &'f Path)>) -> Layout {
        let mut layout = Layout::default();
        let mut searched = HashSet::new();
        for (origin, file) in files.filter(|(_, file)| !is_stdin(file)) {
            let folder = file.parent().unwrap_or(file);
            let absolute = normalized(folder);
            for above in
                up_to_repository_root(&absolute).take_while(|it| searched.insert(it.to_path_buf()))
            {
                layout.search(above);
            }
            let name = file.file_name().and_then(|name| name.to_str()).unwrap_or("");
            if name == CHART {
                layout.charts.insert(normalized(folder));
                if read_leniently(file)["type"] != "library" {
                    layout.builds.push((origin, Buildable::Chart(folder.to_owned())));
                }
            } else if KUSTOMIZATIONS.contains(&name) {
                let content = read_leniently(file);
                // A component cannot be built alone, and Flux may be all that includes it. So its
                // resources are judged as they are.
                if content["kind"] != "Component" {
                    layout.built_resources.extend(listed(
                        &normalized(folder),
                        &content,
                        &RESOURCE_LISTS,
                    ));
                    layout.built_resources.insert(normalized(file));
                    layout.builds.push((origin, Buildable::Kustomization(file.to_owned())));
                }
            }
        }
        layout
    }

    fn search(&mut self, folder: &Path) {
        for file in
            KUSTOMIZATIONS.map(|name| folder.join(name)).iter().filter(|file| file.is_file())
        {
            let content = read_leniently(file);
            self.resources.extend(listed(folder, &content, &RESOURCE_LISTS));
            self.auxiliary.extend(listed(folder, &content, &AUXILIARY_LISTS));
            for generator in ["configMapGenerator", "secretGenerator"]
                .iter()
                .flat_map(|key| items(&content[key]))
            {
                let files = items(&generator["files"]).iter().filter_map(Value::as_str);
                let files =
                    files.map(|file| file.split_once('=').map_or(file, |(_key, path)| path));
                self.auxiliary.extend(files.map(|file| normalized(&folder.join(file))));
            }
        }
    }

    /// Whether a kustomization uses the file as a patch or the like, and none as objects.
    pub(super) fn is_auxiliary(&self, file: &Path) -> bool {
        !self.auxiliary.is_empty() && {
            let file = normalized(file);
            self.auxiliary.contains(&file) && !self.resources.contains(&file)
        }
    }

    pub(super) fn is_in_templates(&self, file: &Path) -> bool {
        let is_templates = |folder: &Path| {
            folder.ends_with("templates")
                && folder.parent().is_some_and(|it| self.charts.contains(it))
        };
        !self.charts.is_empty() && normalized(file).ancestors().any(is_templates)
    }

    /// Whether one of the builds takes the file in.
    pub(super) fn is_part_of_build(&self, file: &Path) -> bool {
        let file = normalized(file);
        let is_in_chart = |chart: &PathBuf| {
            file.strip_prefix(chart).is_ok_and(|inside| {
                [CHART, "values.yaml", "templates", "charts", "crds"]
                    .iter()
                    .any(|it| inside.starts_with(it))
            })
        };
        self.built_resources.contains(&file) || self.charts.iter().any(is_in_chart)
    }

    /// The kustomizations and charts that are no part of another.
    pub(super) fn into_builds(mut self) -> Vec<(usize, Buildable)> {
        let mut seen = HashSet::new();
        self.builds.retain(|(_, build)| {
            let folder = normalized(build.folder());
            let is_part = match build {
                Buildable::Kustomization(_) => self.built_resources.contains(&folder),
                Buildable::Chart(_) => {
                    self.charts.iter().any(|it| folder.starts_with(it.join("charts")))
                }
            };
            !is_part && seen.insert((std::mem::discriminant(build), folder))
        });
        self.builds
    }
}

/// Whether it is a kustomization or a chart's own file, which often has no `kind`.
pub(super) fn describes_build(file: &Path) -> bool {
    file.file_name()
        .is_some_and(|name| name == CHART || KUSTOMIZATIONS.iter().any(|it| name == *it))
}

/// What is wrong with the file is reported when it is read for its objects, or built.
fn read_leniently(file: &Path) -> Value {
    read_one(file).ok().flatten().unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn listed(folder: &Path, kustomization: &Value, lists: &[&str]) -> Vec<PathBuf> {
    let entries = lists.iter().flat_map(|key| items(&kustomization[key]));
    let paths = entries.filter_map(|entry| entry.as_str().or(entry["path"].as_str()));
    paths.map(|path| normalized(&folder.join(path))).collect()
}
