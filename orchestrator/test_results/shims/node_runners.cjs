// Loaded by every Node that a check starts. It records the results of vitest, jest and node:test.
// It adds no reporter, since that would displace the user's or the default one.
"use strict";
const fs = require("fs");
const path = require("path");
const env = process.env;
const main = process.argv[1] || "";

const quietly = (action) => (...given) => {
  try {
    return action(...given);
  } catch {}
};
const entry = (file, titles, outcome) => [file, titles.map((each) => ` > ${each}`).join(""), outcome];

// Returns the function that ends the run, given one that lists its entries.
function begin(runner, marksChildren = true) {
  const nested = env.AGENTGUARD_IN_TEST ? ".nested" : "";
  const record = path.join(__dirname, "runs", `${runner}.${process.pid}-${process.hrtime.bigint()}${nested}`);
  quietly(fs.writeFileSync)(record, "");
  if (marksChildren) env.AGENTGUARD_IN_TEST = "1";
  return quietly((entries) => fs.writeFileSync(record, JSON.stringify(entries())));
}

function watchVitest(script) {
  const idle = /^(-v|--version|-h|--help|list|init|--clearCache|--standalone)$/;
  if (process.argv.some((each) => idle.test(each))) return;
  const end = begin("vitest");
  let vitest;
  // Whichever built-in reporter is in use is handed the running instance.
  const files = ["reporters.js", "node.js"].map((name) => path.join(script, "../dist", name));
  import(require("url").pathToFileURL(files.find(fs.existsSync)).href).then(({ ReportersMap }) => {
    for (const { prototype } of Object.values(ReportersMap)) {
      const onInit = prototype.onInit;
      prototype.onInit = function (instance, ...more) {
        vitest = instance;
        return onInit?.call(this, instance, ...more);
      };
    }
  }).catch(() => {});

  function walk(task, file, titles, broken) {
    const state = task.result?.state;
    if (!task.tasks) {
      const failed = state === "fail" || (broken && task.mode !== "todo");
      return [entry(file, titles, failed ? "failed" : state === "pass" && !task.fails ? "passed" : "skipped")];
    }
    const own = state === "fail" && task.result.errors?.length > 0;
    if (own && !task.tasks.length) return [entry(file, titles, "failed")];
    return task.tasks.flatMap((each) => walk(each, file, [...titles, each.name], broken || own));
  }
  process.on("exit", () => end(() => [
    ...vitest.state.getFiles().flatMap((file) => walk(file, file.filepath, [], false)),
    ...vitest.state.getUnhandledErrors().map(() => ["", "vitest: unhandled error", "failed"]),
  ]));
}

function watchJest() {
  const Module = require("module");
  const load = Module._load;
  const entries = (file) => [
    ...file.testResults.map(({ ancestorTitles, title, status, failing }) => {
      const outcome = status === "failed" || (status === "passed" && !failing) ? status : "skipped";
      return entry(file.testFilePath, [...ancestorTitles, title], outcome);
    }),
    ...(file.testExecError ? [entry(file.testFilePath, [], "failed")] : []),
  ];
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request !== "@jest/core") return loaded;
    async function runCLI(options, ...more) {
      if (options.listTests || options.showConfig || options.clearCache) return loaded.runCLI(options, ...more);
      const end = begin("jest");
      // Where it finds no test, this function exits without returning.
      process.on("exit", () => /at runJest /.test(new Error().stack) && end(() => []));
      const done = await loaded.runCLI(options, ...more);
      end(() => done.results.testResults.flatMap(entries));
      return done;
    }
    return Object.create(loaded, { runCLI: { value: runCLI, enumerable: true } });
  };
}

// Each test file's process records itself, since newer Nodes load no shim into `node --test`.
function watchNodeTest() {
  const flags = process.execArgv.join(" ");
  const isFile = Boolean(env.NODE_TEST_CONTEXT);
  if (!isFile && process.execArgv.includes("--test") && !/isolation[= ]none/.test(flags)) {
    return begin("node", false)(() => []);
  }
  const entries = [];
  let started = false;
  function start() {
    if (started) return;
    started = true;
    const end = begin("node");
    process.on("exit", (code) => end(() => {
      if (code && !entries.some((each) => each[2] === "failed")) return [...entries, entry(main, [], "failed")];
      // A plain script is one test.
      return process.moduleLoadList.includes("NativeModule test") ? entries : [entry(main, [], "passed")];
    }));
  }
  if (isFile && !env.AGENTGUARD_IN_TEST) start();

  function listen(stream) {
    const titles = [];
    const ended = (outcome) => quietly(({ name, nesting, file, skip, todo, expectFailure, details }) => {
      const cause = details?.error?.failureType;
      if (details?.type === "suite" && (!cause || cause === "subtestsFailed")) return;
      const place = isFile ? main : (file || main).replace(/^file:\/\//, "");
      const aside = [skip, todo, outcome === "passed" && expectFailure].some((each) => each || each === "");
      entries.push(entry(place, name === place ? [] : [...titles.slice(0, nesting), name], aside ? "skipped" : outcome));
    });
    start();
    stream.on("test:start", quietly(({ name, nesting }) => (titles[nesting] = name)));
    stream.on("test:pass", ended("passed")).on("test:fail", ended("failed"));
  }
  // Every emitter is made through this function, and so is the stream of the tests' events.
  const Emitter = require("events");
  const init = Emitter.init;
  Emitter.init = function () {
    init.apply(this, arguments);
    if (this.constructor?.name === "TestsStream") quietly(listen)(this);
  };
}

quietly(() => {
  if (fs.realpathSync(env.AGENTGUARD_TEST_SHIMS) !== __dirname) return;
  if (!require("worker_threads").isMainThread) return;
  const script = quietly(fs.realpathSync)(main) || "";
  if (script.endsWith("/vitest/vitest.mjs")) return watchVitest(script);
  if (/\/(jest|test)\.js$/.test(script)) watchJest();
  watchNodeTest();
})();
