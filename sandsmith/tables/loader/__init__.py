"""The code that turns a file and its layout into a table.

It also runs in sandboxes and exported scripts, as the one text that `loader_source` joins from
these modules. So they import only the standard library, numpy, pandas, pyarrow, openpyxl and each
other, and no two of them may define the same name. Those that the sniffer uses (`basics`,
`numerals`, `dates`, `workbook`) import only the standard library until they are called.
"""
