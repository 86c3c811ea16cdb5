"""The GitHub Action: one event per process, on the App's event parsers and job functions.

A workflow run starts with nothing. The attempts and approvals of a pull request are restored from its check runs into
a temporary database, and its evidence from an artifact. Caches are not used: `pull_request_target` and `issue_comment`
runs cannot write one by default, a merge group's is private to it, and any fork can read the default branch's.
"""
