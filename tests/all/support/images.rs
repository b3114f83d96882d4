//! Images in a real registry, signed by the real cosign.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::registry::{LOGIN, Registry};
use super::{Finished, exchange, run, tool};

pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(crate) const SCAN: &str = "https://example.com/scan/v1";

/// Where cosign stores a signature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Tag,
    Bundle,
}

/// A registry, and a folder to run programs in. All images are in the repository `app`.
pub(crate) struct Images {
    pub(crate) registry: Registry,
    folder: TempDir,
}

pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The tag under which cosign stores what belongs to an image.
pub(crate) fn tag_for(digest: &str, suffix: &str) -> String {
    digest.replace(':', "-") + suffix
}

impl Images {
    pub(crate) fn start(needs_login: bool) -> Images {
        let folder = tempfile::tempdir().unwrap();
        let images = Images { registry: Registry::on_loopback(folder.path(), needs_login), folder };
        fs::create_dir(images.folder().join("docker")).unwrap();
        images.write("docker/config.json", images.docker_config());
        images
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.folder().join(name), content.to_string()).unwrap();
    }

    pub(crate) fn docker_config(&self) -> Value {
        json!({"auths": {&self.registry.address: {"auth": LOGIN}}})
    }

    /// The Secret that `kubectl create secret docker-registry` makes.
    pub(crate) fn secret(&self, namespace: &str, name: &str) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson",
            "metadata": {"namespace": namespace, "name": name},
            "data": {".dockerconfigjson": STANDARD.encode(self.docker_config().to_string())},
        })
    }

    /// The reference for a tag or a digest.
    pub(crate) fn named(&self, identifier: &str) -> String {
        let separator = if identifier.contains(':') { '@' } else { ':' };
        format!("{}/app{separator}{identifier}", self.registry.address)
    }

    /// The head and the body of the response.
    #[track_caller]
    fn send(&self, method: &str, path: &str, media_type: &str, body: &str) -> (String, String) {
        let address = &self.registry.address;
        let request = format!(
            "{method} {path} HTTP/1.0\r\nhost: {address}\r\nauthorization: Basic {LOGIN}\r\n\
             accept: {MANIFEST}, {INDEX}\r\ncontent-type: {media_type}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let response = exchange(TcpStream::connect(address).unwrap(), &request);
        assert!(response.starts_with("HTTP/1.0 20"), "{method} {path}: {response}");
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.to_owned(), body.to_owned())
    }

    pub(crate) fn manifest(&self, identifier: &str) -> Value {
        self.send("GET", &format!("/v2/app/manifests/{identifier}"), "", "").1.parse().unwrap()
    }

    pub(crate) fn blob(&self, layer: &Value) -> String {
        self.send("GET", &format!("/v2/app/blobs/{}", layer["digest"].as_str().unwrap()), "", "").1
    }

    /// Gives the blob's descriptor.
    pub(crate) fn put_blob(&self, media_type: &str, content: &str) -> Value {
        let (head, _) = self.send("POST", "/v2/app/blobs/uploads/", "", "");
        let location = head.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap();
        let path =
            format!("{}&digest={}", &location[location.find("/v2/").unwrap()..], digest(content));
        self.send("PUT", &path, "application/octet-stream", content);
        json!({"mediaType": media_type, "digest": digest(content), "size": content.len()})
    }

    /// Gives the manifest's descriptor.
    pub(crate) fn put_manifest(&self, tag: &str, manifest: &Value) -> Value {
        let (media_type, text) = (manifest["mediaType"].as_str().unwrap(), manifest.to_string());
        self.send("PUT", &format!("/v2/app/manifests/{tag}"), media_type, &text);
        json!({"mediaType": media_type, "digest": digest(&text), "size": text.len()})
    }

    /// A manifest with these layers, whose configuration has `user`.
    pub(crate) fn manifest_of(&self, user: &str, layers: &[Value]) -> Value {
        let config = json!({"config": {"User": user}}).to_string();
        let config = self.put_blob("application/vnd.oci.image.config.v1+json", &config);
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers})
    }

    /// Pushes an image that is like no other tag's, and gives its digest.
    pub(crate) fn push(&self, tag: &str) -> String {
        self.put_manifest(tag, &self.manifest_of(tag, &[]))["digest"].as_str().unwrap().to_owned()
    }

    /// Stores one bundle for an image, as cosign does in a registry with no referrers API.
    pub(crate) fn put_bundle(&self, digest: &str, bundle: &Value) {
        let media_type = "application/vnd.dev.sigstore.bundle.v0.3+json";
        let mut manifest = self.manifest_of("", &[self.put_blob(media_type, &bundle.to_string())]);
        manifest["artifactType"] = media_type.into();
        let mut referrer = self.put_manifest("bundle", &manifest);
        referrer["artifactType"] = media_type.into();
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [referrer]});
        self.put_manifest(&tag_for(digest, ""), &index);
    }

    /// Runs cosign with arguments that are separated by spaces.
    pub(crate) fn cosign(&self, arguments: &str) -> Finished {
        let mut cosign = Command::new(tool("cosign"));
        cosign.env_clear().env("HOME", self.folder()).env("COSIGN_PASSWORD", "");
        cosign.env("DOCKER_CONFIG", self.folder().join("docker"));
        run(cosign.current_dir(self.folder()).args(arguments.split_whitespace()), "")
    }

    /// The public key of the pair `name`, which is made if there is none.
    pub(crate) fn key(&self, name: &str) -> String {
        let file = self.folder().join(format!("{name}.pub"));
        if !file.exists() {
            self.cosign(&format!("generate-key-pair --output-key-prefix={name}")).succeeded();
        }
        fs::read_to_string(file).unwrap()
    }

    /// `command` is `sign` or `attest`, with any options of its own.
    pub(crate) fn sign_with(&self, command: &str, key: &str, format: Format, digest: &str) {
        self.key(key);
        let offline = "--yes --tlog-upload=false --use-signing-config=false";
        let (is_bundle, image) = (format == Format::Bundle, self.named(digest));
        self.cosign(&format!(
            "{command} --key={key}.key {offline} --new-bundle-format={is_bundle} {image}"
        ))
        .succeeded();
    }

    /// Pushes an image and signs it with the key `release`. Gives its digest.
    pub(crate) fn push_signed(&self, tag: &str, format: Format) -> String {
        let digest = self.push(tag);
        self.sign_with("sign", "release", format, &digest);
        digest
    }

    /// Adds an attestation of the type [`SCAN`].
    pub(crate) fn attest(&self, key: &str, format: Format, digest: &str, predicate: Value) {
        self.write("predicate.json", predicate);
        self.sign_with(
            &format!("attest --type={SCAN} --predicate=predicate.json"),
            key,
            format,
            digest,
        );
    }

    /// The attestor for a key that is in no transparency log.
    pub(crate) fn attestor(&self, key: &str) -> Value {
        json!({"key": {"data": self.key(key)}, "ctlog": {"insecureIgnoreTlog": true}})
    }
}

/// A policy that wants each image of a Pod signed by the attestor `cosign`.
pub(crate) fn signed_by(cosign: Value) -> Value {
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"],
    });
    let expression = "allImages.all(image, verifyImageSignatures(image, [attestors.release]) > 0)";
    json!({
        "apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": "signed"},
        "spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "attestors": [{"name": "release", "cosign": cosign}],
            "validations": [{"expression": expression, "message": "Images must be signed"}],
        },
    })
}

pub(crate) fn pod_with(name: &str, images: &[String]) -> Value {
    let container = |(index, image)| json!({"name": format!("c{index}"), "image": image});
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "default", "name": name},
        "spec": {"containers": Value::from_iter(images.iter().enumerate().map(container))},
    })
}
