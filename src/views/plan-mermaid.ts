import type { Node, Plan } from '../plan/types.ts';
import { actionOf, notesOf, stepsIn } from './plan.ts';

/** Mermaid reads HTML, Markdown and its own marks in a label, so all but the plainest characters go in as codes. */
const label = (lines: string[]): string =>
  `"${lines.map((line) => line.replace(/[^\p{L}\p{N} .,()/=-]/gu, (mark) => `#${mark.codePointAt(0)};`)).join('<br/>')}"`;

export function planMermaid(plan: Plan): string {
  const lines = ['flowchart TD'];
  let drawn = 0;

  function draw(nodes: Node[], indent: string): void {
    // An id may be a word of Mermaid's, such as `end`, and may come again in a sub-team.
    const names = new Map(nodes.map(({ id }) => [id, `s${++drawn}`]));
    for (const node of nodes) {
      const [name, inner, notes] = [names.get(node.id), stepsIn(node), notesOf(node)];
      if (inner.length) {
        // A subgraph has room for one line of title.
        lines.push(`${indent}subgraph ${name}[${label([[`${node.id} - ${actionOf(node)}`, ...notes].join(', ')])}]`);
        draw(inner, `${indent}  `);
        lines.push(`${indent}end`);
      } else {
        const text = label([node.id, actionOf(node), ...notes]);
        lines.push(
          indent + name + (node.kind === 'agent' ? `(${text})` : node.kind === 'run' ? `[${text}]` : `{{${text}}}`),
        );
      }
    }
    for (const node of nodes) {
      const follows = new Set(node.follows);
      for (const id of node.needs)
        lines.push(`${indent}${names.get(id)} ${follows.has(id) ? '-->' : '-.->'} ${names.get(node.id)}`);
    }
  }

  draw(plan.steps, '  ');
  return `${lines.join('\n')}\n`;
}
