"""The MCP server behind `sandsmith mcp`."""
