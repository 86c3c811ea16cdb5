import time

import pytest
from sqlalchemy import select

from bot.domain.errors import RefereeError
from bot.storage import tables
from bot.storage.database import DATABASE_OUTAGE_ERRORS


@pytest.mark.parametrize("url", ["mysql://referee:hunter2@database/referee", "hunter2", "sqlite://"])
def test_the_error_for_an_unsupported_url_omits_its_password(open_database, url):
    with pytest.raises(RefereeError, match="REFEREE_DATABASE_URL") as error_info:
        open_database(url)
    assert "hunter2" not in str(error_info.value)


def test_postgres_terminates_an_idle_transaction_with_a_retryable_error(postgres_url, open_database):
    with open_database(postgres_url).engine.connect() as connection:
        assert connection.exec_driver_sql("show idle_in_transaction_session_timeout").scalar() == "10s"
        connection.exec_driver_sql("set idle_in_transaction_session_timeout = 1")
        time.sleep(0.2)
        with pytest.raises(DATABASE_OUTAGE_ERRORS):
            connection.execute(select(tables.schema_version))
