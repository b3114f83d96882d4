//! The links between the pages of the manual.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::PathBuf;

use crate::support::project;

fn manual() -> Vec<PathBuf> {
    let files = project().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|it| it == "md")).collect()
}

fn without_code_blocks(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// The anchors that GitHub gives to the page's headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = without_code_blocks(page).to_lowercase();
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    let is_kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
    let words = headings.map(|heading| String::from_iter(heading.chars().filter(is_kept)));
    words.map(|words| words.trim().replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let others = ["README.md", "CONTRIBUTING.md", "SECURITY.md", "plugins/README.md"];
    let mut broken = Vec::new();
    for page in manual().into_iter().chain(others.map(|name| project().join(name))) {
        let text = without_code_blocks(&fs::read_to_string(&page).unwrap());
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.to_owned());
            if !target.exists() || !anchor.is_empty() && !has_anchor() {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_and_the_index_list_every_page() {
    for index in ["README.md", "docs/README.md"] {
        let text = fs::read_to_string(project().join(index)).unwrap();
        for page in manual() {
            let name = page.file_name().unwrap().to_str().unwrap();
            assert!(text.contains(name), "{index} lacks {name}");
        }
    }
}
