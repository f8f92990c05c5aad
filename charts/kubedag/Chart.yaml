apiVersion: v2
name: kubedag
description: Airflow's way of running pipelines, as one Kubernetes operator
type: application
version: 0.2.0
appVersion: "0.2.0"
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
