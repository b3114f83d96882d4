//! `celgate review`: answers each AdmissionReview as soon as it has been read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;

use celgate::{Diagnostic, Engine, MAX_REVIEW_BYTES};
use clap::Args;

use crate::exit::{Failure, Status};
use crate::inputs::{PolicyArgs, is_stdin};
use crate::outbound::{Lifetime, OutboundArgs};
use crate::output::changes::overrides;
use crate::output::{print, terminal};

#[derive(Args)]
pub(crate) struct Review {
    /// AdmissionReviews in JSON, one after another; `-` is stdin
    #[arg(default_value = "-")]
    file: PathBuf,

    /// Answer as the mutating webhook would: with a patch, and without validating
    #[arg(long)]
    mutate: bool,

    #[command(flatten)]
    policies: PolicyArgs,

    #[command(flatten)]
    outbound: OutboundArgs,
}

impl Review {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        self.policies.check_stdin([&self.file])?;
        let engine = self.policies.builder()?.build()?;
        terminal::report(engine.warnings());
        let state = self.policies.load_state(self.outbound.state(Lifetime::Server)?)?;

        let name =
            if is_stdin(&self.file) { "<stdin>".into() } else { self.file.to_string_lossy() };
        let unreadable = |error| Diagnostic::error(format!("cannot read {name}: {error}"));
        let reader: Box<dyn BufRead> = match is_stdin(&self.file) {
            true => Box::new(io::stdin().lock()),
            false => Box::new(BufReader::new(File::open(&self.file).map_err(unreadable)?)),
        };
        let mut stream = JsonSplitter { reader, line: 1 };
        let mut status = None;
        while let Some((line, body)) = stream.next_value().map_err(unreadable)? {
            let review = if self.mutate { Engine::review_mutating } else { Engine::review };
            status = status.max(Some(match review(&engine, &body, &state) {
                Ok(decision) => {
                    decision.assumptions().iter().for_each(|assumption| terminal::note(assumption));
                    overrides(&decision).for_each(|note| terminal::note(&note));
                    print(|out| writeln!(out, "{}", decision.to_admission_review()))?;
                    Status::Clean
                }
                Err(error) => {
                    terminal::report(&[Diagnostic::error(format!("{name}:{line}: {error}"))]);
                    Status::Incomplete
                }
            }));
        }
        Ok(status
            .ok_or_else(|| Diagnostic::error(format!("no AdmissionReview was found in {name}")))?)
    }
}

/// Splits a stream into JSON values by counting brackets. The engine does the parsing.
struct JsonSplitter {
    reader: Box<dyn BufRead>,
    line: usize,
}

impl JsonSplitter {
    /// Returns the next value with its line number. Text that does not start with a bracket ends
    /// with its line. An oversized value is truncated just past the limit, so the engine rejects it.
    fn next_value(&mut self) -> io::Result<Option<(usize, Vec<u8>)>> {
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        let mut value = Vec::new();
        let mut first_line = self.line;
        let mut depth = 0_usize;
        let mut in_string = false;
        let mut escaped = false;
        for byte in io::Read::bytes(&mut self.reader) {
            let byte = byte?;
            self.line += usize::from(byte == b'\n');
            if value.is_empty() && (byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(&byte)) {
                first_line = self.line;
                continue;
            }
            if value.len() <= MAX_REVIEW_BYTES {
                value.push(byte);
            }
            match byte {
                // A JSON string cannot hold a line break, so the value is truncated. Ending it here
                // keeps the next value readable.
                b'\n' if depth == 0 || in_string => break,
                _ if in_string => {
                    (in_string, escaped) = (escaped || byte != b'"', !escaped && byte == b'\\')
                }
                b'"' => in_string = true,
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth <= 1 => break,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
        Ok((!value.is_empty()).then_some((first_line, value)))
    }
}
