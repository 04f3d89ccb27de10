# Migrates and grants, as the database's owner. No role that stays up has that login.
apiVersion: batch/v1
kind: Job
metadata:
  name: setup
spec:
  # It fails until PostgreSQL is up.
  backoffLimit: 10
  # A Job cannot be changed, so it makes way for that of the next version.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: { app: setup }
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: caseops
          image: caseops
          args: [setup, database, --logins]
          env:
            - { name: CASEOPS_DATABASE_URL, value: "postgres://caseops_owner@postgres/caseops" }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: public, mountPath: /var/lib/caseops/keys/public, readOnly: true }
            - { name: owner, mountPath: /var/lib/caseops/keys/owner, readOnly: true }
            - { name: api, mountPath: /var/lib/caseops/keys/api, readOnly: true }
            - { name: tools, mountPath: /var/lib/caseops/keys/tools, readOnly: true }
      volumes:
        - { name: public, secret: { secretName: keys-public, defaultMode: 0440 } }
        - { name: owner, secret: { secretName: keys-owner, defaultMode: 0440 } }
        - { name: api, secret: { secretName: keys-api, defaultMode: 0440 } }
        - { name: tools, secret: { secretName: keys-tools, defaultMode: 0440 } }
