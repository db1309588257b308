//! The protocol's own Python client.

use crate::checks::declaring;

const SCRIPT: &str = r#"
import asyncio, os
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

CALLS = {
    "checkpoint": ({"goal": "the goal", "next": "go on"}, "1"),
    "note": ({"text": "a dead end"}, ""),
    "check": ({}, "the output"),
    "status": ({}, "passed"),
    "next": ({}, "the goal"),
    "resume": ({}, "the goal"),
    "log": ({}, "a dead end"),
    "diff": ({"from": "1"}, "+edited"),
    "why": ({"path": "a", "lines": "1"}, "a:1"),
    "verify": ({}, "verified"),
}

async def main():
    server = StdioServerParameters(command="belay", args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        assert {tool.name for tool in (await session.list_tools()).tools} == {*CALLS, "review"}
        for name, (arguments, words) in CALLS.items():
            result = (await session.call_tool(name, arguments)).model_dump(by_alias=True)
            assert not result["isError"] and words in result["content"][0]["text"], result
            with open("a", "w") as file:
                file.write("edited\n")
    print("called")

asyncio.run(main())
"#;

#[test]
#[ignore = "needs the Python package mcp"]
fn the_official_client_lists_and_calls_every_tool() {
    let repo = declaring("echo the output", "");
    let python = std::env::var_os("BELAY_TEST_PYTHON").unwrap_or("python3".into());
    let output = repo.command(python).args(["-c", SCRIPT]).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.stdout, b"called\n", "{errors}");
}
