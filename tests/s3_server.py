"""moto's S3 on loopback, with a record of its requests and a way to make them fail."""

import contextlib
import datetime as dt
import logging
import os
import threading

KEY, SECRET = "QQQKEYQQQ", "QQQSECRETQQQ"
ACCOUNT, ACCOUNT_KEY = "club", "QQQQ+AZURE/KEYQQQQQ="


def environment(port):
    """Without an endpoint, a region and keys, a client would call its cloud or the metadata address."""
    inherited = ("AWS", "AZURE", "GOOGLE", "GCE_", "CLOUD_STORAGE", "STORAGE_EMULATOR")
    own = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    return own | {
        "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}",
        "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
        "GCE_METADATA_ROOT": f"127.0.0.1:{port}",
        "AZURE_STORAGE_SERVICE_ENDPOINT": f"http://127.0.0.1:{port}/{ACCOUNT}",
        "AZURE_STORAGE_KEY": ACCOUNT_KEY,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class Server:
    def __init__(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.moto_server.werkzeug_app import create_backend_app
        from moto.s3.models import s3_backends

        self._app, self._store = create_backend_app("s3"), s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self.port = 0
        self.reset()

    def reset(self):
        self._store.reset()
        self._store.create_bucket("lake", "us-east-1")
        # Each is a method, a key and a query. `before` gets the same, and may return True or a status.
        self.requests, self.before = [], lambda method, key, query: False

    def __call__(self, environ, start_response):
        key = environ["PATH_INFO"].encode("latin-1").decode().removeprefix("/lake").removeprefix("/")
        self.requests.append(request := (environ["REQUEST_METHOD"], key, environ["QUERY_STRING"]))
        if status := self.before(*request):
            start_response("403 Forbidden" if status is True else status, [("Content-Length", "0")])
            return []
        return self._app(environ, start_response)

    def put(self, key, content, written=None):
        made = self._store.put_object(
            "lake", key, content if isinstance(content, bytes) else content.encode()
        )
        made.last_modified = written or made.last_modified

    def put_old(self, key, content):
        self.put(key, content, dt.datetime(2024, 1, 1))

    def get(self, key):
        return self._store.get_object("lake", key)

    def delete(self, key):
        self._store.delete_object("lake", key)

    def names(self):
        return sorted(self._store.get_bucket("lake").keys)

    def asked(self, method):
        return sorted({key for own, key, _ in self.requests if own == method and key})


@contextlib.contextmanager
def serving():
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = Server()
    listener = make_server("127.0.0.1", 0, server, threaded=True)
    server.port = listener.port
    threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield server
    finally:
        listener.shutdown()
        listener.server_close()
