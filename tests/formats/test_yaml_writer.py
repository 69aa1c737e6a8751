import yaml

from cassette.formats.text import yaml_writer


def test_a_conversation_is_written_whole_when_it_outgrows_what_is_remembered(monkeypatch):
    monkeypatch.setattr(yaml_writer, "_MOST_REMEMBERED_BYTES", 2_000)
    messages = []
    for turn in range(20):
        messages.append({"role": "user", "content": [{"text": f"Turn {turn}\n" * 10}]})
        tree = {"messages": messages}
        assert yaml.safe_load(yaml_writer.write_mapping(tree)) == tree
    assert len(yaml_writer._items) < 10
