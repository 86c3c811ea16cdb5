"""Real git repositories, built from dicts that map paths to contents.

repository = Repository(tmp_path, {"skills/a/SKILL.md": build_skill_md("a"), "evals/evals.json": {"evals": []}})
revisions = repository.create_pull_request({"skills/a/SKILL.md": build_skill_md("a", "New."), "old.txt": None})

A content is text, bytes, a dict or list (written as JSON), a Symlink, an Executable, a Submodule, or None to delete.
"""

import json
import os
import subprocess
from pathlib import Path

from bot.git.revisions import resolve_local_revisions

GIT_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "author" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "author@example.com" for role in ("AUTHOR", "COMMITTER")},
}


class Symlink(str):
    pass


class Executable(str):
    pass


class Submodule:
    pass


def build_skill_md(name, body="Answer briefly.\n", description=None, extra=""):
    return f"---\nname: {name}\ndescription: {description or f'Helps with {name}.'}\n{extra}---\n{body}"


def _encode_content(content):
    if isinstance(content, bytes):
        return content
    if isinstance(content, dict | list):
        return json.dumps(content, indent=1).encode()
    return content.encode()


class Repository:
    """A new repository at `path`, with `files` committed on main."""

    def __init__(self, path, files):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.run_git("init", "--quiet", "--template=", "--initial-branch=main")
        self.commit_files(files)

    def run_git(self, *arguments):
        process = subprocess.run(
            ["git", *arguments], cwd=self.path, env=GIT_ENVIRONMENT, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    def write_files(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Symlink):
                path.symlink_to(content)
            elif isinstance(content, Submodule):
                path.mkdir()
                self.run_git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{name}")
            elif content is not None:
                path.write_bytes(_encode_content(content))
                path.chmod(0o755 if isinstance(content, Executable) else 0o644)

    def commit_files(self, files, message="Change"):
        """Commit `files` on the current branch, and return the commit's SHA."""
        self.write_files(files)
        self.run_git("add", "--all")
        self.run_git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.run_git("rev-parse", "HEAD")

    def create_pull_request(self, *commits, branch="edit"):
        """Create `branch` from main with one commit for each dict in `commits`, and check out main again."""
        self.run_git("checkout", "--quiet", "-B", branch, "main")
        for files in commits:
            self.commit_files(files)
        self.run_git("checkout", "--quiet", "main")
        return self.get_revisions(branch)

    def get_revisions(self, head="edit"):
        return resolve_local_revisions(self.path, "main", head)

    def get_tree(self, ref="main"):
        revisions = self.get_revisions(ref)
        return revisions.get_tree(revisions.head)
