# Generated from controller/kubedag/model by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: archivetickets.kubedag.io
spec:
  group: kubedag.io
  scope: Namespaced
  names:
    kind: ArchiveTicket
    plural: archivetickets
    singular: archiveticket
    categories:
    - kubedag
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Purpose
      type: string
      jsonPath: .spec.purpose
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Shows the server that a caller may read the archive. The CLI makes one, and the server deletes it.
        properties:
          apiVersion:
            type: string
            description: kubedag.io/v1
          kind:
            type: string
            description: ArchiveTicket
          metadata:
            type: object
          spec:
            description: Admission takes a ticket only from someone who has the rights that it stands for.
            properties:
              purpose:
                description: '`get` or `list` archived runs, read their `logs` and pods, or bring one back for a `request`.'
                enum:
                - get
                - list
                - logs
                - request
                type: string
              also:
                enum:
                - dagrunpages
                - controllerrevisions
                - events
                type: string
                description: 'One more right: to get `dagrunpages` (a large run) or `controllerrevisions` (a definition),
                  or list `events`.'
              server:
                description: The namespace of the server that it is for.
                maxLength: 63
                type: string
            required:
            - purpose
            - server
            type: object
        required:
        - spec
