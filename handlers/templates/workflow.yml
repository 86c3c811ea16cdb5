# Reviews pull requests that edit agent skills, and publishes the check "Skill Referee".
name: Skill Referee

on:
  # This event runs the default branch's workflow, with secrets. Never check out or run a pull request's code here.
  pull_request_target:
    types: [opened, reopened, synchronize, ready_for_review, edited, labeled]
  issue_comment:
    types: [created, edited, deleted]
  merge_group:
    types: [checks_requested]

permissions:
  actions: read # the replays of earlier runs
  checks: write
  contents: read
  pull-requests: write # comments and suggestions
  statuses: write

jobs:
  handle-event:
    if: >-
      github.event_name != 'issue_comment' ||
      (github.event.issue.pull_request && github.event.sender.type != 'Bot' &&
      (contains(github.event.comment.body, '/referee') || contains(github.event.changes.body.from, '/referee')))
    runs-on: ubuntu-latest
    timeout-minutes: 120
    # Each run continues from the state that the previous run of its pull request published.
    concurrency:
      group: skill-referee-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}
      cancel-in-progress: false
    steps:
