"""Arguments for the rows that only PyTorch and JAX have, as library_cases.py writes them."""

SHAPES = {"image": (2, 4, 5, 6), "kernel": (2, 4, 3, 2), "halves": (2, 2, 2, 2), "pair": (2,)}
SHAPES |= {"taps": (2, 3, 2), "four": (4,), "volume": (1, 2, 3, 3, 4), "cube": (2, 2, 2, 1, 2)}
SHAPES |= {"T_too": (2, 3, 4), "U_too": (2, 4, 3), "U_rows": (2, 4), "one_entry": (1,)}
PICKS = {
    "y_column": [[1], [0]],
    "Y_deep": [[[2, 0, 1]], [[0, 0, 2]]],
    "wanted": [[True, False, True], [False, True, True]],
    "signs": [[1, -1, 1], [-1, -1, 1]],
    "wanted_four": [True, False, False, True],
}

CASES = """
rsqrt: P
floor ceil round selu celu hardsigmoid hardswish hard_sigmoid hard_silu hard_swish tanhshrink
    softshrink squareplus fliplr flipud diag_embed: M
celu softshrink squareplus: M, 0.7
prelu: M, v | T, v | M, one_entry
glu: T | T, 0
softmin: M | T, 2
softmax: M, where=wanted
standardize: T | T, 0 | T, (0, 1), epsilon=0.5
addcmul addcdiv: M, N, P | M, N, P, value=0.3
addmm: v, M, S | N, M, S, beta=0.5, alpha=2
baddbmm: v, T, U | v, T, U, alpha=2
batch_matmul: T, U
dist: M, N | M, v, 1
cdist: M, S | U, U_too, p=1
var_mean std_mean: T | T, 1 | T, dim=-1, unbiased=False, keepdim=True
new_zeros new_ones: M, 2, 3 | y, (4,)
prod cumsum cumprod argmax argmin: T, 1 | T, dim=-1
prod argmax argmin: T | T, dim=1, keepdim=True
cumsum cumprod: s, dim=0
sort argsort: !s, dim=0
cumsum: !T, 1, reverse=True
diff: T | T, 2, 1 | T, dim=0
cross: v, w | M, N, dim=1
kron: M, S
tensordot: T, U, 1 | T, U, dims=([1, 2], [2, 1])
full: (2, 3), 1.5
full_like: M, 1.5
linspace: 0, 1, 5
chunk: T, 2 | T, 2, -1 | T, 2, dim=1 | T, 3, 2 | T, 1
split: T, split_size=2, dim=2 | T, split_size_or_sections=2, dim=2 | T, 2, dim=1 | T, [1, 3], dim=-1
unbind: T | T, -1
unflatten: T, 2, (2, 2) | T, -1, (-1, 2)
narrow: T, 2, 1, 2 | T, -1, -2, 2
select: T, 1, 2 | T, -1, -1
index_select: T, 1, y
gather: T, 1, Y_deep | M, 1, y_column | S, 0, y_column
take: T, Y
take_along_dim: M, y_column, 1
masked_fill: M, mask, 2.5 | T, wanted_four, -1e9
broadcast_to: v, (2, 3)
expand: C, 2, 4, 3, 5 | v, 2, -1 | C, (3, -1, 2, -1, -1)
expand_as: v, M
repeat tile: M, (2, 1, 2)
tile: M, (2,)
repeat_interleave: M, 2 | M, 2, dim=1
movedim moveaxis: T, 0, -1
roll: T, 1 | T, -1, 2 | T, shifts=(1, 2), dims=(0, 2)
flip rev: T, (0, 2)
flip: T, dims=[1]
tril triu: S | T, 1 | M, diagonal=-1
diagonal: S | T, dim1=-2, dim2=-1 | M, 1
sort argsort: T | T, dim=1, descending=True
topk top_k: T, 2
topk: T, 2, 1, False
squeeze: C, dimensions=(1,)
expand_dims: M, dimensions=(0, 2)
linear: M, S | T, U_rows, pair | v, M, pair | M, v
bilinear: M, N, B | M, N, B, v
embedding: Y, S | y, S | !Y, S, padding_idx=0
dropout dropout1d dropout2d: T, 0.5, False | T, p=0 | T, training=False | !T
layer_norm rms_norm: T, (4,) | T, [3, 4] | T, (4,), four, eps=0.1
layer_norm: M, (3,), v, w
batch_norm: M, None, None, training=True | T, None, None, v, w, True | T, v, big, w, v, eps=0.1
    | !T, v, big, training=True
instance_norm: T | image, weight=four, bias=four
group_norm: image, 2 | image, 4, four, four, 0.1 | M, 1
cosine_similarity pairwise_distance: M, N | M, v
cosine_similarity: T, T_too, dim=-1 | v, w, 0
scaled_dot_product_attention dot_product_attention: T, T_too, T | T, T_too, T, is_causal=True
    | image, image, image, scale=0.3
scaled_dot_product_attention: M, S, D, wanted | M, S, D, N | M, S, D, is_causal=True
    | !M, S, D, dropout_p=0.5
conv1d: T, taps | T, taps, pair, 2, 1 | T, taps, padding='same' | S, taps, dilation=2
conv2d: image, kernel | image, kernel, pair, stride=2, padding=1 | image, kernel, padding='same'
    | image, kernel, None, (1, 2), (2, 0), (2, 1) | image, halves, groups=2
    | image, kernel, padding='valid' | image, halves, padding='same', dilation=3
conv_transpose1d: T, B | T, B, v, 2, 1, 1 | T, B, stride=3, padding=4, dilation=2
conv_transpose2d: halves, kernel | halves, kernel, four, stride=(2, 3), padding=1, output_padding=1
conv_transpose3d: volume, cube, stride=2
interpolate: T, scale_factor=2 | image, scale_factor=(1, 3) | !T, scale_factor=1.5 | !T, 6
    | !image, scale_factor=2, mode='bilinear'
meshgrid: v, pair | v, pair, indexing='xy'
tril_indices triu_indices: 3, 2 | row=3, col=4, offset=1
conv3d: volume, cube, pair, padding=1
conv conv_general_dilated: image, kernel, (1, 1), 'VALID' | image, kernel, (2, 3), 'SAME'
    | T, taps, (1,), 'SAME'
conv_general_dilated: image, halves, (1, 2), [(1, 0), (2, 1)], None, (2, 1), None, 2
    | image, kernel, (1, 2), 'SAME', dimension_numbers=('NCHW', 'WIHO', 'NHWC')
    | image, kernel, (1, 1), [(0, 0), (0, 0)], (2, 2)
conv_with_general_padding: image, kernel, (1, 1), [(1, 1), (0, 1)], None, (1, 2)
max_pool1d avg_pool1d: T, 2 | T, 3, 1, 1 | M, 2, 1
max_pool2d avg_pool2d: image, 2 | image, 3, 2, 1 | image, (2, 3), stride=(1, 2) | T, 2
    | !image, 2, ceil_mode=True
max_pool2d: image, 2, dilation=2
avg_pool2d: image, 3, 2, 1, count_include_pad=False
max_pool3d avg_pool3d: volume, 2
adaptive_avg_pool1d adaptive_max_pool1d: T, 1 | T, 2 | !T, 3
adaptive_avg_pool2d adaptive_max_pool2d: image, 1 | image, (1, 1) | image, (None, 3) | image, (1, 2)
adaptive_avg_pool3d adaptive_max_pool3d: volume, 1
unfold: image, 2 | image, (2, 3), 2, 1, (1, 2) | T, 1, 2, 1 | T, -1, 2, 2
pad: T, pad=(1, 2) | T, pad=(1, 0, 0, 2), value=1.5 | T, pad=(-1, 2, 1, -1)
    | T, pad=(2, 1), mode='reflect' | T, pad=(2, 1), mode='replicate'
    | T, pad=(2, 1, 1, 0), mode='circular'
binary_cross_entropy_with_logits: M, Q, pos_weight=big
    | M, Q, big, pos_weight=big, reduction='none'
cross_entropy nll_loss: M, y, weight=big | M, y, ignore_index=0 | M, skipped
    | T, Y, big, ignore_index=1, reduction='none'
cross_entropy: M, y, label_smoothing=0.1 | M, P, big, label_smoothing=0.2
    | T, Y, big, ignore_index=1, label_smoothing=0.2 | M, skipped, label_smoothing=0.1
kl_div: M, P | M, P, reduction='batchmean' | M, N, log_target=True, reduction='none'
soft_margin_loss: M, signs
poisson_nll_loss: M, P
poisson_nll_loss: P, Q, log_input=False
margin_ranking_loss triplet_margin_loss: M, N, P | M, N, P, 0.5, reduction='none'
"""
