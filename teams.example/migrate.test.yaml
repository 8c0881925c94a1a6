# Two files are committed. The third still calls require after its retry, and stays as it was.
flags: { branch: esm }
inputs: { folder: legacy }
files:
  legacy/one.js: module.exports = 1;
  legacy/two.js: module.exports = 2;
  legacy/hard.js: module.exports = require(process.argv[2]);
answers:
  guide: Use export default.
  port[legacy/one.js]: { text: Done., write: { legacy/one.js: export default 1; } }
  port[legacy/two.js]: { text: Done., write: { legacy/two.js: export default 2; } }
  port[legacy/hard.js]: { text: Done., write: { legacy/hard.js: "export default require(process.argv[2]);" } }
expect:
  status: failed
  text: Ported 2 files.
  steps: { "port[legacy/hard.js]": failed }
  branches: { esm: [Port legacy/one.js to an ES module, Port legacy/two.js to an ES module] }
  files:
    legacy/one.js: export default 1;
    legacy/two.js: export default 2;
    legacy/hard.js: module.exports = require(process.argv[2]);
