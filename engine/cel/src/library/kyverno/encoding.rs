//! base64, hashes and gzip.

use std::io::Read;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use flate2::Compression;
use flate2::read::{GzEncoder, MultiGzDecoder};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::library::{Library, Native, only_text};
use crate::run::{Frame, Outcome};
use crate::{Error, Type, Value};

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// What a compressor or decompressor takes to set up.
const GZIP_SETUP_WORK: usize = 10_000;

pub(super) fn declare(library: &mut Library) {
    use Type::{Bytes, String};
    library.function("base64.encode", [Bytes], String, encode);
    library.function("base64.decode", [String], Bytes, |frame, arguments| {
        frame.bytes(&decode(frame, only_text(arguments)?)?)
    });
    let hashes: [(_, Native); 3] = [
        (["md5", "hash.md5"], hash::<Md5>),
        (["sha1", "hash.sha1"], hash::<Sha1>),
        (["sha256", "hash.sha256"], hash::<Sha256>),
    ];
    for (names, native) in hashes {
        library.functions(&names, &[String], &String, native);
    }
    library.function("gzip.compress", [String], Bytes, compress);
    library.function("gzip.decompress", [Bytes], String, decompress);
}

fn encode<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Bytes(bytes)] = arguments else { return Err(Error::NO_OVERLOAD) };
    frame.reserve(2 * bytes.len())?;
    frame.string(&STANDARD.encode(bytes))
}

/// As in Go, line breaks are passed over.
pub(super) fn decode(frame: &Frame<'_>, text: &str) -> Result<Vec<u8>, Error> {
    frame.reserve(2 * text.len())?;
    frame.budget.work(text.len() / 4)?;
    LENIENT.decode(text.replace(['\r', '\n'], "")).map_err(|_| Error::new("illegal base64 data"))
}

fn hash<'a, D: Digest>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let text = only_text(arguments)?;
    frame.budget.work(text.len() / 2)?;
    frame.string(&hex::encode(D::digest(text)))
}

fn compress<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let text = only_text(arguments)?;
    frame.budget.work(GZIP_SETUP_WORK + 8 * text.len())?;
    frame.bytes(&drain(frame, GzEncoder::new(text.as_bytes(), Compression::default()))?)
}

fn decompress<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Bytes(bytes)] = *arguments else { return Err(Error::NO_OVERLOAD) };
    frame.budget.work(GZIP_SETUP_WORK + 32 * bytes.len())?;
    let text = String::from_utf8(drain(frame, MultiGzDecoder::new(bytes))?);
    frame.string(&text.map_err(|_| Error::new("gzip: the content is not UTF-8"))?)
}

/// Reads piece by piece, since a small input can stand for gigabytes.
fn drain(frame: &Frame<'_>, mut reader: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    loop {
        frame.check_memory(2 * bytes.len())?;
        match reader.by_ref().take(1 << 16).read_to_end(&mut bytes) {
            Ok(0) => return Ok(bytes),
            Ok(length) => frame.budget.work(length / 4)?,
            Err(cause) => return Err(Error::new(format!("gzip: {cause}"))),
        }
    }
}
