"""Forward passes in the manner of courses and model code, written without regard to the reader.

Each is a file whose last function is the one to read. A tuple among the inputs is a shape to draw,
and gets a gradient; anything else is given as it stands.
"""

NUMPY = "import numpy as np\n"
TORCH = "import math\nimport torch\nimport torch.nn.functional as F\n"
JAX = "import jax\nimport jax.numpy as jnp\n"

PASSES = {}


def add(name, text, **inputs):
    PASSES[name] = text, inputs


add(
    "deep network with caches",
    NUMPY
    + '''
def linear_activation_forward(A_prev, W, b, activation):
    Z = np.dot(W, A_prev) + b
    if activation == "sigmoid":
        A = 1 / (1 + np.exp(-Z))
    elif activation == "relu":
        A = np.maximum(0, Z)
    else:
        raise ValueError("unknown activation: %s" % activation)
    assert A.shape == (W.shape[0], A_prev.shape[1])
    return A, (A_prev, W, b, Z)

def model_cost(X, Y, parameters):
    """Cross-entropy of [LINEAR -> RELU] * (L-1) -> LINEAR -> SIGMOID."""
    caches = []
    A = X
    L = len(parameters) // 2
    for l in range(1, L):
        A, cache = linear_activation_forward(
            A, parameters['W' + str(l)], parameters['b' + str(l)], activation="relu")
        caches.append(cache)
    AL, cache = linear_activation_forward(A, parameters[f'W{L}'], parameters[f'b{L}'], "sigmoid")
    caches.append(cache)
    m = Y.shape[1]
    cost = -1. / m * np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL))
    return np.squeeze(cost), caches
''',
    X=(3, 4),
    Y=[[0, 1, 1, 0]],
    parameters={"W1": (4, 3), "b1": (4, 1), "W2": (2, 4), "b2": (2, 1), "W3": (1, 2), "b3": (1, 1)},
)

add(
    "convolution by four loops",
    NUMPY
    + """
def conv_forward(x, w, b, conv_param):
    stride, pad = conv_param['stride'], conv_param.get('pad', 0)
    N, C, H, W = x.shape
    F, _, HH, WW = w.shape
    H_out = 1 + (H + 2 * pad - HH) // stride
    W_out = int(1 + (W + 2 * pad - WW) / stride)
    xp = np.pad(x, ((0, 0), (0, 0), (pad, pad), (pad, pad)), mode='constant')
    out = np.zeros((N, F, H_out, W_out))
    for n in range(N):
        for f in range(F):
            for i in range(H_out):
                for j in range(W_out):
                    window = xp[n, :, i*stride:i*stride+HH, j*stride:j*stride+WW]
                    out[n, f, i, j] = np.sum(window * w[f]) + b[f]
    cache = (x, w, b, conv_param)
    return out, cache
""",
    x=(1, 2, 4, 4),
    w=(2, 2, 2, 2),
    b=(2,),
    conv_param={"stride": 2, "pad": 1},
)

add(
    "pooling with a mode",
    NUMPY
    + """
def pool_forward(A_prev, f=2, stride=2, mode="max"):
    (m, n_H_prev, n_W_prev, n_C) = A_prev.shape
    n_H = int(1 + (n_H_prev - f) / stride)
    n_W = int(1 + (n_W_prev - f) / stride)
    A = np.zeros((m, n_H, n_W, n_C))
    for h in range(n_H):
        vert_start = h * stride
        vert_end = vert_start + f
        for w in range(n_W):
            horiz_start = w * stride
            horiz_end = horiz_start + f
            a_slice = A_prev[:, vert_start:vert_end, horiz_start:horiz_end, :]
            if mode == "max":
                A[:, h, w, :] = np.max(a_slice, axis=(1, 2))
            elif mode == "average":
                A[:, h, w, :] = np.mean(a_slice, axis=(1, 2))
    assert(A.shape == (m, n_H, n_W, n_C))
    return A
""",
    A_prev=(2, 4, 4, 2),
)

add(
    "character RNN",
    NUMPY
    + """
vocab_size = 4

def lossFun(inputs, targets, hprev, Wxh, Whh, Why, bh, by):
  xs, hs, ys, ps = {}, {}, {}, {}
  hs[-1] = np.copy(hprev)
  loss = 0
  for t in range(len(inputs)):
    xs[t] = np.zeros((vocab_size,1)) # one-hot
    xs[t][inputs[t]] = 1
    hs[t] = np.tanh(np.dot(Wxh, xs[t]) + np.dot(Whh, hs[t-1]) + bh)
    ys[t] = np.dot(Why, hs[t]) + by
    ps[t] = np.exp(ys[t]) / np.sum(np.exp(ys[t]))
    loss += -np.log(ps[t][targets[t],0])
  return loss
""",
    inputs=[0, 2, 1, 3],
    targets=[2, 1, 3, 0],
    hprev=(3, 1),
    Wxh=(3, 4),
    Whh=(3, 3),
    Why=(4, 3),
    bh=(3, 1),
    by=(4, 1),
)

add(
    "GRU over time",
    NUMPY
    + """
def sigmoid(x):
    return 1.0 / (1.0 + np.exp(-x))

def gru(inputs, H, params):
    W_xz, W_hz, W_xr, W_hr, W_xh, W_hh, b_h = params
    outputs = []
    for X in inputs:
        Z = sigmoid(X @ W_xz + H @ W_hz)
        R = sigmoid(X @ W_xr + H @ W_hr)
        H_tilde = np.tanh(X @ W_xh + (R * H) @ W_hh + b_h)
        H = Z * H + (1 - Z) * H_tilde
        outputs.append(H)
    return np.concatenate(outputs, axis=0), (H,)
""",
    inputs=(4, 2, 3),
    H=(2, 2),
    params=[(3, 2), (2, 2), (3, 2), (2, 2), (3, 2), (2, 2), (2,)],
)

add(
    "hinge loss by loops",
    NUMPY
    + """
def svm_loss_naive(W, X, y, reg=0.1):
    num_classes = W.shape[1]
    num_train = X.shape[0]
    loss = 0.0
    for i in range(num_train):
        scores = X[i].dot(W)
        correct_class_score = scores[y[i]]
        for j in range(num_classes):
            if j == y[i]:
                continue
            margin = scores[j] - correct_class_score + 1
            if margin > 0:
                loss += margin
    loss /= num_train
    loss += reg * np.sum(W * W)
    return loss
""",
    W=(3, 3),
    X=(4, 3),
    y=[0, 2, 1, 2],
)

add(
    "batch norm with running means",
    NUMPY
    + """
def batchnorm_forward(x, gamma, beta, bn_param):
    mode = bn_param["mode"]
    eps = bn_param.get("eps", 1e-5)
    momentum = bn_param.get("momentum", 0.9)
    N, D = x.shape
    running_mean = bn_param.get("running_mean", np.zeros(D, dtype=x.dtype))
    running_var = bn_param.get("running_var", np.zeros(D, dtype=x.dtype))
    out, cache = None, None
    if mode == "train":
        mu, var = x.mean(axis=0), x.var(axis=0)
        x_hat = (x - mu) / np.sqrt(var + eps)
        out = gamma * x_hat + beta
        running_mean = momentum * running_mean + (1 - momentum) * mu
        running_var = momentum * running_var + (1 - momentum) * var
        cache = dict(x_hat=x_hat, var=var, gamma=gamma)
    elif mode == "test":
        out = gamma * (x - running_mean) / np.sqrt(running_var + eps) + beta
    else:
        raise ValueError('Invalid forward batchnorm mode "%s"' % mode)
    bn_param["running_mean"] = running_mean
    bn_param["running_var"] = running_var
    return out, cache
""",
    x=(4, 3),
    gamma=(3,),
    beta=(3,),
    bn_param={"mode": "train"},
)

add(
    "heads by splitting",
    NUMPY
    + """
def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)

def linear(x, w, b):
    return x @ w + b

def attention(q, k, v, mask):
    return softmax(q @ k.T / np.sqrt(q.shape[-1]) + mask) @ v

def mha(x, c_attn, c_proj, n_head=2):
    x = linear(x, **c_attn)
    qkv_heads = list(map(lambda x: np.split(x, n_head, axis=-1), np.split(x, 3, axis=-1)))
    causal_mask = (1 - np.tri(x.shape[0], dtype=x.dtype)) * -1e10
    out_heads = [attention(q, k, v, causal_mask) for q, k, v in zip(*qkv_heads)]
    return linear(np.hstack(out_heads), **c_proj)
""",
    x=(3, 4),
    c_attn={"w": (4, 12), "b": (12,)},
    c_proj={"w": (4, 4), "b": (4,)},
)

add(
    "Gaussian process evidence",
    NUMPY
    + """
from scipy.linalg import cho_factor, cho_solve

def kernel(X1, X2, l=1.0, sigma_f=1.0):
    sqdist = np.sum(X1**2, 1).reshape(-1, 1) + np.sum(X2**2, 1) - 2 * np.dot(X1, X2.T)
    return sigma_f**2 * np.exp(-0.5 / l**2 * sqdist)

def nll(theta, X, y):
    l, sigma_f, noise = np.exp(theta)
    K = kernel(X, X, l=l, sigma_f=sigma_f)
    K[np.diag_indices_from(K)] += noise**2
    c, low = cho_factor(K, lower=True)
    alpha = cho_solve((c, low), y)
    return 0.5 * y.dot(alpha) + np.log(np.diagonal(c)).sum() + len(X) / 2 * np.log(2 * np.pi)
""",
    theta=(3,),
    X=(4, 2),
    y=(4,),
)

add(
    "predator and prey by Runge-Kutta",
    NUMPY
    + """
DT = 0.05

def rhs(state, p):
    x, y = state
    alpha, beta, gamma, delta = p
    return np.array([alpha * x - beta * x * y, delta * x * y - gamma * y])

def rk4_step(f, y, dt, *args):
    k1 = f(y, *args)
    k2 = f(y + dt / 2 * k1, *args)
    k3 = f(y + dt / 2 * k2, *args)
    k4 = f(y + dt * k3, *args)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

def misfit(p, y0, observed):
    ys = np.empty((len(observed), 2))
    ys[0] = y0
    for n in range(1, len(observed)):
        ys[n] = rk4_step(rhs, ys[n - 1], DT, p)
    return np.mean((ys - observed) ** 2)
""",
    p=(4,),
    y0=(2,),
    observed=(6, 2),
)

add(
    "Kalman filter likelihood",
    NUMPY
    + """
def kalman_loglik(A, H, log_q, log_r, ys):
    n = A.shape[0]
    Q, R = np.diag(np.exp(log_q)), np.exp(log_r) * np.eye(H.shape[0])
    m, P = np.zeros(n), np.identity(n)
    ll = 0.
    for y in ys:
        m = A @ m
        P = A @ P @ A.T + Q
        v = y - H @ m
        S = H @ P @ H.T + R
        K = P @ H.T @ np.linalg.inv(S)
        m = m + K @ v
        P = (np.eye(n) - K @ H) @ P
        _, logdet = np.linalg.slogdet(2 * np.pi * S)
        ll -= 0.5 * (logdet + v @ np.linalg.solve(S, v))
    return ll
""",
    A=(2, 2),
    H=(2, 2),
    log_q=(2,),
    log_r=(),
    ys=(4, 2),
)

add(
    "hidden Markov forward pass",
    NUMPY
    + """
from scipy.special import logsumexp, log_softmax
from scipy.stats import norm

def hmm_log_likelihood(trans_logits, means, log_sds, obs):
    K = len(means)
    log_A = log_softmax(trans_logits, axis=1)
    log_B = norm.logpdf(obs[:, None], loc=means, scale=np.exp(log_sds))
    log_alpha = np.full(K, -np.log(K)) + log_B[0]
    for t, emission in enumerate(log_B[1:], start=1):
        log_alpha = logsumexp(log_alpha[:, np.newaxis] + log_A, axis=0) + emission
    return logsumexp(log_alpha)
""",
    trans_logits=(3, 3),
    means=(3,),
    log_sds=(3,),
    obs=(5,),
)

add(
    "discounted policy gradient",
    NUMPY
    + """
def discount_rewards(r, gamma):
    discounted = np.zeros_like(r)
    running_add = 0
    for t in reversed(range(0, r.size)):
        running_add = running_add * gamma + r[t]
        discounted[t] = running_add
    return discounted

def surrogate(theta, states, actions, rewards, gamma=0.99, baseline=None):
    logits = states.dot(theta)
    probs = np.exp(logits - logits.max(1, keepdims=True))
    probs /= probs.sum(1, keepdims=True)
    G = discount_rewards(rewards, gamma)
    if baseline is None:
        baseline = np.mean(G)
    G = (G - baseline) / (np.std(G) + 1e-8)
    return -sum(np.log(p[a]) * g for p, a, g in zip(probs, actions, G))
""",
    theta=(3, 2),
    states=(4, 3),
    actions=[0, 1, 1, 0],
    rewards=(4,),
)

add(
    "causal self-attention",
    TORCH
    + """
def causal_self_attention(x, w_qkv, w_out, n_head: int = 2):
    B, T, C = x.size()
    q, k, v = F.linear(x, w_qkv).split(C, dim=2)
    k = k.view(B, T, n_head, C // n_head).transpose(1, 2)  # (B, nh, T, hs)
    q = q.view(B, T, n_head, C // n_head).transpose(1, 2)
    v = v.view(B, T, n_head, C // n_head).transpose(1, 2)
    att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
    mask = torch.tril(torch.ones(T, T, device=x.device)).view(1, 1, T, T)
    att = att.masked_fill(mask == 0, float('-inf'))
    att = F.softmax(att, dim=-1)
    att = F.dropout(att, p=0.1, training=False)
    y = (att @ v).transpose(1, 2).contiguous().view(B, T, C)
    return F.linear(y, w_out)
""",
    x=(1, 3, 4),
    w_qkv=(12, 4),
    w_out=(4, 4),
)

add(
    "rotary embedding and gated MLP",
    TORCH
    + """
def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    return weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps)).type_as(x)

def rotate_half(x):
    x1, x2 = x.chunk(2, dim=-1)
    return torch.cat((-x2, x1), dim=-1)

def block(x, norm_weight, w1, w2, w3, base=10000.0):
    seq_len, dim = x.shape[-2:]
    inv_freq = 1.0 / (base ** (torch.arange(0, dim, 2, dtype=x.dtype) / dim))
    freqs = torch.outer(torch.arange(seq_len, dtype=x.dtype), inv_freq)
    emb = torch.cat((freqs, freqs), dim=-1)
    h = rms_norm(x, norm_weight)
    h = h * emb.cos() + rotate_half(h) * emb.sin()
    return x + F.linear(F.silu(F.linear(h, w1)) * F.linear(h, w3), w2)
""",
    x=(2, 3, 4),
    norm_weight=(4,),
    w1=(5, 4),
    w2=(4, 5),
    w3=(5, 4),
)

add(
    "small image classifier",
    TORCH
    + """
def net_loss(x, target, params):
    x = F.relu(F.max_pool2d(
        F.conv2d(x, params["conv1.weight"], params["conv1.bias"], padding=1), 2))
    x = torch.flatten(x, 1)
    x = F.linear(x, params["fc.weight"], params["fc.bias"])
    return F.nll_loss(F.log_softmax(x, dim=1), target)
""",
    x=(2, 1, 4, 4),
    target=[2, 0],
    params={"conv1.weight": (2, 1, 3, 3), "conv1.bias": (2,), "fc.weight": (3, 8), "fc.bias": (3,)},
)

add(
    "contrastive loss",
    TORCH
    + """
def clip_loss(image_features, text_features, logit_scale):
    image_features = F.normalize(image_features, dim=-1)
    text_features = text_features / text_features.norm(dim=1, keepdim=True)
    logits = logit_scale.exp() * image_features @ text_features.t()
    labels = torch.arange(len(logits), device=logits.device, dtype=torch.long)
    return (F.cross_entropy(logits, labels) + F.cross_entropy(logits.T, labels)) / 2
""",
    image_features=(3, 4),
    text_features=(3, 4),
    logit_scale=(),
)

add(
    "variational autoencoder",
    TORCH
    + """
def elbo(x, eps, enc_w, enc_b, dec_w, beta=1.0, reduction="mean"):
    x = torch.sigmoid(x)
    mu, logvar = torch.chunk(torch.addmm(enc_b, x, enc_w), 2, dim=1)
    z = mu + eps * torch.exp(0.5 * logvar)
    bce = F.binary_cross_entropy_with_logits(z.mm(dec_w), x, reduction='none').sum(1)
    kld = -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp(), dim=1)
    loss = bce + beta * kld
    if reduction == "sum":
        return loss.sum()
    return loss.mean()
""",
    x=(3, 5),
    eps=(3, 2),
    enc_w=(5, 4),
    enc_b=(4,),
    dec_w=(2, 5),
)

add(
    "scripted LSTM",
    TORCH
    + """
def lstm_cell(input, hidden, w_ih, w_hh, b_ih):
    hx, cx = hidden
    gates = torch.mm(input, w_ih.t()) + torch.mm(hx, w_hh.t()) + b_ih
    ingate, forgetgate, cellgate, outgate = gates.chunk(4, 1)
    cy = torch.sigmoid(forgetgate) * cx + torch.sigmoid(ingate) * torch.tanh(cellgate)
    hy = torch.sigmoid(outgate) * torch.tanh(cy)
    return hy, (hy, cy)

def lstm_layer(tokens, table, w_ih, w_hh, b_ih):
    inputs = F.embedding(tokens, table).unbind(0)
    h0 = table.new_zeros(tokens.size(1), w_hh.size(1))
    state = (h0, h0)
    outputs = []
    for i in range(len(inputs)):
        out, state = lstm_cell(inputs[i], state, w_ih, w_hh, b_ih)
        outputs += [out]
    return torch.stack(outputs), state
""",
    tokens=[[0, 1], [3, 1], [2, 0]],
    table=(4, 3),
    w_ih=(8, 3),
    w_hh=(8, 2),
    b_ih=(8,),
)

add(
    "clipped policy objective",
    TORCH
    + """
def ppo_loss(logits, actions, old_logp, advantages, clip_eps=0.2, ent_coef=0.01):
    logp_all = logits.log_softmax(-1)
    logp = logp_all.gather(1, actions.unsqueeze(-1)).squeeze(-1)
    ratio = torch.exp(logp - old_logp)
    surr1 = ratio * advantages
    surr2 = torch.clamp(ratio, 1.0 - clip_eps, 1.0 + clip_eps) * advantages
    entropy = -(logp_all.exp() * logp_all).sum(dim=-1).mean()
    with torch.no_grad():
        approx_kl = (old_logp - logp).mean()
    return -torch.min(surr1, surr2).mean() - ent_coef * entropy, {"kl": approx_kl.item()}
""",
    logits=(4, 3),
    actions=[0, 2, 1, 1],
    old_logp=(4,),
    advantages=(4,),
)

add(
    "perceptron over pairs",
    JAX
    + """
from jax.scipy.special import logsumexp

def predict(params, inputs):
    activations = inputs
    for w, b in params[:-1]:
        activations = jnp.tanh(jnp.dot(activations, w) + b)
    final_w, final_b = params[-1]
    logits = jnp.dot(activations, final_w) + final_b
    return logits - logsumexp(logits, axis=1, keepdims=True)

@jax.jit
def loss(params, images, labels):
    targets = jax.nn.one_hot(labels, 3)
    return -jnp.mean(jnp.sum(predict(params, images) * targets, axis=1))
""",
    params=[[(4, 5), (5,)], [(5, 2), (2,)], [(2, 3), (3,)]],
    images=(3, 4),
    labels=[2, 0, 1],
)

add(
    "RNN by scan",
    JAX
    + """
from jax import lax

def rnn_loss(params, xs, ys):
    def step(h, x):
        h = jnp.tanh(params["Wh"] @ h + params["Wx"] @ x + params["b"])
        return h, params["Wo"] @ h

    _, preds = lax.scan(step, jnp.zeros(params["b"].shape), xs)
    return jnp.mean(jnp.square(preds - ys))
""",
    params={"Wh": (3, 3), "Wx": (3, 2), "b": (3,), "Wo": (1, 3)},
    xs=(5, 2),
    ys=(5, 1),
)

add(
    "graph convolution with weight decay",
    JAX
    + """
def gcn_loss(params, x, adj, labels, weight_decay=5e-4):
    a = adj + jnp.eye(adj.shape[0])
    d = jax.lax.rsqrt(a.sum(axis=1))
    a = d[:, None] * a * d[None, :]
    for i, layer in enumerate(params):
        x = a @ x @ layer["w"] + layer["b"]
        if i < len(params) - 1:
            x = jax.nn.gelu(x)
    logp = jnp.take_along_axis(jax.nn.log_softmax(x), labels[:, None], axis=-1)
    l2 = sum(jnp.sum(p ** 2) for p in jax.tree_util.tree_leaves(params))
    return -logp.mean() + weight_decay * l2
""",
    params=[{"w": (2, 4), "b": (4,)}, {"w": (4, 2), "b": (2,)}],
    x=(3, 2),
    adj=[[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]],
    labels=[0, 1, 1],
)

add(
    "negative binomial regression",
    JAX
    + """
from jax.scipy.special import gammaln
from jax.scipy.stats import norm

def log_posterior(beta, log_r, X, y):
    r, mu = jnp.exp(log_r), jnp.exp(X @ beta)
    loglik = (gammaln(y + r) - gammaln(r) - gammaln(y + 1)
              + r * jnp.log(r / (r + mu)) + y * jnp.log(mu / (r + mu)))
    return loglik.sum() + norm.logpdf(beta, 0., 2.5).sum()
""",
    beta=(2,),
    log_r=(),
    X=(4, 2),
    y=[0, 3, 1, 7],
)

add(
    "attention by einsum and vmap",
    JAX
    + """
def attend(q, k, v):
    scores = jnp.einsum("td,sd->ts", q, k) / jnp.sqrt(q.shape[-1])
    mask = jnp.tril(jnp.ones(scores.shape, dtype=bool))
    return jax.nn.softmax(jnp.where(mask, scores, -jnp.inf), axis=-1) @ v

def multi_head(x, wq, wk, wv):
    q, k, v = (jnp.einsum("tm,hmd->htd", x, w) for w in (wq, wk, wv))
    heads = jax.vmap(attend)(q, k, v)
    return x + jnp.moveaxis(heads, 0, 1).reshape(x.shape)
""",
    x=(3, 4),
    wq=(2, 4, 2),
    wk=(2, 4, 2),
    wv=(2, 4, 2),
)
