from bot.llm.response_parsing import extract_json_objects


def test_an_escaped_lone_surrogate_is_replaced_at_any_depth_and_a_pair_is_kept():
    answer = r'Result: {"Changes": [{"quote": "a\ud83d \ud83d\ude00"}]}'
    assert list(extract_json_objects(answer, "changes")) == [{"changes": [{"quote": "a? \N{GRINNING FACE}"}]}]
