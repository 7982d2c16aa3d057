# For the Agent Sandbox controller (kubernetes-sigs/agent-sandbox) with its extensions. A SandboxWarmPool
# names this template. Idle sandboxes hibernate, and the router's next request wakes them.
#
# The router passes a client's requests on to port 8888, with no check of its own here: the
# NetworkPolicy that the controller makes for a template is what keeps others out. The small server
# below answers them with a stock image; an image with a server of its own can take its place.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: runcage
spec:
  podTemplate:
    metadata:
      annotations:
        org.runcage.idle-pause: 60s
    spec:
      runtimeClassName: runcage-networked
      volumes:
        - name: workspace
          emptyDir: {sizeLimit: 1Gi}
      containers:
        - name: sandbox
          image: python:3.13-slim
          workingDir: /workspace
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
          resources:
            limits: {cpu: "1", memory: 1Gi}
            requests: {cpu: 50m, memory: 64Mi}
          ports:
            - containerPort: 8888
          # Neither wakes it. An exec probe would.
          readinessProbe:
            httpGet: {path: /, port: 8888}
            periodSeconds: 2
            timeoutSeconds: 10
          livenessProbe:
            tcpSocket: {port: 8888}
            timeoutSeconds: 10
            failureThreshold: 6
          command:
            - python3
            - -I
            - -c
            - |
              import email, http.server, json, signal, socketserver, subprocess, sys, urllib.parse
              from pathlib import Path

              def describe(file):
                  status = file.lstat()
                  return {"name": file.name, "size": status.st_size, "mod_time": status.st_mtime,
                          "type": "directory" if file.is_dir() else "file"}

              def execute(body):
                  ended = subprocess.run(json.loads(body)["command"], shell=True, capture_output=True,
                                         stdin=subprocess.DEVNULL, errors="replace")
                  return {"stdout": ended.stdout, "stderr": ended.stderr, "exit_code": ended.returncode}

              def upload(content_type, body):
                  form = email.message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + body)
                  part, = (part for part in form.walk() if part.get_filename())
                  name = part.get_filename()
                  Path(name).parent.mkdir(parents=True, exist_ok=True)
                  Path(name).write_bytes(part.get_payload(decode=True))
                  return {"message": f"wrote {name}"}

              # It closes each connection after its answer. One that stayed open would keep the pod awake.
              class Handler(http.server.BaseHTTPRequestHandler):
                  def answer(self):
                      action, _, name = urllib.parse.unquote(self.path[1:]).partition("/")
                      body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                      match self.command, action:
                          case "GET", "": return {"status": "ok"}
                          case "GET", "download": return Path(name).read_bytes()
                          case "GET", "list": return list(map(describe, Path(name).iterdir()))
                          case "GET", "exists": return {"path": name, "exists": Path(name).exists()}
                          case "POST", "execute": return execute(body)
                          case "POST", "upload": return upload(self.headers["Content-Type"], body)
                      raise FileNotFoundError(self.path)

                  def do_GET(self):
                      try:
                          status, answer = 200, self.answer()
                      except (OSError, ValueError, KeyError, TypeError) as error:
                          status = 404 if isinstance(error, FileNotFoundError) else 400
                          answer = {"message": str(error)}
                      is_file = isinstance(answer, bytes)
                      body = answer if is_file else json.dumps(answer).encode()
                      self.send_response_only(status)
                      self.send_header("Content-Type", "application/" + ("octet-stream" if is_file else "json"))
                      self.send_header("Content-Length", len(body))
                      self.end_headers()
                      self.wfile.write(body)

                  do_POST = do_GET

              class Server(socketserver.ThreadingTCPServer):
                  allow_reuse_address = daemon_threads = True
                  request_queue_size = 128

              signal.signal(signal.SIGTERM, lambda *_: sys.exit())
              Server(("", 8888), Handler).serve_forever(None)
