"""An OpenAI-compatible endpoint on loopback that answers from a script."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content=None, **more):
    message = {"role": "assistant", "content": content, **more}
    return 200, json.dumps({"choices": [{"index": 0, "message": message}]})


def opinion(verdict, reason="It says so."):
    return completion(json.dumps({"verdict": verdict, "reason": reason}))


@contextmanager
def model_endpoint(*answers):
    """Gives its base URL and the requests so far. The last answer repeats, and None hangs."""
    requests, closing = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({"path": self.path, "key": self.headers["Authorization"], **body})
            answer = answers[min(len(requests), len(answers)) - 1]
            if answer is None:
                closing.wait()
                return
            self.send_response(answer[0])
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(answer[1].encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            closing.set()
            server.shutdown()
