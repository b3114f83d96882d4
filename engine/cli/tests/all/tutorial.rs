//! The pages that teach by example show the real output of their commands.
//!
//! A block marked `file=NAME` is saved, and the commands of a `console` block are run.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::fs;

use crate::support::{Folder, celgate_in, project};

/// Splits a command at spaces, except within single quotes.
fn words(command: &str) -> Vec<&str> {
    let parts = command.split('\'').enumerate();
    let parts = parts.map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    parts.flatten().collect()
}

/// Runs a page's commands and compares their output. Returns the number of commands.
fn follow(page: &str) -> usize {
    let text = fs::read_to_string(project().join(page)).unwrap();
    let folder = Folder::with(&[]);
    let mut commands = 0;
    let mut code = 0;
    for block in text.split("```").skip(1).step_by(2) {
        let (label, content) = block.split_once('\n').unwrap();
        if let Some((_, name)) = label.split_once(" file=") {
            folder.write(name, content);
        }
        let transcript = if label == "console" { format!("\n{content}") } else { String::new() };
        for exchange in transcript.split("\n$ ").skip(1) {
            let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
            let output = match &words(command)[..] {
                ["echo", "$?"] => code.to_string(),
                ["celgate", arguments @ ..] => {
                    let run = celgate_in(folder.path(), arguments, b"");
                    code = run.code;
                    run.stderr + &run.stdout
                }
                _ => panic!("{page}: cannot run `{command}`"),
            };
            assert!(output.trim_end() == shown.trim_end(), "{page}: `{command}` prints:\n{output}");
            commands += 1;
        }
    }
    commands
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    assert!(follow("docs/tutorial.md") >= 7);
}

#[test]
fn the_pages_on_tests_and_packs_show_what_their_commands_print() {
    assert!(follow("docs/testing.md") >= 1);
    assert!(follow("docs/packs.md") >= 1);
}

#[test]
fn the_page_on_ci_shows_what_its_commands_print() {
    assert!(follow("docs/ci.md") >= 9);
}

#[test]
fn the_guide_for_kyverno_s_users_shows_what_its_commands_print() {
    assert!(follow("docs/kyverno.md") >= 6);
}

#[test]
fn the_page_on_images_shows_what_its_commands_print() {
    assert!(follow("docs/images.md") >= 2);
}

#[test]
fn the_page_on_mutation_shows_what_its_commands_print() {
    assert!(follow("docs/mutation.md") >= 3);
}

#[test]
#[cfg(feature = "rego")]
fn the_guide_for_gatekeeper_s_users_shows_what_its_commands_print() {
    assert!(follow("docs/gatekeeper.md") >= 3);
}
