//! Warnings for a key that appears twice in one map. As in kubectl the last value wins, which can
//! silently drop a rule or a test case.

use celgate_cel::{Path, Segment};

use super::Manifest;
use crate::document::{Diagnostic, Node};

/// YAML aliases can copy one mistake to a million places.
const MAX_WARNINGS: usize = 20;

impl Manifest {
    /// One warning for each map that has a repeated key. One mistake, such as a missing `-`, often
    /// repeats all of a map's keys.
    pub(crate) fn repeated_keys(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        if !self.file.repeated_keys.is_empty() {
            self.find_repeats(self.node(), &mut Path::default(), &mut warnings);
        }
        warnings
    }

    fn find_repeats(&self, node: &Node, path: &mut Path, warnings: &mut Vec<Diagnostic>) {
        let repeated = (node.entries().iter())
            .find(|entry| entry.position.is_some_and(|at| self.file.repeated_keys.contains(&at)));
        if let Some(entry) = repeated.filter(|_| warnings.len() < MAX_WARNINGS) {
            let help = match path.0.last() {
                None => "if a new document starts here, put a `---` line before it",
                Some(Segment::Index(_)) => "if a new item starts here, put a `-` before it",
                Some(Segment::Key(_)) => "join the two, or remove one",
            };
            let field = path.key(&entry.key);
            let warning =
                Diagnostic::warning(format!("`{field}` is given twice, and only the last counts"));
            let location = self.locate(entry.position, entry.key.chars().count());
            warnings.push(warning.at(location).with_help(help.to_owned()));
        }
        let items =
            node.items().iter().enumerate().map(|(index, item)| (Segment::Index(index), item));
        let fields = node.entries().iter().map(|it| (Segment::Key(it.key.clone()), &it.value));
        for (segment, child) in items.chain(fields) {
            path.0.push(segment);
            self.find_repeats(child, path, warnings);
            path.0.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Source;

    /// Each document's repeated keys, as `line:column path`.
    fn repeats(text: &str) -> Vec<Vec<String>> {
        let show = |warning: crate::Diagnostic| {
            let at = warning.location.unwrap();
            let path = warning.message.split('`').nth(1);
            format!("{}:{} {}", at.line, at.column, path.unwrap())
        };
        let documents = Source::new("a.yaml", text).documents_with_lists().into_iter();
        documents.map(|it| it.unwrap().repeated_keys().into_iter().map(show).collect()).collect()
    }

    #[test]
    fn a_repeated_key_is_found_in_its_own_document() {
        assert_eq!(repeats("a: 1\n---\na: [{b: 1, b: 2}]\n"), [vec![], vec!["3:12 a[0].b"]]);
        assert_eq!(repeats(r#"{"a": 1, "a": 2}"#), [["1:10 a"]]);
        let many = String::from_iter((0..40).chain([7]).map(|key| format!("k{key}: 1\n")));
        assert_eq!(repeats(&many), [["41:1 k7"]]);
    }

    #[test]
    fn overriding_a_merge_is_no_repeat() {
        let merges = "a: &a {x: 1, z: 1}\nb: {x: 0, <<: [*a, *a], z: 2}\nc: {<<: *a, k: 1, k: 2}\n";
        assert_eq!(repeats(merges), [["3:19 c.k"]]);
    }
}
