"""`train --watch` and `--test`, the advice on `--lr`, and BLAS threads."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from support import ROOT

from gradcli.cli.main import main
from gradcli.core.processes import prefer_one_blas_thread

LINE = "w = 0; wrt(w); gap = w*x - y; worst = max(abs(gap)); mean(gap**2)"
FIT = [LINE, "--data", "fit.csv", "--lr", "0.1", "--steps", "100"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})
    Path("fit.csv").write_text("x,y\n1,2\n2,4\n")


def train(*arguments):
    result = CliRunner().invoke(main, ["train", *arguments, "--format", "json"])
    return json.loads(result.output.splitlines()[-1])


def test_other_data_may_have_other_rows_and_spare_columns():
    Path("other.csv").write_text("id,y,x\n7,2,1\n8,9,3\n9,0,0\n")
    report = train(*FIT, "--test", "other.csv", "--watch", "worst,gap")
    assert report["watched"]["worst"] == pytest.approx({"train": 0, "test": 3})
    assert report["watched"]["gap"]["test"] == pytest.approx([0, -3, 0])
    assert report["test_loss"] == pytest.approx(3)


def test_saved_weights_in_the_test_data_do_not_replace_the_trained_ones():
    np.savez("other.npz", x=[1.0], y=[5.0], w=5.0)
    assert train(*FIT, "--test", "other.npz")["test_loss"] == pytest.approx(9)


def test_a_stage_after_a_loop_over_a_dict():
    source = "h = 1\nfor t in range(8):\n    h = h + p['a']\nloss = (h - 5)**2"
    report = train(source, "--at", "p.a=0", "--lr", "0.005", "--watch", "h")
    assert report["watched"] == {"h": {"train": pytest.approx(5)}}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--watch", "wrost"], "did you mean worst?"),
        (["--test", "half.csv"], "gives x but not y"),
        (["--test", "a,b=fit.csv"], "untrained inputs are x, y"),
        (["--test", "ragged.npz"], "with the data of --test"),
        (["--test", "ragged.npz", "--save", "ragged.npz"], "is an input of this run"),
    ],
)
def test_refusals(options, cause):
    Path("half.csv").write_text("x,why\n1,2\n2,4\n")
    np.savez("ragged.npz", x=np.ones(3), y=np.ones(4))
    assert cause in train(*FIT, *options)["message"]


def test_the_sample_keeps_its_label_numbers_where_a_label_is_missing():
    rows = (ROOT / "samples/rings_test.csv").read_text().splitlines()
    Path("outer.csv").write_text("\n".join(r for r in rows if r.endswith(("ring", "outer"))))
    data = ["--data", f"X,y={ROOT}/samples/rings_train.csv", "--test", "X,y=outer.csv"]
    report = train(f"{ROOT}/samples/rings.grad", *data, "--lr", "0.5", "--watch", "accuracy")
    assert report["watched"]["accuracy"]["test"] > 0.8


def test_text_labels_are_not_numbered_afresh_beside_saved_data():
    np.savez("saved.npz", x=[1.0, 2.0], y=[0, 1])
    Path("dogs.csv").write_text("x,y\n1,dog\n")
    assert "not known" in train(LINE, "--data", "saved.npz", "--test", "dogs.csv")["message"]


def test_a_variable_of_a_python_function():
    Path("line.py").write_text("def loss(w):\n    gap = w - 2\n    return gap**2\n")
    report = train("line.py:loss", "--at", "w=5", "--steps", "0", "--watch", "gap")
    assert report["watched"] == {"gap": {"train": 3}}


def test_only_a_loss_that_rose_gets_advice():
    start = ["x**2", "--at", "x=1", "--steps", "5", "--lr"]
    assert "--lr, such as 0.11" in train(*start, "1.1")["advice"]
    assert "advice" not in train(*start, "0.1")
    assert "ended above" in CliRunner().invoke(main, ["train", *start, "1.1"]).output


def test_one_thread_unless_the_user_chose():
    os.environ["OMP_NUM_THREADS"] = "4"
    prefer_one_blas_thread()
    assert "OPENBLAS_NUM_THREADS" not in os.environ
    os.environ.clear()
    train("x**2", "--steps", "1")
    assert os.environ["OPENBLAS_NUM_THREADS"] == "1"
