//! Plugins in Go, JavaScript and Python, from an empty folder.

use std::env;
use std::ffi::OsString;

use super::corners::Guest;
use super::{TestDir, assert_a_cluster_enforces, assert_exit};
use crate::support::{Finished, run, tool};

/// The folder `corners`, and a PATH that has the language's own tools.
struct Project {
    dir: TestDir,
    path: OsString,
}

impl Project {
    fn new(language: &str, tools: &[&str]) -> Project {
        let dir = TestDir::new();
        assert_exit(
            &dir.run(&format!("plugin new --lang {language} corners")),
            0,
            "Wrote the plugin",
        );
        let folders = tools.iter().map(|name| tool(name).parent().unwrap().to_owned());
        let inherited = env::var_os("PATH").unwrap();
        Project { dir, path: env::join_paths(folders.chain(env::split_paths(&inherited))).unwrap() }
    }

    fn shell(&self, script: &str) -> Finished {
        run(self.dir.command("sh").env("PATH", &self.path).args(["-ec", script]), "")
    }

    fn build(&self) -> Finished {
        run(self.dir.celgate("plugin build corners").env("PATH", &self.path), "")
    }

    /// Builds with only the programs in `bin`, and returns the command that the error recommends.
    fn recommended_command(&self) -> String {
        let failed =
            run(self.dir.celgate("plugin build corners").env("PATH", self.dir.path("bin")), "");
        assert_exit(&failed, 2, "cannot run");
        failed.stderr.split('`').nth(1).unwrap().to_owned()
    }

    fn assert_builds_and_passes(&self) {
        assert_exit(&self.build(), 0, "distance(string, string) -> uint");
        let tested = self.dir.run("test corners --strict --coverage");
        assert_exit(&tested, 0, "3 passed");
        assert_eq!(tested.stderr, "");
    }

    fn build_guest<'a>(&'a self, file: &'a str, source: &'a str) -> Guest<'a> {
        self.dir.write(&format!("corners/{file}"), source);
        self.build().succeeded();
        let guest = Guest { dir: &self.dir, file, source };
        assert_exit(&guest.explain("print"), 0, "the plugin 'tested' logs: it was printed");
        guest.assert_random_numbers_differ();
        guest
    }
}

#[test]
#[ignore = "needs Go and a control plane; use tests/run"]
fn go_leads_from_an_empty_folder_to_a_rule_that_a_cluster_enforces() {
    let project = Project::new("go", &["go"]);
    assert!(project.recommended_command().ends_with(" go"));
    assert_exit(&project.shell("cd corners; go test -v"), 0, "PASS: TestFindsAMistypedLabel");
    project.dir.write("corners/celgate-sdk/sdk_test.go", include_str!("guests/sdk_test.go"));
    assert_exit(&project.shell("cd corners/celgate-sdk; go test -v"), 0, "PASS: TestFakeHost");
    let vetted =
        project.shell("cd corners; GOOS=wasip1 GOARCH=wasm go vet celgate.dev/celgate; gofmt -l .");
    assert_eq!(vetted.succeeded().stdout, "");
    project.assert_builds_and_passes();
    assert_a_cluster_enforces(&project.dir, "corners");

    project.build_guest("main.go", include_str!("guests/main.go")).assert_works(&[
        ("error", "there is no answer"),
        ("recursion", "it overflowed its stack"),
        ("file", "open policy.yaml"),
        ("exit", "it exited with code 0"),
        ("sleep", "it ran out of time"),
    ]);
}

#[test]
#[ignore = "needs Go; use tests/run"]
fn a_go_plugin_may_have_a_name_that_go_reserves() {
    let dir = TestDir::new();
    for name in ["go", "strings"] {
        dir.run(&format!("plugin new --lang go {name}")).succeeded();
        assert_exit(&run(dir.command(tool("go")).args(["-C", name, "test"]), ""), 0, "PASS");
    }
}

#[test]
#[ignore = "needs Node.js and npm's registry; use tests/run"]
fn javascript_leads_from_an_empty_folder_to_a_tested_rule() {
    let project = Project::new("js", &["node"]);
    assert!(project.recommended_command().ends_with(" node"));
    project.shell(r#"mkdir bin; ln -s "$(command -v node)" bin"#).succeeded();
    project.shell(&project.recommended_command()).succeeded();
    project.dir.write("corners/sdk.test.js", include_str!("guests/sdk.test.js"));
    assert_exit(&project.shell("cd corners; node --test"), 0, "pass 4");
    let check_types =
        "npx tsc --noEmit --strict --allowJs --checkJs --target esnext --module nodenext";
    assert_exit(
        &project.shell(&format!("cd corners; {check_types} plugin.js celgate-sdk/testing.js")),
        0,
        "",
    );
    project.assert_builds_and_passes();

    project.dir.write("corners/node_modules/halving/package.json", r#"{"type": "module"}"#);
    project.dir.write("corners/node_modules/halving/index.js", "export const half = (x) => x / 2;");
    project.build_guest("plugin.js", include_str!("guests/plugin.js")).assert_works(&[
        ("error", "there is no answer"),
        ("recursion", "stack"),
        ("file", "require is not defined"),
        ("forgotten", "must return or yield findings"),
        ("async", "cannot be async"),
    ]);
}

#[test]
#[ignore = "needs Python and its package index; use tests/run"]
fn python_leads_from_an_empty_folder_to_a_tested_rule() {
    let project = Project::new("python", &[]);
    project.shell(&project.recommended_command()).succeeded();
    project.dir.write("corners/test_sdk.py", include_str!("guests/test_sdk.py"));
    assert_exit(&project.shell("cd corners; python3 -m unittest"), 0, "Ran 4 tests");
    let check_types =
        "pip install -q 'mypy==1.*'; mypy --strict test_plugin.py celgate_sdk/testing.py";
    assert_exit(
        &project.shell(&format!("cd corners; . .venv/bin/activate; {check_types}")),
        0,
        "Success",
    );
    project.assert_builds_and_passes();

    project.build_guest("plugin.py", include_str!("guests/plugin.py")).assert_works(&[
        ("error", "ValueError: there is no answer"),
        ("recursion", "RecursionError"),
        ("file", "FileNotFoundError"),
        ("socket", "PermissionError"),
        ("exit", "SystemExit"),
        ("forgotten", "must return or yield findings"),
    ]);
}
