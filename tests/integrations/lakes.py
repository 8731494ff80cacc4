"""A small table, and a question about it with the scripted model's reply."""

from pathlib import Path

from sandsmith.core.comparison import is_number, leaves

REPOSITORY = Path(__file__).parents[2]
LAKES = "lake,depth,width\nErie,10,1\nErie,20,3\nHuron,50,5\nHuron,70,9\n"
AVERAGE = "average depth by lake"
AVERAGE_PLAN = {"operation": "aggregate", "metrics": ["mean of depth"], "group_by": ["lake"]}
MEAN_DEPTHS = {15, 60}
MEAN_WIDTHS = {2, 7}


def numbers(result):
    return {leaf for leaf in leaves(result) if is_number(leaf)}


def parameter_for(column, schema):
    """Return the name of the parameter whose default is this column."""
    return next(k for k, v in schema["properties"].items() if v.get("default") == column)
