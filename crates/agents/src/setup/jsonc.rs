//! JSON with comments, edited by splicing text, so that a removal undoes an addition byte for byte.
//!
//! The layout also tells who made a container. One that Belay makes has a line break after its
//! bracket, and is removed with its last item. In one that was there and empty, Belay's first item
//! touches the bracket, and the container stays.

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, parse_to_ast};
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Value, json};

use super::lines;

/// The path to a value: field names and list positions, from the top down.
pub type Place<'a> = [&'a str];

/// A JSON document, as text and as a parsed value.
pub struct Document {
    /// The source text. Blank if there is no object yet, or none any more.
    pub text: String,
    pub value: Value,
}

/// A list or an object, as it is written.
struct Container {
    range: Range,
    /// Each item's field name or list position, and its range in the text.
    items: Vec<(String, Range)>,
    /// The brackets, commas and comments around the items.
    marks: Vec<(Mark, Range)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Bracket,
    Comma,
    LineComment,
    BlockComment,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, String> {
        let value = if text.trim().is_empty() {
            json!({})
        } else {
            with_tree(text, |top, _| Some(top.into()))?
        };
        let text = text.to_owned();
        Ok(Self { text, value })
    }

    /// Adds to a list, or with a `name` to an object.
    pub fn append(
        &mut self,
        place: &Place,
        name: Option<&str>,
        value: &Value,
    ) -> Result<(), String> {
        let text = &self.text;
        if text.trim().is_empty() {
            let top = json!({ name.unwrap_or_default(): value });
            return self.replace(vec![(0..0, format!("{top:#}\n"))]);
        }
        let container = self.container(place)?;
        let name = name.map_or(String::new(), |name| format!("{}: ", json!(name)));
        let item = |line| format!("{name}{}", self.print(value, lines::indent(text, line)));
        let Some((_, last)) = container.items.last() else {
            let start = container.range.start + 1;
            return self.replace(vec![(start..start, item(start))]);
        };
        let follows = |mark| container.marks_from(last.end).any(|(own, _)| *own == mark);
        let is_own_line = text[lines::start(text, last.start)..last.start]
            .trim()
            .is_empty();
        let gap = if is_own_line || follows(Mark::LineComment) {
            [lines::ending(text), lines::indent(text, last.start)].concat()
        } else {
            " ".to_owned()
        };
        let [before, after] = if follows(Mark::Comma) {
            ["", ","]
        } else {
            [",", ""]
        };
        let end = text[..container.range.end - 1].trim_end().len();
        self.replace(vec![
            (last.end..last.end, before.to_owned()),
            (end..end, format!("{gap}{}{after}", item(last.start))),
        ])
    }

    /// Replaces the value at `place` with the string `new`.
    pub fn set_text(&mut self, place: &Place, new: &str) -> Result<(), String> {
        let range = with_tree(&self.text, |top, _| Some(find(&top, place)?.range()))?;
        self.replace(vec![(range.start..range.end, json!(new).to_string())])
    }

    /// Removes an item, and each container of Belay's that it leaves empty.
    pub fn remove(&mut self, place: &Place) -> Result<(), String> {
        let Some((name, parent)) = place.split_last() else {
            return self.replace(vec![(0..self.text.len(), String::new())]);
        };
        let text = &self.text;
        let container = self.container(parent)?;
        let item = container.items.iter().rfind(|(own, _)| own == name);
        let item = item.ok_or(UNSUPPORTED_LAYOUT)?.1;
        let is_whole = || text.trim().len() == container.range.width();
        if container.has_only_one_item()
            && item.start > container.range.start + 1
            && (!parent.is_empty() || is_whole())
        {
            return self.remove(parent);
        }
        let mut before = container
            .marks
            .iter()
            .filter(|(_, at)| at.end <= item.start);
        let is_after_comment = matches!(before.clone().next_back(), Some((Mark::LineComment, _)));
        let is_comma = |(mark, _): &&(Mark, Range)| *mark == Mark::Comma;
        let comma = container.marks_from(item.end).find(is_comma);
        let comma = comma.or_else(|| before.rfind(is_comma));
        // Without the line break, the comment would swallow the rest of this line.
        let rest = &text[item.end..];
        let is_line_end = rest
            .trim_start_matches([',', ' '])
            .starts_with(['\r', '\n']);
        let start = if is_after_comment && !is_line_end {
            item.start
        } else {
            text[..item.start].trim_end().len()
        };
        let cuts = comma.map(|(_, at)| at.start..at.end).into_iter();
        let cuts = cuts.chain(std::iter::once(start..item.end));
        self.replace(cuts.map(|cut| (cut, String::new())).collect())
    }

    pub fn has_comments(&self, place: &Place) -> Result<bool, String> {
        Ok(self.container(place)?.has_comments())
    }

    fn replace(&mut self, splices: Vec<lines::Splice>) -> Result<(), String> {
        *self = Self::parse(&lines::splice(&self.text, splices))?;
        Ok(())
    }

    /// Formats `value` with the file's own indentation and line ending.
    fn print(&self, value: &Value, indent: &str) -> String {
        let is_field = |line: &&str| line.starts_with([' ', '\t']) && line.trim().starts_with('"');
        let unit = self.text.lines().find(is_field);
        let style = PrettyFormatter::with_indent(
            unit.map_or("  ", |line| lines::indent(line, 0)).as_bytes(),
        );
        let mut printer = serde_json::Serializer::with_formatter(Vec::new(), style);
        // A value always fits into memory.
        let _ = value.serialize(&mut printer);
        String::from_utf8_lossy(&printer.into_inner())
            .replace('\n', &[lines::ending(&self.text), indent].concat())
    }

    fn container(&self, place: &Place) -> Result<Container, String> {
        with_tree(&self.text, |top, tokens| {
            Some(Container::of(find(&top, place)?, tokens))
        })
    }
}

impl Container {
    fn of(node: &Node, tokens: &[TokenAndRange]) -> Self {
        let items = items(node).into_iter().map(|(name, at, _)| (name, at));
        let range = node.range();
        let items = items.collect::<Vec<_>>();
        let is_between = |at: Range| {
            let next = items.partition_point(|(_, item)| item.end <= at.start);
            (range.start..range.end).contains(&at.start)
                && items
                    .get(next)
                    .is_none_or(|(_, item)| at.start < item.start)
        };
        let mark = |token: &TokenAndRange| match token.token {
            Token::Comma => (Mark::Comma, token.range),
            Token::CommentLine(_) => (Mark::LineComment, token.range),
            Token::CommentBlock(_) => (Mark::BlockComment, token.range),
            _ => (Mark::Bracket, token.range),
        };
        let marks = tokens.iter().filter(|token| is_between(token.range));
        let marks = marks.map(mark).collect();
        Self {
            range,
            items,
            marks,
        }
    }

    fn marks_from(&self, start: usize) -> impl Iterator<Item = &(Mark, Range)> {
        self.marks.iter().filter(move |(_, at)| at.start >= start)
    }

    fn has_comments(&self) -> bool {
        let mut marks = self.marks.iter();
        marks.any(|(mark, _)| matches!(mark, Mark::LineComment | Mark::BlockComment))
    }

    fn has_only_one_item(&self) -> bool {
        self.items.len() == 1 && !self.has_comments()
    }
}

const UNSUPPORTED_LAYOUT: &str = "it is laid out in a way that Belay cannot edit";

/// Parses `text` and passes its tree to `read`. Only comments and trailing commas extend JSON.
fn with_tree<T>(
    text: &str,
    read: impl FnOnce(Node, &[TokenAndRange]) -> Option<T>,
) -> Result<T, String> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let collect = CollectOptions {
        comments: CommentCollectionStrategy::AsTokens,
        tokens: true,
    };
    // JavaScript writes half an emoji where it cuts a prompt short, and the parser refuses that.
    let text = text.replace("\\ud", "\\u0").replace("\\uD", "\\u0");
    let parsed = parse_to_ast(&text, &collect, &options).map_err(|error| error.to_string())?;
    let top = parsed.value.filter(|top| top.as_object().is_some());
    let top = top.ok_or("it is not a JSON object")?;
    Ok(read(top, &parsed.tokens.unwrap_or_default()).ok_or(UNSUPPORTED_LAYOUT)?)
}

fn items<'a>(node: &'a Node<'a>) -> Vec<(String, Range, &'a Node<'a>)> {
    match node {
        Node::Object(object) => (object.properties.iter())
            .map(|field| (field.name.as_str().to_owned(), field.range, &field.value))
            .collect(),
        Node::Array(list) => (list.elements.iter().enumerate())
            .map(|(position, node)| (position.to_string(), node.range(), node))
            .collect(),
        _ => Vec::new(),
    }
}

/// The node at `place`. Of two fields with one name it takes the last, as the agents do.
fn find<'a>(top: &'a Node<'a>, place: &Place) -> Option<&'a Node<'a>> {
    place.iter().try_fold(top, |node, name| {
        Some(items(node).into_iter().rfind(|(own, ..)| own == name)?.2)
    })
}
