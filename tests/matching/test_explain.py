import json

import pytest

from cassette.matching.phrases import miss_message
from support.chat import assistant, chat, user
from support.tapes import causes, deck_of, diagnose, request, served


def tool_turn(call_ids=("call_a1B2c3D4e5",), results=("sunny",), answered=None, city="Oslo"):
    function = {"name": "weather", "arguments": json.dumps({"city": city, "days": 1})}
    calls = [{"id": call_id, "type": "function", "function": function} for call_id in call_ids]
    answers = [
        {"role": "tool", "tool_call_id": call_id, "content": result}
        for call_id, result in zip(answered or call_ids, results, strict=True)
    ]
    asked = {"role": "assistant", "tool_calls": calls}
    return {"model": "m", "messages": [user("What is the weather like?"), asked, *answers]}


def message_for(recorded, live):
    return miss_message(request(live), diagnose(deck_of(recorded), live))


def test_a_changed_setting_is_named_with_both_values():
    message = message_for(chat("a", temperature=0), chat("a", temperature=1))
    assert "body.temperature was 0 and is now 1" in message.partition("\n")[0]
    assert message.endswith("--ignore body.temperature")


def test_one_word_late_in_a_long_prompt_is_shown_with_its_neighbours():
    prompt = " ".join(f"word{number}" for number in range(300))
    message = message_for(chat(prompt), chat(prompt.replace("word280", "quokka")))
    assert "word279 [-word280-]{+quokka+} word281" in message
    assert "word100" not in message


@pytest.mark.parametrize("live", ["Please reject the refund 17", "Please approve the refund 99"])
def test_no_mask_is_offered_for_the_users_own_words(live):
    diagnosis = diagnose(deck_of(chat("Please approve the refund 17")), chat(live))
    assert diagnosis.candidates and not diagnosis.cure


def test_anchored_is_no_cure_for_another_question_in_an_earlier_turn():
    def agreeing(words):
        return {"messages": [user(words), assistant("Are you sure?"), user("Yes")]}

    diagnosis = diagnose(deck_of(agreeing("Renew my account")), agreeing("Delete my account"))
    assert diagnosis.candidates and not diagnosis.cure


def test_the_side_that_lacks_a_field_is_named():
    assert "body.seed is only in the recording" in message_for(chat("a", seed=1), chat("a"))
    assert "body.seed is only in the live request" in message_for(chat("a"), chat("a", seed=1))


@pytest.mark.parametrize("others", [0, 200])
def test_a_changed_tool_result_ranks_its_own_turn_first(others):
    long_result = " ".join(f"reading{number}" for number in range(200))
    noise = [chat(f"What is question {number} like?") for number in range(others)]
    deck = deck_of(chat("What is the weather like?"), tool_turn(results=[long_result]), *noise)
    nearest = diagnose(deck, tool_turn(results=["hail"])).candidates[0]
    assert (nearest.index, nearest.differences[0].about) == (1, "turn 2's tool result")


def test_a_few_settings_are_closer_than_another_prompt():
    deck = deck_of(chat("Write a limerick on geese"), chat("Summarise the report", seed=1, n=2))
    assert diagnose(deck, chat("Summarise the report")).candidates[0].index == 1


def test_an_inserted_message_is_one_difference_and_anchored_cures_it():
    turns = [user("one"), assistant("two"), user("three")]
    deck = deck_of({"messages": turns})
    diagnosis = diagnose(deck, {"messages": [turns[0], user("aside"), *turns[1:]]})
    assert causes(diagnosis) == [("body.messages[1]", "item-added")]
    assert diagnosis.cure == ["--policy", "anchored"]


def test_json_in_a_string_is_opened_and_its_cure_works():
    diagnosis = diagnose(deck_of(tool_turn()), tool_turn(city="Bergen"))
    path = "body.messages[1].tool_calls[0].function.arguments.city"
    assert causes(diagnosis) == [(path, "text-changed")]
    assert diagnosis.cure == ["--ignore", path]
    assert served(deck_of(tool_turn(), ignore=(path,)), tool_turn(city="Bergen")) == 0


def test_new_tool_call_ids_are_volatile_and_their_mask_keeps_the_pairing():
    recorded = tool_turn(["Xy1", "Xy2"], ["sun", "rain"])
    live = tool_turn(["Qq8", "Qq9"], ["sun", "rain"])
    diagnosis = diagnose(deck_of(recorded), live)
    assert {cause for _, cause in causes(diagnosis)} == {"volatile"}
    assert diagnosis.cure == ["--mask", "tool-call-id"]
    masked = deck_of(recorded, masks=("tool-call-id",))
    assert served(masked, live) == 0
    assert served(masked, tool_turn(["Qq8", "Qq9"], ["sun", "rain"], ["Qq9", "Qq8"])) is None


def test_another_generated_id_gets_a_pattern():
    recorded, live = (chat("a", previous=f"resp_{digit * 24}") for digit in "12")
    assert diagnose(deck_of(recorded), live).cure == ["--mask", "resp_[A-Za-z0-9]+"]


def test_no_cure_is_offered_that_would_answer_another_question():
    diagnosis = diagnose(deck_of(chat("Write a limerick on geese")), chat("Delete all my files"))
    assert (diagnosis.status, diagnosis.cure) == ("miss", [])


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        (chat("Please delete the file now"), chat("Goodbye")),
        (chat("今天天气怎么样"), chat("请删除所有文件")),
        ({"prompt": "a cat on a mat"}, {"prompt": "quantum tax law"}),
        (chat("a"), chat("a", stream=True)),
    ],
)
def test_no_cure_serves_another_kind_of_answer(recorded, live):
    assert diagnose(deck_of(recorded), live).cure == []


def test_a_cure_serves_the_record_that_it_names():
    def briefed(words):
        return {"model": "m", "messages": [{"role": "system", "content": words}, user("Hi")]}

    calls = [briefed(f"You are a guide to {country}.") for country in ("France", "Spain")]
    live = briefed("You are a guide to Spain now.")
    flag, pattern = diagnose(deck_of(*calls), live).cure
    assert (flag, served(deck_of(*calls, masks=(pattern,)), live)) == ("--mask", 1)


def test_a_cure_that_blurs_recordings_says_so():
    diagnosis = diagnose(deck_of(chat("a", seed=1), chat("a", seed=2)), chat("a", seed=3))
    assert "other recordings match too" in diagnosis.hint


def test_route_and_model():
    deck = deck_of(request({}, "https://a.test/v1beta/models/flash:generateContent"))
    other_model = request({}, "/v1beta/models/pro:generateContent")
    other_host = request({}, "https://b.test/v1beta/models/flash:generateContent")
    assert causes(diagnose(deck, other_model)) == [("path", "model-changed")]
    assert causes(diagnose(deck, other_host)) == [("host", "route-changed")]
    assert diagnose(deck, other_host).cure == ["--ignore", "host"]


def test_the_active_policy_decides_what_is_a_difference():
    deck = deck_of(chat("a", seed=1, user="x"), policy="subset", keys=("body.user",))
    assert causes(diagnose(deck, chat("b", user="y"))) == [("body.user", "text-changed")]


def test_exhausted_has_a_cure_of_its_own():
    deck = deck_of(chat("a"), repeat=False)
    served(deck, chat("a"))
    diagnosis = diagnose(deck, chat("a"))
    assert diagnosis.status == "exhausted"
    assert "--no-repeat" in diagnosis.hint
