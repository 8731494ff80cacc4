"""The program that runs inside a sandbox and gives it the `Sandbox` contract's behaviour.

It is sent to the sandbox as source, so it uses only the standard library and relative imports.
A supervisor speaks to the host and runs no user code; the interpreter is its child.
"""
