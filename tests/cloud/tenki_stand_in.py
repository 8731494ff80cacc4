"""A stand-in for Tenki: a gRPC server built from the SDK's own service definitions."""

import contextlib
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from tenki_sandbox._internal.proto.tenki.sandbox.v1 import sandbox_pb2 as pb
from tenki_sandbox._internal.proto.tenki.sandbox.v1 import sandbox_pb2_grpc as services

from tests.cloud.stand_in import KEY, Cut, Refusal, StandIn

_ERRORS = {
    401: (grpc.StatusCode.UNAUTHENTICATED, ""),
    402: (grpc.StatusCode.RESOURCE_EXHAUSTED, "quota: "),
    404: (grpc.StatusCode.NOT_FOUND, ""),
    429: (grpc.StatusCode.RESOURCE_EXHAUSTED, "rate limit: "),
    500: (grpc.StatusCode.INTERNAL, ""),
    503: (grpc.StatusCode.UNAVAILABLE, ""),
}
_STATES = {"running": "RUNNING", "booting": "CREATING", "paused": "PAUSED", "gone": "TERMINATED"}


def _abort(context, refusal):
    code, prefix = _ERRORS[refusal.status]
    context.abort(code, f"{prefix}{refusal}")


def control(operation):
    def decorate(method):
        @functools.wraps(method)
        def answer(self, request, context):
            key = dict(context.invocation_metadata()).get("authorization", "")
            try:
                self.admit(operation, key.removeprefix("Bearer "))
                return method(self, request)
            except Refusal as refusal:
                return _abort(context, refusal)

        return answer

    return decorate


class Tenki(
    StandIn, services.SandboxServiceServicer, services.SandboxSessionDataPlaneServiceServicer
):
    """A process dies with its stream, and a stream is cut after `idle_seconds` of silence."""

    name = "tenki"

    @property
    def variables(self):
        return {"TENKI_API_ENDPOINT": self.url, "TENKI_API_KEY": KEY}

    def reset(self):
        super().reset()
        self.idle_seconds = 30
        self.blocks_network = True

    def serve(self):
        self._server = grpc.server(ThreadPoolExecutor(64))
        services.add_SandboxServiceServicer_to_server(self, self._server)
        services.add_SandboxSessionDataPlaneServiceServicer_to_server(self, self._server)
        port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()
        return port

    def stop(self):
        self._server.stop(0).wait()

    def describe(self, box):
        session = pb.SandboxSession(
            id=box.id,
            state=f"SESSION_STATE_{_STATES[box.state]}",
            metadata=box.labels,
            outbound_enabled=getattr(box.request, "allow_outbound", True)
            or not self.blocks_network,
        )
        session.timeout_at.FromMilliseconds(int(box.deadline * 1000))
        return session

    @control("create")
    def CreateSession(self, request):
        seconds = request.max_duration.ToSeconds()
        creating = self.create(request, request.registry_ref, dict(request.metadata), seconds)
        box = self.loop.call(creating)
        return pb.CreateSessionResponse(
            session=self.describe(box),
            data_plane_endpoint=self.url,
            credential=pb.SessionCredential(credential=f"token-{box.id}"),
            route_status=pb.DATA_PLANE_ROUTE_STATUS_VERIFIED,
        )

    @control("get")
    def GetSession(self, request):
        return pb.GetSessionResponse(session=self.describe(self.box(request.session_id)))

    @control("list")
    def ListWorkspaceSandboxes(self, request):
        boxes = self.labelled({})
        tagged = [b for b in boxes if b.request is None or set(request.tags) <= set(b.request.tags)]
        page, token = self.page(tagged, request.page_token)
        sessions = [self.describe(box) for box in page]
        return pb.ListWorkspaceSandboxesResponse(sessions=sessions, next_page_token=token)

    @control("renew")
    def ExtendSession(self, request):
        box = self.box(request.session_id)
        box.deadline += request.additional_duration.ToSeconds()
        return pb.ExtendSessionResponse(session=self.describe(box))

    @control("delete")
    def TerminateSession(self, request):
        self.loop.call(self.remove(box := self.box(request.session_id)))
        return pb.TerminateSessionResponse(session=self.describe(box))

    def Run(self, requests, context):
        def frame(**fields):
            return pb.SandboxSessionDataPlaneServiceRunResponse(frame=pb.RunResponse(**fields))

        start = next(requests).frame.start
        try:
            self.admit("launch")
            box = self.box(start.session_id)
            if dict(context.invocation_metadata()).get("x-tenki-session-cert") != f"token-{box.id}":
                raise Refusal(401, "wrong credential")
        except Refusal as refusal:
            _abort(context, refusal)
        self.loop.call(self.launch(box, start.cmd))
        threading.Thread(target=self._feed, args=(box, requests), daemon=True).start()
        yield frame(started=pb.RunStarted(pid=7))
        output = self.output(box, 0)

        async def more():
            return await anext(output, None)

        try:
            while item := self.loop.call(more()):
                yield frame(**{item[1]: item[2]})
        except Cut:
            context.abort(grpc.StatusCode.UNAVAILABLE, "stream reset")
        yield frame(exit=pb.RunExit(exit_code=box.process.returncode))

    def _feed(self, box, requests):
        async def hang_up():
            box.process.stdin.close()

        with contextlib.suppress(grpc.RpcError, Refusal):
            for request in requests:
                self.loop.call(self.write(box, request.frame.stdin))
        if box.state != "gone":
            self.loop.call(hang_up())
