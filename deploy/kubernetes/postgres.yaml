# One server, with no standby.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector: { matchLabels: { app: postgres } }
  template:
    metadata:
      labels: { app: postgres }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: postgres
          image: postgres:17-bookworm
          ports: [{ name: postgres, containerPort: 5432 }]
          env:
            - { name: POSTGRES_USER, value: caseops_owner }
            - { name: POSTGRES_PASSWORD_FILE, value: /run/owner/database.password }
            - { name: POSTGRES_DB, value: caseops }
            # PostgreSQL must own its folder, and the volume's top belongs to root.
            - { name: PGDATA, value: /var/lib/postgresql/data/cluster }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          readinessProbe:
            exec: { command: [pg_isready, --host=127.0.0.1, --username=caseops_owner, --dbname=caseops] }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 1Gi }
          volumeMounts:
            - { name: database, mountPath: /var/lib/postgresql/data }
            - { name: owner, mountPath: /run/owner, readOnly: true }
            - { name: sockets, mountPath: /run/postgresql }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: owner, secret: { secretName: keys-owner, defaultMode: 0440 } }
        - { name: sockets, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: database
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 50Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: { app: postgres }
  ports: [{ name: postgres, port: 5432 }]
