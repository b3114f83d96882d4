use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use celgate_sdk::{CelValue, Error, Json, Plugin, Result, Value, json};

fn echo<T: CelValue + 'static>(json: &str) -> Result<String> {
    Plugin::new().function("echo", |value: T| Ok(value)).run_function("echo", &format!("[{json}]"))
}

#[test]
fn signatures_follow_from_the_rust_types() {
    let body = |_: Vec<u8>, _: Vec<Duration>, _: HashMap<String, u64>, _: Json<()>| Ok(true);
    let described: Value =
        serde_json::from_str(&Plugin::new().function("f", body).describe()).unwrap();
    let parameters = ["bytes", "list(duration)", "map(string, uint)", "dyn"];
    let function = json!({"name": "f", "parameters": parameters, "result": "bool"});
    assert_eq!(described, json!({"checks": [], "functions": [function]}));
}

#[test]
fn values_come_back_as_they_went() {
    fn round_trip<T: CelValue + 'static>(json: &str) {
        assert_eq!(echo::<T>(json).as_deref(), Ok(json));
    }
    round_trip::<i64>("-9223372036854775808");
    round_trip::<u64>("18446744073709551615");
    round_trip::<Vec<u8>>(r#""AP8=""#);
    round_trip::<Vec<Duration>>(r#"["0s","90s","100s","1.5s","0.000000001s"]"#);
    round_trip::<Vec<SystemTime>>(r#"["2030-01-31T12:00:00Z","2030-01-31T12:00:00.000000001Z"]"#);
    round_trip::<BTreeMap<String, Vec<f64>>>(r#"{"a":[0.5]}"#);
    round_trip::<Json<(String, bool)>>(r#"["a",true]"#);
}

#[test]
fn a_timestamp_may_have_an_offset() {
    for written in [r#""2030-01-31T13:30:00+01:30""#, r#""2030-01-30T23:00:00.0-13:00""#] {
        assert_eq!(echo::<SystemTime>(written).unwrap(), r#""2030-01-31T12:00:00Z""#);
    }
}

#[test]
fn what_a_type_cannot_hold_is_an_error() {
    let returning = |plugin: Plugin| plugin.run_function("f", "[]");
    for (result, reason) in [
        (echo::<Duration>(r#""-0.5s""#), "argument 1: -0.5s is not a duration of 0s or more"),
        (echo::<Vec<i64>>("1"), "argument 1: expected a list"),
        (echo::<bool>("true, true"), "expected 1 arguments, not 2"),
        (returning(Plugin::new()), "there is no function 'f'"),
        (returning(Plugin::new().function("f", || Ok(f64::NAN))), "NaN is not finite"),
        (
            returning(
                Plugin::new().function("f", || Ok(UNIX_EPOCH + Duration::from_secs(1 << 39))),
            ),
            "the timestamp is not between the years 1970 and 9999",
        ),
    ] {
        assert_eq!(result, Err(Error::new(reason)));
    }
}
