# every-role.yaml has the rest of the Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tools
spec:
  selector: { matchLabels: { app: tools } }
  template:
    metadata:
      labels: { app: tools }
    spec:
      containers:
        - name: caseops
          args: [serve, --role, tools]
          ports: [{ name: http, containerPort: 8081 }]
          envFrom: [{ configMapRef: { name: settings } }]
          env:
            - { name: CASEOPS_DATABASE_URL, value: "postgres://caseops_tools@postgres/caseops" }
            - name: CASEOPS_SMTP_URL
              valueFrom: { secretKeyRef: { name: smtp, key: url, optional: true } }
          readinessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: data, mountPath: /var/lib/caseops }
            - { name: keys, mountPath: /var/lib/caseops/keys/tools, readOnly: true }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: tools-data } }
        - { name: keys, secret: { secretName: keys-tools, defaultMode: 0440 } }
---
# The tombstones and the letter outbox, which the tool servers share.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tools-data
spec:
  accessModes: [ReadWriteMany]
  resources: { requests: { storage: 5Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: tools
spec:
  selector: { app: tools }
  ports: [{ name: http, port: 8081 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tools
spec:
  selector: { matchLabels: { app: tools } }
  maxUnavailable: 1
