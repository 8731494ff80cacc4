"""The code that works out a file's layout from its first rows.

Exported scripts carry it too, so the rules of `sandsmith.tables.loader` apply. It does not import
pandas. It needs charset-normalizer for a text file that is not UTF-8.
"""
