// The peer: the same graphs on LangGraph, each node spawning what a pancode step spawns.
// Usage: node langgraph.mjs validate|chain|fan-out COUNT
import { Annotation, END, Send, START, StateGraph } from '@langchain/langgraph';
import { CONCURRENCY, step } from './step.mjs';

const [shape, count] = [process.argv[2], Number(process.argv[3])];
const outputs = Annotation({ reducer: (all, more) => all.concat(more), default: () => [] });
const graph = new StateGraph(Annotation.Root({ outputs }));
const node = async () => ({ outputs: [await step()] });

if (shape === 'fan-out') {
  graph.addNode('item', node).addEdge('item', END);
  graph.addConditionalEdges(START, () => Array.from({ length: count }, () => new Send('item', {})));
} else {
  for (let at = 0; at < count; at++) graph.addNode(`s${at}`, node).addEdge(at ? `s${at - 1}` : START, `s${at}`);
  graph.addEdge(`s${count - 1}`, END);
}

const compiled = graph.compile();
if (shape !== 'validate') {
  const result = await compiled.invoke({}, { recursionLimit: count + 10, maxConcurrency: CONCURRENCY });
  if (result.outputs.length !== count) throw new Error(`only ${result.outputs.length} nodes ran`);
}
