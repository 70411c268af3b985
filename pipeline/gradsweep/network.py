"""Whether a server answers. The clients of MLflow and Ray would go on trying for minutes."""

import socket
from urllib.parse import urlsplit


def why_unreachable(address: str, usual_port: int | None) -> str:
    """Nothing, if a connection can be made or the address names no host and port."""
    try:
        where = urlsplit(address if "://" in address else f"//{address}")
        if where.hostname and (port := where.port or usual_port):
            socket.create_connection((where.hostname, port), timeout=10).close()
    except OSError as error:
        return error.strerror or "no answer"
    except ValueError:
        return "a bad address"
    return ""
