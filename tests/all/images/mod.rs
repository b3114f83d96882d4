//! Signatures and attestations in a real registry.

mod keyless;
mod keys;
mod registries;
mod sigstore;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::images::*;
use crate::support::{Finished, celgate, run};

const FORMATS: [Format; 2] = [Format::Tag, Format::Bundle];

fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

impl Images {
    /// Runs celgate in the folder, with no credentials of the user's.
    fn celgate(&self, arguments: &[&str], stdin: &str) -> Finished {
        let mut command = celgate();
        command.current_dir(self.folder()).env("DOCKER_CONFIG", self.folder());
        run(command.args(arguments), stdin)
    }

    /// What `check` says against a Pod with this tag or digest, with the field. Empty if it is allowed.
    #[track_caller]
    fn verdict(&self, policy: &Value, identifier: &str, more: &[&str]) -> String {
        self.write("policy.json", policy);
        let host = format!("--allow-host={}", self.registry.address);
        let arguments =
            [&["check", "-", "--policy=policy.json", "--output=json", &host], more].concat();
        let checked =
            self.celgate(&arguments, &pod_with("web", &[self.named(identifier)]).to_string());
        let report = checked.json();
        let results = report["results"].as_array().unwrap().iter();
        let line = |it: &Value| {
            let words = [&it["outcome"], &it["fields"][0]["path"], &it["message"]];
            words.map(|word| word.as_str().unwrap_or_default()).join(" ")
        };
        let said =
            Vec::from_iter(results.filter(|it| it["outcome"] != "pass").map(line)).join("\n");
        assert_eq!(checked.code == Some(0), said.is_empty(), "{checked:?}");
        said
    }

    #[track_caller]
    fn assert_allowed(&self, policy: &Value, identifier: &str) {
        assert_eq!(self.verdict(policy, identifier, &[]), "");
    }

    /// Asserts a failure, which points at the image and gives the reason.
    #[track_caller]
    fn assert_denied(&self, policy: &Value, identifier: &str, reason: &str) {
        let said = self.verdict(policy, identifier, &[]);
        assert!(
            said.starts_with("fail spec.containers[0].image ") && said.contains(reason),
            "{said}"
        );
    }
}
