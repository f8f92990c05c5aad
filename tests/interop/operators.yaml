apiVersion: kubedag.io/v1
kind: Dag
metadata: {name: demo}
spec:
  params: {size: {default: 1}, folder: {}}
  defaultArgs: {image: airflow}
  tasks:
    - id: look
      operator: {class: own.Look, kwargs: {api_conn_id: sales-api, multiple_outputs: true}}
      connections: [gone]
      variables: [token, absent]
    - id: show
      operator:
        class: own:Show
        dagKwargs:
          template_searchpath: sql
          user_defined_filters: {shout: {$type: import, value: "own:shout"}}
        kwargs:
          templated:
            - day.sql
            - "{{ macros.ds_add(ds, 1) }} {{ params.size }} {{ var.value.get('sales.region') | shout }}"
            - "{{ conn.get('sales-api').login }}"
            - "{{ output('look', 'note') }}"
            - "{{ output('look')['children'] | length }}"
          plain:
            - "{{ ds }} {% broken"
            - {$type: timedelta, value: 90}
            - {$type: import, value: "own:Colour.RED"}
            - {$type: set, value: [1]}
            - {$type: none, value: ""}
            - {$type: bytes, value: aGk=}
            - {$type: dict, value: [[2, b], [1, a]]}
            - {$type: object, class: "fractions:Fraction", value: [1, 3]}
            - {$type: protobuf, class: "google.protobuf.duration_pb2:Duration", value: 3s}
      connections: [sales-api]
    - id: mapped
      operator: {class: own.Show, kwargs: {plain: ["{{ item.number }}"]}}
      expand: {templated: ["{{ output('look', 'note') }}"], number: [7]}
    - id: choose
      role: branch
      operator:
        class: airflow.providers.common.sql.operators.sql.BranchSQLOperator
        kwargs:
          conn_id: db
          sql: SELECT {{ params.size }} > 1
          follow_task_ids_if_true: [large]
          follow_task_ids_if_false: [small]
    - {id: large, empty: {}, dependsOn: [choose]}
    - {id: small, empty: {}, dependsOn: [choose]}
    - id: gate
      role: short_circuit
      operator:
        class: airflow.providers.standard.operators.python.ShortCircuitOperator
        kwargs: {python_callable: {$type: import, value: "own:shout"}, op_args: [""]}
    - {id: gated, empty: {}, dependsOn: [gate]}
    - id: ends
      operator: {class: own.End}
      expand: {how: [skip, fail]}
      retries: 1
      retryDelay: 0
    - id: unnamed
      operator: {class: own.End, kwargs: {how: connect}}
    - id: cluster
      operator: {class: own.Cluster}
    - id: nap
      operator: {class: own.Nap}
    - id: rescheduled
      operator: {class: own.Twice, kwargs: {mode: reschedule, poke_interval: 0}}
      expandKwargs: [{path: "{{ params.folder }}/patient"}, {path: "{{ params.folder }}/hasty", timeout: 0}]
      retries: 1
      retryDelay: 0
    - id: repeated
      operator: {class: own.Twice}
      sensor: {mode: poke, pokeInterval: 10ms}
      expand: {path: ["{{ params.folder }}/repeated"]}
    - id: gives_up
      operator:
        class: airflow.providers.standard.sensors.filesystem.FileSensor
        kwargs: {filepath: absent, fs_conn_id: disk, deferrable: true, timeout: 0.1}
    - id: nested
      python: {callable: "factory.py:nested", airflow: true, args: ["{{ output('look', 'host') }}"]}
      alerts: [{when: [success], python: {callable: "factory.py:on_success_callback", airflow: true}}]
    - id: original
      operator:
        class: factory.py:Apply
        dagFile: factory.py
        dagKwargs: {user_defined_macros: {$type: original, value: user_defined_macros}}
        kwargs: {function: {$type: original, value: function}, text: "{{ twice('a') }}"}
    - id: script
      expand: {word: [hello]}
      operator:
        class: factory.py:_BashDecoratedOperator
        dagFile: factory.py
        kwargs: {python_callable: {$type: original, value: python_callable}}
    - id: withheld
      operator: {class: own.Show, kwargs: {templated: "{{ var.value.get('login', '') }}"}}
    - id: withheld_apart
      operator:
        class: factory.py:_PythonExternalDecoratedOperator
        dagFile: factory.py
        kwargs:
          python_callable: {$type: original, value: python_callable, task: apart}
          python: {$type: original, value: python, task: apart}
    - id: apart
      variables: [login]
      operator:
        class: factory.py:_PythonExternalDecoratedOperator
        dagFile: factory.py
        kwargs: {python_callable: {$type: original, value: python_callable}, python: {$type: original, value: python}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubedag-variables}
data: {sales.region: eu}
