provider_sources += files(
  'cluster.c',
  'identity.c',
  'kubeconfig.c',
  'kubernetes.c',
  'memo.c',
  'network_policy.c',
  'pod.c',
  'pod_spec.c',
  'trial.c',
  'yaml_json.c',
)
