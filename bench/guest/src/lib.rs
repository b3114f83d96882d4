//! The plugin that `bench/run` times: one rule, written with and without types.

use celgate_sdk::{Finding, Path, Plugin, Request, Result, Value};
use serde::Deserialize;

celgate_sdk::export!(plugin());

pub(crate) fn plugin() -> Plugin {
    Plugin::new().check("typed", typed).check("untyped", untyped)
}

#[derive(Deserialize)]
struct Pod {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    containers: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    image: String,
}

#[derive(Deserialize)]
struct Settings {
    registry: String,
}

impl celgate_sdk::Settings for Settings {}

fn typed(request: &Request<Pod>, settings: &Settings) -> Result<Vec<Finding>> {
    let containers = request.object.iter().flat_map(|pod| &pod.spec.containers);
    Ok(untrusted(containers.map(|container| container.image.as_str()), settings))
}

fn untyped(request: &Request<Value>, settings: &Settings) -> Result<Vec<Finding>> {
    let containers = request.object.iter().filter_map(|pod| pod["spec"]["containers"].as_array());
    let images = containers.flatten().filter_map(|container| container["image"].as_str());
    Ok(untrusted(images, settings))
}

fn untrusted<'a>(images: impl Iterator<Item = &'a str>, settings: &Settings) -> Vec<Finding> {
    let offenders = images.enumerate().filter(|(_, image)| !image.starts_with(&settings.registry));
    let finding = |(index, image)| {
        let path = Path::new("spec.containers").index(index).key("image");
        Finding::new(format!("{image} is not from {}", settings.registry)).at(path)
    };
    offenders.map(finding).collect()
}
