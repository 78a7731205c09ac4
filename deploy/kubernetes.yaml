apiVersion: apps/v1
kind: Deployment
metadata:
  name: modelpick
  labels:
    app.kubernetes.io/name: modelpick
spec: # no replicas: the autoscaler owns that number
  selector:
    matchLabels:
      app.kubernetes.io/name: modelpick
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: modelpick
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 320 # the preStop pause, then a request of 300 s
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: modelpick
          image: modelpick:0.4.1 # replace with the image that you pushed
          ports:
            - name: http
              containerPort: 8000
            - name: metrics
              containerPort: 9090
          env:
            - name: MODELPICK_METRICS_PORT # a scrape by annotation cannot send a key; the Service omits this port
              value: "9090"
            - name: MODELPICK_API_KEYS
              valueFrom:
                secretKeyRef:
                  name: modelpick
                  key: api-keys
                  optional: true
          resources:
            requests:
              cpu: "2"
              memory: 6Gi
            limits: # MODELPICK_CORES and MODELPICK_MAX_MEMORY_BYTES follow these
              cpu: "2"
              memory: 6Gi
          startupProbe: # allows for compiling, which a processor unlike the builder's needs
            httpGet:
              path: /ready
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /ready
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          livenessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          lifecycle:
            preStop: # keep listening until the Service has stopped sending requests
              exec:
                command: [sleep, "10"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir:
            medium: Memory
            sizeLimit: 256Mi
---
apiVersion: v1
kind: Service
metadata:
  name: modelpick
  labels:
    app.kubernetes.io/name: modelpick
spec:
  selector:
    app.kubernetes.io/name: modelpick
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: modelpick
  labels:
    app.kubernetes.io/name: modelpick
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: modelpick
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: modelpick
  labels:
    app.kubernetes.io/name: modelpick
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: modelpick
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 40 # a stream of small requests fills only one of the two cores
