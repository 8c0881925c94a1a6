/** `effort` as the model server sees it. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { editSettings } from './clis.js';
import { RUNTIMES, realProject, replies } from './support.js';

function open(context, runtime, fields) {
  const agents = { w: { ...RUNTIMES[runtime].agent, ...fields } };
  return realProject(context, [RUNTIMES[runtime]], { 'team.yaml': { agents, task: 'Think.' } }, replies('Done.'));
}

const thinking = (thinkingConfig) => ({
  generationConfig: expect.objectContaining({ thinkingConfig: { includeThoughts: true, ...thinkingConfig } }),
});

describe.concurrent('effort', () => {
  test.for([
    ['claude', 'claude-sonnet-4-6', 'low', { output_config: { effort: 'low' }, thinking: { type: 'adaptive' } }],
    ['claude', 'opus', 'max', { output_config: { effort: 'max' }, thinking: { type: 'adaptive' } }],
    ['claude', 'claude-haiku-4-5', 'medium', { thinking: { budget_tokens: 8192 } }],
    ['codex', 'gpt-5.5', 'low', { reasoning: { effort: 'low' } }],
    ['codex', 'gpt-5.5', 'max', { reasoning: { effort: 'xhigh' } }],
    ['gemini', 'gemini-2.5-pro', 'low', thinking({ thinkingBudget: 1024 })],
    ['gemini', 'gemini-2.5-flash', 'max', thinking({ thinkingBudget: 24_576 })],
    ['gemini', 'gemini-3.1-pro-preview', 'medium', thinking({ thinkingLevel: 'MEDIUM' })],
    ['gemini', 'flash', 'low', thinking({ thinkingLevel: 'LOW' })],
    ['opencode', 'mock/m1', 'low', { reasoning_effort: 'low' }],
    ['copilot', 'gpt-5.5', 'max', { reasoning_effort: 'xhigh' }],
    ['copilot', 'claude-sonnet-4.6', 'max', { reasoning_effort: 'max' }],
  ])('%s asks %s for %s', async ([runtime, model, effort, body], context) => {
    const { p, server } = await open(context, runtime, { model, effort });
    const { code, stderr } = await p.run();
    context.expect(code, stderr).toBe(0);
    context.expect(server.requests.at(-1).body).toMatchObject(body);
  });

  test("outranks Claude Code's own variable", async (context) => {
    const { p, server } = await open(context, 'claude', { model: 'opus', effort: 'low' });
    p.sh(`mkdir ~/.claude && echo '{"env": {"CLAUDE_CODE_EFFORT_LEVEL": "high"}}' > ~/.claude/settings.json`);
    await p.run([], { env: { CLAUDE_CODE_EFFORT_LEVEL: 'max' } });
    context.expect(server.requests[0].body.output_config.effort).toBe('low');
  });

  test("is the model's variant on OpenCode", async (context) => {
    const { p, server } = await open(context, 'opencode', { model: 'mock/claude-sonnet-4-6', effort: 'max' });
    editSettings(p, '.config/opencode/opencode.json', ({ provider: { mock } }) => {
      mock.npm = '@ai-sdk/anthropic';
      mock.models = { 'claude-sonnet-4-6': { reasoning: true } };
    });
    const { code, stderr } = await p.run();
    context.expect(code, stderr).toBe(0);
    context.expect(server.requests[0].body.output_config).toEqual({ effort: 'max' });
  });

  test("keeps the user's settings for Gemini CLI in force, and their file as it is", async (context) => {
    const { p, server } = await open(context, 'gemini', { effort: 'high' });
    const file = join(p.home, '.gemini/settings.json');
    const own = { match: { model: 'gemini-2.5-pro' }, modelConfig: { generateContentConfig: { temperature: 0.25 } } };
    editSettings(p, '.gemini/settings.json', (all) => Object.assign(all, { modelConfigs: { customOverrides: [own] } }));
    const text = `// A comment.\n${readFileSync(file, 'utf8')}`;
    writeFileSync(file, text);
    await p.run();
    const { generationConfig } = server.requests[0].body;
    context.expect(generationConfig).toMatchObject({ temperature: 0.25, thinkingConfig: { thinkingBudget: 16_384 } });
    context.expect(readFileSync(file, 'utf8')).toBe(text);
  });
});
