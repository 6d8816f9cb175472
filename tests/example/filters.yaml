# From the repository's root: kite test --manifest kite.example.json tests/example
apiVersion: kora/v1
kind: Test
metadata:
  name: a push to main is delivered
spec:
  input:
    inline:
      specversion: "1.0"
      id: push-1
      source: https://github.com/octocat/hello-world
      type: com.github.push
      data: { ref: refs/heads/main, sender: { login: octocat } }
  expected:
    inline: { outcome: delivered, importance: normal, sinks: [default] }
---
apiVersion: kora/v1
kind: Test
metadata:
  name: a push to a branch is filtered
spec:
  target: { node: filter }
  input:
    inline:
      specversion: "1.0"
      id: push-2
      source: https://github.com/octocat/hello-world
      type: com.github.push
      data: { ref: refs/heads/draft, sender: { login: octocat } }
  expected:
    inline: { outcome: filtered }
---
apiVersion: kora/v1
kind: Test
metadata:
  name: Dependabot's pull requests are dropped
spec:
  target: { node: filter }
  input:
    inline:
      specversion: "1.0"
      id: pull-1
      source: https://github.com/octocat/hello-world
      type: com.github.pull_request
      data: { action: opened, sender: { login: "dependabot[bot]" } }
  expected:
    inline: { outcome: filtered, reason: filters.drop }
  checks:
    - { type: exact, path: $.outcome, gate: true }
    - { type: must_include, path: $.reason, gate: true }
