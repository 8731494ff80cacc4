// Starts the built app and requests each route in argv. It runs in the sandbox, as `node -e`.
const { spawn } = require("node:child_process");
const http = require("node:http");
const net = require("node:net");
const { Duplex, PassThrough } = require("node:stream");

let serverLog = "";
let server = null;

// Gives null where the loopback is of no use. A sandbox may allow listening, yet deny connecting.
function freePort() {
  return new Promise((resolve) => {
    const probe = net.createServer((socket) => socket.destroy()).on("error", () => resolve(null));
    probe.listen(0, "127.0.0.1", () => {
      const { port } = probe.address();
      const settle = (found) => {
        socket.destroy();
        probe.close(() => resolve(found));
      };
      const socket = net.connect(port, "127.0.0.1", () => settle(port));
      socket.on("error", () => settle(null)).setTimeout(5000, () => settle(null));
    });
  });
}

async function startOnLoopback(port) {
  const argv = [require.resolve("next/dist/bin/next"), "start", "-H", "127.0.0.1", "-p", port];
  server = spawn(process.execPath, argv, { stdio: ["ignore", "pipe", "pipe"] });
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (text) => (serverLog += text));
  while (server.exitCode === null && server.signalCode === null) {
    const up = await new Promise((resolve) => {
      const socket = net.connect(port, "127.0.0.1", () => resolve(socket.end()));
      socket.on("error", () => setTimeout(resolve, 100));
    });
    if (up) return () => net.connect(port, "127.0.0.1");
  }
  throw new Error("the server did not start");
}

// Some sandboxes deny even loopback sockets. There the same server is reached through streams.
async function startInProcess() {
  console.error = (...said) => (serverLog += `${require("node:util").format(...said)}\n`);
  const app = require("next")({ dev: false });
  await app.prepare();
  const inner = http.createServer(app.getRequestHandler());
  return () => {
    const [up, down] = [new PassThrough(), new PassThrough()];
    inner.emit("connection", Duplex.from({ readable: up, writable: down }).on("error", () => {}));
    return Duplex.from({ readable: down, writable: up });
  };
}

function get(createConnection, path, hops = 5) {
  return new Promise((resolve, reject) => {
    const base = "http://localhost";
    const url = new URL(path, base);
    const options = { createConnection, path: url.pathname + url.search, headers: { host: "localhost" } };
    const request = http.get(options, (response) => {
      let body = "";
      response.setEncoding("utf8").on("data", (text) => (body += text)).on("error", reject);
      response.on("end", () => {
        const next = response.headers.location && new URL(response.headers.location, url);
        if (!next || next.hostname !== "localhost") resolve({ status: response.statusCode, body });
        else if (!hops) reject(new Error("it redirects without end"));
        else resolve(get(createConnection, next.pathname + next.search, hops - 1));
      });
    });
    request.on("error", reject);
  });
}

const isPattern = (route) => /\[|\/[:{<]/.test(route);

function matches(route, path) {
  const [wanted, given] = [route, path].map((each) => each.split("/").filter(Boolean));
  const rest = wanted.at(-1).includes("...");
  const least = wanted.length - wanted.at(-1).startsWith("[[");
  const fits = rest ? given.length >= least : given.length === wanted.length;
  return fits && wanted.every((part, at) => /^[[:{<]/.test(part) || part === given[at]);
}

async function main() {
  const routes = process.argv.slice(1);
  const port = await freePort();
  const connect = await (port ? startOnLoopback(port) : startInProcess());
  const prerendered = require("./.next/prerender-manifest.json").routes;
  const built = Object.values(require("./.next/app-path-routes-manifest.json"));
  const links = new Set();
  let failed = false;
  const fail = (text) => {
    failed = true;
    console.log(`Error: ${text}`);
  };
  routes.sort((a, b) => isPattern(a) - isPattern(b) || a.length - b.length);
  for (const route of routes) {
    let path = route;
    if (isPattern(route)) {
      const known = [...links, ...Object.keys(prerendered)];
      path = known.find((each) => matches(route, each) && !built.includes(each));
      // Nothing links to an API's routes, so it is enough that they were built.
      if (!path && route.startsWith("/api/") && built.some((each) => matches(route, each))) continue;
      if (!path) {
        fail(`no page links to an instance of ${route}, so it cannot be requested. Add sample data.`);
        continue;
      }
    }
    try {
      const { status, body } = await get(connect, path);
      for (const [, link] of body.matchAll(/<a [^>]*?href="(\/(?!\/)[^"#?]*)/g)) links.add(link);
      // A page that fails after its first bytes have been sent still has the status 200.
      const late = /:E\{\\"digest\\":\\"(?!NEXT_REDIRECT|BAILOUT)/.test(body);
      const wantsInput = route.startsWith("/api/") && [400, 401, 405].includes(status);
      if (status >= 400 && !wantsInput) fail(`GET ${path} gave ${status}`);
      else if (late) fail(`GET ${path} failed while it was rendered`);
      else console.log(`GET ${path} gave ${status}`);
    } catch (error) {
      fail(`GET ${path} failed: ${error.message}`);
    }
  }
  return failed;
}

main()
  .catch((error) => console.log(`Error: ${error.message}`) ?? true)
  .then(async (failed) => {
    if (failed) await new Promise((resolve) => setTimeout(resolve, 200)); // for the server's last words
    server?.kill("SIGKILL");
    process.stdout.write(failed ? serverLog : "", () => process.exit(failed ? 1 : 0));
  });
