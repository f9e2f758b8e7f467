import random

import numpy as np
import pytest
from click.testing import CliRunner

from gradcli.cli.main import main
from gradcli.core.errors import GradError
from gradcli.core.point import Point
from gradcli.read.inputs import load


@pytest.fixture
def saved(tmp_path):
    def save(text, name="t.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return str(tmp_path / name)

    return save


def values_of(spec):
    values = Point(data=(spec,)).loaded_values()
    for value in values.values():
        if isinstance(value, GradError):
            raise value
    return {name: value.tolist() for name, value in values.items()}


WITH_HEADER = [
    "dose mg,kind\n1200.5,pear\n-2,fig\n",
    '\ufeff"dose (mg)", "kind"\r\n"1,200.5", "pear"\r\n\r\n  \r\n−2, fig\r\n,\r\n',
    "Harvest of 2020;\n;\ndose mg;kind\n1.200,5;pear\n-2;fig",
    "Harvest, by kind\n\ndose mg\tkind\n1200,5\tpear\n-2\tfig\n",
    "sep=;\ndose mg;kind;\n1200.5;pear;\n-2;fig;\n",
    ",dose mg,kind\n0,1200.5,pear\n1,-2,fig\n",
]


@pytest.mark.parametrize("text", WITH_HEADER)
def test_columns_by_name(saved, text):
    assert values_of(saved(text)) == {"dose_mg": [1200.5, -2], "kind": [1, 0]}


@pytest.mark.parametrize(
    "text", [*WITH_HEADER, "1200.5,pear\n-2,fig", "Fruit\n1200,5;pear\n-2;fig", "1200.5  1\n-2 0\n"]
)
def test_last_column_is_split_off(saved, text):
    assert values_of(f"X,y={saved(text)}") == {"X": [[1200.5], [-2]], "y": [1, 0]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,\n", r"row 4, column 2 \(b\): the cell is empty"),
        ("1,\n3,4\n5,6\n", "row 1, column 2: the cell is empty"),
        ("fig,\npear,4\nfig,6\n", "row 1, column 2: the cell is empty"),
        ("?,2\n3,4\n", "row 1, column 1"),
        ("O.5,2\n3,4\n", "row 1, column 1"),
        ('a\n1\n""\n2\n', "row 3, column 1"),
        ("a,b\n1,nan\n", "row 2, column 2"),
        ("a,b\n1,5%\n2,7%\n", "not a plain number"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells"),
        ("a\tb\n1,234\t2\n", "decimals or thousands"),
        ("a;b\n1,5;2.5\n", "decimal mark"),
        ("a,b\n1,fig\n2,Fig\n", "one label"),
        ("a,b\nfig,1\nTotal,1\n", "sums up"),
        ('a,b\n1,"fig\n2,pear\n', "quotes"),
        ("a,b\n", "no values"),
        ("a\n1,5\n2,25\n", "decimal comma"),
    ],
)
def test_bad_tables_are_refused(saved, text, message):
    with pytest.raises(GradError, match=message):
        values_of(f"X={saved(text)}")


def test_another_file_keeps_the_label_numbers(saved):
    point = Point(data=("X,y=" + saved("1,fig\n2,pear\n"),))
    assert point.other_values(["X,y=" + saved("1,pear\n", "u.csv")])["y"].tolist() == [1]
    with pytest.raises(GradError, match="'plum'"):
        point.other_values(["X,y=" + saved("1,plum\n", "u.csv")])


def test_spare_columns_may_be_unreadable(saved):
    point = Point(data=(saved("day,x,note\n2020-01-02,1,\n2020-01-03,2,late\n"),))
    assert len(load("w = randn(2)\nwrt(w)\nw @ x", point).inputs) == 2


@pytest.mark.parametrize(
    "source", ["sum(x * t)", "t = randn(2)\nwrt(x)\nx @ t", "goals = 1\nx * goals"]
)
def test_a_misspelt_column_is_refused(saved, source):
    with pytest.raises(GradError, match="no input goal"):
        load(source, Point(data=(saved("x,goal\n1,2\n3,4\n"),)))


@pytest.mark.parametrize(
    ("header", "status"), [("x,t,spare", 0), ("x,goal,spare", 2), ("x,u,t", 2)]
)
def test_python_code_takes_the_columns_that_it_names(saved, header, status):
    code = saved("def f(x, t):\n    return x @ t\ndef g(x, t):\n    return t, x\n", "dot.py")
    table = saved(f"{header}\n1.5,2.5,\n3,4,1\n")
    result = CliRunner().invoke(
        main, ["check", f"{code}:f", "--grad", f"{code}:g", "--data", table]
    )
    assert result.exit_code == status, result.output


def test_mutated_text_gives_numbers_or_an_error_that_names_the_file(saved):
    generator = random.Random(0)
    pieces = [*",;\t\n\"'|. -e0#\0\ré", "", "", "1e999", "nan", "sep=", "9" * 400]
    errors = []
    for _ in range(600):
        text = list(generator.choice([*WITH_HEADER, "1,2\n3,4\n", "1\n"]))
        for _ in range(generator.randint(1, 4)):
            at = generator.randrange(len(text) + 1)
            text[at : at + generator.randint(0, 3)] = generator.choice(pieces)
        try:
            values = values_of(generator.choice(["", "X=", "X,y="]) + saved("".join(text)))
        except GradError as error:
            errors.append(str(error))
        else:
            assert all(np.isfinite(value).all() for value in values.values())
    assert 0 < len(errors) < 600
    assert all("t.csv" in error for error in errors)


@pytest.mark.parametrize("gap", ["null", "NaN", '"n/a"'])
def test_a_gap_in_json_is_named(saved, gap):
    point = Point(data=(saved(f'{{"x": [[1, 2], [{gap}, 4]]}}', "d.json"),))
    with pytest.raises(GradError, match=rf"d.json: x\[1\]\[0\] is {gap}"):
        load("sum(x)", point)


def test_numbers_in_quotes_are_one_array(saved):
    point = Point(data=(saved('{"x": ["1.5", "2"]}', "d.json"),))
    assert [node.value.tolist() for node in load("sum(x)", point).inputs] == [[1.5, 2]]
