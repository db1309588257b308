// Written by `belay init`, and removed by `belay uninstall`. Edits are overwritten.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";

const BELAY: string = "belay";
const HOOK_PROGRAM: string = "belay";
const HOOK: string[] = ["hook", "opencode"];
// A shared hook prefers the copy that `init` has kept, if any, to a launcher or to nothing.
const KEPT: string = `${process.env.XDG_DATA_HOME || `${homedir()}/.local/share`}/belay/bin/belay-hook`;

type Fields = Record<string, any>;
type Answer = { context?: string; command?: string; systemMessage?: string };
type Approval = { request: string; input: Fields; grantedAt?: number };
type Callback = (input: Fields, output: Fields) => Promise<void>;

// A rewritten command must meet the same rules as the one it stands for.
function hasShellRules(permission: unknown): boolean {
  if (typeof permission !== "object" || permission === null) return (permission ?? "allow") !== "allow";
  const rules: [string, unknown][] = Object.entries(permission);
  return rules.some(([tool, rule]): boolean => (tool === "bash" || tool.includes("*")) && rule !== "allow");
}

export const Belay = async ({ client, directory }: Fields): Promise<Record<string, Callback>> => {
  const parents = new Map<string, string>();
  const briefs = new Map<string, string>();
  // The calls that asked for approval, by their id: the latest request, and when it was granted.
  const approvals = new Map<string, Approval>();
  // The assistant's messages since Belay was last told of them, by conversation and by their id.
  const messages = new Map<string, Map<string, Fields>>();
  // What the assistant last said in each conversation.
  const answers = new Map<string, string>();
  let canWrap: boolean = false;

  // Throwing would deny the tool, so every failure is an empty answer.
  function ask(payload: Fields): Answer {
    try {
      const input: string = JSON.stringify({ ...payload, cwd: directory, canWrap });
      const program: string = HOOK.includes("--shared") && existsSync(KEPT) ? KEPT : HOOK_PROGRAM;
      const { stdout, error }: Fields = spawnSync(program, HOOK, { input, timeout: 15_000, encoding: "utf8" });
      // A teammate need not have Belay.
      if (error?.code === "ENOENT" && HOOK.includes("--shared")) return {};
      const answer: Answer = stdout ? JSON.parse(stdout) : { systemMessage: "Belay did not run; see belay doctor" };
      const body: Fields = { message: answer.systemMessage, variant: "warning" };
      if (answer.systemMessage) client.tui.showToast({ body }).catch((): void => {});
      return answer;
    } catch {
      return {};
    }
  }

  function rootOf(session: string): string {
    const parent: string | undefined = parents.get(session);
    return parent ? rootOf(parent) : session;
  }

  function tool(input: Fields, output: Fields): Answer {
    const helper: string | undefined = parents.has(input.sessionID) ? input.sessionID : undefined;
    return ask({ input: { ...input, sessionID: rootOf(input.sessionID) }, output, helper });
  }

  function endTool(input: Fields, output: Fields): Answer {
    const approval: Approval | undefined = approvals.get(input.callID);
    approvals.delete(input.callID);
    if (approval?.grantedAt) return tool(input, { ...output, sinceApproval: Date.now() - approval.grantedAt });
    return tool(input, approval && output.state === "failed" ? { state: "refused" } : output);
  }

  function noteMessage({ id, sessionID, modelID, tokens, cost, time }: Fields): void {
    const root: string = rootOf(sessionID);
    const known: Map<string, Fields> = messages.get(root) ?? new Map();
    messages.set(root, known.set(id, { id, modelID, tokens, cost, time, isSubagent: root !== sessionID }));
  }

  function endTurn(event: Fields, sessionID: string): void {
    ask({ event, answer: answers.get(sessionID), messages: [...(messages.get(sessionID)?.values() ?? [])] });
    answers.delete(sessionID);
    messages.delete(sessionID);
  }

  function brief(sessionID: string): string {
    if (!briefs.has(sessionID)) briefs.set(sessionID, ask({ input: { sessionID }, output: { system: [] } }).context ?? "");
    return briefs.get(sessionID) ?? "";
  }

  return {
    async config(config: Fields): Promise<void> {
      const agents: Fields[] = Object.values(config.agent ?? {});
      canWrap = ![config, ...agents].some((owner: Fields): boolean => hasShellRules(owner?.permission));
      if (spawnSync(BELAY, ["--version"]).status === 0) {
        config.mcp = { belay: { type: "local", command: [BELAY, "mcp"], timeout: 1_800_000 }, ...config.mcp };
      }
    },
    async event({ event }: Fields): Promise<void> {
      const { id, info, part, permission, reply, requestID, sessionID, tool: call }: Fields = event.properties ?? {};
      if (event.type === "session.created" && info?.parentID) parents.set(info.id, info.parentID);
      if (event.type === "session.compacted") briefs.delete(sessionID);
      if (event.type === "message.updated" && info?.role === "assistant") noteMessage(info);
      if (part?.type === "text" && part.time?.end && messages.get(part.sessionID)?.has(part.messageID)) {
        answers.set(part.sessionID, part.text);
      }
      if (event.type === "session.idle") {
        // The end of a tool that the person stops comes after this, too late to show that it was approved.
        for (const { input, grantedAt } of approvals.values()) if (grantedAt && input.sessionID === sessionID) endTool(input, {});
        if (!parents.has(sessionID)) endTurn(event, sessionID);
      }
      if (event.type === "permission.asked" && call) {
        const input: Fields = { sessionID, callID: call.callID, tool: permission };
        approvals.set(call.callID, { request: id, input });
        tool(input, { state: "asked" });
      }
      if (event.type === "permission.replied" && reply !== "reject") {
        for (const approval of approvals.values()) if (approval.request === requestID) approval.grantedAt = Date.now();
      }
      // A tool that fails or is refused gets no "tool.execute.after".
      if (part?.type === "tool" && part.state?.status === "error") {
        endTool({ ...part, state: undefined, args: part.state.input }, { state: "failed" });
      }
    },
    async "chat.message"(input: Fields, output: Fields): Promise<void> {
      if (parents.has(input.sessionID)) return;
      brief(input.sessionID);
      const parts: Fields[] = output.parts?.filter((part: Fields): boolean => part.type === "text") ?? [];
      const { context }: Answer = ask({ input, output: { parts } });
      const last: Fields | undefined = output.parts?.at(-1);
      if (context && last) {
        const { id, messageID, sessionID }: Fields = last;
        output.parts.push({ id: `${id}b`, messageID, sessionID, type: "text", text: context, synthetic: true });
      }
    },
    async "experimental.chat.system.transform"({ sessionID }: Fields, { system }: Fields): Promise<void> {
      const text: string = sessionID && !parents.has(sessionID) ? brief(sessionID) : "";
      // Some models take only one system message.
      if (text) system.push([system.pop(), text].filter(Boolean).join("\n\n"));
    },
    async "experimental.session.compacting"({ sessionID }: Fields): Promise<void> {
      briefs.delete(sessionID);
    },
    async "tool.execute.before"(input: Fields, output: Fields): Promise<void> {
      const { command }: Answer = tool(input, output);
      if (command) output.args.command = command;
    },
    async "tool.execute.after"(input: Fields, output: Fields): Promise<void> {
      const { context }: Answer = endTool(input, { metadata: { exit: output?.metadata?.exit }, output: output?.output });
      if (context && typeof output?.output === "string") output.output += `\n\n${context}`;
    },
  };
};
