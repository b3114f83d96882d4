//! A plugin that tries the SDK's corners. The tests build it as a new crate's src/lib.rs.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use celgate_sdk::host::{self, Level};
use celgate_sdk::{Error, Finding, NoSettings, Patch, Path, Plugin, Request, Result, Value};

celgate_sdk::export!(
    Plugin::new()
        .check("by-name", by_name)
        .mutation("add-team", |_: &Request, settings: &Team| {
            let key = Patch::escape_key("example.com/team");
            Ok(Patch::new().add(format!("/metadata/labels/{key}"), settings.team.as_str()))
        })
        .function("count", |kind: String| Ok(host::list::<Value>("v1", &kind, "")?.len() as i64))
        .function("later", |time: SystemTime, wait: Duration| Ok(time + wait))
        .function("half", |wait: Duration| Ok(wait / 2))
        .function("reversed", |bytes: Vec<u8>| Ok(Vec::from_iter(bytes.into_iter().rev())))
        .function("numbers", |a: i64, b: u64, c: f64| Ok(a as f64 + b as f64 + c))
        .function("keys", |map: BTreeMap<String, Value>| Ok(Vec::from_iter(map.into_keys())))
        .function("known", |name: String| {
            Ok(host::get::<Value>("v1", "Namespace", "", &name)?.is_some())
        })
);

#[derive(serde::Deserialize)]
struct Team {
    team: String,
}

impl celgate_sdk::Settings for Team {}

/// Does what the object's name says.
fn by_name(request: &Request, _: &NoSettings) -> Result<Vec<Finding>> {
    match request.name.as_str() {
        "panic" => panic!("the {} was deliberate", request.name),
        "error" => return Err(Error::new("there is no answer")),
        "loop" => while black_box(true) {},
        "hog" => drop(black_box(vec![1_u8; 100 << 20])),
        "recursion" => recurse(),
        "flood" => return Ok(vec![Finding::new("x".repeat(1000)); 2000]),
        "leak" => {
            let path = Path::new("metadata.labels").key("it's.secret");
            return Ok(vec![Finding::new("a leak").at(path).sensitive()]);
        }
        "file" => drop(std::fs::read("policy.yaml")?),
        "context" => {
            let seconds = host::now().duration_since(UNIX_EPOCH)?.as_secs();
            let namespace: Value = host::namespace()?.unwrap_or_default();
            let tier = namespace["metadata"]["labels"]["tier"].as_str().unwrap_or_default();
            return Ok(vec![Finding::new(format!("{seconds} {} {tier}", request.dry_run))]);
        }
        "secret" => panic!("it saw {:?}", host::get::<Value>("v1", "Secret", "default", "key")?),
        _ => host::log(Level::Info, "all is well"),
    }
    Ok(Vec::new())
}

fn recurse() {
    let frame = [0_u8; 4096];
    if black_box(&frame)[0] == 0 {
        recurse();
    }
    black_box(&frame);
}
