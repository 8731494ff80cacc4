"""Has `improve --auto` judge right and subtly wrong rewrites of pandas functions.

    python benchmarks/rewrites.py [CASES.yaml] [--no-tests]

The rewrites are prepared, so this measures the comparison and not a model.
"""

import argparse
import tempfile
from pathlib import Path

import yaml

import sandsmith

CASES = Path(__file__).with_name("rewrites.yaml")
IMPORTS = "import numpy as np\nimport pandas as pd\n\n\n"


def rewrites(case):
    yield "right", case["right"]
    for fault, (before, after) in case["wrong"].items():
        assert before in case["right"], fault
        yield fault, case["right"].replace(before, after)


def judge(cases, home, with_tests):
    """Yield each rewrite's function, its fault or `right`, and its entry in the run's history."""
    work = [(case, *each) for case in yaml.safe_load(cases.read_text()) for each in rewrites(case)]
    replies = {"replies": [IMPORTS + code for _, _, code in work]}
    llm = {"models": {"coding": "scripted"}, "options": {"scripted": replies}}
    with sandsmith.Sandsmith({"home": home, "llm": llm}) as app:
        graph = app.build_graph("improve")
        for case, fault, _ in work:
            given = {"initial_code": IMPORTS + case["old"], "auto": True, "max_iterations": 1}
            given["tests"] = IMPORTS + case["test"] if with_tests else None
            yield case["name"], fault, graph.invoke(given)["history"][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", type=Path, nargs="?", default=CASES)
    parser.add_argument("--no-tests", action="store_true", help="give improve only the code")
    options = parser.parse_args()
    right, wrong = [], []
    with tempfile.TemporaryDirectory() as home:
        for name, fault, found in judge(options.cases, home, not options.no_tests):
            (right if fault == "right" else wrong).append(found["decision"] == "accepted")
            print(f"{name}, {fault}: {found['decision']}.", *found["objections"], flush=True)
    print(f"right rewrites accepted: {sum(right)} of {len(right)}")
    print(f"wrong rewrites refused: {len(wrong) - sum(wrong)} of {len(wrong)}")


if __name__ == "__main__":
    main()
