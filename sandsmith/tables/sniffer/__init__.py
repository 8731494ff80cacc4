"""The code that works out a file's layout from its first rows.

Exported scripts carry it too, so the rules of `sandsmith.tables.loader` apply. It does not import
pandas, and it works without charset-normalizer, which only widens the choice of encodings.
"""
