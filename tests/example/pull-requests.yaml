apiVersion: kora/v1
kind: Test
metadata:
  name: a pull request that touches authentication is critical
spec:
  input:
    file: cases/auth-pull-request.input.json
  expected:
    file: cases/auth-pull-request.result.json
  checks:
    - { type: schema, gate: true }
    - { type: exact, gate: true }
---
apiVersion: kora/v1
kind: Test
metadata:
  name: the hook lists a pull request's files
spec:
  target: { node: enrich }
  input:
    file: cases/auth-pull-request.input.json
  expected:
    inline:
      enrichment: { changed_files: [src/auth/session.c], risk: 0.75 }
  checks:
    - { type: must_include, path: $.enrichment.changed_files, gate: true }
    - { type: tolerance, path: $.enrichment.risk, tolerance: 0.1 }
---
apiVersion: kora/v1
kind: Test
metadata:
  name: a pull request for the docs raises no alarm
spec:
  target: { node: score }
  input:
    inline:
      specversion: "1.0"
      id: pull-44
      source: https://github.com/octocat/hello-world
      type: com.github.pull_request.opened
      data:
        pull_request: { html_url: "https://github.com/octocat/hello-world/pull/44" }
  expected:
    inline: { importance: [low, normal], reason: authentication }
  checks:
    - { type: in_set, path: $.importance, gate: true }
    - { type: must_not_include, path: $.reason, gate: true }
