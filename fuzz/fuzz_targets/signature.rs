//! Any bytes as a stored signature: a line of annotations, and then a bundle, an envelope or a payload.
//! The seeds are valid for one image, so nothing may ever verify for another.
#![no_main]

use celgate::internal::Trust;
use celgate_oci::verify_layer;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (first, blob) =
        bytes.split_at(bytes.iter().position(|it| *it == b'\n').map_or(0, |it| it + 1));
    let layer = (&serde_json::from_slice(first).unwrap_or_default(), blob);
    let keyless = Trust {
        trusted_root: include_str!("../seeds/trusted-root.json").into(),
        ..Trust::default()
    };
    let keyed = Trust { key: include_str!("../seeds/key.txt").trim().into(), ..keyless.clone() };
    for (trust, predicate_type) in [(&keyless, None), (&keyless, Some("scan")), (&keyed, None)] {
        let answer = |digit: &str| {
            verify_layer(&format!("app@sha256:{}", digit.repeat(64)), trust, predicate_type, layer)
                .unwrap()
        };
        let (signed, other) = (answer("1"), answer("2"));
        assert_eq!(signed["signatures"] == json!([]), signed["reason"] != "");
        assert_eq!(other["signatures"], json!([]));
    }
});
