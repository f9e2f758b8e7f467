import json

import numpy as np
import pytest
from click.testing import CliRunner

from gradcli import check_gradient
from gradcli.cli.main import main
from gradcli.workflows.check import check_job
from gradcli.workflows.jobs import Job

CODE = """
import numpy as np
from scipy import optimize, sparse, special
from scipy.sparse.linalg import LinearOperator, aslinearoperator

def f(x): return optimize.rosen(x)
def df(x): return optimize.rosen_der(x)
def bad_df(x): return 2 * df(x)
def both(x): return f(x), df(x)
def full(x): return optimize.rosen_hess(x)
def thin(x): return sparse.csr_array(full(x))
def operator(x): return LinearOperator((x.size, x.size), matvec=lambda p: product(x, p))
def product(x, p): return optimize.rosen_hess_prod(x, p)
def slipped(x):
    H = full(x)
    H[0, 2] = 7
    return H
def slipped_product(x, p): return slipped(x) @ p
def slipped_operator(x): return aslinearoperator(slipped(x))
def diagonal(x): return np.diag(full(x))
def cropped(x): return full(x)[1:]
def triple(x):
    value, grad, hess = f(x), df(x), full(x)
    return value, grad, hess
def slipped_triple(x):
    value, grad, hess = f(x), df(x), slipped(x)
    return value, grad, hess

def pair(x, y): return x**2 * y
def dpair(x, y): return 2 * x * y, x**2
def hpair(x, y): return [[2 * y, 2 * x], [2 * x, 0]]
def bad_hpair(x, y): return [[2 * y, 2 * x], [2 * x, 1]]

def huber(y_true, y_pred): return special.huber(3, y_pred - y_true).sum()
def huber_obj(y_true, y_pred):
    return np.clip(y_pred - y_true, -3, 3), 1.0 * (abs(y_pred - y_true) < 3)
def flat_obj(y_true, y_pred):
    return np.clip(y_pred - y_true, -3, 3), np.ones_like(y_pred)
def squares(pred, label): return np.sum((pred - label)**2)
def constant_obj(pred, label): return 2 * (pred - label), 2.0
def gradient_and_more(pred, label): return 2 * (pred - label), np.ones_like(pred)
def gradients(pred, label): return 2 * (pred - label), 2 * (label - pred)
def classes(preds): return np.sum(special.logsumexp(preds, axis=1) - preds[:, 0])
def classes_obj(preds, factor=1):
    p = special.softmax(preds, axis=1)
    grad, hess = p - np.eye(3)[0], factor * p * (1 - p)
    return grad, hess
def doubled_obj(preds): return classes_obj(preds)[0], classes_obj(preds, 2)[1]

A = np.arange(12.0).reshape(3, 4) / 10
def wide(x): return np.sin(A @ x)
def jac(x): return np.cos(A @ x)[:, None] * A
def jac_sparse(x): return sparse.dok_matrix(jac(x))
def jac_operator(x): return aslinearoperator(jac(x))
def jac_lopsided(x): return LinearOperator((3, 4), jac(x).dot, (2 * jac(x).T).dot)
def jac_turned(x): return jac(x).T
def jac_slipped(x):
    J = jac(x)
    J[2, 1] = 5
    return J
def square(x): return np.cumsum(x**2)
def square_turned(x): return np.tril(np.ones((4, 4)) * 2 * x).T
"""
X, BOOST = "--at x=[0.3,-0.7,1.2,0.5]", "--shape y_true=5,y_pred=5"


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        (f"f --grad df --hess full --hessp product {X}", "pass", '"hessp"'),
        (f"f --grad df --hess thin {X}", "pass", '"hess"'),
        (f"both --hess operator {X}", "pass", '"hess"'),
        (f"triple {X}", "pass", '"hess"'),
        (f"slipped_triple {X}", "fail", "hess[0, 2]: got 7, expected 0"),
        (f"f --grad df --hess slipped {X}", "fail", "hess[0, 2]: got 7, expected 0"),
        (f"f --grad df --hess slipped_operator {X}", "fail", "hess[0, 2]: got 7,"),
        (f"f --grad df --hessp slipped_product {X}", "fail", "hessp[0, 2]: got 7,"),
        (f"f --grad df --hess diagonal {X}", "fail", "got 0,"),
        (f"f --grad df --hess cropped {X}", "fail", "wrong shape"),
        (f"f --grad bad_df --hess full {X}", "fail", "the gradient, which is wrong"),
        ("pair --grad dpair --hess hpair --at x=1,y=2", "pass", '"hess"'),
        ("pair --grad dpair --hess bad_hpair --at x=1,y=2", "fail", "hess[1, 1]: got 1,"),
        (f"huber --grad huber_obj {BOOST}", "pass", "diagonal"),
        (f"huber --grad flat_obj {BOOST}", "fail", "got 1, expected 0"),
        ("squares --grad constant_obj --shape pred=3,label=3", "pass", "diagonal"),
        ("squares --grad gradient_and_more --shape pred=3,label=3 --wrt pred", "fail", "hess["),
        ("squares --grad gradients --shape pred=3,label=3 --wrt pred", "pass", ""),
        ("classes --grad classes_obj --shape preds=2x3", "pass", "diagonal"),
        ("classes --grad doubled_obj --shape preds=2x3", "fail", "hess["),
        (f"wide --grad jac_sparse {X}", "pass", ""),
        (f"wide --grad jac_operator {X}", "pass", ""),
        (f"wide --grad jac_lopsided {X}", "error", "rmatvec"),
        (f"wide --grad jac_slipped {X}", "fail", "Jacobian[2, 1]: got 5,"),
        (f"wide --grad jac_turned {X}", "fail", "is transposed"),
        (f"square --grad square_turned {X}", "fail", "is transposed"),
        (f"wide --grad jac --hess full {X}", "error", "of one number"),
    ],
)
def test_matrices_get_a_verdict_and_a_place(tmp_path, command, status, words):
    (tmp_path / "m.py").write_text(CODE)
    name, *options = command.split()
    arguments = ["check", f"{tmp_path / 'm.py'}:{name}", *options, "--format", "json"]
    output = CliRunner().invoke(main, arguments).stdout
    assert json.loads(output)["status"] == status, output
    assert words in output


@pytest.mark.parametrize(("factor", "status"), [(6, "pass"), (3, "fail")])
def test_the_python_interface_checks_both_halves(factor, status):
    def objective(preds):
        grad, hess = 3 * preds**2, factor * preds
        return grad, hess

    report = check_gradient(lambda preds: np.sum(preds**3), objective, np.array([1.0, -2.0]))
    assert report.checks["hess"].status == status


def test_a_hessian_with_no_shape_is_tried_on_a_vector():
    job = Job("scipy.optimize:rosen", grad="rosen_der", hess="rosen_hess")
    assert check_job(job).status == "pass"
