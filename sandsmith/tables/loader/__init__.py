"""The code that turns a file and its layout into a table.

It also runs in sandboxes and exported scripts, as the one text that `loader_source` joins from
these modules. So they import only the standard library, numpy, pandas and each other, and no two
of them may define the same name.
"""
