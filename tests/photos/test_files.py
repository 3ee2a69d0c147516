"""Getting the networks' files. The hub is a server on loopback."""

import hashlib
import http.server
import os
import socket
import subprocess
import sys
import threading

import pytest

from radl_jax import recogniser
from radl_jax.photos import files

CONTENT = b"weights" * 100
NETWORK = files.Network("maker/network", "network.onnx", hashlib.sha256(CONTENT).hexdigest())

# The hub's client reads its address when it is imported.
PROGRAM = f"""
from radl_jax.photos.files import Network, read
good = {NETWORK!r}
for network in (good, good, good._replace(file="other.onnx"), good._replace(file="absent.onnx")):
    try:
        print(len(read(network, None)))
    except ValueError as error:
        print(error)
"""


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append((self.command, self.path))
        content = CONTENT if self.path.endswith("network.onnx") else b"something else"
        self.send_response(404 if "absent" in self.path else 200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def fetch(port, home):
    pytest.importorskip("huggingface_hub")
    own = {k: v for k, v in os.environ.items() if "HF_" not in k and "PROXY" not in k.upper()}
    own |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(home)}
    return subprocess.run([sys.executable, "-c", PROGRAM], env=own, capture_output=True, text=True)


def test_a_file_is_downloaded_once_and_verified(tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        first, second, other, absent = fetch(server.server_port, tmp_path).stdout.splitlines()
        server.shutdown()
    assert first == second == str(len(CONTENT))
    assert server.asked.count(("GET", "/maker/network/resolve/main/network.onnx")) == 1
    assert "other.onnx is damaged, or another version" in other
    assert "cannot download absent.onnx" in absent and "--networks_dir" in absent

    with socket.socket() as deaf:  # It holds a port, and refuses every connection.
        deaf.bind(("127.0.0.1", 0))
        offline = fetch(deaf.getsockname()[1], tmp_path)
    first, *_, absent = offline.stdout.splitlines()
    assert first == str(len(CONTENT)) and "cannot download" in absent and not offline.stderr


def test_a_folder_is_read_and_verified(tmp_path):
    with pytest.raises(ValueError, match=r"lacks network\.onnx: .* maker/network"):
        files.read(NETWORK, str(tmp_path))
    (tmp_path / NETWORK.file).write_bytes(CONTENT[:-1])
    with pytest.raises(ValueError, match="is damaged"):
        files.read(NETWORK, str(tmp_path))
    (tmp_path / NETWORK.file).write_bytes(CONTENT)
    assert files.read(NETWORK, str(tmp_path)) == CONTENT


def test_without_the_extra_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ValueError, match=r'pip install "radl_jax\[photos\]"'):
        recogniser.verify("a.jpg", "b.jpg")
