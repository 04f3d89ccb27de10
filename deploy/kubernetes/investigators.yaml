# every-role.yaml has the rest of each Deployment.
#
# An investigator may not ask DNS, since a name is a way to send data out. It takes the tool server's
# address from TOOLS_SERVICE_HOST, which the kubelet sets.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coverage
spec:
  selector: { matchLabels: { app: coverage } }
  template:
    metadata:
      labels: { app: coverage }
    spec:
      enableServiceLinks: true
      containers:
        - name: caseops
          args: [serve, --role, agent, --agent, coverage]
          ports: [{ name: http, containerPort: 8082 }]
          env:
            - name: CASEOPS_PEER_URL
              value: tools=http://$(TOOLS_SERVICE_HOST):8081,coverage=http://coverage:8082
          readinessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: keys, mountPath: /var/lib/caseops/keys/coverage, readOnly: true }
      volumes:
        - { name: keys, secret: { secretName: keys-coverage, defaultMode: 0440 } }
---
apiVersion: v1
kind: Service
metadata:
  name: coverage
spec:
  selector: { app: coverage }
  ports: [{ name: http, port: 8082 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coverage
spec:
  selector: { matchLabels: { app: coverage } }
  maxUnavailable: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: document
spec:
  selector: { matchLabels: { app: document } }
  template:
    metadata:
      labels: { app: document }
    spec:
      enableServiceLinks: true
      containers:
        - name: caseops
          args: [serve, --role, agent, --agent, document]
          ports: [{ name: http, containerPort: 8083 }]
          env:
            - name: CASEOPS_PEER_URL
              value: tools=http://$(TOOLS_SERVICE_HOST):8081,document=http://document:8083
          readinessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: keys, mountPath: /var/lib/caseops/keys/document, readOnly: true }
      volumes:
        - { name: keys, secret: { secretName: keys-document, defaultMode: 0440 } }
---
apiVersion: v1
kind: Service
metadata:
  name: document
spec:
  selector: { app: document }
  ports: [{ name: http, port: 8083 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: document
spec:
  selector: { matchLabels: { app: document } }
  maxUnavailable: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: risk
spec:
  selector: { matchLabels: { app: risk } }
  template:
    metadata:
      labels: { app: risk }
    spec:
      enableServiceLinks: true
      containers:
        - name: caseops
          args: [serve, --role, agent, --agent, risk]
          ports: [{ name: http, containerPort: 8084 }]
          env:
            - name: CASEOPS_PEER_URL
              value: tools=http://$(TOOLS_SERVICE_HOST):8081,risk=http://risk:8084
          readinessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: keys, mountPath: /var/lib/caseops/keys/risk, readOnly: true }
      volumes:
        - { name: keys, secret: { secretName: keys-risk, defaultMode: 0440 } }
---
apiVersion: v1
kind: Service
metadata:
  name: risk
spec:
  selector: { app: risk }
  ports: [{ name: http, port: 8084 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: risk
spec:
  selector: { matchLabels: { app: risk } }
  maxUnavailable: 1
