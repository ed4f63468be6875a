image:
  # Required: where you have pushed the image of deploy/image/Dockerfile.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: the URLs of your etcd, which this chart does not run.
etcd: []

# Required: s3://..., or a directory that exists on a file system which every node's host mounts.
store: ""

# Settings for both roles, as in the TOML file. For example: {cluster: {lost_seconds: 900}}
settings: {}

api:
  # Required: a Secret with ca.crt, tls.crt and tls.key, from the folder `api` of `dsec certs`.
  tlsSecret: ""
  # A Secret whose key `token` is the admin token of a new cluster. If empty, one is made.
  adminTokenSecret: ""
  replicas: 2
  port: 7480
  service:
    type: ClusterIP
    annotations: {}
  settings: {}
  resources:
    requests: {cpu: 500m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

node:
  # Required: the same, from the folder `node`.
  tlsSecret: ""
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  envSecret: ""
  # On the host's own address.
  port: 7481
  # On a disk of the host. It holds the node's identity, its cache and its sandboxes' disks.
  stateDir: /var/lib/dsec
  # The cgroup of the sandboxes, outside those of Kubernetes.
  cgroupParent: /dsec
  # Further directories of the host, which are mounted read-only at the same paths.
  hostPaths: []
  settings: {}
  # For the daemon alone. Sandboxes do not count.
  resources:
    requests: {cpu: "1", memory: 1Gi}
  # With another class the kubelet may evict the daemon, and helpers inherit a high OOM score.
  priorityClassName: system-node-critical
  # Nodes that are upgraded at once, in each pool.
  maxUnavailable: 1
  tolerations: []

# A DaemonSet for each, on the machines with the label dsec/pool=NAME. Beside its name, a pool may
# have `labels`, `settings`, an `envSecret`, and a `burstStore`, which makes its nodes burst nodes.
pools:
  - name: default
