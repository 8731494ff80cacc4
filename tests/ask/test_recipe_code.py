"""A plugin's recipe does in a tool what it does in its own module, and spoils none of ours."""

import pytest

from sandsmith.core import Recipe, Role

BODY = "def scaled(df, column):\n    return {'x': len(df) * K}\n"
TALL = {
    "operation": "scaled",
    "columns": {"column": "yield_kg"},
    "filters": [{"column": "height", "test": ">", "value": 5}],
}


@pytest.mark.parametrize(
    "top",
    [
        "K = 3\nK *= 2",
        "K = 3; K = K * 2",
        "T = {'k': 1}\nT['k'] = 6\nK = T['k']",
        "T = []\nT.append(6)\nK = T[0]",
        "K = 0\nfor n in (1, 2, 3):\n    K += n",
        "if True:\n    import math\nK = math.factorial(3)",
        "from __future__ import annotations\ndef f(x: Late): return 6\nclass Late: ...\nK = f(1)",
        "T = []\ndef note(f):\n    T.append(6)\n@note\ndef f(): ...\nK = T[0]",
        "def where(): return 2\ndef keep(): return 3\nK = where() * keep()",
        "ROWS = 6\nK = ROWS",
        "import math as operator\nK = operator.factorial(3)",
        "def int(): return 6\nK = int()",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import sandsmith\nK = 6",
        "import pluggy\nmark = pluggy.HookimplMarker('x')\n@mark\ndef hook(): ...\nK = 6",
        "K = 2 + len(__name__)\nif __name__ == '__main__':\n    print(K)",
        "from sandsmith.core import Recipe\nK = 6\nR = Recipe(code=open(__file__).read())",
    ],
)
@pytest.mark.slow
def test_a_recipes_module_keeps_its_meaning(desk, trees, top):
    recipe = Recipe(code=f"{top}\n{BODY}", method="scaled {column}", roles=(Role("column"),))
    desk.recipes = {"scaled": recipe}
    answer = desk.ask("Scale it", {"recipe": TALL})
    used = trees["yield_kg"][trees["height"] > 5].count()
    assert answer.result == {"x": 6 * used}
    assert f"on {used} of 120 rows" in answer.method
