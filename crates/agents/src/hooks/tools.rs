//! Which tools can write, and what their input says. The lists are common to all agents, which
//! borrow each other's names for tools and fields.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::payload::Payload;
use crate::event::{EventKind, Shell, Tool};

/// The tools that cannot write, in lower case and without separators. A tool that starts a subagent
/// is among them: the subagent's own tools are reported. Any tool not named here is taken to write.
const READ_ONLY: &str = "read readfile readmanyfiles notebookread viewimage readlints \
    grep grepsearch searchfilecontent semanticsearch codesearch glob ls list listdir listdirectory lsp \
    webfetch websearch googlewebsearch getinternaldocs toolsearch skill activateskill \
    todoread todowrite writetodos updateplan updatetopic enterplanmode exitplanmode \
    taskcreate taskget tasklist taskupdate taskoutput bashoutput \
    question askuser askuserquestion requestuserinput \
    task agent invokeagent spawnagent waitagent closeagent resumeagent sendinput sendmessage \
    listagents reportfindings structuredoutput schedulewakeup croncreate crondelete cronlist \
    listagentmodels creategoal getgoal updategoal \
    listmcpresources listmcpresourcestool readmcpresource readmcpresourcetool";
/// Codex puts these before a tool's name.
const NAMESPACES: [&str; 3] = ["multiagentv1", "messageuser", "goals"];
const SHELLS: [&str; 4] = ["bash", "shell", "runshellcommand", "powershell"];
/// The tools that write only the files that they name, also where an MCP server offers them.
const EDITORS: &str = "write writefile edit editfile multiedit replace strreplace \
    notebookedit editnotebook applypatch patch delete deletefile";
const PATH_FIELDS: [&str; 5] = [
    "file_path",
    "filePath",
    "notebook_path",
    "target_notebook",
    "path",
];
const FOLDER_FIELDS: [&str; 4] = ["workdir", "dir_path", "directory", "working_directory"];
const PATCH_FIELDS: [&str; 2] = ["command", "patchText"];

/// Describes a call of a tool that can write, or returns `None`. `dir` is the agent's folder.
pub fn writer(name: String, input: &Payload<'_>, dir: &Path) -> Option<Tool> {
    let word = normalize(&name);
    let bare = NAMESPACES.iter().find_map(|start| word.strip_prefix(start));
    let bare = bare.unwrap_or(&word).trim_start_matches('.');
    if is_belay_read_only_tool(&name) || READ_ONLY.split_whitespace().any(|known| known == bare) {
        return None;
    }
    let mut tool = Tool {
        name,
        ..Tool::default()
    };
    if SHELLS.contains(&word.as_str()) {
        let folder = FOLDER_FIELDS.iter().find_map(|field| input.path(field));
        tool.shell = Some(Shell {
            command: input.text("command").unwrap_or_default(),
            dir: folder.map_or_else(|| dir.to_owned(), |folder| dir.join(folder)),
            wrapper: None,
            output: None,
        });
    } else {
        let patch = PATCH_FIELDS
            .iter()
            .find_map(|field| input.text(field))
            .unwrap_or_default();
        let named = PATH_FIELDS.iter().find_map(|field| input.path(field));
        tool.paths = named
            .into_iter()
            .chain(patched_paths(&patch))
            .map(|path| dir.join(path))
            .collect();
        tool.is_editor = !tool.paths.is_empty() && is_editor(&tool.name);
    }
    Some(tool)
}

/// Whether a tool of this name writes only the files that it names.
pub fn is_editor(name: &str) -> bool {
    let own_name = normalize(name.rsplit("__").next().unwrap_or_default());
    EDITORS.split_whitespace().any(|known| known == own_name)
}

/// The event for a tool that failed. An edit has then written nothing, but a command may have.
pub fn failed(tool: Tool, after: impl FnOnce(Tool) -> EventKind) -> EventKind {
    if tool.is_editor {
        EventKind::NotRun(vec![tool])
    } else {
        after(tool)
    }
}

/// A tool's name in lower case, without separators.
fn normalize(name: &str) -> String {
    name.replace(['_', '-'], "").to_ascii_lowercase()
}

/// When a tool began to run, from the milliseconds that `field` says it took.
pub fn running_since(payload: &Payload<'_>, field: &str) -> Option<Timestamp> {
    Timestamp::now()
        .checked_sub(payload.milliseconds(field)?)
        .ok()
}

/// Whether `name` is a read-only MCP tool of Belay's. Only `check` can change a file.
fn is_belay_read_only_tool(name: &str) -> bool {
    let words: Vec<_> = name
        .split(['_', '-'])
        .filter(|word| !word.is_empty())
        .collect();
    matches!(words[..], ["mcp", "belay", tool] | ["belay", tool] if tool != "check")
}

/// The files that a patch adds, updates, deletes or moves to.
fn patched_paths(patch: &str) -> impl Iterator<Item = PathBuf> {
    let headings = patch
        .lines()
        .filter_map(|line| line.trim().strip_prefix("*** "));
    headings.filter_map(|heading| {
        let named = heading.split_once(" File:").map(|(_, path)| path);
        Some(heading.strip_prefix("Move to:").or(named)?.trim().into())
    })
}
