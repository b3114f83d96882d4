//! The languages that a plugin can be written in.

use std::path::Path;

use clap::ValueEnum;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Language {
    #[default]
    Rust,
    Go,
    #[value(alias = "javascript")]
    Js,
    Python,
}

/// The versions that the SDKs are tested with.
pub(super) const JCO_VERSION: &str = "1.42.0";
pub(super) const COMPONENTIZE_PY_VERSION: &str = "0.25.1";

impl Language {
    /// The language of the first project file that `folder` has.
    pub(super) fn of(folder: &Path) -> Option<Language> {
        let mut all = Language::value_variants().iter().copied();
        all.find(|language| folder.join(language.project_file()).is_file())
    }

    pub(super) fn project_file(self) -> &'static str {
        match self {
            Language::Rust => "Cargo.toml",
            Language::Go => "go.mod",
            Language::Js => "package.json",
            Language::Python => "pyproject.toml",
        }
    }

    /// Whether a change to the file with this name can change the module.
    pub(super) fn is_source(self, name: &str) -> bool {
        name == self.project_file()
            || match self {
                Language::Rust => name.ends_with(".rs") && name != "tests.rs",
                Language::Go => name.ends_with(".go") && !name.ends_with("_test.go"),
                Language::Js => name.ends_with(".js") && !name.ends_with(".test.js"),
                Language::Python => name.ends_with(".py") && !name.starts_with("test_"),
            }
    }

    pub(super) fn unit_test_command(self) -> &'static str {
        match self {
            Language::Rust => "cargo test",
            Language::Go => "go test",
            Language::Js => "node --test",
            Language::Python => "python3 -m unittest",
        }
    }
}
