image:
  repository: refloat  # build it from deploy/Dockerfile, and push it where the cluster can pull it
  tag: ""              # by default the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []      # names of Secrets

mode: console  # or cron: a CronJob, and no console
replicas: 1    # more need `database`

repairs:
  enabled: false     # grants the rights to write, and lets people act
  unattended: false  # --apply: repairs by the policy

clusterName: default
namespaces: []  # empty for all. Otherwise it gets rights in these alone
# Where it looks for Argo's Deployment, Lease and ConfigMap, and may read them. By default Helm looks for the namespaces
# that have a workflow controller. Where it cannot, as with `helm template` or with `namespaces`, it takes argo.
controllerNamespaces: null

rbac:
  create: true
  clusterReads: false  # with `namespaces`: also cluster templates, nodes, namespaces and access reviews
serviceAccount:
  annotations: {}

# For SQLite. It is not used with `database`, and is kept when the release is removed.
persistence:
  enabled: true
  size: 10Gi
  storageClass: ""
  existingClaim: ""

# Each names a Secret, and the key in it that holds the URL.
database: {secret: "", key: url}
redis: {secret: "", key: url}

settings: {}        # further variables, such as REFLOAT_ADMINS: "group:sre"
secretSettings: {}  # the same from Secrets, such as REFLOAT_OIDC_CLIENT_SECRET: {secret: oidc, key: client-secret}
policy: ""          # the text of policy.toml; a change needs no restart
kubeconfig: {secret: "", key: config}  # for the other clusters of REFLOAT_CLUSTERS

cron:
  schedule: "*/5 * * * *"
  deadlineSeconds: 1800

ingress:
  enabled: false
  className: ""
  host: ""
  path: /       # or a sub-path, which the ingress must not strip
  https: true   # whether people reach it by HTTPS, wherever that ends
  tlsSecret: ""
  annotations: {}

metrics:
  enabled: false  # port 9464. It has no sign-in, and names namespaces
  serviceMonitor:
    enabled: false
    labels: {}

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}
# The pod's user and group. By default 65532, except on OpenShift, which assigns them. With false, none is asked for.
runAsUser: null
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
