//! Taking a test's id apart. An id is `suite::name`, where the suite may be absent.

/// The endings of what a runner reports in place of tests that it could not load.
const LOAD_ERRORS: [&str; 9] = [
    "Test suite failed to run",
    " ]",
    "initializationError",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".jsx",
    ".tsx",
];

/// The id without what tells one case of a parametrised test from another, as `[1-2]` does.
pub(crate) fn without_case(id: &str) -> &str {
    let start = id.find("::").map_or(0, |position| position + 2);
    let name = &id[start..];
    let is_go = ["Test", "Fuzz", "Example"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    let end = name.find(|c| c == '[' || c == '(' || c == '/' && is_go);
    // A title in words keeps its brackets.
    let end = end.filter(|end| *end > 0 && !name[..*end].contains(' '));
    end.map_or(id, |end| &id[..start + end])
}

/// The id's suite, and the name of the function or block that defines the test.
pub(crate) fn split(id: &str) -> (&str, &str) {
    let id = without_case(id);
    id.rsplit_once(" > ")
        .or(id.rsplit_once("::"))
        .unwrap_or(("", id))
}

/// Whether a failed `id` stands for a file that could not be loaded, and so for no test of its own.
/// `has_suites` means that the runner gives every test a suite.
pub(crate) fn is_load_error(id: &str, has_suites: bool) -> bool {
    has_suites && !id.contains("::") || LOAD_ERRORS.iter().any(|ending| id.ends_with(ending))
}

/// Whether `id` is what a person means by `wanted`: all of it, or its end from a separator on.
pub(crate) fn is_meant(id: &str, wanted: &str) -> bool {
    let ends_so = |id: &str| {
        id.strip_suffix(wanted).is_some_and(|start| {
            start.is_empty()
                || ["::", " > ", ".", "/"]
                    .iter()
                    .any(|end| start.ends_with(end))
        })
    };
    ends_so(id) || ends_so(without_case(id))
}

/// The id without its suite, for a line of text.
pub(crate) fn short(id: &str) -> &str {
    let start = without_case(id)
        .rfind("::")
        .filter(|_| !is_load_error(id, false));
    &id[start.map_or(0, |start| start + 2)..]
}
