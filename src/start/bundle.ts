/** What the bundle offers. Neither part is evaluated until it is asked for. */
export const cli = (): typeof import('../cli/main.ts') => require('../cli/main.ts');
export const library = (): typeof import('../index.ts') => require('../index.ts');
