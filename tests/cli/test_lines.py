import pytest
from click.testing import CliRunner

from gradcli import GradError, differentiate
from gradcli.cli.main import main

SOURCE = "sum(tanh(2*x + 1)**2)"


@pytest.mark.parametrize("lines", ["gates", "compact"])
def test_the_option_and_the_keyword_give_the_same_code(lines):
    result = CliRunner().invoke(
        main, ["grad", SOURCE, "--shape", "x=3", "--lines", lines, "--emit", "-"]
    )
    assert result.exit_code == 0
    assert differentiate(SOURCE, shapes={"x": [3]}, lines=lines).code in result.output


def test_arrays_are_compact_unless_gates_are_asked_for():
    usual, compact, gates = (
        differentiate(SOURCE, shapes={"x": [3]}, lines=lines).code
        for lines in (None, "compact", "gates")
    )
    assert usual == compact != gates


def test_an_unknown_choice_is_refused():
    with pytest.raises(GradError, match="lines must be gates or compact"):
        differentiate(SOURCE, lines="short")
