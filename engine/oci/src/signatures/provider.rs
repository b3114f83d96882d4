//! Gives `sigstore-verify` its cryptography from ring, which TLS uses already.

use std::cell::RefCell;

use ring::{digest, signature};
use sigstore_verify::crypto::{self, CryptoProvider, Error, HashContext, SigningScheme};
use sigstore_verify::types::HashAlgorithm;

thread_local! {
    /// What is being verified on this thread. See [`with_message`].
    static MESSAGE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
struct Ring;

struct Hash(digest::Context);

/// A program that has installed a provider of its own keeps it.
pub(super) fn install() {
    let _ = crypto::install_default_provider(&Ring);
}

/// `sigstore-verify` hashes a signed message before it asks for the signature to be checked, and ring
/// takes only whole messages. So while `verify` runs, `message` stands in for its own hash.
pub(super) fn with_message<T>(message: &[u8], verify: impl FnOnce() -> T) -> T {
    MESSAGE.set(message.to_vec());
    let outcome = verify();
    MESSAGE.take();
    outcome
}

impl HashContext for Hash {
    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn finalize(self: Box<Self>) -> Vec<u8> {
        self.0.finish().as_ref().to_vec()
    }
}

impl CryptoProvider for Ring {
    fn hash(&self, algorithm: HashAlgorithm) -> Result<Box<dyn HashContext>, Error> {
        Ok(Box::new(Hash(digest::Context::new(match algorithm {
            HashAlgorithm::Sha2256 => &digest::SHA256,
            HashAlgorithm::Sha2384 => &digest::SHA384,
            HashAlgorithm::Sha2512 => &digest::SHA512,
            other => return Err(Error::UnsupportedAlgorithm(other.to_string())),
        }))))
    }

    fn verify_raw(
        &self,
        scheme: SigningScheme,
        key: &[u8],
        message: &[u8],
        signed: &[u8],
    ) -> Result<(), Error> {
        let algorithm: &dyn signature::VerificationAlgorithm = match scheme {
            SigningScheme::EcdsaP256Sha256 => &signature::ECDSA_P256_SHA256_ASN1,
            SigningScheme::EcdsaP256Sha384 => &signature::ECDSA_P256_SHA384_ASN1,
            SigningScheme::EcdsaP384Sha256 => &signature::ECDSA_P384_SHA256_ASN1,
            SigningScheme::EcdsaP384Sha384 => &signature::ECDSA_P384_SHA384_ASN1,
            SigningScheme::Ed25519 => &signature::ED25519,
            SigningScheme::RsaPkcs1Sha256 => &signature::RSA_PKCS1_2048_8192_SHA256,
            SigningScheme::RsaPkcs1Sha384 => &signature::RSA_PKCS1_2048_8192_SHA384,
            SigningScheme::RsaPkcs1Sha512 => &signature::RSA_PKCS1_2048_8192_SHA512,
            other => return Err(Error::UnsupportedAlgorithm(other.name().to_owned())),
        };
        let verified = signature::UnparsedPublicKey::new(algorithm, key).verify(message, signed);
        verified.map_err(|_| Error::SignatureInvalid { scheme })
    }

    fn verify_prehashed(
        &self,
        scheme: SigningScheme,
        key: &[u8],
        digest: &[u8],
        signed: &[u8],
    ) -> Result<(), Error> {
        let invalid = || Error::SignatureInvalid { scheme };
        let mut hash = self.hash(scheme.hash_algorithm().ok_or_else(invalid)?)?;
        MESSAGE.with_borrow(|message| {
            hash.update(message);
            match hash.finalize() == digest {
                true => self.verify_raw(scheme, key, message, signed),
                false => Err(invalid()),
            }
        })
    }
}
