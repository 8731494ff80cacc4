"""Stand-ins for E2B and Daytona, written from what their SDKs send and accept."""

import base64
import json
import struct
import time
from urllib.parse import parse_qsl, unquote

from aiohttp import web

from tests.cloud.stand_in import KEY, Cut, Refusal, StandIn, timestamp

QUOTA = 402


class HttpStandIn(StandIn):
    def serve(self):
        @web.middleware
        async def refusing(request, handler):
            try:
                response = await handler(request)
            except Refusal as refusal:
                response = self.refuse(request, refusal)
            if not self.keeps_alive:
                response.force_close()
            return response

        async def start():
            app = web.Application(middlewares=[refusing], client_max_size=4 << 20)
            app.add_routes(self.routes())
            self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", 0).start()
            return self._runner.addresses[0][1]

        return self.loop.call(start())

    def stop(self):
        self.loop.call(self._runner.cleanup())

    def named(self, request):
        return self.box(request.match_info["id"])


def _base64(data):
    return base64.b64encode(data).decode()


class E2B(HttpStandIn):
    """Output that no client is attached to hear is dropped, as by envd."""

    name = "e2b"

    @property
    def variables(self):
        return {"E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url, "E2B_API_KEY": KEY}

    def routes(self):
        return [
            web.post("/v2/sandboxes", self.on_create),
            web.get("/v2/sandboxes", self.on_list),
            web.get("/sandboxes/{id}", self.on_get),
            web.delete("/sandboxes/{id}", self.on_delete),
            web.post("/sandboxes/{id}/timeout", self.on_renew),
            web.post("/v3/templates", self.on_template),
            web.post("/v2/templates/{id}/builds/b1", self.on_build),
            web.get("/templates/{id}/builds/b1/status", self.on_build_status),
            web.get("/health", self.on_health),
            web.post("/process.Process/Start", self.on_start),
            web.post("/process.Process/Connect", self.on_connect),
            web.post("/process.Process/SendInput", self.on_write),
        ]

    def refuse(self, request, refusal):
        body = {"code": refusal.status, "message": str(refusal)}
        return web.json_response(body, status=refusal.status, headers={"Retry-After": "0"})

    def control(self, operation, request):
        self.admit(operation, request.headers.get("X-API-KEY"))

    def envd(self, operation, request):
        self.admit(operation)
        name = request.headers["E2b-Sandbox-Id"]
        if name not in self.boxes:
            raise Refusal(502, "The sandbox was not found")
        if request.headers.get("X-Access-Token") != f"token-{name}":
            raise Refusal(401, "wrong access token")
        return self.boxes[name]

    def describe(self, box):
        return {
            "sandboxID": box.id,
            "templateID": "template",
            "clientID": "client",
            "envdVersion": "0.6.0",
            "envdAccessToken": f"token-{box.id}",
            "metadata": box.labels,
            "state": box.state,
            "startedAt": timestamp(0),
            "endAt": timestamp(box.deadline),
            "cpuCount": 2,
            "memoryMB": (box.request or {}).get("memoryMB", 2048),
            "diskSizeMB": 10240,
            "pausedRetentionSeconds": None,
            "expiresAt": None,
        }

    async def on_create(self, request):
        self.control("create", request)
        body = await request.json()
        replay = request.headers.get("Idempotency-Key")
        box = await self.create(body, body["templateID"], body["metadata"], body["timeout"], replay)
        return web.json_response(self.describe(box), status=201)

    async def on_list(self, request):
        self.control("list", request)
        pairs = parse_qsl(request.query.get("metadata", ""))
        boxes = self.labelled({unquote(key): unquote(value) for key, value in pairs})
        page, token = self.page(boxes, request.query.get("nextToken"))
        headers = {"x-next-token": token} if token else {}
        return web.json_response([self.describe(box) for box in page], headers=headers)

    async def on_get(self, request):
        self.control("get", request)
        return web.json_response(self.describe(self.named(request)))

    async def on_delete(self, request):
        self.control("delete", request)
        await self.remove(self.named(request))
        return web.Response(status=204)

    async def on_renew(self, request):
        self.control("renew", request)
        self.named(request).deadline = time.time() + (await request.json())["timeout"]
        return web.Response(status=204)

    async def on_template(self, request):
        self.control("build", request)
        names = {"names": [(await request.json())["name"]], "tags": [], "aliases": []}
        made = {"templateID": "tpl1", "buildID": "b1", "public": False, **names}
        return web.json_response(made, status=202)

    async def on_build(self, request):
        self.control("build", request)
        self.images[request.match_info["id"]] = await request.text()
        return web.Response(status=202)

    async def on_build_status(self, request):
        self.control("build status", request)
        status = {"templateID": "tpl1", "buildID": "b1", "logs": [], "logEntries": []}
        if self.calls["build status"] == 1:
            return web.json_response({**status, "status": "building"})
        if self.build_error:
            status["reason"] = {"message": self.build_error}
        return web.json_response({**status, "status": "error" if self.build_error else "ready"})

    async def on_health(self, request):
        self.envd("health", request)
        return web.Response(status=204)

    async def on_start(self, request):
        box = self.envd("launch", request)
        body = json.loads((await request.read())[5:])
        if not body.get("stdin") or "Connect-Timeout-Ms" in request.headers:
            raise Refusal(400, "the process would have no stdin, or be killed at a deadline")
        # The host's own profile is no part of a machine.
        arguments = [word for word in body["process"]["args"] if word != "-l"]
        await self.launch(box, [body["process"]["cmd"], *arguments])
        return await self.stream(request, box, 0)

    async def on_connect(self, request):
        box = self.envd("attach", request)
        if box.ended:
            raise Refusal(404, "process not found")
        return await self.stream(request, box, box.first + len(box.log))

    async def on_write(self, request):
        box = self.envd("write", request)
        await self.write(box, base64.b64decode((await request.json())["input"]["stdin"]))
        return web.json_response({})

    async def stream(self, request, box, number):
        response = web.StreamResponse(headers={"Content-Type": "application/connect+json"})
        await response.prepare(request)

        async def send(message, flag=0):
            text = json.dumps(message).encode()
            await response.write(struct.pack("!BI", flag, len(text)) + text)

        try:
            await send({"event": {"start": {"pid": 7}}})
            async for _, stream, data in self.output(box, number):
                await send({"event": {"data": {stream: _base64(data)}}})
            await send({"event": {"end": {"exitCode": box.process.returncode, "exited": True}}})
            await send({}, 2)
        except (Cut, ConnectionError):
            if box.cuts % 2 and request.transport:  # else it ends cleanly, and looks whole
                request.transport.close()
        return response


class Daytona(HttpStandIn):
    """Output is kept in a log of limited size, and can be read again from a cursor."""

    name = "daytona"

    @property
    def variables(self):
        return {"DAYTONA_V2_API_URL": self.url, "DAYTONA_API_KEY": KEY}

    def routes(self):
        return [
            web.post("/sandboxes", self.on_create),
            web.get("/sandboxes/search", self.on_list),
            web.get("/sandboxes/batch-wait", self.on_wait),
            web.get("/sandboxes/{id}", self.on_get),
            web.delete("/sandboxes/{id}", self.on_delete),
            web.patch("/sandboxes/{id}/lifecycle-policy", self.on_renew),
            web.post("/images", self.on_build),
            web.get("/images/img_1", self.on_image),
            web.post("/toolbox/{id}/processes", self.on_start),
            web.post("/toolbox/{id}/processes/p1/stdin", self.on_write),
            web.get("/toolbox/{id}/processes/p1/logs", self.on_logs),
        ]

    def refuse(self, request, refusal):
        status, body = refusal.status, {"message": str(refusal), "source": "DAYTONA_API"}
        if status == QUOTA:
            status, body["code"] = 429, "LIMIT_EXCEEDED"
        elif status == "FEATURE_NOT_ENABLED":
            status, body["code"] = 403, status
        return web.json_response(body, status=status, headers={"Retry-After": "1"})

    def control(self, operation, request):
        self.admit(operation, request.headers.get("Authorization", "").removeprefix("Bearer "))

    def toolbox(self, operation, request):
        self.admit(operation)
        box = self.named(request)
        if request.headers.get("Authorization") != f"Bearer token-{box.id}":
            raise Refusal(401, "wrong access token")
        return box

    def describe(self, box):
        return {
            "id": box.id,
            "name": box.id,
            "class": "linux",
            "status": box.state,
            "labels": box.labels,
            "lifecycle_policy": {"wake_on_request": False, "timeout_at": timestamp(box.deadline)},
            "toolbox_proxy_url": f"{self.url}/toolbox",
            "cpu": 1,
            "cores_max": 1,
            "memory_mib": 1024,
            "disk_mib": 10240,
            "port_map": [],
            "region_id": "earth",
        }

    async def on_create(self, request):
        self.control("create", request)
        body = await request.json()
        seconds = body["lifecycle_policy"]["timeout_seconds"]
        replay = request.headers["Idempotency-Key"]
        box = await self.create(body, body.get("image"), body["labels"], seconds, replay)
        return web.json_response({**self.describe(box), "access_token": f"token-{box.id}"})

    async def on_list(self, request):
        self.control("list", request)
        boxes = self.labelled(json.loads(request.query["labels"]))
        page, cursor = self.page(boxes, request.query.get("cursor"))
        found = {"sandboxes": [self.describe(box) for box in page], "next_cursor": cursor}
        return web.json_response({**found, "total": len(boxes), "total_relation": "eq"})

    async def on_build(self, request):
        self.control("build", request)
        body = await request.json()
        self.images[body["name"]] = body["dockerfile"]
        return web.json_response({"id": "img_1", "status": "pending"}, status=202)

    async def on_image(self, request):
        """A build is still running, unless the request waits for it."""
        self.control("build status", request)
        ended = "failed" if self.build_error else "ready"
        flags = ("anonymous", "default", "deprecated", "format_outdated", "platform")
        image = {
            "id": "img_1",
            "status": ended if "wait" in request.query else "building",
            "error": self.build_error,
            "class": "linux",
            "origin": "dockerfile",
            "retention": "permanent",
            "format_version": 2,
            "region_id": "earth",
            "region_ids": ["earth"],
            **dict.fromkeys(("created_at", "updated_at"), timestamp(0)),
            **dict.fromkeys(flags, False),
        }
        return web.json_response(image)

    async def on_wait(self, request):
        self.control("get", request)
        asked = [box for name, box in self.boxes.items() if name in request.query_string]
        return web.json_response({"sandboxes": [self.describe(box) for box in asked]})

    async def on_get(self, request):
        self.control("get", request)
        return web.json_response(self.describe(self.named(request)))

    async def on_delete(self, request):
        self.control("delete", request)
        await self.remove(self.named(request))
        return web.Response(status=204)

    async def on_renew(self, request):
        self.control("renew", request)
        box = self.named(request)
        box.deadline = time.time() + (await request.json())["timeout_seconds"]
        return web.json_response(self.describe(box))

    async def on_start(self, request):
        box = self.toolbox("launch", request)
        body = await request.json()
        if body["stdin"] != "open" or body.get("timeoutMs"):
            raise Refusal(400, "the process would have no stdin, or be killed at a deadline")
        await self.launch(box, body["argv"])
        process = {"id": "p1", "createdAt": timestamp(0), "cwd": "/", "state": "running"}
        return web.json_response({**body, **process, "truncatedHead": False})

    async def on_write(self, request):
        box = self.toolbox("write", request)
        await self.write(box, (await request.json())["data"].encode())
        return web.Response(status=204)

    async def on_logs(self, request):
        box = self.toolbox("attach", request)
        number = int(request.query.get("cursor", box.first))
        if number < box.first:
            self.calls["cursor expired"] += 1
            expired = {"code": "CURSOR_EXPIRED", "firstAvailableCursor": str(box.first)}
            return web.json_response(
                {**expired, "message": "evicted", "source": "DAYTONA_DAEMON"}, status=409
            )
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(event, cursor, **fields):
            text = json.dumps({"cursor": str(cursor), **fields})
            await response.write(f"event: {event}\ndata: {text}\n\n".encode())

        try:
            async for cursor, stream, data in self.output(box, number):
                await send("log", cursor, channel=stream, data=_base64(data), timestamp=0)
            await send("eof", box.first + len(box.log))
        except (Cut, ConnectionError):
            pass
        return response
