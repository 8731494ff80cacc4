"""Code that was written for a notebook, for a sandbox that vouches for it."""

from sandsmith.conformance_tests.checks import Checklist, Unsupported, expect, same
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    SandboxRig,
    evaluate,
    source,
    succeeded,
)
from sandsmith.core.sandbox import Capability, Feature, Sandbox

check = Checklist[SandboxRig]()


async def _open_with_displays(rig: SandboxRig) -> Sandbox:
    if not rig.declares(Capability.DISPLAYS):
        raise Unsupported(f"{Capability.DISPLAYS} is not declared")
    return await rig.open_with(Feature.NOTEBOOK_CODE)


@check("The code is compiled without PyCF_ALLOW_TOP_LEVEL_AWAIT, or each run has a new loop.")
async def await_works_at_the_top_level(rig: SandboxRig) -> None:
    """Code can await, a task lasts into the next run, and `asyncio.run` still works."""
    box = await rig.open_with(Feature.NOTEBOOK_CODE)
    code = """
        import asyncio
        queue = asyncio.Queue()
        task = asyncio.create_task(queue.get())
        await asyncio.sleep(0, "slept")
    """
    same("the awaited value", await evaluate(box, code), "slept")
    same("the task's result", await evaluate(box, "await queue.put(7)\nawait task"), 7)
    same("the result of asyncio.run", await evaluate(box, "asyncio.run(asyncio.sleep(0, 8))"), 8)


@check("The source goes straight to compile(), or such lines are dropped by a pattern.")
async def shell_commands_and_magics_work(rig: SandboxRig) -> None:
    """`!command` and `%matplotlib` work, other magics are named, and strings are left alone."""
    box = await rig.open_with(Feature.NOTEBOOK_CODE)
    code = "%matplotlib inline\nword = 'hi'\n!echo {word}\n'''\n!ls'''"
    result = succeeded(await box.run(code))
    same("the output and value", (result.stdout.strip(), result.value), ("hi", r"'\n!ls'"))
    result = await box.run("%no_such_magic 1")
    named = result.error and "%no_such_magic" in result.error.message
    expect(named, "an error that names the magic", result)


@check("A wrapper that is dropped closes the buffer that the next run's sys.stdout shares.")
async def stdout_can_be_wrapped_again(rig: SandboxRig) -> None:
    """Replacing sys.stdout with a wrapper of its buffer loses no output, then or later."""
    box = await rig.open_with(Feature.NOTEBOOK_CODE)
    wrap = "import gc, io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8'); "
    for code in (wrap, "gc.collect(); ", wrap, wrap, "gc.collect(); "):
        same("the output", succeeded(await box.run(f"{code}print('é')")).stdout, "é\n")


@check("Any thread that outlasts an interrupt is taken for runaway code.")
async def an_idle_thread_costs_no_variables(rig: SandboxRig) -> None:
    """A timeout keeps the variables when a thread only waits, as a progress bar's does."""
    box = await rig.open_with(Feature.NOTEBOOK_CODE)
    await evaluate(box, "import threading, time; kept = 1")
    code = "threading.Thread(target=threading.Event().wait, daemon=True).start(); time.sleep(60)"
    result = await box.run(code, timeout=0.3)
    same("the status and state_lost", (result.status, result.state_lost), ("timeout", False))
    same("a variable", await evaluate(box, "kept"), 1)


@check("Output is dropped once the cap is reached.")
async def the_end_of_long_output_is_kept(rig: SandboxRig) -> None:
    """After more progress redraws than the cap holds, the last line still comes back."""
    box = await rig.open_with(Feature.NOTEBOOK_CODE, output_limit_kb=16)
    result = await box.run(r"print('first'); print('\r50%' * 50_000); print('result')")
    found = (result.stdout[:6], result.stdout[-7:], result.truncated)
    same("the start, the end and `truncated`", found, ("first\n", "result\n", True))


@check("Workers are spawned, so they lack the cell's functions, or /dev/shm is denied.")
async def process_pools_run_a_cells_function(rig: SandboxRig) -> None:
    """Both kinds of process pool can run a function that an earlier run defined."""
    box = await rig.open_with(Feature.NOTEBOOK_CODE)
    await evaluate(box, "def square(n): return n * n")
    code = """
        import concurrent.futures, multiprocessing
        with concurrent.futures.ProcessPoolExecutor(2) as executor:
            first = list(executor.map(square, [2, 3]))
        with multiprocessing.Pool(2) as pool, multiprocessing.Lock():
            second = pool.map(square, [4])
        first + second
    """
    same("the results", await evaluate(box, code), [4, 9, 16])


@check("Only pyplot.show is redirected. Other libraries write a page and open a browser on it.")
async def a_page_for_the_browser_is_a_display(rig: SandboxRig) -> None:
    """A page that a library opens in the web browser comes back as a display."""
    box = await _open_with_displays(rig)
    await box.write("chart.html", b"<p>a chart</p>")
    code = "import os, webbrowser; webbrowser.open('file://' + os.path.abspath('chart.html'))"
    pages = [bundle.get("text/html") for bundle in succeeded(await box.run(code)).displays]
    same("the pages displayed", pages, ["<p>a chart</p>"])


@check("A figure's text/plain is only its repr.")
async def figures_are_described_in_words(rig: SandboxRig) -> None:
    """`figure.show()` gives an image, with the title, labels and kind of plot as text."""
    box = await _open_with_displays(rig)
    if not await evaluate(box, "import importlib.util as u; bool(u.find_spec('matplotlib'))"):
        raise Unsupported("the sandbox has no matplotlib")
    code = """
        import matplotlib.pyplot as plt
        figure, axes = plt.subplots(figsize=(2, 2))
        axes.bar([1], [2])
        axes.set(title="Sales", xlabel="month", ylabel="euros")
        figure.show()
    """
    displays = succeeded(await box.run(source(code))).displays
    same("whether each display is an image", ["image/png" in each for each in displays], [True])
    text = str(displays[0].get("text/plain"))
    wanted = ("Sales", "month", "euros", "bar")
    expect(all(word in text for word in wanted), f"a text with {wanted}", [text])
