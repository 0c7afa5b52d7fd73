"""Tables and suggestions."""

from evalreg.foundation.text import columns, suggest


def test_a_table_aligns_on_wide_and_combining_characters():
    table = columns([["日本語", "1"], ["e\u0301", "2"], ["abcd", "3"]])
    assert table.split("\n") == ["日本語  1", "e\u0301       2", "abcd    3"]


def test_a_hint_lists_every_name_or_else_the_nearest_first():
    names = [f"name{n}" for n in range(100)]
    assert all(f"`{name}`" in suggest("zzz", names[:20]) for name in names[:20])
    assert suggest("zzz", [*names, "zone"]).startswith("use one of `zone`, ")
