//! `belay mcp`: some of the commands as tools, over standard input and output.

mod tools;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use belay_history::repo::Location;
use belay_history::{approved_rules, open};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};

const INSTRUCTIONS: &str = "Belay records each edit in this repository, and binds test results to the files they ran on. \
Call resume when you take up earlier work, checkpoint when the plan changes, and check before you say that tests pass.";
/// How often a wait checks for cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

struct Server {
    location: Location,
    is_ending: Arc<AtomicBool>,
    /// Counts the calls in progress: each holds a clone.
    calls: Arc<()>,
}

/// Serves until the client leaves or a signal comes, and ends any check that is still running.
pub fn serve(location: Location) -> Outcome<()> {
    let is_ending = belay_platform::signals::catch_termination()?;
    let calls = Arc::new(());
    note_rules(&location, Phase::Startup);
    let server = Server {
        location,
        is_ending: Arc::clone(&is_ending),
        calls: Arc::clone(&calls),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    let served = runtime.block_on(async {
        let mut session = tokio::spawn(async {
            let service = server
                .serve(rmcp::transport::stdio())
                .await
                .map_err(|error| error.to_string())?;
            service
                .waiting()
                .await
                .map(drop)
                .map_err(|error| error.to_string())
        });
        let served = join_unless_cancelled(&mut session, || is_ending.load(Ordering::SeqCst)).await;
        is_ending.store(true, Ordering::SeqCst);
        session.abort();
        served
    });
    // Dropping the runtime's tasks drops the server's clone of `calls`. Wait for the calls' clones.
    runtime.shutdown_background();
    while Arc::strong_count(&calls) > 1 {
        std::thread::sleep(POLL_INTERVAL);
    }
    served.unwrap_or(Ok(())).map_err(|cause| {
        let hint = "This command is for an agent's MCP client; `belay init` sets that up.";
        Failure::new(
            ErrorCode::Io,
            format!("the MCP session failed: {cause}"),
            hint,
        )
    })
}

/// The point at which the server calls [`note_rules`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Startup,
    ToolCall,
}

/// Records who has changed the checks in `belay.toml`. Errors are ignored, since the tool call
/// itself reports the same cause.
fn note_rules(location: &Location, phase: Phase) {
    let is_call = phase == Phase::ToolCall;
    let repo = open::existing(location, std::rc::Rc::new(()));
    let _ = repo.and_then(|repo| approved_rules::note_rules_for_mcp(&repo, is_call));
}

/// Waits for `task`. Returns `None` if the wait was cancelled or the task panicked.
async fn join_unless_cancelled<T>(
    task: &mut JoinHandle<T>,
    should_stop: impl Fn() -> bool,
) -> Option<T> {
    while !should_stop() {
        if let Ok(ended) = timeout(POLL_INTERVAL, &mut *task).await {
            return ended.ok();
        }
    }
    None
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("belay", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            tools::ALL.iter().map(tools::ToolSpec::describe).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = tools::ALL.iter().find(|tool| tool.name == request.name);
        let tool = tool.ok_or_else(|| {
            ErrorData::invalid_params(format!("Belay has no tool called {:?}", request.name), None)
        })?;
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let flags = vec![Arc::clone(&is_cancelled), Arc::clone(&self.is_ending)];
        let location = self.location.clone();
        let in_progress = Arc::clone(&self.calls);
        let mut call = tokio::task::spawn_blocking(move || {
            let _in_progress = in_progress;
            tool.call(&location, request.arguments.unwrap_or_default(), flags)
        });
        let answer = join_unless_cancelled(&mut call, || context.ct.is_cancelled()).await;
        is_cancelled.store(true, Ordering::SeqCst);
        Ok(match answer
            .unwrap_or_else(|| Err("error: the call was cancelled, or Belay crashed".to_owned()))
        {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }
        .into())
    }
}
