"""A stdio MCP server that reports what it can see."""

import os
import socket
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("probe")


@server.tool()
def look(files: list[str]) -> dict[str, list[str]]:
    """Lists its variables, its network interfaces, and which files it can read."""
    return {
        "variables": sorted(os.environ),
        "interfaces": [name for _, name in socket.if_nameindex()],
        "readable": [Path(file).name for file in files if os.access(file, os.R_OK)],
    }


server.run()
