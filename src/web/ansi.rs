//! Renders a program's output as HTML, keeping its colours and no other control sequence.

use std::io::Write;

use anstream::adapter::WinconBytes;
use anstyle::{Color, Effects, Style};
use anstyle_lossy::palette::VGA;
use maud::{Markup, html};

use crate::ui::{Paint, TerminalFilter};

pub fn coloured(output: &[u8]) -> Markup {
    let mut text = Vec::new();
    let mut filter = TerminalFilter::new(&mut text, Paint::with_colour());
    // Writing to memory cannot fail.
    let _ = filter.write_all(output).and_then(|()| filter.finish());
    html! {
        pre.output {
            @for (style, piece) in WinconBytes::new().extract_next(&text) {
                @if style == Style::new() { (piece) } @else { span class=(classes(style)) { (piece) } }
            }
        }
    }
}

/// The CSS classes for `style`. A colour becomes the nearest of eight, which the style sheet keeps
/// readable.
fn classes(style: Style) -> String {
    let nearest = |colour: Color| anstyle_lossy::color_to_ansi(colour, VGA) as u8 % 8;
    let colour = match (style.get_bg_color(), style.get_fg_color()) {
        (Some(back), _) => Some(format!("bg{}", nearest(back))),
        (None, fore) => fore.map(|fore| format!("fg{}", nearest(fore))),
    };
    let effects = [
        (Effects::BOLD, "bold"),
        (Effects::DIMMED, "dim"),
        (Effects::ITALIC, "italic"),
        (Effects::UNDERLINE, "underline"),
    ];
    let effects = effects
        .into_iter()
        .filter(|(effect, _)| style.get_effects().contains(*effect));
    Vec::from_iter(
        colour
            .as_deref()
            .into_iter()
            .chain(effects.map(|(_, name)| name)),
    )
    .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz() {
        let sample =
            "\x1b[1;38;5;196mred\x1b[0m <script> \x1b]8;;http://a\x07\x1b[38;2;1;2;3mx\r\n";
        belay_fuzz::fuzz(2000, &[sample], |bytes| {
            let page = coloured(bytes).into_string();
            assert!(!page.contains("<script") && !page.contains('\x1b'));
            page.contains("red")
        });
    }
}
