"""An OAuth server whose refresh tokens work once."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class TokenServer(ThreadingHTTPServer):
    """Holds each answer back until `release` is set, so that a test can make refreshes overlap."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.generation, self.refused = 0, 0
        self.lock, self.release = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def exchange(self, token):
        with self.lock:
            if token != f"made-up-refresh-{self.generation}":
                self.refused += 1
                return None
            self.generation += 1
            return {"refresh": f"made-up-refresh-{self.generation}",
                    "access": f"made-up-access-{self.generation}"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/":
            tokens = self.server.exchange(body)
        else:
            tokens = self.server.exchange(json.loads(body)["refresh_token"])
            tokens = tokens and {"access_token": tokens["access"], "expires_in": 3600,
                                 "refresh_token": tokens["refresh"]}
        self.server.release.wait(60)
        self.send_response(200 if tokens else 400)
        self.end_headers()
        self.wfile.write(json.dumps(tokens).encode())

    def log_message(self, *args):
        pass
