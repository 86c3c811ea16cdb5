import pytest

from bot.domain.errors import RefereeError
from bot.jobs.worker_id import acquire_worker_id


def test_concurrent_workers_have_distinct_ids_that_survive_a_restart(tmp_path):
    with acquire_worker_id(tmp_path) as first_id, acquire_worker_id(tmp_path) as second_id:
        assert first_id != second_id
    with acquire_worker_id(tmp_path) as restarted_first_id, acquire_worker_id(tmp_path) as restarted_second_id:
        assert (restarted_first_id, restarted_second_id) == (first_id, second_id)


def test_the_error_for_an_unusable_data_directory_names_the_setting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RefereeError, match="REFEREE_DATA_DIR"), acquire_worker_id(tmp_path / "file"):
        pass
