//! Credentials here are put together at run time, so that no scanner takes this file for a leak.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate_sdk::{Error, Value, json};
use fastrand::Rng;

use super::*;

fn random(length: usize) -> String {
    let mut random = Rng::with_seed(length as u64);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn hex(length: usize) -> String {
    let mut random = Rng::with_seed(length as u64);
    (0..length).map(|_| random.digit(16)).collect()
}

fn pem(label: &str) -> String {
    format!("-----BEGIN {label}-----\n{}\n{}==\n-----END {label}-----\n", random(64), random(42))
}

fn findings(object: Value, settings: &Settings) -> Vec<Finding> {
    no_credentials(&Request::create(object).unwrap(), settings).unwrap()
}

/// What is found in a ConfigMap with one entry, or nothing.
fn found(name: &str, text: &str) -> String {
    let findings =
        findings(json!({"kind": "ConfigMap", "data": {name: text}}), &Settings::default());
    let messages = findings.into_iter().map(|finding| finding.message);
    String::from_iter(messages).replace("found ", "").replace("; keep it in a Secret", "")
}

#[test]
fn tokens_are_known_by_their_shapes_wherever_they_stand() {
    for (token, what) in [
        (format!("AKIA{}", random(16).to_uppercase()), "an AWS access key"),
        (format!("ghp_{}", random(36)), "a GitHub token"),
        (format!("github_pat_{}_{}", random(22), random(59)), "a GitHub token"),
        (format!("glpat-{}", random(20)), "a GitLab token"),
        (format!("AIza{}", random(35)), "a Google API key"),
        (format!("xoxb-{}-{}", hex(12), random(24)), "a Slack token"),
        (format!("sk_live_{}", random(24)), "a Stripe key"),
        (format!("eyJ{0}.eyJ{0}.{1}", random(20), random(43)), "a JSON Web Token"),
        (format!("postgres://shop:{}@db:5432/shop", random(5)), "a URL with a password"),
        (format!("redis://:{}@cache", random(5)), "a URL with a password"),
        (pem("EC PRIVATE KEY").replace('\n', "\\n"), "a private key"),
    ] {
        for text in [token.clone(), format!("é use “{token}” here"), format!("\"a\\n{token}\"")]
        {
            assert_eq!(found("note", &text), what, "{text}");
        }
        assert_eq!(found("note", &STANDARD.encode(token)), format!("{what} in base64"));
    }
}

#[test]
fn a_name_makes_a_literal_a_credential() {
    for (name, text, what) in [
        ("POSTGRES_PASSWORD", "postgres".to_owned(), "a password"),
        ("db.pass", "two words".to_owned(), "a password"),
        ("clientSecret", hex(32), "a key or token"),
        ("API_KEY", [8, 4, 4, 4, 12].map(hex).join("-"), "a key or token"),
        ("JAVA_OPTS", format!("-Xmx1g -Ddb.password={}1", random(7)), "a password"),
        ("run", "PGPASSWORD=letmein psql".to_owned(), "a password"),
        ("run", format!("login --token {} --quiet", hex(40)), "a key or token"),
        ("run", format!("curl -H 'Authorization: Bearer {}'", hex(40)), "a key or token"),
        ("url", format!("https://example.com/?a=1&access_token={}", hex(40)), "a key or token"),
        ("app.json", format!(r#"{{"apiKey":"{}"}}"#, hex(32)), "a key or token"),
        ("SESSION", random(40), "a random-looking value"),
    ] {
        assert_eq!(found(name, &text), what, "{name}: {text}");
    }
}

#[test]
fn a_file_is_reported_with_the_line() {
    let file = format!("db:\n  user: shop\n  password: '{}1'\n", random(9));
    assert_eq!(found("app.yaml", &file), "a password on line 3 of this value");
    let bundle = pem("CERTIFICATE") + &pem("PRIVATE KEY");
    assert_eq!(found("tls.pem", &bundle), "a private key on line 5 of this value");
}

#[test]
fn references_paths_and_switches_are_no_credentials() {
    for text in [
        "",
        "$(DB_PASSWORD)",
        "${DB_PASSWORD}",
        "$DB_PASSWORD",
        "{{ .Values.password }}",
        "<your password>",
        "********",
        "/run/secrets/db1",
        "vault:secret/data/db#password",
        "false",
    ] {
        assert_eq!(found("DB_PASSWORD", text), "", "{text}");
        assert_eq!(found("run", &format!("start --password=\"{text}\"")), "", "{text}");
    }
}

#[test]
fn what_only_resembles_a_credential_passes() {
    for (name, text) in [
        ("image", format!("registry.example.com/shop@sha256:{}", hex(64))),
        ("commit", hex(40)),
        ("tenant", [8, 4, 4, 4, 12].map(hex).join("-").to_uppercase()),
        ("script", format!("sha384-{}", random(64))),
        ("csp", format!("script-src 'sha256-{}='", random(43))),
        ("CLIENT_ID", random(32)),
        ("configChecksum", random(43)),
        ("ca.crt", pem("CERTIFICATE")),
        ("ca", STANDARD.encode(pem("CERTIFICATE"))),
        ("cosign", pem("PUBLIC KEY")),
        ("known_hosts", format!("example.com ssh-ed25519 {}", random(68))),
        ("docs", format!("https://example.com/d/{}/edit", random(44))),
        ("example", format!("ghp_{}", "x".repeat(36))),
        ("run", format!("grep -e '-----BEGIN {} KEY-----' key.pem", "PRIVATE")),
    ] {
        assert_eq!(found(name, &text), "", "{name}: {text}");
    }
    for (name, text) in [
        ("DB_PASSWORD_FILE", "password1.txt"),
        ("TLS_SECRET", "webhook-certs-v2"),
        ("TOKEN", "default-token-x7k2p"),
        ("path", "/usr/lib/jvm/OpenJDK17U/Contents/Home/x64"),
        ("class", "AbstractOAuth2Http11ProtocolHandlerV2"),
        ("pod", "checkout-7d9f8b6c5d-x2k4p"),
        ("zone", "America/Argentina/Buenos_Aires"),
        ("url", "postgres://$(USER):$(PASSWORD)@db:5432/shop"),
        ("url", "ssh://git@example.com:22/shop?mail=a:b@example.com"),
        ("run", "mysql --password --host db1 && : ${PASSWORD:?unset1}"),
        ("app.py", "password = os.environ['DB_PASSWORD1']\nconnect(password=password)"),
        ("en.json", r#"{"password": "Password", "token": "Enter the token"}"#),
    ] {
        assert_eq!(found(name, text), "", "{name}: {text}");
    }
}

#[test]
fn entropy_finds_most_random_keys_and_no_hex() {
    let mut random = Rng::with_seed(1);
    let mut caught = 0;
    for _ in 0..1000 {
        let mut bytes = vec![0; random.usize(24..=64)];
        random.fill(&mut bytes);
        caught += usize::from(!found("value", &STANDARD.encode(&bytes)).is_empty());
        let digest = String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
        assert_eq!(found("value", &digest), "", "{digest}");
    }
    assert!(caught >= 950, "{caught}");
}

#[test]
fn any_text_can_be_scanned() {
    let pieces =
        ["://", "-----BEGIN ", "eyJ", "password", "--", "=", ":", "@", "é", "\"", " ", "\n"];
    let mut random = Rng::with_seed(2);
    for _ in 0..2000 {
        let text = String::from_iter((0..random.u8(..12)).filter_map(|_| random.choice(pieces)));
        assert!(!found("note", &text).contains('é'), "{text}");
    }
}

#[test]
fn every_place_is_scanned_and_no_finding_shows_its_value() {
    let token = format!("ghp_{}", random(36));
    let pod = json!({"kind": "Pod", "spec": {
        "initContainers": [{"command": ["login", "--password"], "args": ["letmein", "other"]}],
        "containers": [{}, {"env": [{"name": "A", "valueFrom": {}}, {"name": "B", "value": token}]}],
        "ephemeralContainers": [{"command": [token], "args": token}],
    }});
    let binary = STANDARD.encode([b"\xff\x00", token.as_bytes()].concat());
    let config =
        json!({"kind": "ConfigMap", "data": {"a.txt": token}, "binaryData": {"b": binary}});
    let all = [pod, config].map(|object| findings(object, &Settings::default())).concat();
    let expected = [
        ("a password", "spec.initContainers[0].args[0]"),
        ("a GitHub token", "spec.containers[1].env[1].value"),
        ("a GitHub token", "spec.ephemeralContainers[0].command[0]"),
        ("a GitHub token", "data['a.txt']"),
        ("a GitHub token", "binaryData.b"),
    ];
    let finding = |what| Finding::new(format!("found {what}; keep it in a Secret")).sensitive();
    assert_eq!(all, expected.map(|(what, path)| finding(what).at(path)));
}

#[test]
fn settings_narrow_the_scan() {
    let paths = |settings: Settings| {
        let config = json!({"kind": "ConfigMap", "data": {"password": "demo", "seed": random(40)}});
        Vec::from_iter(findings(config, &settings).into_iter().map(|finding| finding.path))
    };
    assert_eq!(paths(Settings { entropy: false, ignore: vec![] }), ["data.password"]);
    assert_eq!(paths(Settings { entropy: true, ignore: vec!["password".into()] }), ["data.seed"]);
}

#[test]
fn another_kind_is_an_error_and_no_pass() {
    let request = Request::create(json!({"kind": "Service"})).unwrap();
    let reason = "it scans Pods and ConfigMaps, not a Service";
    assert_eq!(no_credentials(&request, &Settings::default()), Err(Error::new(reason)));
}
