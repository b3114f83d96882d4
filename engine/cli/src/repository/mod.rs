//! A repository's files as people keep them: among the objects are patches, templates and output.

pub(crate) mod baseline;
mod deferred;
mod filter;
pub(crate) mod helm_output;
pub(crate) mod ignore_comments;
mod layout;
mod render;

use std::path::{Path, PathBuf};

use celgate::internal::walk_files_where;
use celgate::{Diagnostic, Manifest, Source};
use rayon::prelude::*;

pub(crate) use self::deferred::is_fundamental;
pub(crate) use self::filter::Filter;
use self::helm_output::Templates;
use self::ignore_comments::IgnoreComments;
use self::layout::{Layout, describes_build};
use self::render::Buildable;
use crate::inputs::{is_stdin, read};
use crate::progress::Progress;

/// Which files are read, and how.
#[derive(Default)]
pub(crate) struct Selection {
    pub(crate) filter: Filter,
    /// With `--render`, the namespace that charts are rendered for.
    pub(crate) render_in: Option<String>,
}

#[derive(Default)]
pub(crate) struct Repository {
    pub(crate) files: Vec<File>,
    /// The number of files that a kustomization uses for something other than objects.
    pub(crate) passed_over: usize,
    pub(crate) unrendered_kustomizations: usize,
    pub(crate) unrendered_charts: usize,
}

/// One file, or the output of one build.
#[derive(Default)]
pub(crate) struct File {
    /// The position among the paths of the one that it was found under.
    pub(crate) origin: usize,
    /// Whether the command line named the file itself, and not its folder. Such a file must hold
    /// Kubernetes objects, while a folder may hold other YAML.
    pub(crate) is_named: bool,
    pub(crate) documents: Vec<Result<Manifest, Diagnostic>>,
    pub(crate) comments: IgnoreComments,
    pub(crate) templates: Templates,
    /// The command whose output it is.
    pub(crate) built_by: Option<String>,
    /// Set while the file is [yet to be parsed](deferred).
    pub(crate) deferred: Option<PathBuf>,
}

impl Repository {
    pub(crate) fn read(
        paths: &[PathBuf],
        selection: &Selection,
        progress: &Progress,
    ) -> Repository {
        let mut found = Vec::new();
        for (origin, path) in paths.iter().enumerate() {
            let is_wanted =
                |entry: &Path, is_folder| selection.filter.keeps_entry(path, entry, is_folder);
            let files = match is_stdin(path) {
                true => vec![Ok(path.clone())],
                false if selection.filter.keeps_named(path) => walk_files_where(path, &is_wanted),
                false => Vec::new(),
            };
            found.extend(files.into_iter().map(|file| (origin, file)));
        }
        let layout = Layout::of(
            found.iter().filter_map(|(origin, file)| Some((*origin, file.as_deref().ok()?))),
        );
        let is_rendered = selection.render_in.is_some();
        let mut repository = Repository::default();
        found.retain(|(_, file)| {
            let Ok(file) = file else { return true };
            let is_auxiliary = layout.is_auxiliary(file);
            repository.passed_over += usize::from(is_auxiliary);
            !(is_auxiliary || is_rendered && layout.is_part_of_build(file))
        });

        progress.begin("reading", found.len());
        let first_deferred = deferred::first(found.iter().map(|(_, file)| file));
        let files = found.into_par_iter().enumerate().filter_map(|(index, (origin, file))| {
            let is_named =
                file.as_ref().is_ok_and(|it| *it == paths[origin] && !describes_build(it));
            let source = file.as_ref().map_err(Clone::clone).and_then(|file| read(file));
            progress.step();
            let is_template = !is_named
                && file.as_ref().is_ok_and(|file| layout.is_in_templates(file))
                && source.as_ref().is_ok_and(|source| source.as_str().contains("{{"));
            (!is_template).then(|| match (file, source) {
                (Ok(file), Ok(source))
                    if index >= first_deferred && deferred::can_wait(&file, &source) =>
                {
                    File { origin, is_named, deferred: Some(file), ..File::default() }
                }
                (_, source) => File { origin, is_named, ..File::of(source) },
            })
        });
        repository.files = files.collect();
        let builds = layout.into_builds();
        match &selection.render_in {
            Some(namespace) => {
                repository.files.par_extend(
                    builds
                        .into_par_iter()
                        .map(|(origin, build)| File { origin, ..build.render(namespace) }),
                );
            }
            None => {
                repository.unrendered_charts =
                    builds.iter().filter(|it| matches!(it.1, Buildable::Chart(_))).count();
                repository.unrendered_kustomizations = builds.len() - repository.unrendered_charts;
            }
        }
        repository
    }
}

impl File {
    /// Parses the file, if that was put off.
    pub(crate) fn load(&mut self) {
        if let Some(loaded) = self.loaded() {
            *self = loaded;
        }
    }

    /// The file after parsing, if that was put off.
    pub(crate) fn loaded(&self) -> Option<File> {
        let parsed = File::of(read(self.deferred.as_ref()?));
        Some(File { origin: self.origin, is_named: self.is_named, ..parsed })
    }

    fn of(source: Result<Source, Diagnostic>) -> File {
        match source.map(helm_output::without_registry_lines) {
            Ok(source) => File {
                comments: IgnoreComments::of(&source),
                templates: Templates::of(source.as_str()),
                documents: source.manifests(),
                ..File::default()
            },
            Err(error) => File { documents: vec![Err(error)], ..File::default() },
        }
    }
}

/// Leaves out the files that a kustomization uses as patches or the like.
pub(crate) fn without_auxiliary(
    mut files: Vec<Result<PathBuf, Diagnostic>>,
) -> Vec<Result<PathBuf, Diagnostic>> {
    let layout = Layout::of(files.iter().flatten().map(|file| (0, file.as_path())));
    files.retain(|file| !file.as_ref().is_ok_and(|file| layout.is_auxiliary(file)));
    files
}

/// An absolute path without `.` and `..`, so that two ways to one file compare equal.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(Path::new(".").join(path)).unwrap_or_default().components()
    {
        match component {
            std::path::Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

/// `folder` and those above it, up to the top of its git repository.
fn up_to_repository_root(folder: &Path) -> impl Iterator<Item = &Path> {
    std::iter::successors(Some(folder), |folder| {
        folder.parent().filter(|_| !folder.join(".git").exists())
    })
}
