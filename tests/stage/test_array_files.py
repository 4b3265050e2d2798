import collections
import io
import pickle
import shutil
import zipfile

import joblib
import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from shotwright_stage.array_file import open_arrays
from shotwright_stage.errors import InputError
from shotwright_stage.pickles import load_pickle


def read(path):
    with open_arrays(path, "arrays") as content:
        return dict(content)


@given(
    arrays.arrays(st.sampled_from(["<f4", ">f8", "i8", "u1", "?", "U3"]), arrays.array_shapes(min_dims=0, min_side=0)),
    st.integers(2, 5),
)
def test_any_plain_array_survives_any_protocol(array, protocol):
    loaded = load_pickle(io.BytesIO(pickle.dumps({"plain": array, "turned": [array.T], "n": np.int64(3)}, protocol)))
    np.testing.assert_array_equal(loaded["plain"], array)
    np.testing.assert_array_equal(loaded["turned"][0], array.T)
    assert loaded["n"] == 3


def test_torch_joblib_and_object_arrays_are_read_without_their_libraries(tmp_path):
    values = np.arange(24.0).reshape(2, 3, 4)
    torch.save(collections.OrderedDict(view=torch.tensor(values).permute(2, 0, 1)[1:], array=values), tmp_path / "a.pt")
    np.testing.assert_array_equal(read(tmp_path / "a.pt")["view"], values.transpose(2, 0, 1)[1:])
    np.testing.assert_array_equal(read(tmp_path / "a.pt")["array"], values)
    nested = collections.defaultdict(dict, {np.int64(7): {"a": values.T, "b": scipy.sparse.csc_matrix(values[0])}})
    joblib.dump(nested, tmp_path / "b.pkl")
    np.save(tmp_path / "c.npy", nested)
    for name in ("b.pkl", "c.npy"):
        np.testing.assert_array_equal(read(tmp_path / name)[7]["a"], values.T)
        np.testing.assert_array_equal(read(tmp_path / name)[7]["b"], values[0])


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.pkl", lambda path, payload: path.write_bytes(pickle.dumps({"poses": payload}))),
        ("a.npy", lambda path, payload: np.save(path, {"poses": payload})),
        ("a.npz", lambda path, payload: np.savez(path, poses=np.array(payload))),
        ("a.pt", lambda path, payload: torch.save({"poses": payload}, path)),
    ],
)
def test_no_container_can_run_code(tmp_path, name, save):
    class Payload:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "ran"))

    save(tmp_path / name, Payload())
    with pytest.raises(InputError, match=r"shutil\.copy"):
        read(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_tensor_cannot_reach_outside_its_storage(tmp_path):
    torch.save({"a": torch.zeros(1000)}, tmp_path / "a.pt")
    with zipfile.ZipFile(tmp_path / "a.pt") as whole, zipfile.ZipFile(tmp_path / "b.pt", "w") as short:
        for name in whole.namelist():
            short.writestr(name, whole.read(name)[:8] if name.endswith("data/0") else whole.read(name))
    with pytest.raises(InputError, match="cannot be read"):
        read(tmp_path / "b.pt")


def test_a_header_that_promises_terabytes_is_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**10, 165)})
    with pytest.raises(InputError, match="over 1 GB"):
        read(tmp_path / "a.npy")
