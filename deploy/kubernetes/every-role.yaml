# Merged into every Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      automountServiceAccountToken: false
      # The pause below, and then longer than a service takes to drain.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        # A Secret's files belong to root, so the keys are read through their group.
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      # Spreads the pods of one role and version over the nodes.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {}
          matchLabelKeys: [app, pod-template-hash]
      containers:
        - name: caseops
          image: caseops
          # So that the line of addresses is JSON, like the log.
          command: [caseops, --format, jsonl]
          env:
            - { name: CASEOPS_HOST, value: 0.0.0.0 }
            - { name: CASEOPS_PLAIN_HTTP, value: private-network }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          # Requests still arrive until every node has heard that the pod is going.
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
          volumeMounts:
            - { name: keys-public, mountPath: /var/lib/caseops/keys/public, readOnly: true }
      volumes:
        - { name: keys-public, secret: { secretName: keys-public, defaultMode: 0440 } }
