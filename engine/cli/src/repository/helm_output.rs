//! What `helm template` prints besides objects.

use std::path::Path;

use celgate::{Location, Source};

/// The template that each part of a file came from.
#[derive(Default)]
pub(crate) struct Templates(Vec<Part>);

struct Part {
    /// The line of its `# Source:` comment.
    start: usize,
    /// The line of the next `---`.
    end: usize,
    template: String,
}

/// Blanks the `Pulled:` and `Digest:` lines that Helm prints for a chart from a registry. In the
/// output of several runs they follow the last document of the run before, with no `---`.
pub(super) fn without_registry_lines(source: Source) -> Source {
    if !source.as_str().contains("\nDigest: sha256:") {
        return source;
    }
    let is_registry_line =
        |line: &str| line.starts_with("Pulled: ") || line.starts_with("Digest: sha256:");
    let lines =
        source.as_str().split('\n').map(|line| if is_registry_line(line) { "" } else { line });
    Source::new(source.name(), Vec::from_iter(lines).join("\n"))
}

impl Templates {
    pub(super) fn of(text: &str) -> Templates {
        if !text.contains("# Source: ") {
            return Templates::default();
        }
        let mut parts: Vec<Part> = Vec::new();
        let mut follows_separator = true;
        for (line, content) in (1..).zip(text.lines()) {
            if let Some(template) =
                content.strip_prefix("# Source: ").filter(|_| follows_separator).map(str::trim)
                && ["/templates/", "/crds/"].iter().any(|folder| template.contains(folder))
            {
                parts.push(Part { start: line, end: usize::MAX, template: template.to_owned() });
            }
            follows_separator = content.starts_with("---");
            if let Some(last) = parts.last_mut().filter(|_| follows_separator) {
                last.end = last.end.min(line);
            }
        }
        Templates(parts)
    }

    /// Helm starts each path with the chart's name, which need not be its folder's.
    pub(super) fn move_to(&mut self, chart: &Path) {
        for Part { template, .. } in &mut self.0 {
            if let Some((_, inside)) = template.split_once('/') {
                *template = chart.join(inside).display().to_string();
            }
        }
    }

    /// Moves a location in the output to its template, and says whether it has one. The line then
    /// counts in what that template gave.
    pub(crate) fn relocate(&self, location: &mut Location) -> bool {
        let before = &self.0[..self.0.partition_point(|part| part.start < location.line)];
        let Some(part) = before.last().filter(|part| location.line < part.end) else {
            return false;
        };
        location.file.clone_from(&part.template);
        location.line -= part.start;
        true
    }
}
