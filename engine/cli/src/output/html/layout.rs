//! The parts that the pages of `check`, `audit` and `lint` share.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::output::terminal::sanitize;

/// The page loads nothing from the network.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// `script` is not escaped, so it must be a constant.
pub(in crate::output) fn page(title: &str, script: &'static str, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · celgate" }
                style { (PreEscaped(include_str!("page.css"))) }
                script { (PreEscaped(script)) }
            }
            body { main { (content) } }
        }
        "\n"
    }
}

pub(in crate::output) fn table_head(columns: &[&str]) -> Markup {
    html! { thead { tr { @for column in columns { th { (column) } } } } }
}

pub(in crate::output) fn list(items: &[impl ToString]) -> Markup {
    html! { ul { @for item in items { li { (sanitize(&item.to_string())) } } } }
}
