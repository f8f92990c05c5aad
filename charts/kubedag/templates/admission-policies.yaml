{{- /*
RBAC grants whole objects, so these policies ask for a further right by what a write changes.
They ask the authorizer and name no account of ours, so that any number of installs agree.
*/}}

{{- /* The variables that every policy may use. Each is evaluated only if it is needed. */}}
{{- define "kubedag.policy.variables" }}
- name: operates
  expression: authorizer.group('kubedag.io').resource('dagruns').namespace(request.namespace).check('operate').allowed()
- name: requests
  expression: authorizer.group('kubedag.io').resource('dagruns').namespace(request.namespace).check('request').allowed()
- name: keepsSpec
  expression: oldObject != null && object.?spec == oldObject.?spec
{{- end }}

{{- define "kubedag.policy.authors" }}
matchConstraints:
  resourceRules:
    - {apiGroups: [kubedag.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [dags, podprofiles]}
validations:
  - expression: >-
      variables.keepsSpec || authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: >-
      writing the spec of a Dag or PodProfile decides what pods run, so it needs the right to create pods in this namespace
{{- end }}

{{- define "kubedag.policy.pools" }}
matchConstraints:
  resourceRules:
    - {apiGroups: [kubedag.io], apiVersions: ["*"], operations: [UPDATE], resources: [pools]}
validations:
  - expression: >-
      variables.keepsSpec
      || authorizer.group('kubedag.io').resource('pools').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: changing a Pool's spec needs the right to create pools, as in the role kubedag-edit
{{- end }}

{{- define "kubedag.policy.runs" }}
matchConstraints:
  resourceRules:
    - {apiGroups: [kubedag.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [dagruns]}
validations:
  - expression: >-
      object.?spec.?requests.orValue([]) == (oldObject == null ? [] : oldObject.?spec.?requests.orValue([]))
      || variables.operates || variables.requests
    reason: Forbidden
    message: adding to spec.requests needs the verb "request" on dagruns, as in the role kubedag-operate
  - expression: >-
      variables.operates || object.?spec.?requests.orValue([]).all(each,
        !has(each.by) || each.by == request.userInfo.username
        || (oldObject != null && each in oldObject.?spec.?requests.orValue([])))
    reason: Forbidden
    message: a new request's "by" must be your own user name, as kubectl auth whoami shows it; or leave it out
  # They are checked against the Dag once, and read at each try.
  - expression: oldObject == null || object.?spec.?params == oldObject.?spec.?params || variables.operates
    reason: Forbidden
    message: a run's spec.params cannot change; create another run
  - expression: >-
      object.?spec.?runType.orValue('manual') == (oldObject == null ? 'manual' : oldObject.?spec.?runType.orValue('manual'))
      || variables.operates
    reason: Forbidden
    message: only the operator (the verb "operate" on dagruns) sets spec.runType; leave it out
  - expression: >-
      oldObject != null || !object.metadata.name.matches('-[0-9]{8}t[0-9]{6}z?[0-9]*$') || variables.operates
    reason: Forbidden
    message: >-
      only the operator (the verb "operate" on dagruns) uses names that end in a date and time, as scheduled runs do;
      use another name, or generateName
  - expression: >-
      object.metadata.?annotations[?'kubedag.io/uid']
      == (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'kubedag.io/uid'])
      || variables.operates
    reason: Forbidden
    message: only the operator (the verb "operate" on dagruns) sets, changes or removes the annotation kubedag.io/uid
  - expression: >-
      object.metadata.?annotations[?'kubedag.io/origin']
      == (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'kubedag.io/origin'])
      && (oldObject == null || !object.metadata.?annotations[?'kubedag.io/archived'].hasValue()
        || object.metadata.?annotations[?'kubedag.io/archived'] == oldObject.metadata.?annotations[?'kubedag.io/archived'])
      || variables.operates
    reason: Forbidden
    message: only the server (the verb "operate" on dagruns) sets the annotations kubedag.io/origin and kubedag.io/archived
{{- end }}

{{- /* The rights are those of controller/kubedag/model/ticket.py. The command line reads the first message. */}}
{{- define "kubedag.policy.tickets" }}
matchConstraints:
  resourceRules:
    - {apiGroups: [kubedag.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [archivetickets]}
validations:
  - expression: object.spec.server == {{ squote .Release.Namespace }}
    reason: Forbidden
    message: this namespace's archive is served from the namespace {{ .Release.Namespace }}
  - expression: >-
      !has(object.metadata.annotations) && !has(object.metadata.labels)
      && !has(object.metadata.finalizers) && !has(object.metadata.ownerReferences)
    reason: Forbidden
    message: an ArchiveTicket has a name and a spec, and nothing else
  - expression: >-
      !(object.spec.purpose in ['get', 'list'])
      || authorizer.group('kubedag.io').resource('dagruns').namespace(request.namespace).check(object.spec.purpose).allowed()
    reason: Forbidden
    message: reading archived runs needs the same right on dagruns as reading live ones, as in the role kubedag-view
  - expression: >-
      object.spec.purpose != 'logs'
      || authorizer.group('').resource('pods').namespace(request.namespace).check('get').allowed()
      && authorizer.group('').resource('pods').subresource('log').namespace(request.namespace).check('get').allowed()
    reason: Forbidden
    message: reading archived logs needs the right to get pods and pods/log, as in the role kubedag-operate
  - expression: >-
      object.spec.purpose != 'request'
      || variables.requests && authorizer.group('kubedag.io').resource('dagruns').namespace(request.namespace).check('patch').allowed()
    reason: Forbidden
    message: bringing a run back needs the verbs "patch" and "request" on dagruns, as in the role kubedag-operate
  - expression: >-
      !has(object.spec.also)
      || authorizer.group({'dagrunpages': 'kubedag.io', 'controllerrevisions': 'apps', 'events': ''}[object.spec.also])
      .resource(object.spec.also).namespace(request.namespace).check(object.spec.also == 'events' ? 'list' : 'get').allowed()
    reason: Forbidden
    message: spec.also needs the same right on that resource as reading it live
{{- end }}

{{- define "kubedag.policy.backfills" }}
matchConstraints:
  resourceRules:
    - {apiGroups: [kubedag.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [backfills]}
validations:
  - expression: >-
      variables.keepsSpec
      || (object.?spec.?reprocess.orValue('none') == 'none'
        && (oldObject == null || oldObject.?spec.?reprocess.orValue('none') == 'none'))
      || variables.requests
    reason: Forbidden
    message: >-
      a Backfill that reprocesses clears runs, so it needs the verb "request" on dagruns, as in the role kubedag-operate
{{- end }}

{{- define "kubedag.policy.status" }}
matchConstraints:
  resourceRules:
    - {apiGroups: [kubedag.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*/status", dagrunpages]}
# The garbage collector edits a page's owners and finalizers when its run is deleted in the foreground, or orphans it.
matchConditions:
  - name: not-the-garbage-collector
    expression: >-
      !(request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'])
validations:
  - expression: variables.operates
    reason: Forbidden
    message: only the operator (the verb "operate" on dagruns) writes a status or a DagRunPage
{{- end }}

{{- if .Values.admissionPolicies.install }}
{{- range $policy := list "authors" "pools" "runs" "backfills" "tickets" "status" }}
{{- $name := list $.Values.watchNamespace $policy "kubedag.io" | compact | join "." }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "kubedag.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  variables:
    {{- include "kubedag.policy.variables" $ | trim | nindent 4 }}
  {{- include (print "kubedag.policy." $policy) $ | trim | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "kubedag.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- with $.Values.watchNamespace }}
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ . | quote }}}
  {{- end }}
{{- end }}
{{- end }}
