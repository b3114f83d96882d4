//! The default pull policy, which follows from the image's reference.

use celgate_types::{ImageGrammar, ImageRef};

use crate::document::Node;
use crate::document::edit::Edit;

pub(super) fn container(container: &mut Node) {
    container.put_if_absent("imagePullPolicy", pull_policy(container.text_at(&["image"])));
}

pub(super) fn volume(source: &mut Node) {
    source.put_if_absent("pullPolicy", pull_policy(source.text_at(&["reference"])));
}

/// The tag `latest` is always pulled. A reference that does not parse counts as having no tag.
fn pull_policy(image: &str) -> &'static str {
    let image = ImageRef::parse(image, ImageGrammar::Kubernetes);
    if image.is_ok_and(|image| image.tag() == Some("latest")) { "Always" } else { "IfNotPresent" }
}
