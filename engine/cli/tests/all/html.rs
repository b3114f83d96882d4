//! `-o html`. What needs a browser is in `tests/browser`.

#![allow(clippy::unwrap_used)]

use roxmltree::{Document, Node};
use serde_json::json;

use crate::check::{POLICY, pod, policy_with};
use crate::support::Folder;

const MARKUP: &str = r#"</td></script><img src=x onerror="alert('&amp;')"><!--"#;

/// The body is well-formed XML.
fn body(page: &str) -> Document<'_> {
    let (start, end) = (page.find("<body>").unwrap(), page.rfind("</html>").unwrap());
    Document::parse(&page[start..end]).unwrap()
}

fn text(node: Node<'_, '_>) -> String {
    node.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
}

fn by_id<'a>(body: &'a Document<'a>, id: &str) -> Node<'a, 'a> {
    body.descendants().find(|node| node.attribute("id") == Some(id)).unwrap()
}

fn rows(body: &Document<'_>) -> Vec<Vec<String>> {
    let rows = by_id(body, "results").descendants().filter(|node| node.has_tag_name("tr"));
    rows.skip(1).map(|row| row.children().map(text).collect()).collect()
}

#[test]
fn the_page_has_a_chart_and_each_result_and_needs_nothing_else() {
    let pods = [pod("bad", true), pod("good", false)].join("---\n");
    let folder = Folder::with(&[("policy.yaml", POLICY), ("pods.yaml", &pods)]);
    let run = folder.run("check -p policy.yaml pods.yaml -o html");
    let page = &run.ends(1, &["default-src 'none'"]).stdout;
    let body = body(page);
    assert_eq!(
        text(by_id(&body, "summary")),
        "Judged 2 objects against 1 policy: 1 allowed, 1 denied."
    );
    assert_eq!(text(by_id(&body, "chart")).trim(), "no-host-pid1 deny, 1 pass");
    let rows = rows(&body);
    let details = "leave hostPID offspec.hostPID is true (line 6)";
    assert_eq!(rows[0], ["deny", "no-host-pid", "default", "Pod badpods.yaml:1", details]);
    assert_eq!([&rows[1][0], &rows[1][1]], ["pass", "no-host-pid"]);
    for reference in ["src=", "href=", "url(", "@import", "://"] {
        assert!(!page.contains(reference), "{reference}");
    }
}

#[test]
fn markup_stays_text() {
    let policy = policy_with("object.metadata.name == 'a'")
        .replace("message: leave hostPID off", "messageExpression: object.metadata.name");
    let metadata = json!({"name": MARKUP, "namespace": MARKUP});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}).to_string();
    let files = [("policy.yaml", &*policy), ("in/<img>.json", &pod), ("in/<img>.yaml", "a: [")];
    let run = Folder::with(&files).run("check -p policy.yaml in -o html");
    let body = body(&run.ends(2, &[]).stdout);
    assert!(body.descendants().all(|node| !node.has_tag_name("img") && !node.is_comment()));
    let row = &rows(&body)[0];
    assert_eq!([&row[2], &row[3]], [MARKUP, &format!("Pod {MARKUP}in/<img>.json:1")]);
    assert!(row[4].starts_with(MARKUP), "{row:?}");
    assert!(text(body.root()).contains("in/<img>.yaml:1"));
}
