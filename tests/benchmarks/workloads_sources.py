"""The workloads. Each source is also Python, so PyTorch and JAX run the same text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    source: str
    inputs: str  # each with a letter for each axis: "X:nd w:d b:"
    wrt: str
    small: str  # the size of each letter: "n=8 d=3"
    full: str
    fractions: str = ""  # the inputs that are drawn from 0 to 1


# fmt: off
CORE = {
    "log_sum_exp": Workload(
        "f = logsumexp(x, axis=0)",
        "x:n", "x", "n=10", "n=300_000"),
    "k_means": Workload("""
distances = sum((X[:, None, :] - C)**2, axis=2)
f = sum(amin(distances, axis=1))""",
        "X:nd C:kd", "C", "n=8 d=2 k=3", "n=2000 d=16 k=20"),
    "mixture": Workload("""
xc = X[:, None, :] - mu
z = einsum("kij,nkj->nki", Q, xc)
beta = alpha - 0.5 * sum(z**2, axis=2)
f = sum(logsumexp(beta, axis=1)) - 0.5 * sum(Q**2)""",
        "X:nd mu:kd Q:kdd alpha:k", "mu,Q,alpha", "n=5 d=2 k=3", "n=1000 d=16 k=10"),
    "layer_norm": Workload("""
mu = mean(x, axis=1, keepdims=True)
v = var(x, axis=1, keepdims=True)
xhat = (x - mu) / sqrt(v + 1e-5)
f = sum((gamma * xhat + beta - y)**2)""",
        "x:nd gamma:d beta:d y:nd", "x,gamma,beta", "n=3 d=5", "n=512 d=256"),
    "attention": Workload("""
scores = Q @ K.T / Q.shape[1]**0.5
weights = softmax(scores, axis=-1)
f = sum((weights @ V - Y)**2)""",
        "Q:nd K:nd V:nd Y:nd", "Q,K,V", "n=4 d=3", "n=384 d=32"),
    "gelu_block": Workload("""
h = gelu(x @ W1 + b1)
f = sum((h @ W2 + x - y)**2)""",
        "x:nd W1:dh b1:h W2:hd y:nd", "W1,b1,W2", "n=3 d=4 h=6", "n=256 d=64 h=256"),
    "gaussian_process": Workload("""
squares = (t[:, None] - t)**2
K = height**2 * exp(-0.5 * squares / length**2) + (noise**2 + 0.1) * eye(len(t))
f = 0.5 * y @ solve(K, y) + 0.5 * logdet(K)""",
        "t:n y:n length: height: noise:", "length,height,noise", "n=5", "n=250"),
    "logistic_regression": Workload("""
p = sigmoid(X @ w + b)
f = -mean(y * log(p) + (1 - y) * log(1 - p)) + 0.01 * sum(w**2)""",
        "X:nd y:n w:d b:", "w,b", "n=8 d=3", "n=20_000 d=30", "y"),
}

MORE = {
    "relu_classifier": Workload("""
h = maximum(0, X @ W1 + b1)
P = softmax(h @ W2 + b2, axis=1)
f = -sum(Y * log(P)) / len(X)""",
        "X:nd Y:nk W1:dh b1:h W2:hk b2:k", "W1,b1,W2,b2",
        "n=5 d=3 h=4 k=3", "n=1000 d=50 h=100 k=10", "Y"),
    "factorisation": Workload(
        "f = sum((M * (U @ V.T - R))**2) + 0.1 * (sum(U**2) + sum(V**2))",
        "R:nm M:nm U:nk V:mk", "U,V", "n=4 m=5 k=2", "n=500 m=400 k=10", "M"),
    "rosenbrock": Workload(
        "f = sum(100 * (x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)",
        "x:n", "x", "n=10", "n=200_000"),
    "tanh_gelu": Workload("""
z = x @ W
h = 0.5 * z * (1 + tanh(0.7978845608 * (z + 0.044715 * z**3)))
f = mean(h**2)""",
        "x:nd W:dh", "W", "n=3 d=4 h=5", "n=400 d=32 h=200"),
    "lstm_step": Workload("""
H = h.shape[1]
a = x @ Wx + h @ Wh + b
i = sigmoid(a[:, :H])
forget = sigmoid(a[:, H:2*H])
o = sigmoid(a[:, 2*H:3*H])
g = tanh(a[:, 3*H:])
f = sum((o * tanh(forget * c + i * g))**2)""",
        "x:nd h:nh c:nh Wx:dg Wh:hg b:g", "Wx,Wh,b",
        "n=2 d=3 h=2 g=8", "n=256 d=32 h=64 g=256"),
    "springs": Workload("""
gaps = P[:, None, :] - P
lengths = sqrt(sum(gaps**2, axis=2) + 0.01)
f = sum((lengths - L)**2)""",
        "P:nd L:nn", "P", "n=5 d=3", "n=250 d=3", "L"),
    "hinge": Workload(
        "f = sum(maximum(0, 1 - Y * (X @ W))) / len(X) + 0.1 * sum(W**2)",
        "X:nd Y:nk W:dk", "W", "n=6 d=3 k=2", "n=5000 d=30 k=20"),
    "batch_norm": Workload("""
z = x @ W
xc = z - mean(z, axis=0)
xhat = xc / sqrt(mean(xc**2, axis=0) + 1e-5)
f = sum(relu(gamma * xhat + beta)**2)""",
        "x:nd W:dh gamma:h beta:h", "W,gamma,beta", "n=5 d=3 h=4", "n=1000 d=32 h=100"),
}

# Nothing in gradcli was tuned to these. Replace any whose emitted code you study.
HELD_OUT = {
    "contrastive": Workload("""
a = A / sqrt(sum(A**2, axis=1, keepdims=True))
b = B / sqrt(sum(B**2, axis=1, keepdims=True))
logits = 10 * a @ b.T
f = (sum(logsumexp(logits, axis=1)) - trace(logits)) / len(A)""",
        "A:nd B:nd", "A,B", "n=4 d=3", "n=400 d=32"),
    "autoencoder": Workload("""
mu = x @ We
logvar = x @ Wv
z = (mu + exp(0.5 * logvar) * noise) @ Wd
f = sum(softplus(z) - x * z) + 0.5 * sum(mu**2 + exp(logvar) - logvar - 1)""",
        "x:nd noise:nk We:dk Wv:dk Wd:kd", "We,Wv,Wd",
        "n=4 d=5 k=2", "n=400 d=200 k=16", "x"),
    "max_pooling": Workload("""
pooled = tanh(amax(x @ W, axis=1))
f = mean((pooled @ v - y)**2)""",
        "x:ntd W:dh v:h y:n", "W,v", "n=3 t=4 d=2 h=3", "n=64 t=50 d=16 h=64"),
    "multivariate_normal": Workload("""
S = A @ A.T + eye(len(A))
centred = X - mu
f = 0.5 * sum(centred.T * solve(S, centred.T)) + 0.5 * len(X) * logdet(S)""",
        "X:nd mu:d A:dd", "mu,A", "n=6 d=3", "n=1000 d=60"),
}

NETWORK = {
    "two_layers": Workload("""
h = sigmoid(x @ w1)
f = sum((h @ w2 - y)**2)""",
        "x:nd w1:dh w2:hk y:nk", "w1,w2", "n=4 d=3 h=4 k=2", "n=64 d=1000 h=100 k=10"),
}
# fmt: on

GROUPS = {"core": CORE, "more": MORE, "held_out": HELD_OUT, "network": NETWORK}
