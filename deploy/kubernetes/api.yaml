# every-role.yaml has the rest of the Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector: { matchLabels: { app: api } }
  template:
    metadata:
      labels: { app: api }
    spec:
      containers:
        - name: caseops
          args: [serve, --role, api]
          ports: [{ name: http, containerPort: 8080 }]
          envFrom: [{ configMapRef: { name: settings } }]
          env:
            - { name: CASEOPS_DATABASE_URL, value: "postgres://caseops_api@postgres/caseops" }
            - { name: CASEOPS_NATS_URL, value: "nats://nats:4222" }
            - { name: CASEOPS_NATS_REPLICAS, value: "3" }
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          volumeMounts:
            - { name: keys, mountPath: /var/lib/caseops/keys/api, readOnly: true }
      volumes:
        - { name: keys, secret: { secretName: keys-api, defaultMode: 0440 } }
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: { app: api }
  ports: [{ name: http, port: 8080 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
spec:
  selector: { matchLabels: { app: api } }
  maxUnavailable: 1
