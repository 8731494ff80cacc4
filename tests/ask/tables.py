"""Seeded tables for the tests."""

import numpy as np
import pandas as pd


def orchard():
    """One row a tree. `yield_kg` and `variety` have gaps."""
    rng, n = np.random.default_rng(11), 120
    plot = rng.choice(["north", "south", "ridge"], n)
    height = rng.uniform(2, 9, n).round(2)
    table = pd.DataFrame(
        {
            "tree_id": np.arange(1, n + 1),
            "plot": plot,
            "variety": rng.choice(["Bramley", "Cox"], n),
            "height": height,
            "girth": (height * 9 + rng.normal(0, 6, n)).round(1),
            "yield_kg": (height * 7 + (plot == "south") * 12 + rng.gamma(2, 6, n)).round(2),
            "branches": rng.integers(0, 7, n),
            "pruned": rng.choice(["yes", "no"], n),
            "planted": pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.permutation(1090)[:n], "D"),
        }
    )
    table.loc[::17, "yield_kg"] = np.nan
    table.loc[5::40, "variety"] = np.nan
    table.loc[3, "yield_kg"] = 400
    return table
