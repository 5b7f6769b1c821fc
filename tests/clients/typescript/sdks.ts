/** Both generations of the official TypeScript SDK behind one interface, so that one set of tests drives them. */

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioClientTransportV1 } from "@modelcontextprotocol/sdk/client/stdio.js";

export const sdks: Record<string, () => Promise<Connection>> = {
  "@modelcontextprotocol/client, newer era": () => connect("auto", "2026-07-28"),
  "@modelcontextprotocol/client, older era": () => connect("legacy", "2025-11-25"),
  "@modelcontextprotocol/sdk, older era": connectV1,
};

export interface Connection {
  client: Client | ClientV1;
  callTool(name: string, args: Record<string, unknown>, options?: CallOptions): Promise<Record<string, unknown>>;
}

export interface CallOptions {
  signal?: AbortSignal;
  onprogress?: (update: { progress: number; message?: string }) => void;
}

const clientInfo = { name: "sbt-mcp-client-tests", version: "0" };

async function connect(mode: "auto" | "legacy", expectedVersion: string): Promise<Connection> {
  const client = new Client(clientInfo, { versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport(server()));
  const version = client.getNegotiatedProtocolVersion();
  if (version !== expectedVersion) {
    await client.close();
    assert.fail(`negotiated ${version}, not ${expectedVersion}`);
  }
  return { client, callTool: (name, args, options) => client.callTool({ name, arguments: args }, options) };
}

async function connectV1(): Promise<Connection> {
  const client = new ClientV1(clientInfo);
  await client.connect(new StdioClientTransportV1(server()));
  return { client, callTool: (name, args, options) => client.callTool({ name, arguments: args }, undefined, options) };
}

function server(): { command: string; args: string[] } {
  const { SBT_MCP_BINARY: command, BANK_BUILD: build } = process.env;
  assert(command && build, "run these tests with `cargo xtask clients`");
  return { command, args: ["--directory", build] };
}
