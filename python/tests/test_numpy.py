"""The copies on the host, against NumPy."""

import random
import subprocess
import sys

import numpy as np
import pytest
from layouts import pair, shape_of

import bwpeak

TYPES = ["uint8", "float16", "int32", "float64", "complex128"]


def buffer_for(layout, dtype, seed):
    raw = np.random.default_rng(seed).bytes(layout.length * np.dtype(dtype).itemsize)
    return np.frombuffer(raw, dtype).copy()


def view(buffer, layout):
    strides = [stride * buffer.itemsize for stride in layout.strides]
    return np.ndarray(layout.shape, buffer.dtype, buffer, layout.offset * buffer.itemsize, strides)


def test_random_copies_are_exact():
    for seed in range(200):
        rng = random.Random(seed)
        dtype, (to, of) = rng.choice(TYPES), pair(rng, shape_of(rng, 5000), flips=True)
        written, src = buffer_for(to, dtype, seed), view(buffer_for(of, dtype, seed + 1), of)
        expected, dst = written.copy(), view(written, to)
        view(expected, to)[...] = src
        assert bwpeak.copy_(dst, src) is dst
        assert written.tobytes() == expected.tobytes(), (dtype, to, of)
        packed = bwpeak.contiguous(src)
        assert packed.flags.c_contiguous and packed.tobytes() == src.tobytes()


def test_a_copy_that_threads_share_is_exact():
    x = np.arange(1031 * 1033 * 2, dtype="complex128").reshape(1031, -1)[:, :1033]
    assert np.array_equal(bwpeak.contiguous(x.T), x.T)


def test_a_source_is_broadcast_and_empty_arrays_work():
    dst = np.zeros((2, 3, 4), "int32")
    for src in [np.array(7, "int32"), np.arange(4, dtype="int32"), np.ones((1, 1, 3, 1), "int32")]:
        assert (bwpeak.copy_(dst, src) == src).all()
    assert bwpeak.contiguous(np.zeros((3, 0, 2))).shape == (3, 0, 2)
    assert bwpeak.take_rows(np.zeros((0, 5)), np.zeros(0, "int32")).shape == (0, 5)
    bwpeak.copy_many_([], [])


def test_views_of_one_buffer_that_share_no_byte_are_copied():
    x = np.arange(24).reshape(3, 8)
    expected = np.tile(x[:, 4:], 2)
    bwpeak.copy_(x[:, :4], x[:, 4:])
    assert np.array_equal(bwpeak.copy_(x, x), expected)
    columns = np.zeros((3, 50), "int64")
    bwpeak.copy_many_(list(columns.T), [x[:, n % 8] for n in range(50)])
    assert np.array_equal(columns, x[:, np.arange(50) % 8])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_rows_are_taken_and_put(dtype):
    table = np.arange(120.0).reshape(4, 5, 6).transpose(1, 2, 0)
    indices = np.array([4, 9, 0, 9, 2], dtype)[::-2]
    rows = bwpeak.take_rows(table, indices)
    assert np.array_equal(rows, table[indices])
    expected = table.copy()
    expected[indices] = -rows
    assert np.array_equal(bwpeak.put_rows_(table, indices, -rows), expected)


def read_only(x):
    return np.lib.stride_tricks.as_strided(x, writeable=False)


def windows(x):
    return np.lib.stride_tricks.as_strided(x, (4, 4), (4, 4))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x, y: bwpeak.copy_(x, y[:3]), r"shape \[3, 4\] cannot be broadcast"),
        (lambda x, y: bwpeak.copy_(x[0], y), "cannot be broadcast"),
        (lambda x, y: bwpeak.copy_(x, y.view("int32")), "float32 and the source holds int32"),
        (lambda x, y: bwpeak.copy_(read_only(x), y), "read-only"),
        (lambda x, y: bwpeak.copy_(windows(x), y), "share the same memory"),
        (lambda x, y: bwpeak.copy_(x[1:], x[:-1]), "overlaps the source"),
        (lambda x, y: bwpeak.copy_(x, x.T), "overlaps the source"),
        (lambda x, y: bwpeak.copy_(x, [1.0] * 4), "a list is not an array"),
        (lambda x, y: bwpeak.copy_(x, np.ma.masked_equal(y, 1)), "lose its mask"),
        (lambda x, y: bwpeak.copy_(x, y.astype(">f4")), "byte order"),
        (lambda x, y: bwpeak.copy_many_([x[0], x[1]], [y[0]]), "2 destinations and 1 source"),
        (lambda x, y: bwpeak.copy_many_([x[0], x[1]], [y[0], y]), "pair 1: a source of shape"),
        (lambda x, y: bwpeak.copy_many_([x[0], x[:, 0]], [y[0], y[1]]), "pairs 0 and 1 overlap"),
        (lambda x, y: bwpeak.copy_many_([x[0], x[1]], [y[0], x[0]]), "pairs 0 and 1 overlap"),
        (lambda x, y: bwpeak.copy_many_(None, [y]), "two lists"),
        (lambda x, y: bwpeak.put_rows_(x, np.array([0, 4]), y[:2]), "index 4 is out of range"),
        (lambda x, y: bwpeak.put_rows_(x, np.array([0, -1]), y[:2]), "index -1 is out of range"),
        (lambda x, y: bwpeak.put_rows_(x, np.array([0, 1]), y), r"need \[2, 4\]"),
        (lambda x, y: bwpeak.put_rows_(x, np.array([0, 1]), x[2:]), "overlaps the source"),
        (lambda x, y: bwpeak.take_rows(x, y[0]), "int32 or int64, not float32"),
        (lambda x, y: bwpeak.take_rows(x, np.zeros((2, 2), "int64")), "one axis"),
        (lambda x, y: bwpeak.take_rows(x[:0], np.array([0])), "table of 0 rows"),
        (lambda x, y: bwpeak.take_rows(x[0, 0, ...], np.array([0])), "no axes"),
    ],
)
def test_bad_input_raises_its_cause_and_changes_nothing(call, cause):
    x = np.arange(16, dtype="float32").reshape(4, 4)
    with pytest.raises(bwpeak.Error, match=cause):
        call(x, np.ones_like(x))
    assert x.ravel().tolist() == list(range(16))


def test_a_thread_can_make_its_first_copy_while_the_interpreter_exits():
    program = """
import threading, numpy as np, bwpeak
class Holder:
    def __del__(self, copy=bwpeak.copy_, dst=np.zeros(2), src=np.ones(2)):
        print(copy(dst, src).tolist())
holder = Holder()
threading.Thread(target=bwpeak.copy_, args=(np.zeros(2), np.ones(2))).start()
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("[1.0, 1.0]\n", "")
