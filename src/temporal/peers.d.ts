// Temporal's SDK is optional, and untyped where it is not installed. test/real checks this folder against its real types.
declare module '@temporalio/*';
