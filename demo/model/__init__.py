"""A fake model server that follows the instructions in each request, with seeded noise.

    python -m demo.model --port 8001 [--latency 2] [--seed 7] ...      one flag per FakeModelOptions field

It serves POST /v1/chat/completions, /v1/responses and /v1/messages (which can stream). GET /stats returns request
and token counts by role, and DELETE /stats resets them. PATCH /options changes options at run time. For in-process use,
`FakeModelServer(FakeModelOptions(...))` is the ASGI app, with the attributes `options` and `stats`.

As an agent it follows a skill's rules in order. A rule is a line or a sentence, in any case; other text is ignored.

    Say "TEXT".                        adds a line to the answer. Also include, show, add, mention, state, give, list,
                                       report, reply, answer, start, end, ..., with any words before the quotation
    Show the VAT line.                 with no quotation, the line is "the VAT line"
    Call `a.b` with {"n": {number}}.   calls the tool, if it is offered; the arguments are optional
    Run `COMMAND`.                     in the shell
    Read `PATH`.                       reads the file, then follows the rules in it. Also see, follow, consult
    Write "TEXT" to `PATH`.
    Call `a.b` again and again.        repeats the call indefinitely
    Ask "QUESTION?" and wait.          ends the turn; the later rules are followed once the user has replied

    If the request mentions "X" or "Y", RULE.      also `when`, `unless`, `the reply`, and a call's `result`
    Sometimes RULE.  RULE where useful.            followed half the time
    Usually RULE.  Rarely RULE.                    80%, 15%
    RULE 30% of the time.
    Never RULE.  Do not RULE.                      not followed, like all other text

Text, arguments and commands may hold {prompt}; the prompt's first {number}, {amount} (12.50) or {email}; the last
call's {result}; and {result.KEY} where that is JSON. With no rule to say anything, the answer is "Done."
The rules of a file in the context follow the skill's. Each later turn of the user is a new request, but one that
answers a question activates only conditional rules.

Given a skill catalog, it loads the skill whose description shares the most words with the prompt, if any shares one.
A description that contains "any request" or "every request" takes precedence.

It takes its role from the header X-Referee-Role, or else from the system prompt. /stats calls the simulator "tool".

As a judge it passes a statement if the transcript contains all of its quotations. A statement with no quotation passes
if the transcript contains two thirds of its words, excluding the first (the verb). "not" or "never" inverts the grade.
As a drafter it writes a task for each condition, with a statement for each rule that is always followed.

As an analyzer it compares the rules on the two sides of each hunk, and writes a probe that activates each changed one.
It also probes a phrase that the description loses or gains, and a string that a script no longer prints. Any other
sentence with "must", "never", "always" or "do not" that comes or goes is a change with no probe. So is a hunk of code,
and one without a rule that loses a term. The rest is editorial.

For intent, a sentence declares a change if it has a word such as "drop", "replace" or "no longer", and shares another
word with the change's summary. As a user it replies to a question once: with its facts, or else "Yes." to a yes-or-no
question. As a simulator it returns an ID derived from the call, unless a sentence of the scenario says that the tool
`fails` or `prints nothing`.

The n-th replay of one prompt with one skill is deterministic, regardless of interleaved requests.
"""

from demo.model.options import FakeModelOptions
from demo.model.server import FakeModelServer

__all__ = ["FakeModelOptions", "FakeModelServer"]
