# docs/helm.md describes each of these.

# What scripts/chart-image has built, where the nodes can get it.
image: localhost/runcage:latest
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The nodes that get runcage. Its pods get these tolerations too.
nodeSelector:
  runcage.org/install: "true"
tolerations: []

# Each profile NAME gets a handler and a RuntimeClass runcage-NAME, and `default` gets `runcage`.
# An entry holds the keys of runcage-profile(5). An empty one names a built-in profile or a file that
# the nodes have already, and null leaves one of these three out.
profiles:
  default: {}
  networked: {}
  service: {}

# What the scheduler counts for each pod besides its containers: the shim.
overhead:
  memory: 4Mi

# Adds the profiles gvisor and gvisor-networked. Only a node with a runsc that works gets those.
gvisor:
  enabled: false
  # In place of the above, for each profile with `isolation: gvisor`: the shim and the pause container.
  overhead:
    memory: 32Mi

containerd:
  config: /etc/containerd/config.toml
  socket: /run/containerd/containerd.sock
  # It runs on the node, and only when the handlers have changed.
  restartCommand: [systemctl, restart, containerd]
  # After this long without the new handlers, the old configuration is put back.
  restartSeconds: 90

# A folder of the node that is for runcage alone, and from which programs may run.
installDirectory: /opt/runcage

# Whether a node is ready only if CRIU can dump and restore a container on it.
requireCriu: true

metrics:
  enabled: true
  port: 9477
  intervalSeconds: 15

# `runcage serve`, as a StatefulSet behind the Service runcage-server. It needs no labelled node.
server:
  enabled: false
  replicas: 2
  # A Secret of yours, whose entry `keys` holds the API keys, one a line.
  keysSecret: ""
  # A Secret of the type kubernetes.io/tls. Without one, the server speaks plain HTTP.
  tlsSecret: ""
  # The names that clients reach it by, besides those of its Service.
  domains: []
  clusterDomain: cluster.local
  # Each entry NAME holds the keys of the template of that name.
  templates: {}
  # Sandboxes and snapshots of one key, and sandboxes of all keys. Both count on each replica.
  quota: 1000
  capacity: 2000
  # Each replica's volume, for images, disks and hibernated sandboxes.
  storage:
    className: null
    size: 50Gi
  # For a replica together with its sandboxes.
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  # How long a replica that is stopped has to hibernate its sandboxes.
  graceSeconds: 300
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # For the files that templates name.
  volumes: []
  volumeMounts: []
