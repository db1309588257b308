//! Syntax highlighting for lines of source code.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use maud::{Markup, html};
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// The longest line that is highlighted. A longer one is data, and would be slow to parse.
const PARSED_LIMIT: usize = 400;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_nonewlines);
/// The CSS class of each syntax scope. The first entry that matches wins.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "c"),
        ("string", "s"),
        ("constant", "n"),
        ("keyword.operator", ""),
        ("keyword", "k"),
        ("storage", "k"),
        ("entity.name", "f"),
        ("support.function", "f"),
        ("support.type", "n"),
        ("markup.heading", "f"),
    ];
    classes
        .into_iter()
        .filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, class)))
        .collect()
});

/// Highlights the consecutive lines of one file, carrying the parser's state from line to line.
#[derive(Clone)]
pub struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    pub fn for_file(path: &Path) -> Self {
        let ending = path
            .extension()
            .or(path.file_name())
            .unwrap_or_default()
            .to_string_lossy();
        // These have no grammar here, and are near enough to one that has.
        let ending = match &*ending {
            "ts" | "tsx" | "jsx" | "mjs" | "cjs" | "mts" => "js",
            "kt" | "kts" | "swift" | "dart" => "java",
            "scss" => "css",
            "vue" | "svelte" => "html",
            other => other,
        };
        Self(
            SYNTAXES
                .find_syntax_by_extension(ending)
                .map(|syntax| (ParseState::new(syntax), ScopeStack::new())),
        )
    }

    /// Renders the next line, with the bytes in `marked` inside a `<mark>`.
    pub fn line(&mut self, text: &str, marked: Range<usize>) -> Markup {
        let pieces = self
            .pieces(text)
            .unwrap_or_else(|| vec![(0..text.len(), "")]);
        let part = |within: Range<usize>| {
            html! {
                @for (range, class) in &pieces {
                    @let piece = text.get(range.start.max(within.start)..range.end.min(within.end)).unwrap_or_default();
                    @if class.is_empty() || piece.is_empty() { (piece) } @else { span class=(class) { (piece) } }
                }
            }
        };
        html! {
            (part(0..marked.start))
            @if !marked.is_empty() { mark { (part(marked.clone())) } }
            (part(marked.end..text.len()))
        }
    }

    fn pieces(&mut self, text: &str) -> Option<Vec<(Range<usize>, &'static str)>> {
        let (parser, scopes) = self.0.as_mut().filter(|_| text.len() <= PARSED_LIMIT)?;
        let changes = parser.parse_line(text, &SYNTAXES).ok()?;
        let mut pieces = Vec::<(Range<usize>, _)>::new();
        for (range, change) in ScopeRangeIterator::new(&changes, text) {
            scopes.apply(change).ok()?;
            let class_of =
                |scope: &Scope| CLASSES.iter().find(|(known, _)| known.is_prefix_of(*scope));
            let class = scopes
                .as_slice()
                .iter()
                .rev()
                .find_map(class_of)
                .map_or("", |(_, class)| class);
            match pieces.last_mut() {
                Some((last, same)) if *same == class => last.end = range.end,
                _ => pieces.push((range, class)),
            }
        }
        Some(pieces)
    }
}
