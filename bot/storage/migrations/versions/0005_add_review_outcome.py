"""Add the outcome of each review summary, which distinguishes an error from a hold after the headline expires."""

from alembic import op
from sqlalchemy import Column, Text, case, column, table

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("review_summaries", Column("outcome", Text))
    summaries = table("review_summaries", *(column(name, Text) for name in ("verdict", "headline", "outcome")))
    outcome = case(
        (summaries.c.verdict == "block", "regression"),
        (summaries.c.headline.startswith("Not measured"), "error"),
        (summaries.c.headline.startswith("Not tested"), "not_tested"),
        else_="held",
    )
    op.execute(summaries.update().where(summaries.c.verdict != "pass").values(outcome=outcome))
