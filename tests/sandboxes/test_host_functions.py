"""Host functions, folders and background programs as users reach them, beyond the suite."""

import asyncio
import datetime
import gc
import io

import pytest
from pydantic import BaseModel

from sandsmith.core import InputError


class Order(BaseModel):
    day: datetime.date
    units: list[int]


def doubled(order: Order) -> Order:
    return Order(day=order.day, units=[2 * n for n in order.units])


def test_models_dates_and_calls_from_threads_and_forks(app):
    code = """
import datetime, multiprocessing, concurrent.futures as futures
orders = [{"day": datetime.date(2024, 1, 2), "units": {n}} for n in range(4)]
with multiprocessing.Pool(2) as pool, futures.ThreadPoolExecutor(4) as threads:
    answers = pool.map(doubled, orders), list(threads.map(doubled, orders))
answers[0] == answers[1] and answers[0][3]
"""
    with app.open_sandbox(functions={"doubled": doubled}) as box:
        saved = box.snapshot()
        for _ in range(2):
            assert box.run(code).value == "{'day': '2024-01-02', 'units': [6]}"
            box.restore(saved)
        assert "order.day" in box.run("doubled({'day': 'x', 'units': []})").error.message


def test_an_async_function_runs_on_the_callers_loop_and_is_cancelled_with_its_run(app):
    async def scenario():
        here, entered, cancelled = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

        async def wait():
            assert asyncio.get_running_loop() is here
            entered.set()
            try:
                await asyncio.Future()
            finally:
                cancelled.set()

        async with app.open_async_sandbox(functions={"wait": wait}) as box, asyncio.timeout(60):
            run = asyncio.create_task(box.run("wait()"))
            await entered.wait()
            run.cancel()
            await cancelled.wait()

    asyncio.run(scenario())


@pytest.mark.parametrize("functions", [{"a b": len}, {"f": 1}, [doubled]])
def test_what_cannot_be_a_function_is_refused(app, functions):
    with pytest.raises(InputError):
        app.open_sandbox(functions=functions)


def test_an_open_file_is_uploaded_whole_and_left_open(app):
    file = io.BytesIO(b"whole")
    file.read(2)
    with app.open_sandbox() as box:
        box.upload(file, "a/b")
        assert (box.read("a/b"), file.closed) == (b"whole", False)


def test_a_dropped_handle_warns_but_not_while_its_program_is_held(app):
    program = app.open_sandbox().start(["sh", "-c", "sleep 0.1; echo done"])
    gc.collect()
    assert program.wait(60).stdout == "done\n"
    with pytest.warns(ResourceWarning, match="without close"):  # noqa: PT031
        del program
        app.open_sandbox().close()  # by when the loop has let go of the last call
        gc.collect()
