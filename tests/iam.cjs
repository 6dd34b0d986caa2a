// Reads a list of simulations from stdin, and prints iam-simulate's result for each.
const { readFileSync } = require("node:fs");
const { runSimulation } = require("@cloud-copilot/iam-simulate");

Promise.all(JSON.parse(readFileSync(0, "utf8")).map((each) => runSimulation(each, {}))).then((results) =>
  console.log(JSON.stringify(results.map((result) => result.overallResult ?? result.errors))),
);
