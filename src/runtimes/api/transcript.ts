/** Writes messages as plain text of a limited size. Reasoning is left out. */
import type { LanguageModelV3Message } from '@ai-sdk/provider';

/** An entry cut to fewer bytes than this would say nothing. */
const LEAST_ENTRY = 160;
const CUT = '\n[… cut …]\n';

export const bytesOf = (entries: string[]): number => entries.reduce((sum, text) => sum + Buffer.byteLength(text), 0);

/** Gives one entry for each text, call and result of a message. */
export function entriesOf(message: LanguageModelV3Message): string[] {
  if (message.role === 'system') return [];
  return message.content.flatMap((part) => {
    if (part.type === 'text') return `[${message.role === 'user' ? 'You were told' : 'You said'}] ${part.text}`;
    if (part.type === 'tool-call') return `[You called ${part.toolName}] ${JSON.stringify(part.input)}`;
    if (part.type === 'tool-result' && 'value' in part.output) return `[${part.toolName} gave] ${part.output.value}`;
    return [];
  });
}

/** Keeps the start and the end of a text that has more than `most` bytes. */
export function clip(text: string, most: number): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= most) return text;
  const half = Math.max(1, Math.floor((most - Buffer.byteLength(CUT)) / 2));
  return `${bytes.subarray(0, half)}${CUT}${bytes.subarray(-half)}`;
}

/** Joins entries in about `most` bytes. The longest are cut first, and the oldest left out if that is not enough. */
export function transcript(entries: string[], most: number): string {
  const kept = entries.slice(-Math.max(2, Math.floor(most / LEAST_ENTRY)));
  const sizes = kept.map((entry) => Buffer.byteLength(entry)).sort((a, b) => a - b);
  let left = most;
  let longest = most;
  for (const [index, size] of sizes.entries()) {
    longest = left / (sizes.length - index);
    if (size > longest) break;
    left -= size;
  }
  return kept.map((entry) => clip(entry, longest)).join('\n');
}
