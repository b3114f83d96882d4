//! The files of a new plugin. The SDKs are embedded, so that it needs neither a checkout nor a
//! published SDK.
//!
//! `template/sdk` links to the SDKs' files, so that they are packaged with this crate. Project files
//! end in `.in` there, since `cargo package` leaves out any folder with a `Cargo.toml`.

use super::language::Language;

/// A path in the new folder, and the text.
type File = (&'static str, &'static str);

/// The files with these names, from one folder under `template` to one in the plugin.
macro_rules! files {
    ($from:literal => $to:literal: $($name:literal),*) => {
        &[$((concat!($to, $name), include_str!(concat!("template/", $from, $name)))),*]
    };
}

const POLICY: &[File] = files!("" => "": "policy.yaml.in", "test.yaml.in");

const RUST: &[&[File]] = &[
    &[(".gitignore", "/target\n")],
    files!("rust/" => "": "Cargo.toml.in"),
    files!("rust/" => "src/": "lib.rs"),
    files!("sdk/" => "celgate-sdk/": "Cargo.toml.in", "wit/plugin.wit"),
    files!("sdk/src/" => "celgate-sdk/src/": "error.rs", "finding.rs", "function.rs", "guest.rs", "host.rs",
        "lib.rs", "patch.rs", "plugin.rs", "request.rs", "settings.rs", "testing.rs", "value.rs"),
];

const GO: &[&[File]] = &[
    files!("go/" => "": "go.mod.in", "main.go", "main_test.go"),
    files!("sdk/go/" => "celgate-sdk/": "finding.go", "function.go", "go.mod", "guest.go", "host.go",
        "patch.go", "plugin.go", "request.go", "testing.go"),
];

const JS: &[&[File]] = &[
    &[(".gitignore", "/node_modules\n")],
    files!("js/" => "": "package.json.in", "plugin.js", "plugin.test.js"),
    files!("sdk/" => "celgate-sdk/": "wit/plugin.wit"),
    files!("sdk/js/" => "celgate-sdk/": "answers.js", "globals.js", "guest.js", "host.js",
        "imports.js", "index.js", "package.json", "plugin.js", "testing.js", "values.js"),
];

const PYTHON: &[&[File]] = &[
    &[(".gitignore", "/.venv\n__pycache__\n")],
    files!("python/" => "": "pyproject.toml.in", "plugin.py", "test_plugin.py"),
    files!("sdk/" => "celgate_sdk/": "wit/plugin.wit"),
    files!("sdk/python/celgate_sdk/" => "celgate_sdk/": "__init__.py", "_answers.py",
        "_guest.py", "_plugin.py", "_request.py", "_values.py", "host.py", "testing.py"),
];

pub(super) fn files(language: Language) -> impl Iterator<Item = File> {
    let own = match language {
        Language::Rust => RUST,
        Language::Go => GO,
        Language::Js => JS,
        Language::Python => PYTHON,
    };
    let all = own.iter().copied().flatten().chain(POLICY);
    all.map(|(path, text)| (path.trim_end_matches(".in"), *text))
}
