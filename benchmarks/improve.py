"""Runs `improve --auto` on HumanEval tasks, and scores every version on tests that it never saw.

    python benchmarks/improve.py humaneval.jsonl results.jsonl --model embedded

The workflow is given no tests, so only its own comparison stands between a bad version and
acceptance. Tasks that are already in the results file are not run again.
"""

import argparse
import ast
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import sandsmith
from sandsmith.core.config.loading import load_config


def passes(app, task, code):
    """The task's own prompt comes first, since some tests use the helpers in it."""
    if not code:
        return False
    with app.open_sandbox(preload=(), timeout_seconds=20) as box:
        program = [task["prompt"], code, task["test"], f"check({task['entry_point']})"]
        return box.run("\n\n".join(program)).status == "ok"


def reference(task):
    """Return the task's own solution, without the docstrings that the problem already gives."""
    tree = ast.parse(task["prompt"] + task["canonical_solution"])
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree) + "\n"


def run(app, task, options):
    given = {
        "problem_description": task["prompt"],
        "entry_point": task["entry_point"],
        "max_iterations": options.iterations,
        "improvement_prompt": options.prompt,
        "auto": True,
    }
    if options.start == "reference":
        given["initial_code"] = reference(task)
    began = time.monotonic()
    updates = list(app.build_graph("improve").stream(given, stream_mode="updates"))
    first, last = updates[0]["first"], updates[-1]["finish"]
    return {
        "task": task["task_id"],
        "seconds": time.monotonic() - began,
        "first": first["code"],
        "before": passes(app, task, first["code"]),
        "after": passes(app, task, last["code"]),
        "rounds": [{**each, "passes": passes(app, task, each["code"])} for each in last["history"]],
    }


def report(results):
    print(f"tasks: {len(results)}, in {sum(r['seconds'] for r in results):.0f} s")
    print(f"passing before: {sum(r['before'] for r in results)}")
    print(f"passing after: {sum(r['after'] for r in results)}")
    fates = Counter()
    for result in results:
        was = result["before"]
        for each in result["rounds"]:
            kinds = {(True, False): "a regression", (False, True): "a fix"}
            kind = kinds.get((was, each["passes"]), "passes still" if was else "fails still")
            fates[kind, each["decision"]] += 1
            was = each["passes"] if each["decision"] == "accepted" else was
    for (kind, decision), count in sorted(fates.items()):
        print(f"{kind}, {decision}: {count}")
    print(f"regressions accepted: {fates['a regression', 'accepted']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", type=Path, help="HumanEval tasks, as JSON lines")
    parser.add_argument("results", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--start", choices=("model", "reference"), default="model")
    parser.add_argument("--iterations", type=int, default=1)
    parser.add_argument("--prompt", default="make it better")
    parser.add_argument("--jobs", type=int, default=1, help="how many tasks to run at once")
    options = parser.parse_args()
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {result["task"] for result in results}
    tasks = map(json.loads, options.tasks.read_text().splitlines())
    config = load_config(overrides={"llm": {"models": {"coding": options.model}}})
    with sandsmith.Sandsmith(config) as app, ThreadPoolExecutor(options.jobs) as pool:
        runs = [pool.submit(run, app, t, options) for t in tasks if t["task_id"] not in done]
        for finished in as_completed(runs):
            results.append(finished.result())
            with options.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
    report(results)


if __name__ == "__main__":
    main()
