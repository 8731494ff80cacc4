"""The code that turns a file and its layout into a table.

It also runs in sandboxes and exported scripts, so these modules import only the standard library,
the libraries that read tables, and each other.
Those that the sniffer uses (`basics`,
`numerals`, `dates`, `workbook`) import only the standard library until they are called.
"""
