{{- define "kubedag.rules.view" }}
- apiGroups: [kubedag.io]
  resources: [dags, dagruns, dagrunpages, daghistories, podprofiles, pools, backfills, assets, archivetickets]
  verbs: [get, list, watch]
{{- if include "kubedag.takesTickets" . }}
# For the command line to read the archive. A policy holds each ticket to its maker's other rights.
- apiGroups: [kubedag.io]
  resources: [archivetickets]
  verbs: [create]
{{- end }}
# The definition that a run is pinned to.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get]
{{- end }}

{{- define "kubedag.rules.trigger" }}
{{- include "kubedag.rules.view" . }}
- apiGroups: [kubedag.io]
  resources: [dagruns, backfills]
  verbs: [create]
# An asset's event starts runs, and so is a way to trigger.
- apiGroups: [kubedag.io]
  resources: [assets]
  verbs: [create, patch]
{{- end }}

{{- define "kubedag.rules.operate" }}
{{- include "kubedag.rules.trigger" . }}
- apiGroups: [kubedag.io]
  resources: [dagruns]
  verbs: [patch, request]
# To pause Dags and Pools, whose specs the admission policies guard, and to cancel Backfills.
- apiGroups: [kubedag.io]
  resources: [dags, pools, backfills]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [get, list]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}

{{- define "kubedag.rules.edit" }}
{{- include "kubedag.rules.operate" . }}
- apiGroups: [kubedag.io]
  resources: [dags, dagruns, podprofiles, pools, backfills, assets]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [kubedag.io]
  resources: [daghistories]
  verbs: [delete, deletecollection]
{{- end }}

{{- if .Values.userRoles.install }}
{{- $aggregates := dict "view" (list "view") "edit" (list "edit" "admin") }}
{{- range $role := list "view" "trigger" "operate" "edit" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ include "kubedag.roleKind" $ }}
metadata:
  {{- include "kubedag.scopedMetadata" (list $ (print "kubedag-" $role)) | nindent 2 }}
    {{- if and $.Values.userRoles.aggregate (not $.Values.watchNamespace) }}
    {{- range get $aggregates $role | default list }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
    {{- end }}
rules:
  {{- include (print "kubedag.rules." $role) $ | trim | nindent 2 }}
{{- end }}
{{- end }}
