/** The smallest model that llama.cpp will serve: one layer, random weights, and a token for each byte. */

const number = (Kind) => (value) => Buffer.from(Kind.of(value).buffer);
const [uint32, int32, float32] = [Uint32Array, Int32Array, Float32Array].map(number);
const uint64 = (value) => number(BigUint64Array)(BigInt(value));
const text = (value) => Buffer.concat([uint64(Buffer.byteLength(value)), Buffer.from(value)]);

/** GGUF's code for each type of value. */
const CODES = new Map([
  [uint32, 4],
  [int32, 5],
  [float32, 6],
  [text, 8],
]);
const LIST = 9;
const one = (type, value) => [uint32(CODES.get(type)), type(value)];
const many = (type, values) => [uint32(LIST), uint32(CODES.get(type)), uint64(values.length), ...values.map(type)];

const KINDS = { normal: 1, unknown: 2, control: 3, byte: 6 };
const hex = (byte) => Buffer.of(byte).toString('hex').toUpperCase();
const VOCABULARY = [
  ['<unk>', 'unknown'],
  ['<s>', 'control'],
  ['</s>', 'control'],
  ...Array.from({ length: 256 }, (_, byte) => [`<0x${hex(byte)}>`, 'byte']),
  ...[...'▁abcdefghijklmnopqrstuvwxyz'].map((letter) => [letter, 'normal']),
];
const WIDTH = 64;

const METADATA = {
  'general.architecture': one(text, 'llama'),
  'llama.block_count': one(uint32, 1),
  'llama.context_length': one(uint32, 16_384),
  'llama.embedding_length': one(uint32, WIDTH),
  'llama.feed_forward_length': one(uint32, WIDTH),
  'llama.attention.head_count': one(uint32, 1),
  'llama.attention.layer_norm_rms_epsilon': one(float32, 1e-5),
  'tokenizer.ggml.model': one(text, 'llama'),
  'tokenizer.ggml.tokens': many(
    text,
    VOCABULARY.map(([token]) => token),
  ),
  'tokenizer.ggml.token_type': many(
    int32,
    VOCABULARY.map(([, kind]) => KINDS[kind]),
  ),
};

const noise = (index) => Math.sin(index * index) / 50;
/** A row for each token. Its first value is `lead`, and the rest are noise. */
const table = (lead) => ({
  shape: [WIDTH, VOCABULARY.length],
  value: (index) => (index % WIDTH ? noise(index) : lead(...VOCABULARY[index / WIDTH])),
});
const norm = { shape: [WIDTH], value: () => 1 };
const layer = { shape: [WIDTH, WIDTH], value: noise };

const TENSORS = {
  // The leads shut out all but letters and the end, since stray bytes would be invalid UTF-8.
  token_embd: table(() => 1),
  output: table((token, kind) => (kind === 'normal' || token === '</s>' ? 0 : -4)),
  output_norm: norm,
  'blk.0.attn_norm': norm,
  'blk.0.ffn_norm': norm,
  ...Object.fromEntries(
    ['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_gate', 'ffn_up', 'ffn_down'].map((name) => [
      `blk.0.${name}`,
      layer,
    ]),
  ),
};

export function tinyModel() {
  const head = [Buffer.from('GGUF'), uint32(3), ...[TENSORS, METADATA].map((all) => uint64(Object.keys(all).length))];
  for (const [key, value] of Object.entries(METADATA)) head.push(text(key), ...value);
  let data = Buffer.alloc(0);
  for (const [name, { shape, value }] of Object.entries(TENSORS)) {
    // Type 0 is 32-bit floats.
    head.push(text(`${name}.weight`), uint32(shape.length), ...shape.map(uint64), uint32(0), uint64(data.length));
    const values = new Float32Array(shape[0] * (shape[1] ?? 1)).map((_, index) => value(index));
    data = Buffer.concat([data, Buffer.from(values.buffer)]);
  }
  const header = Buffer.concat(head);
  return Buffer.concat([header, Buffer.alloc(-header.length & 31), data]);
}
