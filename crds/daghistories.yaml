# Generated from controller/kubedag/model by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: daghistories.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: DagHistory
    plural: daghistories
    singular: daghistory
    categories:
    - kubedag
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Dag
      type: string
      jsonPath: .spec.dag
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The dates of a DAG whose runs have left the cluster. Only the operator writes these.
        properties:
          apiVersion:
            type: string
            description: kubedag.io/v1
          kind:
            type: string
            description: DagHistory
          metadata:
            type: object
          spec:
            description: Whose history it is.
            properties:
              dag:
                description: The Dag's `dagId`. It cannot change.
                maxLength: 250
                minLength: 1
                type: string
            required:
            - dag
            type: object
            x-kubernetes-validations:
            - rule: 'has(self.dag) ? has(oldSelf.dag) && self.dag == oldSelf.dag : !has(oldSelf.dag)'
              message: dag cannot change; create another DagHistory
              fieldPath: .dag
          status:
            description: The logical dates whose runs retention has deleted.
            properties:
              spans:
                description: Oldest first. Each ends before the next begins.
                items:
                  description: Evenly spaced logical dates whose runs ended alike.
                  properties:
                    first:
                      description: The earliest date.
                      format: date-time
                      type: string
                    every:
                      description: Seconds from one date to the next.
                      type: integer
                    count:
                      description: 'How many dates. Default: 1.'
                      type: integer
                    state:
                      description: How their runs ended.
                      enum:
                      - success
                      - failed
                      type: string
                    otherPeriod:
                      description: Their periods did not begin at their dates, as with a trigger for a date that is not on
                        the schedule.
                      type: boolean
                    partial:
                      description: They were asked for some tasks only, and left the others out.
                      type: boolean
                    tasks:
                      type: integer
                      description: 'If every task succeeded: which of `taskSets` they had, counted from 0.'
                  required:
                  - first
                  - state
                  type: object
                type: array
              taskSets:
                description: The ids of the tasks and groups that the DAG has had.
                items:
                  items:
                    type: string
                  type: array
                type: array
              forgottenThrough:
                format: date-time
                type: string
                description: Up to this date, runs were deleted that are not listed.
              newestDeleted:
                format: date-time
                type: string
                description: The latest date of a deleted run that `dependsOnPast` would have looked at.
            type: object
        required:
        - spec
