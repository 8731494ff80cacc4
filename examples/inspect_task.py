"""An Inspect task whose tools run in a sandbox. Needs the `inspect` extra.

inspect eval examples/inspect_task.py --model PROVIDER/MODEL
"""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, python


@task
def add_up():
    sample = Sample("Add up numbers.txt.", target="42", files={"numbers.txt": "20\n22\n"})
    return Task(
        dataset=[sample],
        solver=[use_tools(bash(timeout=60), python(timeout=60)), generate()],
        scorer=includes(),
        sandbox="sandsmith",
    )
