# Each of these is a good podOverride. The test also changes and removes each of their fields.
good:
  - metadata: {labels: {team: data, example.com/tier: gold_1}, annotations: {example.com/note: any text}, finalizers: [example.com/keep]}
  - spec:
      serviceAccountName: default
      nodeName: node-1.example
      nodeSelector: {kubernetes.io/os: linux}
      hostname: worker
      subdomain: jobs
      schedulerName: default-scheduler
      activeDeadlineSeconds: 60
      terminationGracePeriodSeconds: 5
      imagePullSecrets: [{name: registry}]
      os: {name: linux}
  - spec:
      dnsPolicy: None
      dnsConfig: {nameservers: [192.0.2.1], searches: [example.com], options: [{name: ndots, value: "2"}]}
      hostAliases: [{ip: 192.0.2.2, hostnames: [db.example]}]
      schedulingGates: [{name: example.com/gate}]
      readinessGates: [{conditionType: example.com/ready}]
      preemptionPolicy: PreemptLowerPriority
  - spec:
      tolerations:
        - {key: spot, operator: Equal, value: "true", effect: NoSchedule}
        - {key: example.com/gone, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      topologySpreadConstraints:
        - {maxSkew: 1, minDomains: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, nodeAffinityPolicy: Ignore, labelSelector: {matchLabels: {app: etl}}}
  - spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: pool, operator: In, values: [big]}, {key: cores, operator: Gt, values: ["4"]}, {key: gpu, operator: Exists}]
              - matchFields: [{key: metadata.name, operator: In, values: [node-1]}]
          preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {topologyKey: kubernetes.io/hostname, namespaces: [etl], labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [etl]}]}}
  - spec:
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        supplementalGroups: [5]
        supplementalGroupsPolicy: Strict
        seLinuxChangePolicy: Recursive
        sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
        seccompProfile: {type: Localhost, localhostProfile: profiles/etl.json}
        appArmorProfile: {type: RuntimeDefault}
      containers: [{name: base, securityContext: {runAsUser: 1, runAsGroup: 1, procMount: Default, capabilities: {add: [NET_ADMIN]}}}]
  - spec:
      containers:
        - name: base
          imagePullPolicy: Always
          workingDir: /work
          resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
          resources:
            requests: {cpu: 500m, memory: 1Gi, example.com/gpu: 1, hugepages-2Mi: 4Mi}
            limits: {cpu: 1, memory: 1Gi, example.com/gpu: 1, hugepages-2Mi: 4Mi}
          ports: [{name: http, containerPort: 8080, hostPort: 8080, protocol: TCP}]
          envFrom: [{prefix: A_, configMapRef: {name: settings}}, {secretRef: {name: keys}}]
          env:
            - {name: A, value: a}
            - {name: B, valueFrom: {secretKeyRef: {name: keys, key: a.b}}}
            - {name: C, valueFrom: {configMapKeyRef: {name: settings, key: a_b}}}
            - {name: D, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['team']"}}}
            - {name: E, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
  - spec:
      initContainers:
        - {name: first, image: busybox, terminationMessagePolicy: File}
        - {name: proxy, image: "registry.example:5000/team/proxy:1.2", restartPolicy: Always, startupProbe: {tcpSocket: {port: 80}}}
      containers:
        - name: base
          livenessProbe: {httpGet: {path: /, port: http, scheme: HTTP, httpHeaders: [{name: X-A, value: a}]}, periodSeconds: 5, successThreshold: 1, terminationGracePeriodSeconds: 5}
          readinessProbe: {exec: {command: ["true"]}, initialDelaySeconds: 1, timeoutSeconds: 1, failureThreshold: 3}
          startupProbe: {grpc: {port: 9000}}
          lifecycle: {preStop: {sleep: {seconds: 1}}}
  - spec:
      containers: [{name: base, volumeMounts: [{name: scratch, mountPath: /scratch, subPath: a/b, mountPropagation: None}]}]
      volumes: [{name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Gi}}]
  - spec:
      volumes:
        - {name: secret, secret: {secretName: keys, defaultMode: 256, items: [{key: a, path: a/b, mode: 256}]}}
        - {name: map, configMap: {name: settings, defaultMode: 420}}
        - {name: claim, persistentVolumeClaim: {claimName: data}}
        - {name: host, hostPath: {path: /data, type: Directory}}
        - {name: nfs, nfs: {server: files, path: /export}}
        - {name: csi, csi: {driver: files.example.com}}
        - {name: facts, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
        - name: all
          projected:
            sources: [{serviceAccountToken: {path: token, expirationSeconds: 600}}, {secret: {name: keys}}, {configMap: {name: settings}}]
        - name: own
          ephemeral:
            volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: fast, resources: {requests: {storage: 1Gi}}}}
# These are tried as they are.
others:
  - metadata: {labels: {bad key: a}}
  - metadata: {labels: {a/b/c: a}}
  - metadata: {labels: {Example.com/a: a}}
  - metadata: {annotations: {bad key: a}}
  - metadata: {annotations: {Example.com/a: a}}
  - metadata: {finalizers: [keep]}
  - spec: {nodeSelector: {bad key: a}}
  - spec: {restartPolicy: Always}
  - spec: {ephemeralContainers: [{name: debug, image: busybox}]}
  - spec: {hostPID: true, shareProcessNamespace: true}
  - spec: {hostUsers: false, hostPID: true}
  - spec: {nodeName: node-1, schedulingGates: [{name: gate}]}
  - spec: {hostNetwork: true, containers: [{name: base, ports: [{containerPort: 80, hostPort: 81}]}]}
  - spec: {dnsConfig: {nameservers: [192.0.2.1, 192.0.2.2, 192.0.2.3, 192.0.2.4]}}
  - spec: {tolerations: [{operator: Exists}]}
  - spec: {tolerations: [{key: a, operator: Exists, value: b}]}
  - spec: {tolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 5}]}
  - spec: {initContainers: [{name: base, image: busybox}]}
  - spec: {initContainers: [{name: first, image: " busybox"}]}
  - spec: {initContainers: [{name: first, image: busybox, livenessProbe: {tcpSocket: {port: 80}}}]}
  - spec: {volumes: [{name: two, emptyDir: {}, secret: {secretName: keys}}]}
  - spec: {volumes: [{name: map, configMap: {name: settings, defaultMode: 644}}]}
  - spec: {volumes: [{name: map, configMap: {name: settings, items: [{key: a, path: ../a}]}}]}
  - spec: {volumes: [{name: a, emptyDir: {}}], containers: [{name: base, volumeMounts: [{name: a, mountPath: /a, subPath: /b}]}]}
  - spec: {volumes: [{name: a, emptyDir: {}}], containers: [{name: base, volumeMounts: [{name: a, mountPath: /a, subPath: b, subPathExpr: c}]}]}
  - spec: {volumes: [{name: a, emptyDir: {}}], containers: [{name: base, volumeMounts: [{name: a, mountPath: /a, mountPropagation: Bidirectional}]}]}
  - spec: {containers: [{name: base, resources: {requests: {memory: 2G}, limits: {memory: 2Gi}}}]}
  - spec: {containers: [{name: base, resources: {requests: {memory: 2Gi}, limits: {memory: 2G}}}]}
  - spec: {containers: [{name: base, resources: {requests: {cpu: "1e3"}, limits: {cpu: 999}}}]}
  - spec: {containers: [{name: base, resources: {limits: {example.com/gpu: 500m}}}]}
  - spec: {containers: [{name: base, resources: {limits: {hugepages-2Mi: 2Mi}}}]}
  - spec: {containers: [{name: base, resources: {limits: {storage: 1Gi}}}]}
  - spec: {containers: [{name: base, resources: {limits: {bad domain/gpu: 1}}}]}
  - spec: {containers: [{name: base, securityContext: {privileged: true}}]}
  - spec: {containers: [{name: base, securityContext: {privileged: true, allowPrivilegeEscalation: false}}]}
  - spec: {containers: [{name: base, env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}
  - spec: {containers: [{name: base, env: [{name: A=B, value: a}]}]}
  - spec: {containers: [{name: base, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}]}]}
  - spec: {containers: [{name: base, envFrom: [{configMapRef: {name: a}, secretRef: {name: b}}]}]}
  - spec: {containers: [{name: base, ports: [{name: http, containerPort: 80}, {name: http, containerPort: 81}]}]}
  - spec: {containers: [{name: base, ports: [{name: a-name-of-sixteen, containerPort: 80}]}]}
  - spec: {containers: [{name: base, livenessProbe: {exec: {command: ["true"]}, tcpSocket: {port: 80}}}]}
  - spec: {containers: [{name: base, livenessProbe: {tcpSocket: {port: 80}, successThreshold: 2}}]}
  - spec: {containers: [{name: base, readinessProbe: {tcpSocket: {port: "80"}}}]}
