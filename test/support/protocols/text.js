/** The text of a message's content, which every protocol allows as a string or as a list of parts. */
export const textOf = (content) =>
  typeof content === 'string' ? content : (content ?? []).flatMap((part) => part.text ?? []).join('\n');

/** Text as two deltas, so that a client has to join them. */
export function halves(text) {
  const characters = [...text];
  const middle = Math.ceil(characters.length / 2);
  return [characters.slice(0, middle).join(''), characters.slice(middle).join('')].filter(Boolean);
}

export function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

export const isSystem = ({ role }) => role === 'system' || role === 'developer';
