//! Setting findings aside: the baseline and ignore comments.

#![allow(clippy::unwrap_used)]

use std::fs;

use crate::check::whole_pod;
use crate::support::Folder;

const GATE: &str = "check envs --baseline known.json -o short";

/// A Pod whose containers, each as `name:tag`, are all privileged.
fn privileged(containers: &[&str]) -> String {
    let container = |image: &&str| {
        let name = image.split(':').next().unwrap();
        format!(
            "  - name: {name}\n    image: {image}\n    securityContext:\n      privileged: true\n"
        )
    };
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: web}}\nspec:\n  containers:\n{}",
        String::from_iter(containers.iter().map(container))
    )
}

fn accepted() -> Folder {
    let folder = Folder::with(&[("envs/prod/web.yaml", &privileged(&["app:1", "proxy:1"]))]);
    folder
        .run("check envs --write-baseline known.json")
        .ends(0, &["2 findings are in the baseline"]);
    folder
}

#[test]
fn a_moved_file_a_new_order_and_a_new_tag_bring_nothing_back() {
    let folder = accepted();
    let written = fs::read_to_string(folder.path().join("known.json")).unwrap();
    assert!(
        written
            .lines()
            .nth(3)
            .unwrap()
            .contains("spec.containers[name=app].securityContext.privileged"),
        "{written}"
    );
    fs::remove_file(folder.path().join("envs/prod/web.yaml")).unwrap();
    folder.write("envs/live/pod.yaml", privileged(&["proxy:2", "app:2"]));
    folder.run(GATE).ends(0, &["1 allowed, 0 denied; 2 findings are in the baseline."]);
}

#[test]
fn a_new_offence_fails_and_only_it_is_shown() {
    let folder = accepted();
    folder.write("envs/prod/web.yaml", privileged(&["app:1", "debug:1"]));
    let run = folder.run(GATE);
    run.ends(
        1,
        &[
            "containers[1]",
            "no longer occurs: privileged in Pod default/web at spec.containers[name=proxy]",
        ],
    );
    assert!(!run.stdout.contains("containers[0]"), "{}", run.stdout);
    assert_eq!(
        folder.run("check envs --baseline known.json -o json").json()["repository"]["stale"][0]["count"],
        1
    );
}

#[test]
fn another_environment_inherits_no_offence() {
    let folder = accepted();
    folder.write("envs/dev/web.yaml", privileged(&["app:1"]));
    let run = folder.run(GATE);
    assert!(!run.ends(1, &["envs/dev/web.yaml:9"]).stdout.contains("envs/prod"), "{}", run.stdout);
    folder.write("envs/prod/web.yaml", whole_pod("web", false));
    folder.run(GATE).ends(1, &["envs/dev/web.yaml:9", "2 entries of the baseline no longer occur"]);
}

#[test]
fn a_baseline_is_never_taken_or_written_in_part() {
    let folder = accepted();
    folder.run("check envs --baseline none.json").ends(2, &["cannot read none.json"]);
    for (text, says) in [
        ("", "no baseline of version 1"),
        (r#"{"version": 2, "findings": []}"#, "no baseline of version 1"),
        (r#"{"version": 1, "findings": [{"policy": "a"}]}"#, "known.json:1:"),
    ] {
        folder.write("known.json", text);
        folder.run(GATE).ends(2, &[says]);
    }
    folder.write("envs/broken.yaml", "a: [");
    folder
        .run("check envs --write-baseline new.json")
        .ends(2, &["broken.yaml", "new.json is not written"]);
    assert!(!folder.path().join("new.json").exists());
}

#[test]
fn a_comment_covers_its_block_and_needs_a_reason() {
    let comment = "# celgate-ignore privileged: it manages devices";
    let two = privileged(&["app:1", "proxy:1"]);
    let check = |text: &str| Folder::with(&[]).pipe(text, "check - -o short");
    for ending in ["\n", "\r\n"] {
        let before_first = two.replace("  - name: app", &format!("  {comment}\n  - name: app"));
        let run = check(&before_first.replace('\n', ending));
        run.ends(
            1,
            &[
                "containers[1]",
                "1 finding is ignored by a comment, which has no effect in the cluster",
            ],
        );
        assert!(!run.stdout.contains("containers[0]"), "{}", run.stdout);
    }
    check(&two.replace("containers:", &format!("containers:  {comment}")))
        .ends(0, &["2 findings are ignored"]);
    check(&format!("{comment}\n{two}---\n{two}")).ends(1, &["1 allowed, 1 denied"]);
    check(&format!("# celgate-ignore host-path: no\n{two}"))
        .ends(1, &["covers no finding of 'host-path'"]);
    for bad in ["# celgate-ignore", "# celgate-ignore privileged", "# celgate-ignore privileged: "]
    {
        check(&format!("{bad}\n{two}"))
            .ends(2, &["needs a policy and a reason", "<stdin>:1", "1 denied"]);
    }
}
