// Written by `belay init`, and removed by `belay uninstall`. Edits are overwritten.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";

const BELAY: string = "belay";
const HOOK_PROGRAM: string = "belay";
const HOOK: string[] = ["hook", "pi"];
const READ_ONLY: RegExp = /^(read|grep|find|ls|tool_search|mcp__belay__(?!check$).*)$/;
// A shared hook prefers the copy that `init` has kept, if any, to a launcher or to nothing.
const KEPT: string = `${process.env.XDG_DATA_HOME || `${homedir()}/.local/share`}/belay/bin/belay-hook`;

type Fields = Record<string, any>;
type Answer = { context?: string; hold?: string; systemMessage?: string };

// Throwing would block the tool, so every failure is an empty answer.
function ask(ctx: Fields, payload: Fields): Answer {
  try {
    const session: Fields = ctx.sessionManager;
    const known: Fields = { conversation: session.getSessionId(), transcript: session.getSessionFile(), cwd: ctx.cwd };
    const input: string = JSON.stringify({ ...known, ...payload });
    const program: string = HOOK.includes("--shared") && existsSync(KEPT) ? KEPT : HOOK_PROGRAM;
    const { stdout, error }: Fields = spawnSync(program, HOOK, { input, timeout: 15_000, encoding: "utf8" });
    // A teammate need not have Belay.
    if (error?.code === "ENOENT" && HOOK.includes("--shared")) return {};
    const answer: Answer = stdout ? JSON.parse(stdout) : { systemMessage: "Belay did not run; see belay doctor" };
    if (answer.systemMessage) ctx.ui.notify(answer.systemMessage, "warning");
    return answer;
  } catch {
    return {};
  }
}

function describe({ toolCallId, toolName, input }: Fields): Fields {
  const tool: Fields = { id: toolCallId, name: toolName };
  if (toolName === "bash") return { ...tool, command: input?.command };
  if (!["edit", "write"].includes(toolName) || typeof input?.path !== "string") return tool;
  return { ...tool, paths: [input.path.replace(/^@/, "").replace(/^~(?=\/)/, homedir())] };
}

function textOf(content: string | Fields[] | undefined): string {
  if (typeof content === "string") return content;
  const blocks: Fields[] = content?.filter((block: Fields): boolean => block.type === "text") ?? [];
  return blocks.map((block: Fields): string => block.text).join("\n");
}

export default function belay(pi: Fields): void {
  // The calls that have begun and have no result yet, by their id.
  const open = new Map<string, Fields>();
  let brief: string | undefined;
  let reply: string | undefined;
  let isPromptKnown: boolean = false;
  let wasHeld: boolean = false;

  try {
    if (spawnSync(BELAY, ["--version"]).status === 0) pi.registerMcpServer("belay", { command: BELAY, args: ["mcp"], timeout: 1800 });
  } catch {
    // An older pi has no MCP, or the user's extension and the project's have both got here.
  }

  pi.on("session_start", (_: Fields, ctx: Fields): void => {
    brief = ask(ctx, { event: "start" }).context;
  });

  pi.on("before_agent_start", ({ prompt }: Fields, ctx: Fields): Fields | undefined => {
    if (typeof prompt !== "string") return undefined;
    isPromptKnown = true;
    const content: string = [brief, ask(ctx, { event: "prompt", prompt }).context].filter(Boolean).join("\n");
    brief = undefined;
    return content ? { message: { customType: "belay", content, display: false } } : undefined;
  });

  pi.on("message_end", ({ message }: Fields, ctx: Fields): void => {
    if (message.role === "assistant") reply = textOf(message.content) || reply;
    if (message.role !== "user") return;
    // A prompt that is typed while the agent works starts no run of its own.
    if (!isPromptKnown) ask(ctx, { event: "prompt", prompt: textOf(message.content), takesContext: false });
    isPromptKnown = wasHeld = false;
    reply = undefined;
  });

  pi.on("tool_call", (call: Fields, ctx: Fields): void => {
    if (READ_ONLY.test(call.toolName)) return;
    open.set(call.toolCallId, describe(call));
    ask(ctx, { event: "before_tool", tool: describe(call) });
  });

  pi.on("tool_result", (result: Fields, ctx: Fields): Fields | undefined => {
    const { content, isError, structuredContent, toolCallId }: Fields = result;
    const tool: Fields = describe(result);
    // An edit that fails has written nothing, and is reported as refused.
    if ((isError && tool.paths) || !open.delete(toolCallId)) return undefined;
    const ending: Fields = tool.command ? { exit: structuredContent?.exit_code, output: textOf(content) } : {};
    const { context }: Answer = ask(ctx, { event: "after_tool", tool: { ...tool, ...ending } });
    return context ? { content: [...content, { type: "text", text: context }], structuredContent } : undefined;
  });

  pi.on("tool_execution_end", ({ toolCallId }: Fields, ctx: Fields): void => {
    const tool: Fields | undefined = open.get(toolCallId);
    if (open.delete(toolCallId)) ask(ctx, { event: "refused", tool });
  });

  pi.on("session_compact", (_: Fields, ctx: Fields): void => {
    ask(ctx, { event: "compacted" });
  });

  pi.on("agent_before_settle", ({ entries, outcome }: Fields, ctx: Fields): Fields | undefined => {
    const { hold }: Answer = ask(ctx, { event: "stop", reply, canHold: outcome === "completed" && !wasHeld });
    if (!hold) return undefined;
    wasHeld = true;
    return { entries: [...entries, { type: "custom_message", customType: "belay", content: hold, display: true }], continue: true };
  });

  pi.on("agent_settled", ({ aborted }: Fields, ctx: Fields): void => {
    if (aborted) ask(ctx, { event: "interrupt" });
  });

  pi.on("session_shutdown", (_: Fields, ctx: Fields): void => {
    ask(ctx, { event: "end" });
  });
}
