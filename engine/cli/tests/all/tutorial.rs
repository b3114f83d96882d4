//! The pages that teach by example do as they say.
//!
//! A block marked `file=NAME` is saved, and the commands of a `console` block are run.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::fs;

use crate::support::{Folder, celgate_in, project};

/// Words, of which one in single quotes may hold spaces.
fn words(command: &str) -> Vec<&str> {
    let parts = command.split('\'').enumerate();
    let parts = parts.map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    parts.flatten().collect()
}

/// Gives the number of commands that it ran.
fn follow(page: &str) -> usize {
    let text = fs::read_to_string(project().join(page)).unwrap();
    let (folder, mut commands, mut code) = (Folder::with(&[]), 0, 0);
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
fn so_do_the_pages_on_tests_and_packs() {
    assert!(follow("docs/testing.md") >= 1);
    assert!(follow("docs/packs.md") >= 1);
}
