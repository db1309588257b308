//! Declaring tests, and asserting on long texts.

/// Declares one isolated test for each listed agent, as in `gate::fires_once::codex`.
macro_rules! agent_tests {
    ($($scenario:ident: $($agent:ident),+;)+) => {$(
        mod $scenario {$(
            #[test]
            #[ignore = "needs the real agents and unshare"]
            fn $agent() {
                $crate::support::isolated(|| super::$scenario(agent_tests!(@$agent)));
            }
        )+}
    )+};
    (@claude) => { $crate::support::Agent::Claude };
    (@codex) => { $crate::support::Agent::Codex };
    (@gemini) => { $crate::support::Agent::Gemini };
    (@opencode) => { $crate::support::Agent::OpenCode };
    (@copilot) => { $crate::support::Agent::Copilot };
    (@qwen) => { $crate::support::Agent::Qwen };
    (@pi) => { $crate::support::Agent::Pi };
}

macro_rules! assert_has {
    ($text:expr, $part:expr) => {{
        let (text, part) = (&$text, &$part);
        assert!(
            text.contains(AsRef::<str>::as_ref(part)),
            "{part:?} is not in:\n{text}"
        );
    }};
}

macro_rules! assert_lacks {
    ($text:expr, $part:expr) => {{
        let (text, part) = (&$text, &$part);
        assert!(
            !text.contains(AsRef::<str>::as_ref(part)),
            "{part:?} is in:\n{text}"
        );
    }};
}
