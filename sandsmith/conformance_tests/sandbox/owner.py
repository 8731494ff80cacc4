"""A host program that opens a sandbox and waits to be killed. The suite sends its job on stdin."""

import ast
import asyncio
import pickle
import sys


async def _own() -> None:
    sys.path[:] = pickle.load(sys.stdin.buffer)
    kind, options, workdir, spec, code = pickle.load(sys.stdin.buffer)
    answer, sys.stdout = sys.stdout, sys.stderr
    backend = kind(options, workdir)
    try:
        async with await backend.open(spec) as box:
            print(ast.literal_eval((await box.run(code)).value), file=answer, flush=True)
            await asyncio.to_thread(sys.stdin.buffer.read)
    finally:
        await backend.close()


if __name__ == "__main__":
    asyncio.run(_own())
