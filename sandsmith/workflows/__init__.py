"""LangGraph graphs over the contracts."""
