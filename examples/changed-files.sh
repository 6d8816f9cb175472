#!/bin/sh
# An enrichment hook: it gets an event on stdin and prints a JSON object.
#
# GitHub's pull request events do not list the changed files, which `paths` in a scoring rule needs.
# This hook knows those of the sample events, so that the demo runs offline. A real one would ask:
#
#   gh pr view "$(jq -r .data.pull_request.html_url)" --json files --jq '{changed_files: [.files[].path]}'
set -eu

case $(cat) in
  *'/pull/42"'*) echo '{"changed_files": ["src/auth/session.c", "tests/session_test.c"], "risk": 0.8}' ;;
  *'/pull/44"'*) echo '{"changed_files": ["docs/install.md"]}' ;;
  *) echo '{}' ;;
esac
