//! Turning an issue's title and text into a goal.

use belay_forge::Issue;
use belay_records::internal::text::printable;
use pulldown_cmark::{Event, Parser, Tag};

const LIMIT: usize = 32 << 10;

pub(crate) fn goal_of(issue: &Issue) -> String {
    let body = as_shown(&issue.body.replace("\r\n", "\n"));
    let goal = format!("{}\n\n{}", issue.title.trim(), body.trim());
    let goal = printable(goal.trim());
    if goal.len() > LIMIT {
        format!(
            "{}\n[The rest is left out.]",
            &goal[..goal.floor_char_boundary(LIMIT)]
        )
    } else {
        goal.into_owned()
    }
}

/// Removes HTML comments, which the person who admits the issue cannot see on its page.
pub(crate) fn as_shown(markdown: &str) -> String {
    let mut shown = String::new();
    let mut copied = 0;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        if matches!(event, Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_))
            && range.start >= copied
        {
            let mut pieces = markdown[range.clone()].split("<!--");
            shown.extend([
                &markdown[copied..range.start],
                pieces.next().unwrap_or_default(),
            ]);
            shown
                .extend(pieces.map(|piece| piece.split_once("-->").map_or("", |(_, after)| after)));
            copied = range.end;
        }
    }
    shown + &markdown[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_page_hides_is_left_out() {
        for shown in [
            "It chokes on `<!--`.\n\nAnd more.",
            "```\n<!-- a -->\n```\n",
            "a <!-- b\n\nc",
        ] {
            assert_eq!(as_shown(shown), shown);
        }
        assert_eq!(
            as_shown("a <!-- b --> c\n\n<!--\n\nd\n-->\ne"),
            "a  c\n\n\ne"
        );
        assert_eq!(as_shown("a\n\n<!-- b\n\nc"), "a\n\n");
    }
}
