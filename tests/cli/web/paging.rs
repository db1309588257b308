//! What is too long for one page is on the next, whole and once.

use super::*;

fn pages(ui: &Ui, first: &str, onward: &str) -> Vec<String> {
    let pages = std::iter::successors(Some(ui.page(first)), |page| {
        Some(ui.page(&link(page, onward)?))
    });
    Vec::from_iter(pages)
}

#[test]
fn a_huge_diff() {
    let repo = Sandbox::repo();
    repo.belay("start x");
    (0..120).for_each(|number| repo.write(format!("many/{number:03}"), format!("line {number}\n")));
    repo.write(
        "tall",
        String::from_iter((120..4000).map(|number| format!("line {number}\n"))),
    );
    repo.write("wide", "é".repeat(1 << 20));
    repo.step();
    let pages = pages(&repo.ui(), "step?run=x&step=2", "Next page →");
    assert!(pages.len() > 4 && pages.iter().all(|page| page.len() < 300_000));
    let all = pages.concat();
    assert_eq!(
        between(&all, "<td>line ", "<"),
        Vec::from_iter((0..4000).map(|number| number.to_string()))
    );
    assert_has(&all, "2095152 more bytes");
}

#[test]
fn a_long_output_from_its_end() {
    let repo = declaring("cat ../output", "");
    let output = String::from_iter((0..40_000).map(|number| format!("é {number}\n")));
    repo.write("../output", &output);
    let id = repo.json("check")[0]["runId"].take();
    let pages = pages(
        &repo.ui(),
        &format!("receipt?id={}", text(&id)),
        "← Earlier",
    );
    assert_eq!(pages.len(), 3);
    assert_eq!(
        String::from_iter(pages.iter().rev().map(|page| between(
            page,
            "<pre class=\"output\">",
            "</pre>"
        )[0])),
        output
    );
}

#[test]
fn a_long_run_and_its_search_hits() {
    let repo = Sandbox::repo();
    repo.sh("belay start x; n=1; while [ $n -lt 105 ]; do n=$((n + 1)); echo $n > file; belay checkpoint; case $n in 5|6) belay note after-$n;; esac; done");
    let ui = repo.ui();
    let all = pages(&ui, "run?run=x", "← Older");
    let timelines = String::from_iter(
        all.iter()
            .map(|page| between(page, "<ol class=\"timeline\">", "</ol>")[0]),
    );
    assert_eq!(
        between(&timelines, "id=\"step-", "\""),
        Vec::from_iter((1..=105).rev().map(|number| number.to_string()))
    );
    assert_eq!(between(&timelines, "after-", "<"), ["6", "5"]);
    let hits = pages(&ui, "search?q=file", "Older →").concat();
    assert_eq!(
        between(&hits, "x, step ", "<"),
        Vec::from_iter((2..=105).rev().map(|number| number.to_string()))
    );
}
