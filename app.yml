# The GitHub App's manifest. `/setup` registers the App from it; editing it does not change an App already registered.
name: Skill Referee
description: Reviews pull requests that edit agent skills, and tells regressions from nondeterminism.
public: false
default_events:
  - check_run
  - check_suite
  - issue_comment
  - merge_group
  - pull_request
default_permissions:
  checks: write
  contents: read
  issues: read # needed to subscribe to comments
  merge_queues: read
  metadata: read
  pull_requests: write # replies, reactions, the summary comment and suggestions
