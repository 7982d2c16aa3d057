// Starts the server of mcp.json as an MCP client does, and prints the result of each cell given.

import { readFile } from "node:fs/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "test", version: "1" });
const { mcpServers } = JSON.parse(await readFile("mcp.json"));
await client.connect(new StdioClientTransport(mcpServers.runcage));
for (const code of process.argv.slice(2)) {
  console.log(JSON.stringify(await client.callTool({ name: "run_python", arguments: { code } })));
}
await client.close();
