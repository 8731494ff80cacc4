"""The program that runs inside a sandbox, and the host side that speaks to it."""
