apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetkeel
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetkeel-job
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetkeel }
subjects:
  - { kind: ServiceAccount, name: fleetkeel, namespace: kube-system }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fleetkeel
  namespace: kube-system
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
      # The pod evicts itself when it reaches its own node, which is no failure.
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget, status: "True" }]
  template:
    spec:
      serviceAccountName: fleetkeel
      restartPolicy: Never
      # On SIGTERM a move tidies up, which can take a minute.
      terminationGracePeriodSeconds: 90
      containers:
        - name: fleetkeel
          image: YOUR_REGISTRY/fleetkeel
          args: [roll, --tag, kubernetes.io/cluster/prod, --yes]
          env:
            - { name: AWS_REGION, value: us-east-1 }
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
