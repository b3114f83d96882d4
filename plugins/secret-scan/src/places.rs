//! The fields of an object that are scanned.

use celgate_sdk::{Error, Path, Result, Value};

pub(crate) struct Place<'a> {
    pub(crate) path: Path,
    /// What the object calls the text: a variable, a key, the flag before an argument, or nothing.
    pub(crate) name: &'a str,
    pub(crate) text: &'a str,
    /// Whether the `ignore` setting can name it.
    pub(crate) is_ignorable: bool,
    pub(crate) is_base64: bool,
}

pub(crate) fn of<'a>(kind: &str, object: &'a Value) -> Result<Vec<Place<'a>>> {
    let mut places = Vec::new();
    match kind {
        "Pod" => {
            for list in ["initContainers", "containers", "ephemeralContainers"] {
                for (path, container) in items(&Path::new("spec"), &object["spec"], list) {
                    places.extend(variables(&path, container));
                    places.extend(arguments(&path, container));
                }
            }
        }
        "ConfigMap" => places.extend(entries(object, "data").chain(entries(object, "binaryData"))),
        // Passing it would say that it had been scanned.
        _ => return Err(Error::new(format!("it scans Pods and ConfigMaps, not a {kind}"))),
    }
    Ok(places)
}

fn items<'a>(path: &Path, parent: &'a Value, key: &str) -> Vec<(Path, &'a Value)> {
    let items = parent[key].as_array().into_iter().flatten().enumerate();
    items.map(|(index, item)| (path.key(key).index(index), item)).collect()
}

fn variables<'a>(path: &Path, container: &'a Value) -> impl Iterator<Item = Place<'a>> {
    items(path, container, "env").into_iter().filter_map(|(path, variable)| {
        let (name, text) = (variable["name"].as_str().unwrap_or(""), variable["value"].as_str()?);
        Some(Place { path: path.key("value"), name, text, is_ignorable: true, is_base64: false })
    })
}

fn arguments<'a>(path: &Path, container: &'a Value) -> impl Iterator<Item = Place<'a>> {
    let words = items(path, container, "command").into_iter().chain(items(path, container, "args"));
    let mut previous = "";
    words.filter_map(move |(path, word)| {
        let text = word.as_str()?;
        let flag = std::mem::replace(&mut previous, text);
        let is_value = flag.starts_with('-') && !flag.contains('=') && !text.starts_with('-');
        let name = if is_value { flag } else { "" };
        Some(Place { path, name, text, is_ignorable: false, is_base64: false })
    })
}

fn entries<'a>(object: &'a Value, field: &'static str) -> impl Iterator<Item = Place<'a>> {
    object[field].as_object().into_iter().flatten().filter_map(move |(name, text)| {
        let (path, is_base64) = (Path::new(field).key(name), field == "binaryData");
        Some(Place { path, name, text: text.as_str()?, is_ignorable: true, is_base64 })
    })
}
