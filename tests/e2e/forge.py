"""Serves the current folder on loopback, as a registry, a git host, an API or a proxy would. It notes each request in `requests`."""

import http.server, os, ssl, subprocess, sys

GIT_LOGIN = "Basic bWU6cGxhbnRlZC1wYXNzd29yZA=="


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def handle_any(self):
        with open("requests", "a") as log:
            print(self.command, self.path, file=log)
        login = self.headers.get("Authorization", "")
        if self.command == "CONNECT":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.handle_one_request()
        elif "://" in self.path or self.path == "/hello":
            self.reply(200, b"hello from the service")
        elif self.path.startswith("/api/"):
            self.reply(200, f'{{"seen": "{login}"}}'.encode(), [("Content-Type", "application/json")])
        elif ".git/" not in self.path:
            super().do_GET()
        elif login != GIT_LOGIN:
            self.reply(401, headers=[("WWW-Authenticate", "Basic realm=git")])
        else:
            self.run_git()

    def run_git(self):
        path, _, query = self.path.partition("?")
        env = dict(os.environ, GIT_PROJECT_ROOT=".", GIT_HTTP_EXPORT_ALL="1", REMOTE_USER="me", PATH_INFO=path)
        env.update(QUERY_STRING=query, REQUEST_METHOD=self.command, CONTENT_TYPE=self.headers.get("Content-Type", ""))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        printed = subprocess.run(["git", "http-backend"], input=sent, env=env, stdout=subprocess.PIPE).stdout
        head, _, body = printed.partition(b"\r\n\r\n")
        self.reply(200, body, [line.split(": ", 1) for line in head.decode().split("\r\n")])

    do_GET = do_POST = do_CONNECT = handle_any


server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
server.handle_error = lambda *_: None
if os.path.exists("certificate.pem"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
