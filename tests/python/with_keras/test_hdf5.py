"""HDF5 files in every form that h5py can give them, whole and damaged."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tahr

KERNEL = "layers/dense/vars/0"
FORMATS = [
    {"libver": "earliest"},
    {"track_order": True},
    {"libver": "v108"},
    {"libver": "v110"},
    {"libver": "latest"},
    {"libver": "latest", "track_order": True, "userblock_size": 1024},
]
FILTERS = {"compression": "gzip", "shuffle": True, "fletcher32": True}
# With the later formats, the limits of a dataset choose how its chunks are indexed.
STORAGES = {
    "contiguous": {},
    "one chunk": {"chunks": (70, 50)},
    "fixed array": {"chunks": (16, 7)},
    "fixed array in pages": {"chunks": (1, 1), "maxshape": (80, 55)},
    "extensible array": {"chunks": (1, 1), "maxshape": (None, 50)},
    "extensible along the last axis": {"chunks": (3, 4), "maxshape": (75, None)},
    "tree": {"chunks": (1, 1), "maxshape": (None, None)},
}


def values(shape=(70, 50)):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def kernel_in(path, shape=(70, 50)):
    model = tahr.Sequential([tahr.Input(shape[:1]), tahr.layers.Dense(shape[1], use_bias=False)])
    model.load_weights(path)
    return model.get_weights()[0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.weights.h5"


@pytest.mark.parametrize("form", FORMATS, ids=str)
@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_whole_in_part_and_never_written(form, storage, path):
    for filters in [{}, FILTERS] if STORAGES[storage] else [{}]:
        for written, fill in [(np.s_[:], None), (np.s_[60:, 20:30], 2.5), (np.s_[:0], 1.5), (np.s_[:0], None)]:
            with h5py.File(path, "w", **form) as file:
                dataset = file.create_dataset(KERNEL, (70, 50), "f4", fillvalue=fill, **STORAGES[storage], **filters)
                dataset[written] = values()[written]
                expected = dataset[()]
            assert_array_equal(kernel_in(path), expected)


def test_chunks_that_lie_side_by_side_without_an_index(path):
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    with h5py.File(path, "w", libver="latest") as file:
        file.create_dataset(KERNEL, data=values(), chunks=(16, 7), dcpl=settings)
    assert_array_equal(kernel_in(path), values())


def test_an_extensible_array_so_long_that_its_blocks_have_pages(path):
    shape = (150000, 1)
    with h5py.File(path, "w", libver="latest") as file:
        dataset = file.create_dataset(KERNEL, shape, "f4", chunks=(1, 1), maxshape=(None, 1))
        expected = np.zeros(shape, "float32")
        for row in range(5, shape[0], 1499):
            dataset[row] = expected[row] = row
    assert_array_equal(kernel_in(path, shape), expected)


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", ">i2", "u1"])
def test_other_types_of_number(dtype, path):
    stored = np.abs(10 * values()).astype(dtype)
    with h5py.File(path, "w", libver="latest") as file:
        file[KERNEL] = stored
    assert_array_equal(kernel_in(path), stored.astype("float32"))


@pytest.mark.parametrize("form", FORMATS, ids=str)
def test_hard_links(form, path):
    with h5py.File(path, "w", **form) as file:
        file[KERNEL] = values((3, 3))
        file["layers/dense_1/vars/0"] = file[KERNEL]
        file["layers/dense_2"] = file["layers/dense"]
    model = tahr.Sequential([tahr.Input((3,)), *(tahr.layers.Dense(3, use_bias=False) for _ in range(3))])
    model.load_weights(path)
    assert_array_equal(model.get_weights(), 3 * [values((3, 3))])


def contents(path):
    found = {}

    def note(name, item):
        texts = {key: np.asarray(value).tolist() for key, value in item.attrs.items()}
        found[name] = texts, item[()].tolist() if isinstance(item, h5py.Dataset) else None

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def rewrite(source, target, **form):
    with h5py.File(source) as old, h5py.File(target, "w", **form) as new:

        def copy(name, item):
            make = new.create_group if isinstance(item, h5py.Group) else new.create_dataset
            data = {} if isinstance(item, h5py.Group) else {"data": item[()]}
            make(name, track_order=form.get("track_order"), **data).attrs.update(item.attrs)

        new.attrs.update(old.attrs)
        old.visititems(copy)


@pytest.mark.parametrize("form", FORMATS, ids=str)
def test_thousands_of_links_and_attributes_are_read_and_written_back(form, model, tmp_path):
    model.save(tmp_path / "a.h5")
    rewrite(tmp_path / "a.h5", tmp_path / "b.h5", **form)
    with h5py.File(tmp_path / "b.h5", "a", libver=form.get("libver")) as file:
        notes = file.create_group("notes", track_order=form.get("track_order"))
        for i in range(2500):
            notes[f"größe {i} " + "x" * (i % 400)] = i
        for i in range(700):
            notes.attrs[f"note {i}"] = "y" * i
        notes.attrs["long list"] = [f"item {i}" for i in range(3000)]
        del notes["größe 400 "], notes.attrs["note 7"]
    loaded = tahr.load_model(tmp_path / "b.h5")
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())
    loaded.save(tmp_path / "c.h5")
    assert contents(tmp_path / "c.h5") == contents(tmp_path / "b.h5")


def test_a_changed_byte_is_noticed_wherever_a_checksum_covers_it(path):
    with h5py.File(path, "w", libver="latest") as file:
        chunk = file.create_dataset(KERNEL, data=values(), chunks=(16, 7), fletcher32=True).id.get_chunk_info(3)
        file.attrs.update({f"note {i}": "text" for i in range(20)})
    good = path.read_bytes()
    places = [good.index(mark) + 14 for mark in (b"OHDR", b"FAHD", b"FADB", b"FRHP", b"FHDB", b"BTHD", b"BTLF")]
    for place in [20, chunk.byte_offset + 9, *places]:
        path.write_bytes(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
        with pytest.raises(tahr.FileError, match="checksum"):
            kernel_in(path)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_damage_gives_an_error_or_the_same_weights(libver, path):
    kernel = values((6, 5))
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset(KERNEL, data=kernel, chunks=(2, 2), maxshape=(None, 5), **FILTERS)
        for i in range(12):
            file.create_dataset(f"more/{i}", data=kernel, chunks=(2, 2), maxshape=[(6, 5), (None, None)][i % 2])
            file.attrs[f"note {i}"] = "text"
    good = np.fromfile(path, "uint8")
    random = np.random.default_rng(0)
    for trial in range(400):
        damaged = good.copy()
        damaged[(random.choice(np.flatnonzero(good)) + random.integers(3)) % good.size] = random.integers(256)
        damaged[: None if trial % 20 else random.integers(good.size)].tofile(path)
        try:
            found = kernel_in(path, kernel.shape)
        except tahr.FileError:
            continue
        # The earliest format has no checksum on the list of chunks.
        assert libver == "earliest" or np.array_equal(found, kernel)
