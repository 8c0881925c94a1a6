import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import type { Agent, McpServer } from '../../plan/types.ts';
import { Toolbox } from '../tools/index.ts';
import type { Host } from '../types.ts';

/** Serves an agent's built-in tools to a CLI, over MCP on loopback, to whoever has the token. */
export async function serveTools(agent: Agent, host: Host): Promise<{ server: McpServer; close(): void }> {
  // The CLI's own events report these calls.
  const toolbox = new Toolbox(agent, Object.assign(Object.create(host), { tool() {}, toolResult() {} }));
  const authorization = `Bearer ${randomUUID()}`;
  const http = createServer(async (request, response) => {
    if (request.headers.authorization !== authorization) return response.writeHead(403).end();
    const mcp = new Server({ name: 'pancode', version: '1' }, { capabilities: { tools: {} } });
    mcp.setRequestHandler(ListToolsRequestSchema, () => ({ tools: toolbox.declarations }));
    mcp.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
      const { ok, text } = await toolbox.call(params.name, params.arguments ?? {});
      return { isError: !ok, content: [{ type: 'text', text }] };
    });
    const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
    await mcp.connect(transport);
    return transport.handleRequest(request, response);
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  return {
    server: { url: `http://127.0.0.1:${(http.address() as AddressInfo).port}`, headers: { authorization } },
    close: () => http.close().closeAllConnections(),
  };
}
