repos:
  - repo: https://git.example/kubedag.git
    rev: v0.2.0
    hooks:
      - id: kubedag-lint
