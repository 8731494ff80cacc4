"""The warm interpreter and the kernel layers around each fork of it.

This runs outside the host process and imports only the standard library and the guest.
"""
