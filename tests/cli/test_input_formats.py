"""SEG-Y models, classic netCDF, stacks of slices, raw files with headers, and grids that take a file's shape."""

import netCDF4
import numpy as np
import pytest
import segyio
import tifffile

from command_cases import REFERENCE, RESIDENT
from harness import assert_same_bits
from test_input_meaning import SHAPE, assert_refused, write_netcdf
from test_inputs import assert_loads, placed, run_file, sample

NZ, NY, NX = SHAPE
FIELD = segyio.TraceField
MODEL = (sample("u2", SHAPE) / 16).astype("f4") + 1500  # which IBM reals hold exactly


def line_numbers(line, place):
    return {FIELD.INLINE_3D: 100 + 2 * line, FIELD.CROSSLINE_3D: 50 - place}


def coordinates(line, place):
    return {FIELD.CDP_X: round(5e5 + 10.8 * place - 6.3 * line), FIELD.CDP_Y: round(6e6 + 6.3 * place + 10.8 * line)}


def write_segy(path, traces, header=line_numbers, code=5, **settings):
    """`traces` has the axes line, place in the line and sample."""
    spec = segyio.spec()
    spec.format, spec.samples, spec.tracecount = code, range(traces.shape[2]), traces[..., 0].size
    vars(spec).update(settings)
    with segyio.create(str(path), spec) as file:
        for number, index in enumerate(np.ndindex(traces.shape[:2])):
            file.header[number] = header(*index) if header else {FIELD.TRACE_SAMPLE_COUNT: traces.shape[2]}
            file.trace[number] = traces[index].astype(file.dtype)


def write_bare_segy(path, traces, code):
    """With no header but the format and the number of samples, for what not every version of segyio writes."""
    binary = bytes(20) + traces.shape[-1].to_bytes(2, "big") + bytes(2) + code.to_bytes(2, "big") + bytes(374)
    stored = traces.reshape(-1, traces.shape[-1]).astype(traces.dtype.newbyteorder(">"))
    path.write_bytes(bytes(3200) + binary + b"".join(bytes(240) + trace.tobytes() for trace in stored))


@pytest.mark.parametrize(("ranks", "overrides"), [(1, REFERENCE), (2, RESIDENT | {"machine.ranks": "1 1 2"})])
def test_segy_models_of_every_kind(drsolve, tmp_path, ranks, overrides):
    by_y, by_x = MODEL.transpose(1, 2, 0), MODEL.T
    write_segy(tmp_path / "ieee.sgy", by_y)
    write_segy(tmp_path / "IBM.SEGY", by_y - 3000, code=1, ext_headers=1)
    write_segy(tmp_path / "little.sgy", by_y, endian="little")
    write_segy(tmp_path / "little_ibm.sgy", by_y, code=1, endian="little")
    write_segy(tmp_path / "blank.sgy", by_y, header=None)
    write_segy(tmp_path / "by_x.sgy", by_x, header=coordinates)
    write_segy(tmp_path / "section.sgy", by_y[:1], header=None)
    for code, dtype in {2: "i4", 3: "i2", 8: "i1"}.items():
        write_bare_segy(tmp_path / f"{dtype}.sgy", sample(dtype, SHAPE).transpose(1, 2, 0), code)
    cases = [
        *((f"{name}.sgy", MODEL) for name in ["ieee", "little", "little_ibm", "blank"]),
        *((f"{dtype}.sgy", sample(dtype, SHAPE)) for dtype in ["i4", "i2", "i1"]),
        ("IBM.SEGY", MODEL - 3000),
        ("by_x.sgy\naxes = x y", MODEL),
        ("by_x.sgy\naxes = x y z\noffset = 3 -2 1", placed(MODEL, (1, -2, 3), SHAPE)),
        (
            f"blank.sgy\nshape = {NY} {NX} {NZ}\noffset = 0",
            placed(by_y.reshape(NX, NY, NZ).transpose(2, 0, 1), (0, 0, 0), SHAPE),
        ),
        ("section.sgy\naxes = x", np.broadcast_to(MODEL[:, :1], SHAPE)),
    ]
    assert_loads(drsolve, [(f"file = {keys}", values) for keys, values in cases], SHAPE, overrides, ranks=ranks)


def test_segy_section_of_long_traces_on_a_2d_grid(drsolve, tmp_path):
    section = sample("f4", (40000, 3))  # as a signed number, that length is negative
    write_bare_segy(tmp_path / "v.sgy", section.T, 5)
    assert_loads(drsolve, [("file = v.sgy", section)], section.shape, RESIDENT)


def with_odd_trace(fields, header=line_numbers):
    return lambda *index: header(*index) | (fields if index == (9, 2) else {})


@pytest.mark.parametrize(
    ("header", "phrase"),
    [
        (with_odd_trace({FIELD.CROSSLINE_3D: 47}), "trace 165 has the inline and crossline (118, 47), where (118, 48)"),
        (with_odd_trace({FIELD.CDP_X: 0}, coordinates), "irregular: trace 165 has the CDP position"),
        (with_odd_trace({FIELD.TRACE_SAMPLE_COUNT: 4}), "trace 165 has 4 samples, not 5"),
        (with_odd_trace({FIELD.DelayRecordingTime: 8}), "trace 165 begins at another depth"),
        (
            with_odd_trace({FIELD.TraceIdentificationCode: 2}),
            "(2, 9, 0) is NaN or missing, which the file marks by a dead",
        ),
    ],
)
def test_an_odd_segy_trace_is_named(drsolve, tmp_path, header, phrase):
    write_segy(tmp_path / "v.sgy", MODEL.transpose(1, 2, 0), header)
    assert_refused(drsolve, "v.sgy", phrase)


def test_dead_segy_traces_follow_the_missing_key(drsolve, tmp_path):
    write_segy(tmp_path / "v.sgy", MODEL.transpose(1, 2, 0), with_odd_trace({FIELD.TraceIdentificationCode: 2}))
    filled = MODEL.copy()
    filled[:, 9, 2] = 1480
    assert_loads(drsolve, [("file = v.sgy\nmissing = 1480", filled), ("file = v.sgy\nmissing = keep", MODEL)], SHAPE)


def test_segy_that_is_cut_mislabelled_or_wrongly_shaped_is_refused(drsolve, tmp_path):
    write_segy(tmp_path / "v.sgy", MODEL.transpose(1, 2, 0))
    write_segy(tmp_path / "by_x.sgy", MODEL.T, header=coordinates)
    write_segy(tmp_path / "blank.sgy", MODEL.T[1:], header=None)
    saved, trace_bytes = (tmp_path / "v.sgy").read_bytes(), 240 + 4 * NZ
    changes = {
        "cut short within its headers": saved[:3000],
        "cut short before its first trace": saved[:3600],
        "253 bytes follow 287 traces of 5 samples": saved[:-7],
        "first line has 18 traces, but it has 287 in all": saved[:-trace_bytes],
        "its shape is (15, 18, 5), but the grid needs (16, 18, 5)": saved[: -NX * trace_bytes],
        "format code is 4": saved[:3225] + b"\x04" + saved[3226:],
        "set its format code to 5": saved[:3225] + b"\x01" + saved[3226:],
    }
    for phrase, content in changes.items():
        (tmp_path / "v.sgy").write_bytes(content)
        assert_refused(drsolve, "v.sgy", phrase)
    assert_refused(drsolve, "by_x.sgy", "set `axes = x y z`")
    assert_refused(drsolve, "blank.sgy\noffset = 0", "it has 272 traces, but the grid needs 16 lines of 18")


@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_classic_netcdf_is_read_and_never_past_its_end(drsolve, tmp_path, file_format):
    types = ["i1", "i2", "i4", "f4", *(["u1", "u4", "i8"] if "DATA" in file_format else []), "f8"]
    values = {dtype: sample(dtype, SHAPE) // 2 for dtype in types}
    values["f8"][-1, -1, -1] = 0  # as the library reads what is not there
    with netCDF4.Dataset(tmp_path / "v.nc", "w", format=file_format) as file:
        for axis, size in {"time": None, "depth": NZ, "lat": NY, "lon": NX}.items():
            file.createDimension(axis, size)
        file.createVariable("fixed", "f4", ("depth", "lat", "lon"))[:] = MODEL
        for dtype, array in values.items():
            file.createVariable(dtype, dtype, tuple(file.dimensions))[0] = array
    saved = (tmp_path / "v.nc").read_bytes()
    (tmp_path / "cut.nc").write_bytes(saved[:-1])
    (tmp_path / "half.nc").write_bytes(saved[: len(saved) // 2])
    cases = [(f"file = v.nc:/{dtype}", array) for dtype, array in values.items()] + [("file = cut.nc:fixed", MODEL)]
    assert_loads(drsolve, cases, SHAPE, RESIDENT | {"machine.ranks": "2 1 1"}, ranks=2)
    assert_refused(drsolve, "cut.nc:/f8", "cut short")
    assert_refused(drsolve, "half.nc:/f8", "cut short")
    assert_refused(drsolve, "v.nc:/vp", "no such variable", "/fixed, /i1")


def write_slices(folder, names, values=MODEL, **options):
    for name, plane in zip(names, values, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / name, plane, **options)


def test_slices_are_stacked_in_natural_order(drsolve, tmp_path):
    labels = sample("u1", SHAPE)
    write_slices(tmp_path, [f"scan [2]/s{number}.tif" for number in range(8, 13)])
    write_slices(tmp_path, [f"both/z{2 * z:03}_c{c}.TIFF" for c in [1] for z in range(NZ)], labels, compression="zlib")
    write_slices(tmp_path, [f"both/z{2 * z:03}_c2.TIFF" for z in range(NZ)], ome=True)
    write_slices(tmp_path, [f"depth{number}/image.tif" for number in range(7, 7 + NX)], MODEL.T)
    write_slices(tmp_path, [f"letters/{letter}.tif" for letter in "abcde"])
    write_slices(tmp_path, [f"depths/z{depth}um.tif" for depth in (9.7, 9.85, 10, 10.15, 10.3)])
    write_slices(tmp_path, [f"counters/s1.{number}.tif" for number in range(8, 13)])
    (tmp_path / "scan [2]/notes.txt").write_text("not a slice")
    (tmp_path / "scan [2]/._s8.tif").write_text("as macOS leaves them")
    cases = [
        ("scan [2]", MODEL),
        ("scan [2]/s*.tif", MODEL),
        ("both/*_c1.TIFF", labels),
        ("both/*_c2.TIFF\noffset = 1 2 -1", placed(MODEL, (-1, 2, 1), SHAPE)),
        ("depth*/image.tif\naxes = x y z", MODEL),
        ("letters/", MODEL),
        ("depths", MODEL),
        ("counters", MODEL),
    ]
    assert_loads(drsolve, [(f"file = {keys}", values) for keys, values in cases], SHAPE, RESIDENT, ranks=2)
    assert_refused(drsolve, "both", "do not rise evenly", "several channels")
    assert_refused(drsolve, "both/*.png", "no file matches")
    assert_refused(drsolve, ".", "a folder without TIFF files")


@pytest.mark.parametrize(
    ("name", "values", "phrase"),
    [
        ("s6.tif", MODEL[0], "scan/s3.tif, scan/s4.tif and scan/s6.tif: a slice is missing"),
        ("s04.tif", MODEL[0], "have the same number"),
        ("overview.tif", MODEL[0], "scan/overview.tif and scan/s1.tif are not named alike"),
        ("s5.tif", MODEL[0].T, "scan/s5.tif: it differs from the first file"),
        ("s5.tif", MODEL[0].astype("u2"), "scan/s5.tif: it differs from the first file"),
        ("s5.tif", MODEL[:2], "must be one plane"),
    ],
)
def test_a_slice_that_does_not_belong_is_named(drsolve, tmp_path, name, values, phrase):
    write_slices(tmp_path / "scan", ["s1.tif", "s2.tif", "s3.tif", "s4.tif", name], [*MODEL[:4], values])
    assert_refused(drsolve, "scan", phrase)


def test_raw_files_with_a_header_or_another_byte_order(drsolve, tmp_path):
    labels, length = sample("i2", SHAPE), MODEL.nbytes.to_bytes(4, "little")
    (tmp_path / "v.mrc").write_bytes(bytes(1024) + labels.astype(">i2").tobytes())
    (tmp_path / "fortran.dat").write_bytes(length + MODEL.tobytes() + length)
    MODEL.astype(">f8").tofile(tmp_path / "big.raw")
    np.save(tmp_path / "v.npy", MODEL)
    cases = [
        ("file = v.mrc\ntype = int16\nskip = 1024\nbyte_order = big", labels),
        ("file = fortran.dat\ntype = float32\nskip = 4\nbyte_order = little", MODEL),
        ("file = big.raw\nbyte_order = big\nskip = 0", MODEL),
    ]
    assert_loads(drsolve, cases, SHAPE)
    assert_refused(drsolve, "v.mrc\ntype = int16\nskip = 1000", "2904 bytes of data", "takes 2880")
    assert_refused(drsolve, "v.npy\nbyte_order = big", "are for raw files")


def shaped_by(keys):
    return run_file({"v": f"file = {keys}"}, (0, 0)).replace("size = 0 0", "size = shape( v )\nspacing = 1 / nx")


def test_the_grid_takes_its_size_from_a_file(drsolve, tmp_path):
    np.save(tmp_path / "turned.npy", np.asfortranarray(MODEL.transpose(1, 2, 0)))
    np.save(tmp_path / "thin.npy", MODEL[:1])
    write_netcdf(tmp_path / "v.nc", {"v": (MODEL, {})}, "NETCDF3_CLASSIC")
    write_segy(tmp_path / "v.sgy", MODEL.T, coordinates)
    write_segy(tmp_path / "section.sgy", MODEL.T[None, :, 0])
    write_slices(tmp_path, [f"scan/{z}.tif" for z in range(NZ)])
    cases = dict.fromkeys(["turned.npy\naxes = y x z", "v.nc:/v", "v.sgy\naxes = x y", "scan"], MODEL)
    cases |= {"thin.npy": MODEL[0], "thin.npy\naxes = z y x": MODEL[:1], "section.sgy": MODEL[:, 0]}
    for keys, values in cases.items():
        result = drsolve.run(shaped_by(keys), overrides=REFERENCE, ranks=2 if keys == "scan" else 1)
        assert_same_bits(result.fields("out.h5")["v"], values.astype(float), keys)
        assert result.attributes("out.h5")["spacing"][0] == 1 / NX


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (shaped_by("v.raw"), "a raw file states no shape"),
        (shaped_by("absent.npy"), "absent.npy: No such file"),
        (shaped_by("row.npy"), "only one axis"),
        (shaped_by("v.npy\naxes = y x"), "name all 3 axes"),
        (shaped_by("v.npy").replace("( v )", "(u)"), "no field 'u' with a 'file'"),
    ],
    ids=["raw", "absent", "row", "axes", "no_file"],
)
def test_a_file_that_gives_no_size_is_refused(drsolve, tmp_path, text, phrase):
    MODEL.tofile(tmp_path / "v.raw")
    np.save(tmp_path / "v.npy", MODEL)
    np.save(tmp_path / "row.npy", MODEL[0, 0])
    assert phrase in drsolve.run(text, overrides=REFERENCE, status=2).stderr


@pytest.mark.parametrize("stray", [b"\0\x4d", b"\xff\xf0"])
def test_segy_of_revision_0_may_have_anything_in_its_unassigned_bytes(drsolve, tmp_path, stray):
    write_bare_segy(tmp_path / "old.sgy", MODEL[:, 0].T.astype("f4"), 5)
    with (tmp_path / "old.sgy").open("r+b") as file:
        file.seek(3504)
        file.write(stray)
    text = "[grid]\nsize = shape(v)\n[time]\nsteps = 0\n[field v]\nfile = old.sgy\n[output]\nfile = v.h5"
    assert (drsolve.run(text, overrides=REFERENCE).fields("v.h5")["v"] == MODEL[:, 0]).all()
