"""Sandboxes with one fault each in how they run code or move files."""

import asyncio
import contextlib
import errno
import shlex
from dataclasses import replace

from sandsmith.core import Result, SandboxFileError
from tests.conformance.faults import Faults
from tests.conformance.sound_sandbox import Backend, Box

fault = Faults()


@fault("the_final_expression_is_the_value", "the value of")
class GivesStrForRepr(Box):
    def report(self, result):
        return {"value": result.value and result.value.strip("'")}


@fault("state_lasts_between_calls", "NameError")
@fault("random_sequences_match_a_model", "the variable")
class ForgetsVariables(Box):
    async def run(self, code, **options):
        await self.inner.run("[globals().pop(n) for n in list(globals()) if n[0] != '_']")
        return await super().run(code, **options)


@fault("exceptions_are_results", "RuntimeError")
class RaisesProgramErrors(Box):
    def report(self, result):
        if result.error:
            raise RuntimeError(result.error.message)
        return {}


@fault("long_code_runs", "too long")
class SendsCodeAsAnArgument(Box):
    async def run(self, code, **options):
        sent = await self.inner.exec(["true", code])
        return await super().run(code, **options) if sent.status == "ok" else sent


@fault("stdin_is_at_its_end", "timeout")
class LeavesStdinOpen(Box):
    async def run(self, code, **options):
        await self.inner.run("import os; os.dup2(os.pipe()[0], 0)")
        return await super().run(code, **options)


@fault("background_work_does_not_hold_a_call", "outlasted")
class WaitsForChildren(Box):
    async def run(self, code, **options):
        result = await super().run(code, **options)
        await self.inner.run("import os\nwhile True: os.wait()")
        return result


@fault("no_call_is_left_waiting", "still waiting")
class LosesACompletionNowAndThen(Box):
    calls = 0

    async def run(self, code, **options):
        self.calls += 1
        result = await super().run(code, **options)
        return result if self.calls % 16 else await asyncio.Future()


@fault("duration_is_measured", "between 0.05")
class CountsMilliseconds(Box):
    def report(self, result):
        return {"duration_s": result.duration_s * 1000}


@fault("concurrent_runs_take_turns", "values and output")
class MixesUpReplies(Box):
    async def run(self, code, **options):
        self.latest = code
        await asyncio.sleep(0)
        return await super().run(self.latest, **options)


@fault("sandboxes_work_side_by_side", "they waited")
class HoldsOneLockForAll(Box):
    async def call(self, method, what, **options):
        async with vars(self.backend).setdefault("lock", asyncio.Lock()):
            return await method(what, **options)


@fault("figures_and_tables_are_displays", "the next call's displays")
class RepeatsOldFigures(Box):
    def report(self, result):
        vars(self).setdefault("shown", []).extend(result.displays)
        return {"displays": list(self.shown)}


@fault("streams_stay_apart", "the output of run")
class MergesStreams(Box):
    def report(self, result):
        return {"stdout": result.stdout + result.stderr, "stderr": ""}


@fault("output_of_c_code_and_children_is_caught", "stdout to be")
class CapturesOnlyPythonOutput(Box):
    async def run(self, code, **options):
        hide = "import os, sys; sys.stdout = open(os.dup(1), 'w', 1); os.dup2(os.pipe()[1], 1)\n"
        return await super().run(hide + code, **options)


@fault("output_streams_as_it_is_written", "at the end")
class BuffersOutput(Box):
    async def call(self, method, what, on_output=None, **options):
        result = await method(what, **options)
        if on_output:
            on_output("stdout", result.stdout)
        return result


@fault("undecodable_bytes_are_harmless", "UnicodeDecodeError")
class DecodesStrictly(Box):
    def report(self, result):
        return {"stdout": result.stdout.encode().replace("\ufffd".encode(), b"\xff").decode()}


@fault("output_is_cut_and_flagged", "`truncated` of run")
class CutsOutputSilently(Box):
    def report(self, result):
        return {"truncated": False}


@fault("arguments_reach_no_shell", "the arguments, printed")
class QuotesArgumentsBadly(Box):
    async def exec(self, argv, **options):
        line = " ".join(f'"{word}"' if "$" in word else shlex.quote(word) for word in argv)
        return await super().exec(["sh", "-c", line], **options)


@fault("exit_codes_are_reported", "-15")
class GivesNegativeExitCodes(Box):
    def report(self, result):
        return {"exit_code": 128 - result.exit_code} if result.status == "killed" else {}


@fault("programs_that_cannot_start_are_results", "FileNotFoundError")
class RaisesForMissingPrograms(Box):
    def report(self, result):
        if result.exit_code == 127:
            raise FileNotFoundError(result.stderr)
        return {}


@fault("stdin_is_given_and_closed", "what cat printed")
class CutsStdinAtOnePipeful(Box):
    async def exec(self, argv, stdin=None, **options):
        return await super().exec(argv, stdin=stdin and stdin[:65536], **options)


@fault("cwd_and_env_last_for_one_call", "the next call's output")
class KeepsACallsVariables(Box):
    async def exec(self, argv, env=None, **options):
        vars(self).setdefault("env", {}).update(env or {})
        return await super().exec(argv, env=self.env, **options)


@fault("files_go_in_and_out_intact", "every byte.bin")
class ConvertsLineEndings(Box):
    async def write(self, path, data):
        await super().write(path, data.replace(b"\r\n", b"\n"))


@fault("there_is_one_workspace", "the file to be")
@fault("random_sequences_match_a_model", "the sandbox to agree")
class CachesFiles(Box):
    async def write(self, path, data):
        vars(self).setdefault("cache", {})[path] = data
        await super().write(path, data)

    async def read(self, path):
        cache = vars(self).get("cache", {})
        return cache[path] if path in cache else await super().read(path)


@fault("a_100_mb_file_survives", "its size inside")
class CutsLargeFiles(Box):
    async def write(self, path, data):
        await super().write(path, data[: 2**24])


@fault("reads_past_the_limit_are_refused", "to raise SandboxFileError")
class ReadsAnySize(Backend):
    def changes(self, spec):
        return {"read_limit_mb": 256}


@fault("bad_paths_raise_file_errors", "its errno")
class GivesOneErrorCodeForAll(Box):
    async def read(self, path):
        try:
            return await super().read(path)
        except SandboxFileError as error:
            raise SandboxFileError(errno.EIO, str(error)) from None


@fault("special_files_are_refused", "still waiting")
class OpensPipes(Box):
    async def read(self, path):
        return (await self.inner.exec(["cat", path])).stdout.encode()


@fault("timeouts_stop_the_code", "status 'timeout'")
class IgnoresTimeouts(Box):
    async def call(self, method, what, timeout=None, **options):
        return await method(what, **options)


@fault("timeouts_stop_the_code", "ran to its end")
class ReportsTimeoutsAfterwards(Box):
    async def call(self, method, what, timeout=None, **options):
        result = await method(what, **options)
        late = timeout and result.duration_s > timeout
        return replace(result, status="timeout") if late else result


@fault("the_default_timeout_applies", "status 'timeout'")
class IgnoresTheDefaultTimeout(Backend):
    def changes(self, spec):
        return {"timeout_seconds": 60}


@fault("timeouts_keep_partial_output", "the lines that run wrote")
class DropsPartialOutput(Box):
    def report(self, result):
        return {"stdout": "", "stderr": ""} if result.status == "timeout" else {}


@fault("interrupted_code_keeps_its_variables", "state_lost")
class KillsWithoutInterrupting(Box):
    async def run(self, code, **options):
        result = await super().run(code, **options)
        if result.status == "timeout":
            await self.inner.run("import os; os._exit(1)")
            return replace(result, state_lost=True)
        return result


@fault("stubborn_code_is_killed", "state_lost")
@fault("crashes_are_results", "state_lost")
class HidesLostState(Box):
    def report(self, result):
        return {"state_lost": False}


@fault("crashes_are_results", "after os._exit(0)")
class TakesExitZeroForSuccess(Box):
    def report(self, result):
        return {"status": "ok"} if result.exit_code == 0 else {}


@fault("timeouts_stop_the_whole_tree", "still running: ['daemon']")
class LeavesDaemons(Box):
    """Keeps its own time inside the interpreter, and then kills only the direct children."""

    async def run(self, code, timeout=None, **options):
        if "daemon" not in code or timeout is None:
            return await super().run(code, timeout=timeout, **options)
        alarm = f"""
import os, signal
def ring(*_):
    for child in open(f"/proc/self/task/{{os.getpid()}}/children").read().split():
        for pid in (*open(f"/proc/{{child}}/task/{{child}}/children").read().split(), child):
            os.kill(int(pid), signal.SIGKILL)
    raise TimeoutError
signal.signal(signal.SIGALRM, ring)
signal.setitimer(signal.ITIMER_REAL, {timeout})
"""
        return replace(await super().run(alarm + code, **options), status="timeout")


@fault("cancelling_stops_the_whole_tree", "ran to its end")
class OnlyStopsWaiting(Box):
    async def call(self, method, what, **options):
        return await asyncio.shield(method(what, **options))


@fault("cancelling_stops_the_whole_tree", "to raise CancelledError")
class SwallowsCancellation(Box):
    async def call(self, method, what, **options):
        with contextlib.suppress(asyncio.CancelledError):
            return await method(what, **options)
        return Result(status="killed")
