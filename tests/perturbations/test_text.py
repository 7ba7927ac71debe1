import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from metal.toolkit import graphemes, sentence_spans


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Lee paid $4.50 on Jan. 3.| She left",
        "J. K. Rowling lives in the U.K. with her family.| She writes.",
        "It was made in the U.S.| The rest came later.",
        'He said "Stop."| We did.',
        '"Why?" she asked.| Nobody knew!| Odd',
        "it was fine.| then it broke... badly",
        "Good sound.|The cable is short.",
        "See example.com/a.b for more.| Thanks",
        "1. Buy milk|\n2. Go home.|\n- Sleep",
        "A headline|\n\nThe story is\nwrapped here.",
        "Bring fruit, e.g. Fuji apples.| Thanks.",
        "面很好吃。|下次再来！|好",
        "खाना अच्छा था।| सेवा धीमी थी।",
        "هل هو جيد؟| نعم.",
        "Im 19. Jahrhundert war es z.B. anders.| Heute nicht.",
    ],
)
def test_sentences_end_where_a_reader_ends_them(marked):
    text = marked.replace("|", "")
    assert [text[start:end] for start, end in sentence_spans(text)] == [s.strip() for s in marked.split("|")]


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text('Aab .!?\n"1。'))
def test_sentences_hold_everything_but_white_space(text):
    pieces = [text[start:end] for start, end in sentence_spans(text)]
    assert all(piece and piece == piece.strip() for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_graphemes_stay_whole():
    assert graphemes("e\u0301👍🏽🇳🇿\r\nकि") == ["e\u0301", "👍🏽", "🇳🇿", "\r\n", "कि"]


def test_the_fast_path_agrees_with_unicode():
    for first in range(0, 0x10000, 16):
        text = "".join(f"a{chr(point)}" for point in range(first, first + 16))
        assert graphemes(text) == regex.findall(r"\X", text)
