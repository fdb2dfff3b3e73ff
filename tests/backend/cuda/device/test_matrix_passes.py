"""The CUDA matrix passes against the NumPy reference."""

import mmap
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pufast._backend.cpu import CpuBackend
from pufast._backend.matrix import GramPass, ProductPass, RiskPass
from pufast._backend.objectives import KINDS, RowObjective
from pufast._backend.reference.passes import ReferenceMatrix
from strategies import LAYOUTS, lay_out, rngs
from strategies import tables as any_tables

# Around each height of tile, and each width at which the height halves or the columns are split.
rows = st.integers(1, 40) | st.sampled_from([64, 127, 128, 129, 385, 1031])
columns = st.integers(1, 20) | st.sampled_from([30, 32, 38, 39, 68, 69, 76, 77, 108, 128, 129, 160])
widths = [256, 257, 300, 512, 513, 566, 567, 724, 844, 845, 1020, 1021, 1024, 2100]
wide = any_tables(st.integers(1, 40), st.sampled_from(widths))
tables = any_tables(rows, columns) | wide
# The slopes of a group take room, so its tiles change at other widths.
group_widths = [34, 35, 60, 61, 66, 67, 116, 117, 194, 195, 286, 287, 372, 373, 500, 745]
group_tables = tables | any_tables(st.integers(1, 70), st.sampled_from(group_widths))


@pytest.fixture(scope="module")
def pair(gpu, place):
    def make(table, rng=None):
        """The GPU's matrix and its reference; with ``rng``, dense ones are centred at times."""
        centre = None
        if rng is not None and isinstance(table, np.ndarray) and rng.random() < 0.5:
            centre = rng.normal(size=table.shape[1]).astype(table.dtype).astype(float)
        return gpu.matrix(place(table), centre), ReferenceMatrix(table, centre)

    return make


def assert_close(actual, expected, tolerance=1e-11):
    assert type(actual) is np.ndarray
    assert actual.shape == expected.shape
    scale = max(1.0, np.abs(expected).max())
    assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


@given(table=tables, rng=rngs)
def test_scores(pair, table, rng):
    matrix, reference = pair(table, rng)
    coef = rng.normal(size=table.shape[1] + 1)
    assert_close(matrix.scores(coef).get(), reference.scores(coef))


@pytest.mark.parametrize("kind", KINDS)
@given(table=tables, rng=rngs, size=st.sampled_from([0.3, 5, 1e4]), smooth=st.booleans())
def test_evaluate(cupy, pair, kind, table, rng, size, smooth):
    matrix, reference = pair(table, rng)
    n, d = table.shape
    objective = RowObjective(kind, tuple(rng.normal(size=3)), 0.3 * smooth, rng.normal())
    coef = size * rng.normal(size=(objective.n_scores, d + 1)) / np.sqrt(d)
    label = rng.random(n) if rng.random() < 0.3 else rng.integers(2, size=n).astype(float)
    weight = rng.random(n) * rng.integers(3, size=n) if rng.random() < 0.5 else None
    expected_curvature = np.full((objective.n_curvatures, n), np.nan)
    on_gpu = [v if v is None else cupy.asarray(v) for v in (label, weight, expected_curvature)]

    parts, gradient = matrix.evaluate(objective, coef, *on_gpu)
    expected = reference.evaluate(objective, coef, label, weight, expected_curvature)

    tolerance = 1e-11 if size < 1e4 else 1e-9
    assert_close(parts, expected[0], tolerance)
    assert_close(gradient, expected[1], tolerance)
    assert_close(on_gpu[2].get(), expected_curvature, tolerance)


@given(table=tables, rng=rngs, kind=st.sampled_from(["logistic", "censoring-likelihood"]))
def test_evaluate_in_native_precision(cupy, pair, table, rng, kind):
    matrix, reference = pair(table, rng)
    (n, d), objective = table.shape, RowObjective(kind, (1, -1, 1))
    coef, label = rng.normal(size=(objective.n_scores, d + 1)) / np.sqrt(d), rng.random(n)
    actual = matrix.evaluate(objective, coef, cupy.asarray(label), native_precision=True)
    for got, expected in zip(actual, reference.evaluate(objective, coef, label), strict=True):
        assert_close(got, expected, 1e-5 if table.dtype == np.float32 else 1e-11)


@given(table=tables, rng=rngs, n_scores=st.sampled_from([1, 2]))
def test_hessian_product(cupy, pair, table, rng, n_scores):
    matrix, reference = pair(table, rng)
    curvature = rng.normal(size=(2 * n_scores - 1, table.shape[0]))
    vector = rng.normal(size=(n_scores, table.shape[1] + 1))
    actual = matrix.hessian_product(cupy.asarray(curvature), vector)
    assert_close(actual, reference.hessian_product(curvature, vector))


def random_pass(rng, n, d):
    n_scores = rng.integers(1, 3)
    if rng.random() < 0.3:
        curvature = rng.normal(size=(2 * n_scores - 1, n))
        return ProductPass(curvature, rng.normal(size=(n_scores, d + 1)))
    smoothing = rng.choice([0.1, 0.3])
    objective = RowObjective(str(rng.choice(KINDS)), tuple(rng.normal(size=3)), smoothing, 0.4)
    coef = rng.normal(size=(objective.n_scores, d + 1)) / np.sqrt(d)
    label = rng.random(n) if rng.random() < 0.3 else rng.integers(2, size=n).astype(float)
    weight = rng.random(n) * rng.integers(3, size=n) if rng.random() < 0.5 else None
    curvature = np.full((objective.n_curvatures, n), np.nan) if rng.random() < 0.7 else None
    return RiskPass(objective, coef, label, weight, curvature)


def on_the_gpu(cupy, work):
    vectors = {name: getattr(work, name, None) for name in ("label", "weight", "curvature")}
    return work._replace(**{k: cupy.asarray(v) for k, v in vectors.items() if v is not None})


def assert_same_batch(cupy, matrix, reference, passes, tolerance=1e-11, native=False):
    placed = [on_the_gpu(cupy, work) for work in passes]
    found = matrix.together(placed, native)
    for work, own, sums, expected in zip(
        passes, placed, found, reference.together(passes), strict=True
    ):
        assert_close(sums.values, expected.values, tolerance)
        assert sums.parts.shape == expected.parts.shape
        if isinstance(work, RiskPass):
            assert_close(sums.parts, expected.parts, tolerance)
            if work.curvature is not None:
                assert_close(own.curvature.get(), work.curvature, tolerance)


@given(table=group_tables, rng=rngs, count=st.sampled_from([2, 3, 6, 9, 17]))
def test_together(cupy, pair, table, rng, count):
    passes = [random_pass(rng, *table.shape) for _ in range(count)]
    assert_same_batch(cupy, *pair(table, rng), passes)


@pytest.mark.parametrize("width", [5, 108, 373, 600])
@pytest.mark.parametrize(
    ("dtype", "layout", "native"),
    [
        (np.float32, "C", True),
        (np.float32, "F", True),
        (np.float32, "C", False),
        (np.float64, "F", True),
        (np.float32, "csr", True),
    ],
)
def test_together_in_each_precision(cupy, pair, width, dtype, layout, native):
    """On enough rows that a block takes several tiles."""
    rng = np.random.default_rng(width)
    n = 600 if width < 200 else 70
    values = rng.normal(size=(n, width)) * (rng.random((n, width)) < 0.3)
    matrix, reference = pair(lay_out(values.astype(dtype), layout), rng)
    passes = [random_pass(rng, n, width) for _ in range(9)]
    single = native and dtype == np.float32 and layout != "csr"
    assert_same_batch(cupy, matrix, reference, passes, 1e-5 if single else 1e-11, native)


@pytest.mark.parametrize("layout", ["C", "csr"])
@pytest.mark.parametrize("lines", ["", "g", "g1g", "1g2", "1" * 8, "1" * 9, "11111112", "22222"])
def test_together_at_the_edges_of_a_group(cupy, pair, layout, lines):
    """A digit is a problem's count of lines, and g is a Gram matrix."""
    rng = np.random.default_rng(0)
    kinds = {"1": "logistic", "2": "capped-likelihood"}
    passes = [
        GramPass(rng.random(50))
        if each == "g"
        else RiskPass(
            RowObjective(kinds[each], (1, -1, 1)), rng.normal(size=(int(each), 4)), rng.random(50)
        )
        for each in lines
    ]
    assert_same_batch(cupy, *pair(lay_out(rng.normal(size=(50, 3)), layout)), passes)


@pytest.mark.parametrize("layout", ["C", "csr"])
def test_a_problem_that_overflows_leaves_the_others_alone(cupy, pair, layout):
    rng = np.random.default_rng(0)
    matrix, _ = pair(lay_out(rng.normal(size=(200, 6)), layout))
    passes = [on_the_gpu(cupy, random_pass(rng, 200, 6)) for _ in range(5)]
    before = matrix.together(passes)
    passes[2].coef[:] = np.nan
    after = matrix.together(passes)
    same = [
        np.array_equal(np.append(*a), np.append(*b)) for a, b in zip(before, after, strict=True)
    ]
    assert same == [True, True, False, True, True]


def test_a_batch_in_float32_is_as_accurate_as_one_problem(cupy, gpu):
    """One-hot columns repeat the same product, so their rounding errors do not cancel."""
    rows = 30_000 if cupy.__version__ == "stand-in" else 3_000_000
    table = np.eye(6, dtype=np.float32)[np.arange(rows) % 6]
    work = RiskPass(RowObjective("logistic", (1, 0, 1)), np.full((1, 7), 0.1), np.zeros(rows))
    exact, matrix = ReferenceMatrix(table).together([work])[0], gpu.matrix(gpu.to_device(table))
    errors = [
        np.abs(
            matrix.together([on_the_gpu(cupy, work)] * count, True)[-1].values / exact.values - 1
        )
        for count in (1, 3)
    ]
    assert errors[1].max() <= 2 * errors[0].max() < 1e-6


@given(table=group_tables, rng=rngs, count=st.sampled_from([0, 1, 2, 7, 8, 9, 20]))
def test_scores_of_each(pair, table, rng, count):
    matrix, reference = pair(table, rng)
    coef = rng.normal(size=(count, table.shape[1] + 1))
    for scores, line in zip(matrix.scores_of_each(coef), coef, strict=True):
        assert scores.flags.c_contiguous
        assert_close(scores.get(), reference.scores(line))


@pytest.mark.parametrize("layouts", [LAYOUTS[:6], LAYOUTS[6:]], ids=["dense", "sparse"])
@given(data=st.data(), rng=rngs, size=st.sampled_from([1.0, 1e-60]))
def test_gram(cupy, pair, layouts, data, rng, size):
    shapes = st.integers(1, 40) | st.just(300), st.integers(1, 20) | st.sampled_from([64, 70, 130])
    table = data.draw(any_tables(*shapes, layout=st.sampled_from(layouts)))
    matrix, reference = pair(table, rng)
    weight = rng.normal(size=table.shape[0]) * rng.integers(3, size=table.shape[0])
    gram = matrix.gram(cupy.asarray(weight * size)) / size
    assert_close(gram, reference.gram(weight), 2e-5 if table.dtype == np.float32 else 1e-11)
    assert_array_equal(gram, gram.T)


def test_a_dense_gram_matrix_adds_up_its_blocks(cupy, pair):
    rng = np.random.default_rng(0)
    matrix, reference = pair(rng.normal(size=(2000, 5)))
    weight = rng.integers(3, size=2000).astype(float)
    assert_close(matrix.gram(cupy.asarray(weight)), reference.gram(weight))


def test_a_long_float32_gram_matrix_is_as_accurate_as_the_cpus(cupy, gpu):
    """One-hot columns repeat the same product, so their rounding errors do not cancel."""
    rng = np.random.default_rng(0)
    rows = 60_000 if cupy.__version__ == "stand-in" else 3_000_000
    table = np.eye(6, dtype=np.float32)[rng.integers(6, size=rows)]
    centre, weight = table.mean(axis=0).astype(float), np.full(rows, 0.1)
    exact = ReferenceMatrix(table, centre).gram(weight)
    ours = gpu.matrix(gpu.to_device(table), centre).gram(cupy.asarray(weight))
    plain = CpuBackend(1).matrix(table, centre).gram(weight)
    errors = [np.abs(gram - exact).max() / exact.max() for gram in (ours, plain)]
    assert errors[0] <= 2 * errors[1] < 1e-6
    assert np.linalg.eigvalsh(ours)[0] > -1e-6 * exact.max()


@given(table=any_tables(rows, columns, st.just(np.float32), st.sampled_from(LAYOUTS[:6])), rng=rngs)
def test_hessian_product_in_single_precision(cupy, gpu, pair, table, rng):
    matrix, reference = pair(table, rng)
    curvature, vector = rng.random((3, len(table))), rng.normal(size=(2, table.shape[1] + 1))
    with mock.patch.object(gpu.device, "slow_in_double", True):
        actual = matrix.in_single().hessian_product(cupy.asarray(curvature), vector)
    assert_close(actual, reference.hessian_product(curvature, vector), 1e-5)


@given(table=tables, rng=rngs, layout=st.sampled_from(LAYOUTS))
def test_column_moments(cupy, pair, table, rng, layout):
    values = ReferenceMatrix(table).values.astype(table.dtype)
    values[:, ::3] = values[:, ::3] > 0
    values[rng.random(values.shape) < 0.02] = np.nan
    matrix, reference = pair(lay_out(values, layout), rng)
    weight = rng.integers(3, size=len(values)).astype(float) if rng.random() < 0.5 else None
    moments = matrix.column_moments(weight if weight is None else cupy.asarray(weight))
    assert_close(moments, reference.column_moments(weight))
    assert_array_equal(moments[2] > 0, np.isnan(values).any(axis=0))


@given(rng=rngs)
def test_unsorted_and_repeated_sparse_indices_add_up(cupy, pair, rng):
    indptr = np.append(0, rng.integers(9, size=30).cumsum())
    entries = rng.normal(size=indptr[-1]), rng.integers(5, size=indptr[-1]), indptr
    matrix, reference = pair(scipy.sparse.csr_matrix(entries, shape=(30, 5)))
    weight, coef = rng.normal(size=30), rng.normal(size=6)
    assert_close(matrix.gram(cupy.asarray(weight)), reference.gram(weight))
    assert_close(matrix.scores(coef).get(), reference.scores(coef))


@pytest.mark.parametrize("filled", [0, 256, 512, 700])
def test_empty_sparse_columns_lie_beside_a_full_one(cupy, pair, filled):
    values = np.zeros((700, 5))
    values[:filled, 2] = np.arange(1, filled + 1) / 700
    matrix, reference = pair(lay_out(values, "csr"))
    weight = np.linspace(-1, 2, 700)
    assert_close(matrix.gram(cupy.asarray(weight)), reference.gram(weight))
    assert_close(matrix.column_moments(cupy.asarray(weight)), reference.column_moments(weight))


@pytest.mark.parametrize("layout", ["C", "F", "csr"])
def test_a_non_finite_entry_reaches_the_gradient(cupy, pair, layout):
    for kind, bad in ((kind, bad) for kind in KINDS for bad in (np.nan, np.inf, -np.inf)):
        values = np.ones((9, 19))
        values[4, 17] = bad
        objective, zero = RowObjective(kind, (1, 0, 1)), cupy.zeros(9)
        matrix, _ = pair(lay_out(values, layout))
        work = RiskPass(objective, np.ones((objective.n_scores, 20)), zero, zero)
        for gradient, _ in matrix.together([work]) + matrix.together([work] * 5):
            assert not np.isfinite(gradient).all(), (kind, bad)


@pytest.mark.parametrize("layout", ["C", "F", "csr"])
def test_sums_repeat_bit_for_bit(cupy, gpu, place, layout):
    """The emulation orders the threads differently at each launch, as a GPU does."""
    rng = np.random.default_rng(0)
    table, label = (
        place(lay_out(rng.normal(size=(2000, 7)), layout)),
        cupy.asarray(rng.random(2000)),
    )
    arguments = RowObjective("logistic", (1, 0, 1)), rng.normal(size=(1, 8)), label
    matrices = [gpu.matrix(table) for _ in range(6)]
    assert (
        len({m.evaluate(*arguments)[1].tobytes() + m.gram(label).tobytes() for m in matrices}) == 1
    )
    passes = [on_the_gpu(cupy, random_pass(rng, 2000, 7)) for _ in range(7)]
    batches = [np.concatenate([np.append(*sums) for sums in m.together(passes)]) for m in matrices]
    assert len({batch.tobytes() for batch in batches}) == 1


@pytest.mark.parametrize(
    ("shape", "dtype", "layout"),
    [
        ((300_001, 15), np.float32, "C"),
        ((100_001, 108), np.float32, "C"),
        ((100_001, 40), np.float64, "F"),
        ((12_001, 1100), np.float32, "C"),
        ((400_001, 15), np.float64, "csr"),
    ],
)
def test_passes_that_fill_the_gpu(cupy, pair, shape, dtype, layout):
    """An H100 runs 660 blocks of a dense pass at once. Here each takes more than one tile."""
    rng = np.random.default_rng(0)
    n, d = shape[0] // (400 if cupy.__version__ == "stand-in" else 1), shape[1]
    values = rng.standard_normal((n, d), dtype) * (rng.random((n, d), dtype) < 0.3)
    matrix, reference = pair(lay_out(values, layout), rng)
    rounded = 2e-5 if dtype == np.float32 else 1e-10
    weight, coef = rng.random(n), rng.normal(size=(2, d + 1)) / np.sqrt(d)
    passes = [
        RiskPass(RowObjective("logistic", (1, -1, 1)), coef[:1], rng.random(n), weight),
        RiskPass(RowObjective("capped-likelihood", (1, 0, 0)), coef, rng.random(n)),
        ProductPass(weight[None], coef[1:]),
    ]
    for batch in (passes[:1], passes[1:2], passes):
        assert_same_batch(cupy, matrix, reference, batch, 1e-10)
        assert_same_batch(cupy, matrix, reference, batch, rounded, native=True)
    assert_close(matrix.scores(coef[0]).get(), reference.scores(coef[0]))
    assert_close(matrix.column_moments(), reference.column_moments(), 1e-10)
    assert_close(matrix.gram(cupy.asarray(weight)), reference.gram(weight), rounded)


def test_offsets_beyond_32_bits(gpu, cupy):
    """A corner of a matrix of 9 GB, of which the emulation touches only a few pages."""
    shape = 33, 2**26 + 1
    size = 4 * shape[0] * shape[1]
    if cupy.__version__ == "stand-in":
        unreserved = mmap.mmap(-1, size, mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0x4000))
        whole = cupy.ndarray(np.frombuffer(unreserved, np.float32).reshape(shape))
    elif gpu.device.free_bytes() > 1.1 * size:
        whole = cupy.empty(shape, np.float32)
    else:
        pytest.skip("the GPU has less than 10 GB free")
    values = np.random.default_rng(0).integers(9, size=(33, 3)).astype(np.float32)
    whole[:, :3] = cupy.asarray(values)
    for table, host in (whole[:, :3], values), (whole[:, :3].T, values.T):
        coef = np.linspace(-1, 1, host.shape[1] + 1)
        assert_close(gpu.matrix(table).scores(coef).get(), ReferenceMatrix(host).scores(coef))
        distances = gpu.kernels.distances(table, table).get()
        assert_array_equal(distances, ((host[:, None] - host) ** 2).sum(axis=2))


@pytest.mark.parametrize(
    ("name", "place_of_fault", "value"),
    [("indices", 3, 4), ("indices", 0, -1), ("indptr", 0, 1), ("indptr", 1, 9), ("indptr", 3, 13)],
)
def test_corrupt_sparse_indices_never_reach_a_kernel(gpu, name, place_of_fault, value):
    table = gpu.to_device(scipy.sparse.csr_matrix(np.ones((3, 4))))
    getattr(table, name)[place_of_fault] = value
    with pytest.raises(ValueError, match="corrupt"):
        gpu.matrix(table)
    with pytest.raises(ValueError, match="corrupt"):
        gpu.kernels.distances(table, table)


@pytest.mark.parametrize("layout", ["C", "csr"])
def test_the_bindings_refuse_arrays_that_do_not_fit(cupy, pair, layout):
    matrix, _ = pair(lay_out(np.ones((6, 3)), layout))
    objective, coef, label = RowObjective("logistic", (1, 0, 1)), np.ones((1, 4)), cupy.ones(6)
    for wrong in (cupy.ones(5), cupy.ones(6, np.float32), cupy.ones(12)[::2], cupy.ones((6, 1))):
        with pytest.raises(ValueError, match=r"label must be .* float64 array of shape \(6\)"):
            matrix.evaluate(objective, coef, wrong)
    with pytest.raises(TypeError, match="weight must be an array on the GPU"):
        matrix.evaluate(objective, coef, label, np.ones(6))
    with pytest.raises(ValueError, match="curvature must be"):
        matrix.evaluate(objective, coef, label, None, cupy.ones((3, 6)))
    with pytest.raises(ValueError, match="slopes must be"):
        matrix.evaluate(objective, np.ones((1, 5)), label)
    with pytest.raises(ValueError, match="one intercept for each score"):
        matrix.evaluate(objective, np.ones((2, 4)), label)
    sound = [RiskPass(objective, coef, label)] * 9
    with pytest.raises(ValueError, match="label must be"):
        matrix.together([*sound, RiskPass(objective, coef, label[1:])])
    with pytest.raises(ValueError, match="curvature must be"):
        matrix.together([*sound, ProductPass(label[None], np.ones((2, 4)))])
    with pytest.raises(ValueError, match="slopes must be"):
        matrix.scores_of_each(np.ones((9, 5)))
