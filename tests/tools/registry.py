"""A Cargo registry on loopback, in memory. It prints the URL of its index, and serves until it is killed.

It has a sparse index, downloads and `cargo publish`, as the Cargo Book's "Running a Registry" describes them.
"""

import hashlib
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

# What each GET is answered with, by its path.
FILES: dict[str, bytes] = {}


def index_path(name: str) -> str:
    folders = {1: "1", 2: "2", 3: f"3/{name[0]}"}
    return f"/index/{folders.get(len(name), f'{name[:2]}/{name[2:4]}')}/{name}".lower()


def index_dependency(sent: dict[str, Any]) -> dict[str, Any]:
    """The index has other keys than an upload for a dependency's version and its two names."""
    dependency = dict(sent, package=sent["name"])
    dependency["name"] = dependency.pop("explicit_name_in_toml", None) or sent["name"]
    dependency["req"] = dependency.pop("version_req")
    return dependency


class Registry(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path in FILES:
            self.answer(HTTPStatus.OK, FILES[self.path])
        else:
            self.answer(HTTPStatus.NOT_FOUND, b"")

    def do_PUT(self) -> None:
        """Takes an upload: its description as JSON, and then the archive, each after its length."""
        description, archive = json.loads(self.read_part()), self.read_part()
        name, version = description["name"], description["vers"]
        entry = {
            "name": name,
            "vers": version,
            "deps": [index_dependency(it) for it in description["deps"]],
            "features": description["features"],
            "cksum": hashlib.sha256(archive).hexdigest(),
            "yanked": False,
        }
        FILES[f"/crates/{name}/{version}/download"] = archive
        earlier = FILES.get(index_path(name), b"")
        FILES[index_path(name)] = earlier + json.dumps(entry).encode() + b"\n"
        self.answer(HTTPStatus.OK, b"{}")

    def read_part(self) -> bytes:
        return self.rfile.read(int.from_bytes(self.rfile.read(4), "little"))

    def answer(self, status: HTTPStatus, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    url = f"http://127.0.0.1:{server.server_port}"
    FILES["/index/config.json"] = json.dumps(
        {"dl": f"{url}/crates", "api": url}
    ).encode()
    print(f"sparse+{url}/index/", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
