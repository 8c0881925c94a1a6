import type { Plan, PlannedStep } from '../plan/types.ts';
import { actionOf, notesOf, stepsIn } from './plan.ts';

/** Mermaid reads HTML, Markdown and its own marks in a label, so all but the plainest characters go in as codes. */
const label = (lines: string[]): string =>
  `"${lines.map((line) => line.replace(/[^\p{L}\p{N} .,()/=-]/gu, (mark) => `#${mark.codePointAt(0)};`)).join('<br/>')}"`;

export function planMermaid(plan: Plan): string {
  const lines = ['flowchart TD'];
  let drawn = 0;

  function draw(steps: PlannedStep[], indent: string): void {
    // An id may be a word of Mermaid's, such as `end`, and may come again in a sub-team.
    const names = new Map(steps.map(({ id }) => [id, `s${++drawn}`]));
    for (const step of steps) {
      const [name, inner, notes] = [names.get(step.id), stepsIn(step), notesOf(step)];
      if (inner.length) {
        // A subgraph has room for one line of title.
        lines.push(`${indent}subgraph ${name}[${label([[`${step.id} - ${actionOf(step)}`, ...notes].join(', ')])}]`);
        draw(inner, `${indent}  `);
        lines.push(`${indent}end`);
      } else {
        const text = label([step.id, actionOf(step), ...notes]);
        lines.push(
          indent + name + (step.kind === 'agent' ? `(${text})` : step.kind === 'run' ? `[${text}]` : `{{${text}}}`),
        );
      }
    }
    for (const step of steps) {
      const follows = new Set(step.follows);
      for (const id of step.needs)
        lines.push(`${indent}${names.get(id)} ${follows.has(id) ? '-->' : '-.->'} ${names.get(step.id)}`);
    }
  }

  draw(plan.steps, '  ');
  return `${lines.join('\n')}\n`;
}
