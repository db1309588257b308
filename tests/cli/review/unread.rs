//! Seats that did not read the change, and what each seat said.

use serde_json::json;

use super::{Answer, Council, assert_has};
use crate::support::http::Ui;

#[test]
fn a_seat_that_did_not_read_the_change_gave_no_review() {
    for reply in [
        json!({ "overall": "My sandbox refused.", "findings": [], "read": false }),
        json!({ "overall": "My sandbox refused. I could not read the change.", "findings": [] }),
    ] {
        for (unread, ending) in [("c", ("partial", 2, "WARN")), ("abc", ("error", 1, "none"))] {
            let reply = reply.clone();
            let council = Council::new(move |call| {
                (call.stage() == "review" && unread.contains(call.model()))
                    .then(|| Answer::text(&reply))
            });
            let held = council.review("");
            assert_eq!(held.ending(), ending);
            assert_eq!(held.degrades()[0], "degrade dead-leg unread");
            let shown = council.belay("show review");
            assert_has(
                &Vec::from_iter(shown.split_whitespace()).join(" "),
                "My sandbox refused.",
            );
        }
    }
}

#[test]
fn every_seat_is_asked_whether_it_read_and_its_summary_is_shown() {
    let council = Council::new(|call| {
        let overall = format!("So says {}.", call.model());
        let review = json!({ "overall": overall, "findings": [], "read": true });
        (call.stage() == "review").then(|| Answer::text(review))
    });
    let held = council.review("");
    assert_eq!(held.ending().2, "PASS");
    let ui = Ui::start(council.belay_command("ui --no-open"));
    let page = ui.page(&format!("review?id={}", held.id()));
    for shown in [
        council.printed(&format!("--resume {}", held.id())).1,
        council
            .printed(&format!("--resume {} --format markdown", held.id()))
            .1,
        page.split("<details").next().unwrap().to_owned(),
    ] {
        for seat in ["a", "b", "c"] {
            assert_has(&shown, &format!("So says {seat}."));
        }
    }
    let asked = &council.models.calls_in("review")[0].body["response_format"]["json_schema"];
    assert_eq!(asked["schema"]["properties"]["read"]["type"], "boolean");
}
