//! The Rust types that stand for CEL's.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value};

use crate::{Error, Result};

/// The first second of the year 10000, where CEL's timestamps end.
const TIMESTAMP_LIMIT_SECONDS: u64 = 253_402_300_800;

/// A type that a function can take or return.
///
/// | Rust | CEL |
/// |---|---|
/// | `bool`, `i64`, `u64`, `f64`, `String` | `bool`, `int`, `uint`, `double`, `string` |
/// | `Vec<u8>` | `bytes` |
/// | `Duration`, `SystemTime` | `duration` (not negative), `timestamp` (from 1970) |
/// | `Vec<T>` | `list(T)` |
/// | `BTreeMap<String, T>`, `HashMap<String, T>` | `map(string, T)` |
/// | [`Value`], [`Json<T>`] | `dyn` |
pub trait CelValue: Sized {
    /// The CEL type, as text.
    fn cel_type() -> String;

    /// Reads an argument.
    fn from_json(json: Value) -> Result<Self>;

    /// Writes a result.
    fn into_json(self) -> Result<Value>;
}

/// Any serde type, which CEL sees as `dyn`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

macro_rules! cel_value {
    ($type:ty, $name:literal, $read:expr, $write:expr) => {
        impl CelValue for $type {
            fn cel_type() -> String {
                $name.to_owned()
            }

            fn from_json(json: Value) -> Result<Self> {
                $read(from_value(json)?)
            }

            fn into_json(self) -> Result<Value> {
                let written: Result<_> = $write(self);
                written.map(Value::from)
            }
        }
    };
}

cel_value!(bool, "bool", Ok, Ok);
cel_value!(i64, "int", Ok, Ok);
cel_value!(u64, "uint", Ok, Ok);
cel_value!(f64, "double", Ok, finite);
cel_value!(String, "string", Ok, Ok);
cel_value!(Value, "dyn", Ok, Ok);
cel_value!(Vec<u8>, "bytes", read_bytes, |bytes| Ok(STANDARD.encode(bytes)));
cel_value!(Duration, "duration", read_duration, write_duration);
cel_value!(SystemTime, "timestamp", read_timestamp, write_timestamp);

fn finite(number: f64) -> Result<f64> {
    if number.is_finite() { Ok(number) } else { Err(Error::new(format!("{number} is not finite"))) }
}

fn read_bytes(text: String) -> Result<Vec<u8>> {
    Ok(STANDARD.decode(text)?)
}

fn read_duration(text: String) -> Result<Duration> {
    let read = || {
        let number = text.strip_suffix('s')?;
        let (seconds, fraction) = number.split_once('.').unwrap_or((number, ""));
        let nanoseconds = format!("{fraction:0<9}").get(..9)?.parse().ok()?;
        Some(Duration::new(seconds.parse().ok()?, nanoseconds))
    };
    read().ok_or_else(|| Error::new(format!("{text} is not a duration of 0s or more")))
}

fn write_duration(duration: Duration) -> Result<String> {
    let number = format!("{}.{:09}", duration.as_secs(), duration.subsec_nanos());
    Ok(format!("{}s", number.trim_end_matches('0').trim_end_matches('.')))
}

fn read_timestamp(text: String) -> Result<SystemTime> {
    let time = humantime::parse_rfc3339(&text).ok().or_else(|| read_with_offset(&text));
    time.ok_or_else(|| Error::new(format!("{text} is not a timestamp from 1970 on")))
}

/// humantime reads only UTC.
fn read_with_offset(text: &str) -> Option<SystemTime> {
    let (local, offset) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
    let (sign, offset) = offset.split_at_checked(1)?;
    let (hours, minutes) = offset.split_once(':')?;
    let minutes = 60 * hours.parse::<u64>().ok()? + minutes.parse::<u64>().ok()?;
    let local = humantime::parse_rfc3339(&format!("{local}Z")).ok()?;
    match sign {
        "+" => local.checked_sub(Duration::from_secs(60 * minutes)),
        "-" => local.checked_add(Duration::from_secs(60 * minutes)),
        _ => None,
    }
}

fn write_timestamp(time: SystemTime) -> Result<String> {
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) if since.as_secs() < TIMESTAMP_LIMIT_SECONDS => {
            Ok(humantime::format_rfc3339(time).to_string())
        }
        _ => Err(Error::new("the timestamp is not between the years 1970 and 9999")),
    }
}

impl<T: Serialize + DeserializeOwned> CelValue for Json<T> {
    fn cel_type() -> String {
        Value::cel_type()
    }

    fn from_json(json: Value) -> Result<Self> {
        Ok(Json(from_value(json)?))
    }

    fn into_json(self) -> Result<Value> {
        Ok(serde_json::to_value(self.0)?)
    }
}

impl<T: CelValue> CelValue for Vec<T> {
    fn cel_type() -> String {
        format!("list({})", T::cel_type())
    }

    fn from_json(json: Value) -> Result<Self> {
        let Value::Array(items) = json else { return Err(Error::new("expected a list")) };
        items.into_iter().map(T::from_json).collect()
    }

    fn into_json(self) -> Result<Value> {
        self.into_iter().map(T::into_json).collect()
    }
}

macro_rules! cel_map {
    ($map:ident) => {
        impl<T: CelValue> CelValue for $map<String, T> {
            fn cel_type() -> String {
                format!("map(string, {})", T::cel_type())
            }

            fn from_json(json: Value) -> Result<Self> {
                let Value::Object(entries) = json else { return Err(Error::new("expected a map")) };
                entries.into_iter().map(|(key, value)| Ok((key, T::from_json(value)?))).collect()
            }

            fn into_json(self) -> Result<Value> {
                self.into_iter().map(|(key, value)| Ok((key, value.into_json()?))).collect()
            }
        }
    };
}

cel_map!(BTreeMap);
cel_map!(HashMap);
