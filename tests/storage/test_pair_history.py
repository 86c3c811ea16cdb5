from contextlib import closing
from dataclasses import replace

from bot.config import Config
from bot.domain.replays import Grades, Side, Transcript
from bot.domain.skills import SkillSet
from bot.storage.database import Database
from bot.storage.evidence import EvidenceStore
from bot.storage.replays import ReplayKey
from tests.gate.scripted_reviews import POLICY, build_pair


async def test_replays_of_a_merged_head_are_the_history_of_the_next_edit_but_ablation_variants_are_not(tmp_path):
    merged = build_pair("lunch")
    following = replace(merged, key="following", parent=merged.head, head=SkillSet("next"))
    answer_by_key = {
        ReplayKey(merged.key, Side.HEAD, 0): "merged head",
        ReplayKey(merged.key, Side.PARENT, 0): "older parent",
        ReplayKey("variant", Side.HEAD, 0): "ablation variant",
    }
    with closing(Database(Config(_env_file=None, data_dir=tmp_path))) as database:
        store = EvidenceStore(database, "1")
        for key, answer in answer_by_key.items():
            await store.save_transcript(key, merged, POLICY.digest, Transcript(answer=answer))
            await store.save_grades(key, Grades({"finished": True}))
        histories = await store.load_pair_histories([following], "7", "digest", None)
    assert [replay.transcript.answer for replay in histories[following.id].goldens] == ["merged head"]
