"""Gradients as people write them, to be checked with no shapes. Model-written and model-labelled.

Each case is right code, and then the edits (old, new) that each make it wrong.
"""

# ruff: noqa: E501
# fmt: off
CASES = {}


def case(name, code, *slips):
    CASES[name] = ("import math\nimport numpy as np\n" + code, slips)


case("affine", """
def f_forward(x, w, b): return x.dot(w) + b, (x, w)
def f_backward(dout, cache):
    x, w = cache
    return dout.dot(w.T), x.T.dot(dout), np.sum(dout, axis=0)
""", ("dot(w.T)", "dot(w)"), ("x.T.dot", "x.dot"), ("axis=0", "axis=1"), ("np.sum(dout, axis=0)", "dout"))

case("flattening affine", """
def f_forward(x, w, b):
    return x.reshape(x.shape[0], -1) @ w + b, (x, w)
def f_backward(dout, cache):
    x, w = cache
    dx = (dout @ w.T).reshape(x.shape)
    return dx, x.reshape(len(x), -1).T @ dout, dout.sum(0)
""", ("dout.sum(0)", "dout.mean(0)"))

case("columns", """
def f_forward(A, W, b): return np.dot(W, A) + b, (A, W)
def f_backward(dZ, cache):
    A, W = cache
    return np.dot(W.T, dZ), np.dot(dZ, A.T), np.sum(dZ, axis=1, keepdims=True)
""", ("W.T", "W"))

case("one example", """
def f_forward(W, x, b): return np.tanh(W @ x + b), (W, x, b)
def f_backward(dout, cache):
    W, x, b = cache
    dz = dout * (1 - np.tanh(W @ x + b)**2)
    return np.outer(dz, x), W.T @ dz, dz
""", ("outer(dz, x)", "outer(x, dz)"))

case("vector softmax", """
def f_forward(z):
    e = np.exp(z - np.max(z))
    return e / e.sum(), e / e.sum()
def f_backward(dout, p): return (np.diag(p) - np.outer(p, p)) @ dout
""", ("(np.diag(p) - np.outer(p, p)) @ dout", "p * (1 - p) * dout"))

case("row softmax", """
def f_forward(x):
    p = np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)
    return p, p
def f_backward(dout, p): return p * (dout - (dout * p).sum(axis=-1, keepdims=True))
""", ("p).sum(axis=-1, keepdims=True)", "p).sum()"))

case("mean square", """
def f(pred, target):
    return np.mean((pred - target)**2), 2 * (pred - target) / pred.size
""", (" / pred.size", ""))

case("ridge", """
def f(w, X, y, lam):
    r = X @ w - y
    return 0.5 * np.mean(r**2) + lam * w @ w, X.T @ r / len(y) + 2 * lam * w
""", ("len(y)", "len(w)"), (" / len(y)", ""))

case("logistic", """
def f(w, b, X, y):
    p = 1 / (1 + np.exp(-(X @ w + b)))
    loss = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
    dw = X.T @ (p - y) / len(y)
    db = np.mean(p - y)
    return loss, dw, db
""", ("np.mean(p - y)", "np.sum(p - y)"))

case("labels", """
def f(scores, y):
    N = scores.shape[0]
    p = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    loss = -np.log(p[np.arange(N), y]).mean()
    d = p.copy()
    d[np.arange(N), y] -= 1
    return loss, d / N
""", ("d / N", "d"))

case("one-hot", """
def f(logits, t):
    p = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    dlogits = (p - t) / len(t)
    return -np.sum(t * np.log(p)) / len(t), dlogits
""", ("(p - t) / len(t)", "p - t"))

case("batch norm", """
def f_forward(x, gamma, beta, eps):
    s = np.sqrt(x.var(axis=0) + eps)
    h = (x - x.mean(axis=0)) / s
    return gamma * h + beta, (h, s, gamma)
def f_backward(dout, cache):
    h, s, gamma = cache
    N, D = dout.shape
    dh = dout * gamma
    dx = (dh - dh.sum(0) / N - h * (dh * h).mean(0)) / s
    dgamma, dbeta = (dout * h).sum(0), dout.sum(0)
    return dx, dgamma, dbeta
""", ("/ N", "/ D"))

case("lstm", """
def sig(x): return 1 / (1 + np.exp(-x))
def f_forward(x, prev_h, prev_c, Wx, Wh, b):
    H = prev_h.shape[1]
    a = x @ Wx + prev_h @ Wh + b
    i, f, o, g = sig(a[:, :H]), sig(a[:, H:2*H]), sig(a[:, 2*H:3*H]), np.tanh(a[:, 3*H:])
    c = f * prev_c + i * g
    return o * np.tanh(c), c, (x, prev_h, prev_c, Wx, Wh, i, f, o, g, c)
def f_backward(dh, dc, cache):
    x, prev_h, prev_c, Wx, Wh, i, f, o, g, c = cache
    dc = dc + dh * o * (1 - np.tanh(c)**2)
    da = np.hstack([dc*g*i*(1-i), dc*prev_c*f*(1-f), dh*np.tanh(c)*o*(1-o), dc*i*(1-g*g)])
    return da @ Wx.T, da @ Wh.T, dc * f, x.T @ da, prev_h.T @ da, da.sum(0)
""", ("da @ Wh.T", "da[:, :len(Wh)] @ Wh[:, :len(Wh)].T"))

case("held weights", """
class f:
    def __init__(self):
        self.W, self.b = np.random.default_rng(0).normal(size=(7, 2)), np.ones(2)
    def forward(self, x):
        self.x = x
        return x @ self.W + self.b
    def backward(self, dout):
        self.dW = self.x.T @ dout
        self.db = dout.sum(axis=0)
        return dout @ self.W.T
""", ("dout.sum", "dout.mean"))

case("scalars", """
def f(x, y): return x**2 + y + math.sin(x), 2*x + math.cos(x), 1
""", ("2*x +", "2*abs(x) +"))

case("scalars that broadcast", """
def f(x, y): return x**2 + y, 2*x, 1.0
""", ("2*x,", "x,"))

case("packed scalars", """
def f(x, y): return np.prod(np.array([x, 2 * y])), 2 * y, 2 * x
""", ("2 * x", "x"))

case("huber", """
def f(r):
    if abs(r) <= 3:
        return r * r / 2, r
    return 3 * (abs(r) - 1.5), 3 * np.sign(r)
""", ("3 * np.sign(r)", "3.0"))

case("rosenbrock", """
def f(x):
    value = 100 * (x[1] - x[0]**2)**2 + (1 - x[0])**2
    return value, np.array([-400*x[0]*(x[1] - x[0]**2) - 2*(1 - x[0]), 200*(x[1] - x[0]**2)])
""", ("200", "100"))

case("trace", """
def f(A): return np.trace(A), np.eye(len(A))
""", ("np.eye", "2 * np.eye"))

case("rnn", """
def f_forward(x, h, Wx, Wh, b):
    out = np.tanh(x @ Wx + h @ Wh + b)
    return out, (x, h, Wx, Wh, out)
def f_backward(dout, cache):
    x, h, Wx, Wh, out = cache
    da = dout * (1 - out**2)
    return da @ Wx.T, da @ Wh.T, x.T @ da, h.T @ da, da.sum(axis=0)
""", ("Wh.T", "Wh"))

case("attention", """
def f_forward(q, k, v):
    s = q @ k.T / np.sqrt(q.shape[-1])
    p = np.exp(s) / np.exp(s).sum(-1, keepdims=True)
    return p @ v, (q, k, v, p)
def f_backward(do, cache):
    q, k, v, p = cache
    dp = do @ v.T
    ds = p * (dp - (dp * p).sum(-1, keepdims=True)) / np.sqrt(q.shape[-1])
    return ds @ k, ds.T @ q, p.T @ do
""", ("ds.T", "ds"), ("True)) / np.sqrt(q.shape[-1])", "True)) / np.sqrt(v.shape[-1])"))

case("heads", """
def f_forward(Q, K, V):
    S = np.einsum("bhid,bhjd->bhij", Q, K)
    return S @ V, (Q, K, V, S)
def f_backward(dO, cache):
    Q, K, V, S = cache
    dS = dO @ V.swapaxes(-1, -2)
    return dS @ K, dS.swapaxes(-1, -2) @ Q, S.swapaxes(-1, -2) @ dO
""", ("dS.swapaxes(-1, -2)", "dS"))

case("layer norm", """
def f_forward(x, g, b, eps=1e-5):
    r = 1 / np.sqrt(x.var(-1, keepdims=True) + eps)
    n = (x - x.mean(-1, keepdims=True)) * r
    return n * g + b, (n, r, g)
def f_backward(dy, cache):
    n, r, g = cache
    dn = dy * g
    dx = r * (dn - dn.mean(-1, keepdims=True) - n * (dn * n).mean(-1, keepdims=True))
    return dx, (dy * n).sum(axis=(0, 1)), dy.sum(axis=(0, 1))
""", (" - dn.mean(-1, keepdims=True)", ""))

case("svm", """
def f(W, X, y, reg):
    dW, loss = np.zeros(W.shape), 0.0
    for i in range(X.shape[0]):
        scores = X[i].dot(W)
        for j in range(W.shape[1]):
            margin = scores[j] - scores[y[i]] + 1
            if j != y[i] and margin > 0:
                loss += margin
                dW[:, j] += X[i]
                dW[:, y[i]] -= X[i]
    dW = dW / len(X) + 2 * reg * W
    return loss / len(X) + reg * np.sum(W * W), dW
""", ("2 * reg", "reg"))

case("embedding", """
def f_forward(idx, table): return table[idx], (idx, table)
def f_backward(dout, cache):
    idx, table = cache
    dtable = np.zeros_like(table)
    np.add.at(dtable, idx, dout)
    return dtable
""", ("np.add.at(dtable, idx, dout)", "dtable[idx] += dout"))

case("quadratic", """
def f(x, A, b):
    dx = 0.5 * (A + A.T) @ x - b
    return 0.5 * x.T @ A @ x - b.T @ x, dx
""", ("0.5 * (A + A.T)", "A.T * 2"))

case("cosine", """
def f(u, v):
    nu, nv = np.linalg.norm(u), np.linalg.norm(v)
    c = np.dot(u, v) / (nu * nv)
    return c, v / (nu * nv) - c * u / nu**2, u / (nu * nv) - c * v / nv**2
""", ("nv**2", "nv"))

case("leaky", """
def f_forward(x, alpha): return np.where(x > 0, x, alpha * x), (x, alpha)
def f_backward(dout, cache):
    x, alpha = cache
    dx = dout.copy()
    dx[x <= 0] *= alpha
    return dx
""", ("*= alpha", "= 0"))

case("relu6", """
def f_forward(x): return np.clip(x, 0, 6), x
def f_backward(dout, x): return dout * (x > 0) * (x < 6)
""", (" * (x < 6)", ""))

case("clipped cross-entropy", """
def f(y_pred, y_true):
    p = np.clip(y_pred, 1e-12, 1 - 1e-12)
    dy_pred = (p - y_true) / (p * (1 - p)) / p.size
    return -np.mean(y_true * np.log(p) + (1 - y_true) * np.log(1 - p)), dy_pred
""", (" / p.size", ""))

case("fixed data", """
t = np.linspace(0, 1, 20)
def f(a, k):
    r = a * np.exp(-k * t) - np.cos(t)
    return np.sum(r**2), np.sum(2 * r * np.exp(-k * t)), np.sum(-2 * r * a * t * np.exp(-k * t))
""", ("-2 * r", "2 * r"))

case("series", """
def f(x): return sum(x**k for k in range(4)), sum(k * x**(k - 1) for k in range(1, 4))
""", ("range(1, 4)", "range(1, 3)"))

case("two layers", """
def f(X, Y, W1, b1, W2, b2):
    H = np.maximum(0, X @ W1 + b1)
    R = H @ W2 + b2 - Y
    dH = (R @ W2.T) * (H > 0)
    grads = {"W1": X.T @ dH, "b1": dH.sum(0, keepdims=True), "W2": H.T @ R, "b2": R.sum(0, keepdims=True)}
    return 0.5 * np.sum(R**2), grads
""", (" * (H > 0)", ""))

case("joined state", """
def f_forward(x, h, W, b):
    z = np.concatenate([h, x], axis=1)
    out = np.tanh(z @ W + b)
    return out, (z, W, out, h.shape[1])
def f_backward(dout, cache):
    z, W, out, H = cache
    da = dout * (1 - out**2)
    dz = da @ W.T
    return dz[:, H:], dz[:, :H], z.T @ da, da.sum(0)
""", ("dz[:, H:], dz[:, :H]", "dz[:, :-H], dz[:, -H:]"))

case("sum of squares", """
def f(p):
    total = 0.0
    for value in p:
        total += value**2
    return total, [2 * value for value in p]
""", ("[2 * value", "[value"))

case("scaled", """
def f_forward(x, s): return s * x, (x, s)
def f_backward(dout, cache):
    x, s = cache
    return s * dout, np.sum(dout * x)
""", ("np.sum", "np.mean"))

case("one label", """
def f(z, label):
    p = np.exp(z) / np.sum(np.exp(z))
    dz = p.copy()
    dz[label] -= 1
    return -np.log(p[label]), dz
""", ("-= 1", "+= 1"))

case("signs", """
def f(w, X, y):
    slack = np.maximum(0, 1 - y * (X @ w))
    dw = -2 * X.T @ ((slack > 0) * (y - X @ w))
    return np.sum(slack**2), dw
""", ("-2 *", "2 *"))

case("pooling", """
def f_forward(x):
    N, C, H, W = x.shape
    return x.reshape(N, C, H // 2, 2, W // 2, 2).mean(axis=(3, 5)), None
def f_backward(dout, cache): return dout.repeat(2, axis=2).repeat(2, axis=3) / 4
""", ("/ 4", "/ 2"))

case("normal likelihood", """
def f(x,mu,sigma):
    z=(x-mu)/sigma
    dmu=np.sum(z)/sigma
    dsigma=np.sum(z*z)/sigma-len(x)/sigma
    return -0.5*np.sum(z*z)-len(x)*np.log(sigma),dmu,dsigma
""", ('-len(x)/sigma', '-1/sigma'))

case("indexed parameters", """
def f(theta,x,y):
    r=theta[0]+theta[1]*x-y
    return np.mean(r**2),np.array([2*r.mean(),2*(r*x).mean()])
""", ('(r*x).mean', '(r*x).sum'))

case("line through data", """
def f(m,c,xs,ys):
    e=m*xs+c-ys
    dm=2*np.mean(e*xs); dc=2*np.mean(e)
    return np.mean(e**2),dm,dc
""", ('np.mean(e)', 'np.sum(e)'))

case("scalar weight", """
def f(w,b,x,y):
    e=w*x+b-y
    dw=2*np.mean(e*x); db=2*np.mean(e)
    return np.mean(e**2),dw,db
""", ('np.mean(e)', 'np.sum(e)'))

case("examples in columns", """
def f(w,b,X,Y):
    m=X.shape[1]
    A=1/(1+np.exp(-(np.dot(w.T,X)+b)))
    cost=-np.sum(Y*np.log(A)+(1-Y)*np.log(1-A))/m
    return cost,{"dw":np.dot(X,(A-Y).T)/m,"db":np.sum(A-Y)/m}
""", ('.T)/m', '.T)'))
