//! A real OCI registry of the test's own.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{KillOnDrop, eventually};

/// The user "author" with the password "open-sesame", as bcrypt and as Docker stores them.
const PASSWORD_FILE: &str = "author:$2b$04$NyqYbkClPYBr1svyHUsI/OFS.u14BM/r9r6Y3l65YYQ6ZmK9RiD/q";
pub(crate) const LOGIN: &str = "YXV0aG9yOm9wZW4tc2VzYW1l";

/// Stops when dropped.
pub(crate) struct Registry {
    _process: KillOnDrop,
    pub(crate) address: String,
}

impl Registry {
    /// On a free loopback port, with its files in `folder`.
    pub(crate) fn on_loopback(folder: &Path, needs_login: bool) -> Registry {
        let mut command = Command::new(super::tool("docker-registry"));
        command.env_clear();
        Registry::spawn(command, folder, json!({"addr": "127.0.0.1:0"}), needs_login)
    }

    /// `command` runs docker-registry, and `http` is that section of its configuration.
    pub(crate) fn spawn(
        mut command: Command,
        folder: &Path,
        http: Value,
        needs_login: bool,
    ) -> Registry {
        let storage = json!({"filesystem": {"rootdirectory": folder.join("storage")}});
        let mut config = json!({"version": "0.1", "http": http, "storage": storage});
        if needs_login {
            fs::write(folder.join("passwords"), PASSWORD_FILE).unwrap();
            config["auth"] =
                json!({"htpasswd": {"realm": "test", "path": folder.join("passwords")}});
        }
        fs::write(folder.join("registry.yaml"), config.to_string()).unwrap();
        let log = File::create(folder.join("registry.log")).unwrap();
        command.arg("serve").arg(folder.join("registry.yaml"));
        let process =
            KillOnDrop(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        let address = || {
            let log = fs::read_to_string(folder.join("registry.log")).unwrap();
            Some(log.split_once("listening on ")?.1.split_once(['"', ','])?.0.to_owned())
        };
        eventually("the registry listens", || address().is_some());
        Registry { _process: process, address: address().unwrap() }
    }
}
