"""Sandboxes that claim every feature, with one fault each in one of them."""

import asyncio
import contextlib
import functools
import io
import re
import tarfile
import threading
import traceback
import warnings
from dataclasses import replace

from sandsmith.core import SandboxFileError
from sandsmith.core.sandbox import Feature
from tests.conformance.faults import Faults
from tests.conformance.sound_sandbox import Backend, Box

fault = Faults()


class Full(Box):
    """Passes snapshots and host functions on too. `wrap` is applied to each function."""

    features = frozenset(Feature)

    async def snapshot(self):
        return await self.inner.snapshot()

    async def restore(self, snapshot):
        await self.inner.restore(snapshot)

    async def release(self, snapshot):
        await self.inner.release(snapshot)

    async def expose(self, functions):
        await self.inner.expose({name: self.wrap(each) for name, each in functions.items()})

    def wrap(self, function):
        return function


@fault("restore_brings_back_the_interpreter", "SnapshotError")
class UsesASnapshotUp(Full):
    async def restore(self, snapshot):
        await super().restore(snapshot)
        await self.release(snapshot)


@fault("restore_brings_back_the_files", "the files")
class LeavesAddedFiles(Full):
    added = ()

    async def write(self, path, data):
        await super().write(path, data)
        self.added = [(path, data)]

    async def restore(self, snapshot):
        await super().restore(snapshot)
        for path, data in self.added:
            await self.inner.write(path, data)


@fault("random_sequences_match_a_model", "restore")
class RestoresTheLatestSnapshot(Full):
    async def snapshot(self):
        self.latest = await super().snapshot()
        return self.latest

    async def restore(self, snapshot):
        await super().restore(self.latest)


@fault("snapshots_outlive_the_interpreter", "SnapshotError")
class LosesSnapshotsInACrash(RestoresTheLatestSnapshot):
    async def run(self, code, **options):
        result = await super().run(code, **options)
        if result.state_lost:
            await self.release(self.latest)
        return result


@fault("restore_stops_what_the_code_started", "still running")
class RestoresOnlyVariables(Full):
    async def restore(self, snapshot):
        await self.inner.run("[globals().pop(n) for n in list(globals()) if n[0] != '_']")


@fault("snapshots_are_bounded_and_can_be_released", "past the limit")
class KeepsAnyNumberOfSnapshots(Backend):
    box = Full

    def changes(self, spec):
        return {"snapshot_limit": 100}


@fault("snapshots_count_against_the_memory_limit", "twice the limit")
class GivesEachSnapshotALimitOfItsOwn(Backend):
    box = Full

    def changes(self, spec):
        return {"memory_limit_mb": spec.memory_limit_mb * spec.snapshot_limit}


@fault("closing_leaves_nothing", "still running")
class KeepsSnapshotsInAnotherSandbox(Full):
    async def run(self, code, **options):
        self.latest = code
        return await super().run(code, **options)

    async def snapshot(self):
        self.backend.keeper = await self.backend.inner.open(self.spec)
        await self.backend.keeper.run(self.latest)
        return await self.backend.keeper.snapshot()


@fault("host_functions_are_called_by_name", "NameError")
class ForgetsFunctionsInACrash(Full):
    async def run(self, code, **options):
        result = await super().run(code, **options)
        if result.state_lost:
            await self.inner.run("del describe, reverse")
        return result


@fault("arguments_of_host_functions_are_validated", "the function got")
class IgnoresTypeHints(Full):
    def wrap(self, function):
        return lambda *arguments: function(*arguments)


@fault("host_exceptions_arrive_without_a_traceback", "traceback came along")
class SendsTheTraceback(Full):
    def wrap(self, function):
        def call():
            try:
                return function()
            except Exception as error:
                raise type(error)(traceback.format_exc()) from None

        return call


@fault("a_slow_host_function_holds_nothing_up", "another sandbox's call")
class CallsFunctionsUnderOneLock(Full):
    def wrap(self, function):
        lock = vars(self.backend).setdefault("lock", threading.Lock())

        @functools.wraps(function)
        def call():
            with lock:
                return function()

        return call


@fault("a_folder_makes_the_round_trip", "the copy")
class DropsModes(Full):
    async def upload(self, source, path=None):
        await super().upload(source, path)
        await self.inner.exec(["chmod", "-R", "a-x+X,u+w", path])


@fault("a_lent_file_is_whole_and_stays_unchanged", "what the code read")
class LendsTheRestOfAFile(Full):
    async def lend(self, file, path):
        await self.write(path, file.read())
        return path


@fault("folders_are_listed", "SandboxFileError")
class ListsNothingForAMissingFolder(Full):
    async def list(self, path=".", **options):
        with contextlib.suppress(SandboxFileError):
            return await super().list(path, **options)
        return []


@fault("downloads_stay_inside_the_target", "outside")
class UnpacksAnArchive(Full):
    async def download(self, path, target, **options):
        await self.inner.exec(["tar", "cf", "all.tar", "-C", path, "."])
        with tarfile.open(fileobj=io.BytesIO(await self.read("all.tar"))) as archive:
            for member in archive:
                if member.issym():
                    (target / member.name).symlink_to(member.linkname)
                elif member.isdir():
                    (target / member.name).mkdir(exist_ok=True)
                else:
                    (target / member.name).write_bytes(archive.extractfile(member).read())


@fault("a_background_program_runs_beside_other_calls", "TimeoutError")
class TimesBackgroundProgramsOut(Full):
    async def exec(self, argv, **options):
        return await super().exec(argv, **{**options, "timeout": 0.15})


@fault("killing_a_background_program_ends_its_children", "still running")
class AbandonsAKilledProgram(Full):
    async def exec(self, argv, **options):
        return await asyncio.shield(super().exec(argv, **options))


@fault("a_dropped_sandbox_is_closed", "there was none")
class KeepsEverySandbox(Full):
    def __init__(self, inner, backend, spec):
        super().__init__(inner, backend, spec)
        backend.kept = self


@fault("a_dropped_sandbox_is_closed", "still running")
class OnlyWarnsWhenDropped(Full):
    def __del__(self):
        self.backend.kept = self.inner
        warnings.warn("not closed", ResourceWarning, stacklevel=1)


@fault("await_works_at_the_top_level", "SyntaxError")
@fault("shell_commands_and_magics_work", "SyntaxError")
class CompilesPlainPython(Full):
    async def run(self, code, **options):
        checked = await self.inner.run(f"compile({code!r}, 'cell', 'exec')")
        return checked if checked.error else await super().run(code, **options)


@fault("shell_commands_and_magics_work", "the output and value")
class RewritesLinesInsideStrings(Full):
    async def run(self, code, **options):
        return await super().run(re.sub(r"(?m)^!ls", "pass", code), **options)


@fault("stdout_can_be_wrapped_again", "closed file")
class KeepsOneClosableStdout(Full):
    async def run(self, code, **options):
        keep = "sys.stdout = vars(sys).setdefault('kept', open(1, 'w', 1, closefd=False))"
        return await super().run(f"import sys; {keep}\n{code}", **options)


@fault("an_idle_thread_costs_no_variables", "state_lost")
class RestartsIfAnyThreadIsLeft(Full):
    async def run(self, code, **options):
        result = await super().run(code, **options)
        after = await self.inner.run(
            "import os, threading; threading.active_count() > 1 and os._exit(1)"
        )
        return replace(result, state_lost=after.state_lost)


@fault("the_end_of_long_output_is_kept", "the end")
class KeepsOnlyTheStart(Full):
    def report(self, result):
        return {"stdout": result.stdout.partition("\n[...")[0]}


@fault("process_pools_run_a_cells_function", "BrokenProcessPool")
class SpawnsWorkers(Full):
    async def run(self, code, **options):
        await self.inner.run("import multiprocessing as m; m.set_start_method('spawn', force=True)")
        return await super().run(code, **options)


@fault("a_page_for_the_browser_is_a_display", "the pages displayed")
@fault("figures_are_described_in_words", "a text with")
class ShowsOnlyImages(Full):
    def report(self, result):
        images = [each["image/png"] for each in result.displays if "image/png" in each]
        return {"displays": [{"image/png": image, "text/plain": "<Figure>"} for image in images]}
