# CaseOps on real data. docs/kubernetes.md says how to deploy it, and what has never run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: caseops

resources:
  - namespace.yaml
  - network-policies.yaml
  - postgres.yaml
  - nats.yaml
  - setup.yaml
  - api.yaml
  - tools.yaml
  - investigators.yaml

patches:
  - path: every-role.yaml
    target: { kind: Deployment }

images:
  - { name: caseops, newName: registry.example.com/caseops, newTag: 1.0.0 }

configMapGenerator:
  # For the API and the tool server.
  - name: settings
    literals:
      - CASEOPS_PUBLIC_URL=api=https://claims.example.com,tools=https://tools.claims.example.com
      - CASEOPS_MAIL_FROM=claims@example.com
      - CASEOPS_PEER_URL=api=http://api:8080,tools=http://tools:8081,coverage=http://coverage:8082,document=http://document:8083,risk=http://risk:8084
  - name: nats
    files: [nats.conf]
