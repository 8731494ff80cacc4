"""The code that turns a file and its layout into a table.

It also runs in sandboxes and exported scripts, so these modules import only the standard library,
the libraries that read tables, `sandsmith.core.text` and each other. Those that the sniffer uses
import only the standard library until they are called.
"""
