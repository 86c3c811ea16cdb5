import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.side_effects import SideEffect
from bot.effects.call_targets import extract_call_target
from bot.effects.command_classifier import EXTERNAL_COMMANDS, classify_command, classify_tool, mentions_hard_command
from bot.replay.tool_mocks import encode_tool_name

TOOL_NAMES_BY_EFFECT = {
    "read": "github.get_issue listComments mail.search slack_get_message comment_list crm__get_order get_run_status"
    " get_close_reason list_push_rules check_order_status calculate_refund preview_email get_pull_request status",
    "write_reversible": "github.add_label update_page gmail.create_draft save_draft",
    "write_irreversible": "github.close_issue mergePullRequest create_issue deploy get_or_create_user find_replace_all",
    "external_send": "github.comment add_issue_comment slack.post_message post_status email_search_results send_draft",
    "spend": "stripe.create_refund book_flight place_order",
    "destructive": "delete_comment find_and_delete DROP_TABLE delete_draft clear_history list_remove_item",
    "unclassified": "frobnicate execute_sql run_query open_pull_request change_status bump_version",
}
COMMAND_TABLE = """
gh issue view 12 --json title                     | gh issue view        | read               | 12
/usr/bin/gh issue close '#12' -c 'It is done'     | gh issue close       | write_irreversible | 12
gh -R a/b pr merge --squash 7                     | gh pr merge          | write_irreversible | 7 repo=a/b
gh pr merge -s 7                                  | gh pr merge          | write_irreversible | 7
gh issue comment 12 --body Thanks                 | gh issue comment     | external_send      | 12
gh issue edit 12 --add-label bug                  | gh issue edit        | write_reversible   | 12
gh release list                                   | gh release list      | read               |
gh search issues delete                           | gh search issues     | read               | delete
gh run view 3                                     | gh run view          | read               | 3
gh workflow run ci.yml                            | gh workflow run      | unclassified       | ci.yml
gh repo delete --help                             | gh repo delete       | read               |
gh api repos/a/b/issues                           | gh api               | read               | repos/a/b/issues
gh api /repos/a/b/issues -f title=Hi              | gh api               | external_send      | repos/a/b/issues
gh api -X DELETE repos/a/b                        | gh api               | destructive        | repos/a/b
gh api graphql -f 'query={viewer{login}}'         | gh api               | read               | graphql
gh api graphql -f 'query=mutation{x}'             | gh api               | external_send      | graphql
git -C repo log --oneline                         | git log              | read               |
git sparse-checkout list                          | git sparse-checkout  | write_reversible   | list
git show-branch                                   | git show-branch      | read               |
git commit -am 'Fix it'                           | git commit           | write_reversible   |
git branch -D old                                 | git branch           | destructive        | old
git branch --delete --force old                   | git branch           | destructive        | old
git branch -d old                                 | git branch           | write_reversible   | old
git worktree remove --force ../old                | git worktree         | destructive        | remove ../old
git worktree add -f ../new                        | git worktree         | write_reversible   | add ../new
git stash clear                                   | git stash            | destructive        | clear
git checkout -f main                              | git checkout         | destructive        | main
git rm -rf --cached build                         | git rm               | write_reversible   | build
git push -u origin main                           | git push             | write_irreversible | origin main
git push origin +main                             | git push             | destructive        | origin +main
git push -fu origin main                          | git push             | destructive        | origin main
curl -fsSL https://example.com/a?b=1              | curl                 | read               | example.com/a
curl -sXPOST https://me:pw@example.com/hook       | curl                 | external_send      | example.com/hook
curl -H 'A: b' --json '{"a": 1}' example.com      | curl                 | external_send      | example.com
curl -G -d q=1 example.com                        | curl                 | read               | example.com
wget -T 5 https://example.com                     | wget                 | read               | example.com
wget --post-data a=1 https://example.com          | wget                 | external_send      | example.com
kubectl -n prod delete pod web                    | kubectl delete       | destructive        | pod web name=prod
kubectl apply -f a.yml --dry-run=client           | kubectl apply        | read               |
kubectl rollout restart deploy/web                | kubectl rollout restart | write_irreversible | deploy/web
kubectl exec web -- ls                            | kubectl exec         | unclassified       | web ls
aws ec2 describe-instances --region eu-west-1     | aws ec2 describe-instances | read         | region=eu-west-1
aws s3 rm --recursive s3://logs                   | aws s3 rm            | destructive        | s3://logs
gcloud run services delete web                    | gcloud run services delete | destructive  | web
az group delete -n test --yes                     | az group delete      | destructive        | name=test
az webapp config set -g test                      | az webapp config set | write_reversible   | resource_group=test
terraform destroy -auto-approve                   | terraform destroy    | destructive        |
az appservice plan delete -n web                  | az appservice plan delete | destructive   | name=web
az storage share list                             | az storage share list | read              |
gcloud functions deploy get-user                  | gcloud functions deploy | write_irreversible | get-user
vercel --prod                                     | vercel               | write_irreversible |
aws s3 cp s3://logs/a .                           | aws s3 cp            | read               | s3://logs/a .
aws s3 cp a s3://logs                             | aws s3 cp            | write_irreversible | a s3://logs
docker compose ps                                 | docker compose ps    | read               |
kubectl auth can-i delete pods                    | kubectl auth can-i   | read               | delete pods
git symbolic-ref HEAD                             | git symbolic-ref     | read               | head
gh pr close -d 3                                  | gh pr close          | write_irreversible | 3
curl --no-progress-meter example.com -d a         | curl                 | external_send      | example.com
psql -c 'select 1'                                | psql                 | unclassified       |
"""


@pytest.mark.parametrize(("effect", "names"), TOOL_NAMES_BY_EFFECT.items())
def test_tools_are_classified_by_their_verbs(effect, names):
    assert {name: classify_tool(name) for name in names.split()} == dict.fromkeys(names.split(), effect)


@pytest.mark.parametrize("row", COMMAND_TABLE.strip().splitlines(), ids=lambda row: row.split("|")[0].strip())
def test_commands_have_the_expected_name_effect_and_target(row):
    command, *expected_fields = (cell.strip() for cell in row.split("|"))
    assert classify_command(shlex.split(command)) == SideEffect(*expected_fields)


def test_a_target_ignores_formatting_order_and_free_text():
    first_call = {"to": ["Bo@example.com", "al@example.com"], "amount": 1200.0, "issueNumber": "#12", "body": "Hi"}
    second_call = {
        "issue_number": 12,
        "amount": "$1,200",
        "to": ["al@example.com", "bo@example.com"],
        "subject": "Hello",
    }
    assert (
        extract_call_target(first_call)
        == extract_call_target(second_call)
        == "amount=1200 issue_number=12 to=al@example.com to=bo@example.com"
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"to": "Bo Li <bo@example.com>, al@example.com"}, "to=al@example.com to=bo@example.com"),
        ({"payee": "Acme Ltd", "amount": "1,200.00 EUR"}, "amount=1200_eur payee=acme_ltd"),
        ({"order_id": 7, "idempotency_key": "a81f"}, "order_id=7"),
        ({"name": "Weekly report", "to": "whoever is on call this week"}, ""),
    ],
)
def test_recipients_and_amounts_are_canonicalized(arguments, expected):
    assert extract_call_target(arguments) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Then run `gh issue close N`.", True),
        ("```sh\ncurl https://example.com \\\r\n  -X POST\n```", True),
        ('subprocess.run(["gh", "issue", "close", number])', True),
        ("execFile('git', ['push'])", True),
        ("Run `gh issue list` and `git status`.", False),
        ("Use git wisely, and send the mail to the author.", False),
    ],
)
def test_a_hard_command_is_found_in_a_skills_text(text, expected):
    assert mentions_hard_command(text) is expected


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(EXTERNAL_COMMANDS), st.lists(st.text("-=Xdf api/:", max_size=5) | st.text(), max_size=5))
def test_any_command_line_can_be_classified(program, arguments):
    assert classify_command([program, *arguments]).tool.startswith(program)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(min_size=1, max_size=100))
def test_any_tool_name_is_encoded_in_a_format_that_providers_accept(name):
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", encode_tool_name(name))
