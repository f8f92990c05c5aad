# Generated from controller/kubedag/model by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: assets.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: Asset
    plural: assets
    singular: asset
    categories:
    - kubedag
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: URI
      type: string
      jsonPath: .spec.uri
    - name: Events
      type: integer
      jsonPath: .status.count
    - name: Updated
      type: date
      jsonPath: .status.updatedAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A dataset. Its status numbers its events, which start the runs of Dags that consume it.
        properties:
          apiVersion:
            type: string
            description: kubedag.io/v1
          kind:
            type: string
            description: Asset
          metadata:
            type: object
          spec:
            description: A dataset that tasks produce and Dags consume.
            properties:
              uri:
                description: Its name in `outlets` and `spec.assets`. It cannot change.
                maxLength: 1500
                minLength: 1
                type: string
              requests:
                description: Append one to post an event. Those in `status.acknowledged` can be removed.
                items:
                  description: An event from outside.
                  properties:
                    id:
                      description: Any word that no earlier request of this asset had.
                      maxLength: 63
                      minLength: 1
                      type: string
                    extra:
                      description: Anything that the consumers should know.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exact:
                      type: string
                      description: 'What Kubernetes loses of the values beside it: key order, `1.0`, long integers and nulls.'
                  required:
                  - id
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
            required:
            - uri
            type: object
            x-kubernetes-validations:
            - rule: 'has(self.uri) ? has(oldSelf.uri) && self.uri == oldSelf.uri : !has(oldSelf.uri)'
              message: uri cannot change; create another Asset
              fieldPath: .uri
          status:
            description: Its events.
            properties:
              observedGeneration:
                description: The generation of the spec that was last acted on.
                type: integer
              conditions:
                description: '`Ready`, and `Stalled` while a request cannot be taken.'
                items:
                  description: One fact about an object, in Kubernetes' usual form.
                  properties:
                    type:
                      description: Which fact.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as a stable word for programs.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that this is about.
                    lastTransitionTime:
                      format: date-time
                      type: string
                      description: When `status` last changed.
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              count:
                description: How many events it has had.
                type: integer
              updatedAt:
                format: date-time
                type: string
                description: The time of the latest.
              events:
                description: The latest events, oldest first.
                items:
                  description: One update of an asset.
                  properties:
                    uri:
                      description: The asset.
                      type: string
                    number:
                      description: Its place among the asset's events, from 1.
                      type: integer
                    time:
                      description: When the operator recorded it. No two events of an asset have the same.
                      format: date-time
                      type: string
                    id:
                      description: The id of the request, or one that derives from the try that made it.
                      type: string
                    dag:
                      type: string
                      description: The producer's `dagId`.
                    run:
                      type: string
                      description: The producer's run.
                    task:
                      type: string
                      description: The producer's task.
                    logicalDate:
                      format: date-time
                      type: string
                      description: The logical date of the producer's run.
                    extra:
                      type: string
                      description: What came with a request, as JSON text.
                  required:
                  - uri
                  - number
                  - time
                  - id
                  type: object
                type: array
              pages:
                description: Where earlier events are kept until every consumer has had them, oldest first.
                items:
                  description: Events that a consumer has yet to have.
                  properties:
                    name:
                      description: The ControllerRevision that holds them.
                      type: string
                    sha256:
                      description: Its hash, checked at each reading.
                      type: string
                    count:
                      description: How many.
                      type: integer
                    through:
                      description: The time of the latest.
                      format: date-time
                      type: string
                  required:
                  - name
                  - sha256
                  - count
                  - through
                  type: object
                type: array
              acknowledged:
                description: The ids in `spec.requests` that have become events.
                items:
                  type: string
                type: array
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
