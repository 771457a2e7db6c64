import subprocess

import pytest

from whypending.model.text import escape_markdown, printable, shell_word


def test_printable_spells_out_what_is_hidden_and_nothing_else():
    assert printable("a\x1b[2J\r\n\t\x9b\u202e\ud800") == r"a\x1b[2J\r\n\t\x9b\u202e\ud800"
    assert printable("学習 é \\n") == "学習 é \\n"
    assert printable("a\nb\r", keep_newlines=True) == "a\nb\\r"


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("node_never_joined on gpu-a3.large (2/8)", "node_never_joined on gpu-a3.large (2/8)"),
        ("a|b\n# c", r"a\|b \# c"),
        ("<b>![x](https://y)", r"\<b\>!\[x\](https\://y)"),
        ("_a_ *b* `c` &amp;", r"\_a\_ \*b\* \`c\` \&amp;"),
        ("- item", r"\- item"),
        ("1. item", r"1\. item"),
    ],
)
def test_markdown_stays_text(text, escaped):
    assert escape_markdown(text) == escaped


@pytest.mark.parametrize("text", ["trainer-0", "", "a b", "it's", "$(echo x); `echo y` *"])
def test_a_shell_reads_the_word_back(text):
    echoed = subprocess.run(["sh", "-c", f"printf '[%s]' {shell_word(text)}"], capture_output=True, text=True)
    assert echoed.stdout == f"[{text}]"
