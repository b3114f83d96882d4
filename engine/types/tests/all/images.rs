use celgate_types::ImageRefError::{self, *};
use celgate_types::{ImageGrammar, ImageRef};

const GRAMMARS: [ImageGrammar; 3] =
    [ImageGrammar::Kubernetes, ImageGrammar::Plugin, ImageGrammar::Kyverno];

fn errors(text: &str) -> [Option<ImageRefError>; 3] {
    GRAMMARS.map(|grammar| ImageRef::parse(text, grammar).err())
}

#[test]
fn every_grammar_finds_the_same_parts() {
    for (text, registry, repository, tag) in [
        ("nginx", "index.docker.io", "library/nginx", "latest"),
        ("docker.io/nginx:1", "index.docker.io", "library/nginx", "1"),
        ("team/app", "index.docker.io", "team/app", "latest"),
        ("registry.example:5000", "index.docker.io", "library/registry.example", "5000"),
        ("registry.example:5000/app", "registry.example:5000", "app", "latest"),
        ("localhost/a/b:v1.2", "localhost", "a/b", "v1.2"),
    ] {
        for grammar in GRAMMARS {
            let image = ImageRef::parse(text, grammar).unwrap();
            assert_eq!(image.registry(), registry, "{text}");
            assert_eq!(image.repository(), repository, "{text}");
            assert_eq!((image.tag(), image.identifier()), (Some(tag), tag), "{text}");
        }
    }
}

#[test]
fn a_digest_identifies_the_image_and_implies_no_tag() {
    let digest = format!("sha256:{}", "a".repeat(64));
    for (name, tag) in [("nginx", None), ("nginx:1", Some("1"))] {
        let text = format!("{name}@{digest}");
        let image = ImageRef::parse(&text, ImageGrammar::Kubernetes).unwrap();
        assert_eq!((image.tag(), image.identifier()), (tag, digest.as_str()));
        assert_eq!(image.to_string(), format!("docker.io/library/{text}"));
    }
}

#[test]
fn every_grammar_refuses_a_malformed_reference() {
    for (text, error) in [
        (String::new(), Empty),
        ("App".into(), InvalidFormat),
        ("app:".into(), InvalidFormat),
        ("a b".into(), InvalidFormat),
        ("registry.example:port/app".into(), InvalidFormat),
        (format!("app:{}", "t".repeat(129)), InvalidFormat),
        (format!("registry.example/{}", "a".repeat(256)), NameTooLong),
        (format!("app@sha256:{}", "a".repeat(63)), DigestLength),
        (format!("app@md5:{}", "a".repeat(32)), DigestAlgorithm),
    ] {
        assert_eq!(errors(&text), [Some(error); 3], "{text}");
    }
}

#[test]
fn the_grammars_differ_where_their_table_says() {
    let invalid = Some(InvalidFormat);
    for (text, expected) in [
        ("[::1]:5000/app".to_owned(), [None, invalid, None]),
        ("[:]/app".into(), [None, invalid, invalid]),
        ("a~b.example/app".into(), [invalid, invalid, None]),
        ("Team/app".into(), [None, None, invalid]),
        ("a..b//".into(), [invalid, invalid, None]),
        (format!("team/{}", "a".repeat(255)), [None, Some(NameTooLong), Some(NameTooLong)]),
        ("a".repeat(255), [None, Some(NameTooLong), None]),
        ("app:-1".into(), [invalid, invalid, None]),
        ("app:é".into(), [invalid, None, invalid]),
        (format!("app@sha512:{}", "a".repeat(128)), [None, None, Some(DigestAlgorithm)]),
        (format!("app@sha256:{}", "A".repeat(64)), [invalid, None, invalid]),
        ("a".repeat(64), [invalid, None, None]),
        (format!("{}.example/app", "a".repeat(1024)), [None, None, invalid]),
    ] {
        assert_eq!(errors(&text), expected, "{text}");
    }
}
