# A connection needs a rule at both ends. `make test-kubernetes` compares these with docker-compose.yml.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: api
spec:
  podSelector: { matchLabels: { app: api } }
  policyTypes: [Egress]
  egress:
    - to: [podSelector: { matchLabels: { app: postgres } }]
      ports: [port: 5432]
    - to: [podSelector: { matchLabels: { app: nats } }]
      ports: [port: 4222]
    - to: [podSelector: { matchExpressions: [{ key: app, operator: In, values: [tools, coverage, document, risk] }] }]
      ports: [port: 8081, port: 8082, port: 8083, port: 8084]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tools
spec:
  podSelector: { matchLabels: { app: tools } }
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [podSelector: { matchExpressions: [{ key: app, operator: In, values: [api, coverage, document, risk] }] }]
      ports: [port: 8081]
  egress:
    - to: [podSelector: { matchLabels: { app: postgres } }]
      ports: [port: 5432]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: investigators
spec:
  podSelector: { matchExpressions: [{ key: app, operator: In, values: [coverage, document, risk] }] }
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [podSelector: { matchLabels: { app: api } }]
      ports: [port: 8082, port: 8083, port: 8084]
  egress:
    - to: [podSelector: { matchLabels: { app: tools } }]
      ports: [port: 8081]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: setup
spec:
  podSelector: { matchLabels: { app: setup } }
  policyTypes: [Egress]
  egress:
    - to: [podSelector: { matchLabels: { app: postgres } }]
      ports: [port: 5432]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector: { matchLabels: { app: postgres } }
  policyTypes: [Ingress]
  ingress:
    - from: [podSelector: { matchExpressions: [{ key: app, operator: In, values: [api, tools, setup] }] }]
      ports: [port: 5432]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector: { matchLabels: { app: nats } }
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [podSelector: { matchLabels: { app: api } }]
      ports: [port: 4222]
    - from: [podSelector: { matchLabels: { app: nats } }]
      ports: [port: 6222]
  egress:
    - to: [podSelector: { matchLabels: { app: nats } }]
      ports: [port: 6222]
---
# Compose's published ports. Give this label to the namespaces of your proxy and your Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: clients
spec:
  podSelector: { matchExpressions: [{ key: app, operator: In, values: [api, tools] }] }
  policyTypes: [Ingress]
  ingress:
    - from: [namespaceSelector: { matchLabels: { caseops-client: "true" } }]
      ports: [port: 8080, port: 8081]
---
# For an identity provider, a mail server, a model and upstream MCP servers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: internet
spec:
  podSelector: { matchExpressions: [{ key: app, operator: In, values: [api, tools] }] }
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dns
spec:
  podSelector: { matchExpressions: [{ key: app, operator: In, values: [api, tools, setup, nats] }] }
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
          podSelector: { matchLabels: { k8s-app: kube-dns } }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
