"""Arguments for NumPy's functions that move, accumulate and order entries. See library_cases."""

ARRAY_CASES = """
pad: M, 1 | M, (1, 2) | M, ((0, 1), (2, 0)) | v, (2, 0), constant_values=1.5 | M, 2, 'edge'
    | M, ((0, 0), (4, 1)), mode='reflect' | v, 4, 'wrap' | v, 2, 'symmetric' | mask, 1
sliding_window_view: v, 2 | T, (2, 3), axis=(1, 2) | M, (2, 2) | T, 2, -1
split array_split: T, 2, axis=-1 | T, 3, 1 | T, [2], 2 | T, 1
hsplit: T, 3 | v, 3
vsplit dsplit: T, 2
tile: v, 2 | M, (2, 1) | v, (2, 2) | T, (2,) | mask, 2
repeat: M, 2 | M, 2, 1
roll: v, 1 | M, -2 | T, 1, 1 | T, (1, 2), (0, 2) | T, 1, (1, 2)
flip: T | T, 1 | T, (0, -1)
flipud fliplr: M
moveaxis: T, 0, -1 | T, (0, 1), (2, 0) | T, 1, 1
broadcast_to: v, (2, 3) | C, (2, 2, 3, 4) | mask, (2, 2, 3) | s, (2,)
take: M, y | T, y, 1 | T, Y, -1 | T, 1, 0
take_along_axis: T, Y[:, None], 1 | M, y[:, None], -1 | M, y, None
tril triu: S | M, 1 | T, -1 | v | mask
tri: 3 | 2, 4, 1 | 3, dtype=BOOL
tril_indices triu_indices: 3 | 3, 1 | 3, -1, 4
tril_indices_from triu_indices_from: S | M, 1
diag_indices: 3
diag_indices_from: S
diagonal: S | M | M, 1 | S, -1 | T, 0, 1, 2 | T, 1
cumsum cumprod: v | M | T, 1 | T, -1
prod: v | T | T, 1 | T, axis=(0, 2), keepdims=True | [2, 3]
diff: v | T, 2 | T, axis=1 | v, prepend=0.5 | M, append=N | mask
sort argsort: v | T | T, 1 | M, None
argmax argmin: v | T | T, 1 | T, axis=-1, keepdims=True | T, keepdims=True | mask, 1
floor ceil rint round around: M | 2.5 | -0.5
round around: M, 1 | big, -1
cross: v, w | M, N | M, v | S, D, axis=0
kron: v, w | M, S | v, M | 2.0, v
tensordot: M, S, 1 | M, N | v, w, 0 | T, U, ([1, 0], [2, 0]) | M, T, (1, 1)
linspace: 0, 1, 5 | -1, 2.5, 1 | 0, 1, 4, endpoint=False | v, w, 3
full: (2, 3), 1.5 | 3, 2 | (2, 3), v | (2,), True | (2,), 2.5, dtype=INT
empty: (2, 3)
empty_like: M | y
full_like: M, 1.5 | y, 2.5
convolve correlate: v, w | T[0, 0], v, 'same' | T[0, 0], v[:2], 'same' | v[:2], T[0, 0], 'same'
    | v, T[0, 0], 'same' | T[0, 0], v, 'valid' | v, T[0, 0], 'valid' | v, T[0, 0], 'full'
polyval: v, M | v, s | [1, -2, 0.5], M
meshgrid: v, w[:2] | v, w[:2], T[0, 0], indexing='ij'
"""
