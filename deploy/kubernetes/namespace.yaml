apiVersion: v1
kind: Namespace
metadata:
  name: caseops
  labels:
    pod-security.kubernetes.io/enforce: restricted
    # Enforcement sees only pods. This reports a workload whose pods would be refused.
    pod-security.kubernetes.io/warn: restricted
