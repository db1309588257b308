//! The reasons that the kernel gives for its decisions.

control_codes! {
    /// Why an item is in its state. The order matters to [`Reason::needs_a_person`].
    pub enum Reason: "reason" {
        Closed = "closed",
        Merged = "merged",
        /// Its worktree has gone on to other work.
        SetAside = "set_aside",
        /// The controller is at work on it.
        RunActive = "run_active",
        /// An agent that the controller did not start is at work on it.
        AuthorAtWork = "author_at_work",
        AuthorInterrupted = "author_interrupted",
        NotImplemented = "not_implemented",
        RunInterrupted = "run_interrupted",
        ResultUnapplied = "result_unapplied",
        /// Its merge with the default branch has a conflict.
        Conflict = "conflict",
        /// A person has asked for changes, and its author is to make them.
        RevisionDue = "revision_due",
        /// The default branch has moved, and the merge of the two has not been checked.
        BehindBase = "behind_base",
        /// Some check has no result on the present content.
        ChecksMissing = "checks_missing",
        CheckFailed = "check_failed",
        CheckFlaky = "check_flaky",
        AwaitingReview = "awaiting_review",
        /// The owner of a category has yet to settle a contested finding in it.
        AwaitingAdjudication = "awaiting_adjudication",
        FindingsOpen = "findings_open",
        AtCapacity = "at_capacity",
        RateLimited = "rate_limited",
        /// It has converged, and a shadow or an advisor has yet to look.
        AwaitingAdvice = "awaiting_advice",
        Uncommitted = "uncommitted",
        Converged = "converged",
        /// It is closed, and the default branch does not have it yet.
        Unmerged = "unmerged",
        /// An issue without the label.
        NotReady = "not_ready",
        /// A pull request that is left to people.
        NotServed = "not_served",
        Draft = "draft",
        ForgeUnread = "forge_unread",
        /// It waits for a controller that may write to its forge.
        NotWritable = "not_writable",
        NotCheckedOut = "not_checked_out",
        Unsealed = "unsealed",
        AwaitingStatuses = "awaiting_statuses",
        MergeDue = "merge_due",

        // Every reason from here on needs a person.
        AttemptsExhausted = "attempts_exhausted",
        RunCeiling = "run_ceiling",
        MaxRounds = "max_rounds",
        ActCeiling = "act_ceiling",
        CostCeiling = "cost_ceiling",
        HumanHold = "human_hold",
        Paused = "paused",
        PauseUnreadable = "pause_unreadable",
        ResumeGate = "resume_gate",
        RecordingBroken = "recording_broken",
        EmptyDiff = "empty_diff",
        TooLarge = "too_large",
        ProtectedPath = "protected_path",
        TestsLost = "tests_lost",
        /// A person asked for changes, and its author made none.
        RevisionDeclined = "revision_declined",
        NoEvidence = "no_evidence",
        ReviewWarns = "review_warns",
        HumanFinding = "human_finding",
        /// It did not start, was cancelled, or ran none of its tests.
        CheckSkipped = "check_skipped",
        CheckUnreadable = "check_unreadable",
        ReviewUnreadable = "review_unreadable",
        RunUnreadable = "run_unreadable",
        IntentUndeclared = "intent_undeclared",
        EnvironmentFault = "environment_fault",
        WorktreeMissing = "worktree_missing",
        OperationInProgress = "operation_in_progress",

        OutsideNotAdmitted = "outside_not_admitted",
        AuthorUnnamed = "author_unnamed",
        StatusFailed = "status_failed",
        ChangesRequested = "changes_requested",
        AwaitingMerge = "awaiting_merge",
        ForgeUnreachable = "forge_unreachable",
        BadToken = "bad_token",
        PermissionMissing = "permission_missing",
        ForgeRateLimited = "forge_rate_limited",
        ForgeIncomplete = "forge_incomplete",
        BranchMissing = "branch_missing",
        LedgerUnreadable = "ledger_unreadable",
        WriteRefused = "write_refused",

        // The format has these, and Belay's kernel gives none of them.
        AwaitingHuman = "awaiting_human",
        ApproverIsAuthorOrLastPusher = "approver_is_author_or_last_pusher",
        ContractNotApproved = "contract_not_approved",
        ContractChanged = "contract_changed",
        ThreadUnreadable = "thread_unreadable",
        LabelUnreadable = "label_unreadable",
        AcceptanceUnreadable = "acceptance_unreadable",
        PathsUnreadable = "paths_unreadable",
        ProtectedPathsUnreadable = "protected_paths_unreadable",
        AcceptanceReportersUnreadable = "acceptance_reporters_unreadable",
        IssuesUnreadable = "issues_unreadable",
        IntentsUnreadable = "intents_unreadable",
        UnmergedCloses = "unmerged_closes",
        LinkedTwice = "linked_twice",
        AcceptanceLapsed = "acceptance_lapsed",
        TriageStands = "triage_stands",
        Judged = "judged",
        ReadyRemoved = "ready_removed",
        NoStatement = "no_statement",
        IntentsShareARole = "intents_share_a_role",
        IntentsShareAnApp = "intents_share_an_app",
    }
}

impl Reason {
    pub fn needs_a_person(self) -> bool {
        self >= Self::AttemptsExhausted
    }
}
