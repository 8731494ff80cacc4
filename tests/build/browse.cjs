// Starts the built blog, uses it in Chromium, and prints what was seen. It runs in the sandbox.
const { spawn } = require("node:child_process");
const fs = require("node:fs");

const SITE = "http://127.0.0.1:3100";
const pause = () => new Promise((resolve) => setTimeout(resolve, 100));
const server = spawn("node", ["node_modules/next/dist/bin/next", "start", "-H", "127.0.0.1", "-p", "3100"]);
// Chromium's own sandbox needs namespaces, which Sandsmith's denies.
const flags = "--headless --no-sandbox --no-zygote --disable-gpu --no-first-run --remote-debugging-pipe";
const browser = spawn(process.argv[1], flags.split(" "), { stdio: ["ignore", "ignore", "inherit", "pipe", "pipe"] });

const waiting = [];
const errors = [];
let unread = "";
let sessionId;
browser.stdio[4].setEncoding("utf8").on("data", (text) => {
  const messages = (unread + text).split("\0");
  unread = messages.pop();
  for (const { id, result, method, params } of messages.map((each) => JSON.parse(each))) {
    waiting[id - 1]?.(result);
    if (method === "Runtime.exceptionThrown") errors.push(params.exceptionDetails.text);
  }
});
const send = (method, params) =>
  new Promise((resolve) => {
    browser.stdio[3].write(`${JSON.stringify({ id: waiting.push(resolve), sessionId, method, params })}\0`);
  });
const value = async (expression) =>
  (await send("Runtime.evaluate", { expression, returnByValue: true }))?.result.value;
const texts = (selector) => value(`[...document.querySelectorAll("${selector}")].map((e) => e.innerText)`);
async function until(expression) {
  while (!(await value(expression))) await pause();
}

async function main() {
  while (!(await fetch(SITE).catch(pause))) continue;
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  await send("Runtime.enable");
  await send("Page.navigate", { url: SITE });
  await until(`Object.keys(document.querySelector("input") ?? {}).some((key) => key.startsWith("__reactProps"))`);
  const seen = { title: await value("document.title"), posts: await texts("h2") };
  fs.writeFileSync("home.png", (await send("Page.captureScreenshot")).data, "base64");
  await value(`document.querySelector("input").focus()`);
  await send("Input.insertText", { text: "tide" });
  await until(`document.querySelectorAll("h2").length < ${seen.posts.length}`);
  seen.found = await texts("h2");
  await value(`document.querySelector("h2 a").click()`);
  await until(`document.querySelector("article h1") !== null`);
  seen.bold = await texts("li strong");
  seen.unknown = (await fetch(`${SITE}/posts/unknown`)).status;
  console.log(JSON.stringify({ ...seen, errors }));
}

main().finally(() => [server, browser].forEach((child) => child.kill("SIGKILL")));
