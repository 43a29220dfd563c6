"""Indices, includes and --expand."""

import textwrap

import h5py
import numpy as np
import pytest

from harness import assert_same_bits

REFERENCE = {"machine.backend": "reference"}
FRAME = "[grid]\nsize = 6 5 4\nperiodic = x y z\n[time]\nsteps = 3\n[output]\nfile = out.h5\n"
INDICES = "[indices]\nq = 0:3\na = axes\nb = axes\n"


def expanded(drsolve, text, **overrides):
    """The lines of each section."""
    printed = drsolve.run(text, "--expand", overrides=overrides, report=False).stdout
    return {title: lines for title, *lines in map(str.splitlines, printed.split("\n\n"))}


def save(folder, **texts):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.ini").write_text(textwrap.dedent(text))


@pytest.mark.parametrize(
    ("typed", "lines"),
    [
        ("f{q}' = q * g{back(q)}", ["f0' = 0 * g2", "f1' = 1 * g1", "f2' = 2 * g0"]),
        ("r = sum{q}(f{q} - q) + sum(q2)", ["r = ((f0 - 0) + (f1 - 1) + (f2 - 2)) + sum(q2)"]),
        ("c{a} = diff_{a+1}(v{a-1})", ["cx = diff_y(vz)", "cy = diff_z(vx)", "cz = diff_x(vy)"]),
        ("e{a} = {a} * d{a} + a", ["ex = x * dx + 0", "ey = y * dy + 1", "ez = z * dz + 2"]),
        ("s{a,b} = a + b", [f"s{'xyz'[a]}{'xyz'[b]} = {a} + {b}" for a in range(3) for b in range(a, 3)]),
        ("t{a+1,a+2} = a", ["tyz = 0", "txz = 1", "txy = 2"]),
        ("g{h} = sum{b}(s{h,b})", ["gz = ((sxz) + (syz) + (szz))", "gx = ((sxx) + (sxy) + (sxz))"]),
        ("p{h}_{e} = e", ["pz_4 = 4", "pz_1 = 1", "px_4 = 4", "px_1 = 1"]),
        ("w{m+1} = 1.e2^m * q{m+1}", ["w0 = 1.e2^(-1) * q0", "w1 = 1.e2^0 * q1"]),
        ("r = sum{none}(u) + sum{m}(1)\nu{none} = 1", ["r = (0) + ((1) + (1))"]),
        ("g{h}(q, r) = q * h", ["gz(q, r) = q * 2", "gx(q, r) = q * 0"]),
        ("w = [7, 1 / (q + 1)]", ["w = [7, 1 / (0 + 1), 1 / (1 + 1), 1 / (2 + 1)]"]),
        ("n{m+1} = 5 + m\nr{m+1} = f{n{m+1}}", ["n0 = 5 + (-1)", "n1 = 5 + 0", "r0 = f4", "r1 = f5"]),
        ("r{h} = 1 ; why\n  + h\n  s{h,h} = 2", ["rz = 1 + 2", "rx = 1 + 0", "szz = 2", "sxx = 2"]),
    ],
)
def test_what_a_line_expands_to(drsolve, typed, lines):
    more = "h = z x\ne = 4:0:-3\nm = -1:nz - 3\nnone = 0:0\n[parameters]\nlast = 2\nback(q) = last - q\n"
    assert expanded(drsolve, f"{FRAME}{INDICES}{more}[equations]\n{typed}\n")["[equations]"] == lines


def test_titles_lists_and_paths(drsolve):
    text = """
        [grid]
        size = 6 5
        [indices]
        a = axes
        b = axes
        s = 1:3
        [field v{a} p]
        boundary.{b}_low = constant b
        [output o{s}]
        file = s_{s}_{step}_${HOME}.h5
        fields = v{a} p s{a,b}
        every = 2 * s
        [checkpoint]
        every = 90 s
    """
    rules = ["boundary.x_low = constant 0", "boundary.y_low = constant 1"]
    sections = expanded(drsolve, text)
    assert [(title, lines) for title, lines in sections.items() if "field" in title] == [
        (f"[field {name}]", rules) for name in ("vx", "vy", "p")
    ]
    shown = "fields = vx, vy, p, sxx, sxy, syy"
    assert sections["[output o2]"] == ["file = s_2_{step}_${HOME}.h5", shown, "every = 2 * 2"]
    assert sections["[checkpoint]"] == ["every = 90 s"]


def test_an_override_names_all_copies_or_one(drsolve):
    text = f"{FRAME}{INDICES}[field f{{q}}]\nfile = f.npy\ntype = int8\n[equations]\nf{{q}}' = q\ng = 1\n"
    overrides = {"indices.q": "0:2", "equations.f0'": "7", "field.f1.initial": "8", "field.f{q}.boundary": "even"}
    sections = expanded(drsolve, text, **overrides)
    assert sections["[equations]"] == ["f0' = 7", "f1' = 1", "g = 1"]
    assert sections["[field f0]"] == ["file = f.npy", "type = int8", "boundary = even"]
    assert sections["[field f1]"] == ["boundary = even", "initial = 8"]


ELASTIC = f"""{FRAME}{INDICES}
[field v{{a}}]
initial = random(a) + cell_{{a}} * rho
[field s{{a,b}}]
[field rho]
initial = 1 + random(7)
[equations]
v{{a}}' = v{{a}} + 0.1 * sum{{b}}(shift_{{b}}(s{{a,b}}, 1) - s{{a,b}}) / rho
s{{a,b}}' = s{{a,b}} + 0.1 * (backward_{{a}}(v{{b}}') + backward_{{b}}(v{{a}}'))
[checkpoint]
file = state.h5
"""


def test_a_system_runs_as_written_and_as_expanded(drsolve):
    start = drsolve.run(ELASTIC, overrides=REFERENCE | {"time.steps": 0, "output.fields": "v{a} rho"}).fields("out.h5")
    v, rho = [start[f"v{axis}"].T for axis in "xyz"], start["rho"].T
    assert all(((v[a] - np.indices(rho.shape)[a] * rho) // 1 == 0).all() for a in range(3))
    s = np.zeros((3, 3, *rho.shape))
    for _ in range(3):
        v = [v[a] + 0.1 * sum(np.roll(s[a, b], -1, b) - s[a, b] for b in range(3)) / rho for a in range(3)]
        slopes = np.array([[v[b] - np.roll(v[b], 1, a) for b in range(3)] for a in range(3)])
        s += 0.1 * (slopes + slopes.swapaxes(0, 1))
    written = drsolve.run(ELASTIC, overrides=REFERENCE, folder="written").fields("out.h5")
    assert len(written) == 9
    np.testing.assert_allclose(written["sxz"].T, s[0, 2], atol=1e-13)
    np.testing.assert_allclose(written["vy"].T, v[1], atol=1e-13)

    plain = drsolve.run(ELASTIC, "--expand", report=False).stdout
    assert "{" not in plain
    drsolve.run(ELASTIC, "--fresh", overrides=REFERENCE | {"time.steps": 1})
    resumed = drsolve.run(plain, overrides=REFERENCE)
    assert resumed.report["resumed_from_step"] == 1
    assert_same_bits(resumed.fields("out.h5"), written)


def test_a_file_may_decide_which_axes_there_are(drsolve):
    np.save(drsolve.folder / "c.npy", np.ones((3, 5)))
    text = "[grid]\nsize = shape(c)\n[time]\nsteps = 0\n[indices]\na = axes\n[field c]\nfile = c.npy\n"
    text += "[field v{a}]\ninitial = n{a}\n[output]\nfile = out.h5\nfields = v{a}\n"
    assert expanded(drsolve, text)["[output]"][1] == "fields = vx, vy"
    fields = drsolve.run(text, overrides=REFERENCE).fields("out.h5")
    assert {name: values.max() for name, values in fields.items()} == {"vx": 5, "vy": 3}


def test_a_mistake_is_shown_as_typed(drsolve):
    text = f"{FRAME}{INDICES}[field f{{q}}]\n[equations]\nf{{q}}' = sum{{a}}(a *\n    f{{q+1}}) + 1\n"
    message = drsolve.run(text, status=2).stderr.splitlines()
    assert message[0].startswith("drsolve: run.ini:15: for q = 2, a = x: unknown name 'f3'")
    assert message[1:] == ["        f{q+1}) + 1", "        ^~~~~~"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[equations]\nh = f{q}", "the index 'q' has no value here"),
        ("[field u]\ninitial = 2 * q", "the index 'q' has no value here"),
        ("[equations]\nh{q} = f{q - 1}", "for q = 0: this must be at least 0"),
        ("[equations]\nh{q / 2} = 1", "for q = 1: this must be a whole number"),
        ("[equations]\nh{q % 2} = 1", "for q = 2: the key 'h0' is repeated"),
        ("[equations]\nh{q,a} = 1", "a comma in braces joins two axes"),
        ("[equations]\nh{p} = 1", "braces must close, and read an index"),
        ("[field u]\ninitial = f{p}", "braces must close, and read an index"),
        ("[equations]\nh = sum{q}((1)", "never closed"),
        ("[field u]\nboundary.{q} = odd", "for q = 0: unknown key 'boundary.0'"),
        ("[field q]", "'q' is already an index"),
        ("[parameters]\na = 1", "'a' is already an index"),
        ("p = 19", "a slice such as 0:19"),
        ("p = 0:", "with a stop"),
        ("x = 0:2", "built-in name"),
        ("p = 0:1e6", "more than the limit of 65536"),
        ("p = 0:60000\nr = 0:60000\n[equations]\nh = sum{p}(sum{r}(1))", "too many copies"),
        ("p = 0:60000\n[equations]\nh = sum{p}(" + "p + " * 30 + "1)", "limit of 4 MiB"),
        ("p = 0:60000\nr = 0:60000\ne = 0:0\n[equations]\nh{p}_{r} = sum{e}(1)", "more than the limit of"),
        ("p = 0:60000\nr = 0:60000\n[field u]\n[output o{p * r * 0}]", "too many copies"),
        ("[equations]\nh = " + "sum{q}(" * 99 + ")" * 99, "nested deeper"),
        ("[field u]\ninitial = v\n[field v]\ninitial = w[1,0,0]\n[field w]\ninitial = u", "form a circle"),
    ],
)
def test_mistakes(drsolve, text, message):
    assert message in drsolve.run(f"{FRAME}{INDICES}{text}\n", status=2).stderr


def test_includes_merge_like_overrides(drsolve):
    save(
        drsolve.folder / "my parts",
        base="[parameters]\nrate = 1\nlimit = 2\n[time]\nend = 1\n[field vx]\ninitial = 3\n"
        "[equations]\nu' = 1\nv' = 2\n",
        left="include = base.ini\n[parameters]\nrate = 5\n[field c]\nfile = 'c d.npy'\n[field e]\nfile = /e.npy\n",
        right="include = ./base.ini\n[source]\npoints = at.csv\n[output]\nfile = out.h5\n",
    )
    text = """
        include = "my parts/left.ini",
                  'my parts/right.ini'
        [grid]
        size = 4 4
        [indices]
        a = axes
        [time]
        steps = 7
        [field v{a}]
        initial = a
        [equations]
        w' = 3
        u' = 4
    """
    sections = expanded(drsolve, text, **{"parameters.limit": 6})
    assert sections["[parameters]"] == ["rate = 5", "limit = 6"]
    assert sections["[time]"] == ["steps = 7"]
    assert sections["[equations]"] == ["u' = 4", "v' = 2", "w' = 3"]
    assert sections["[field vx]"] == ["initial = 0"]
    assert sections["[field c]"] + sections["[field e]"] == ["file = 'my parts/c d.npy'", "file = /e.npy"]
    assert sections["[source]"] + sections["[output]"] == ["points = my parts/at.csv", "file = out.h5"]


def test_an_included_problem_runs_on_two_ranks_and_its_checkpoint_holds_it(drsolve):
    physics = (
        "[parameters]\nrate = 1\n[field u]\ninitial = start\n[field c]\nfile = c.npy\n[equations]\nu' = u + rate * c\n"
    )
    save(drsolve.folder / "jobs/parts", physics=physics)
    np.save(drsolve.folder / "jobs/parts/c.npy", np.full((4, 5, 6), 0.5))
    job = f"include = parts/physics.ini\n{FRAME}[field start]\ninitial = 10\n[checkpoint]\nfile = state.h5\n"
    save(drsolve.folder / "jobs", job=job + "[parameters]\nraet = 2\n")
    path = drsolve.folder / "jobs/job.ini"
    assert "nothing uses 'raet'; did you mean 'rate'?" in drsolve.run(path, status=2).stderr
    save(drsolve.folder / "jobs", job=job)
    result = drsolve.run(path, ranks=2, overrides=REFERENCE | {"parameters.rate": 4})
    assert (result.fields("out.h5")["u"] == 16).all()
    with h5py.File(drsolve.folder / "state.h5") as file:
        held = bytes(file["run_file"][()]).decode()
    assert "u' = u + rate * c" in held
    assert "rate = 4" in held

    clash = drsolve.run(path, overrides={"checkpoint.file": "jobs/parts/physics.ini"}, status=2)
    assert "would overwrite" in clash.stderr
    save(drsolve.folder / "jobs/parts", physics=physics.replace("* c", "* cc"))
    assert "parts/physics.ini:8: unknown name 'cc'" in drsolve.run(path, status=2).stderr

    save(drsolve.folder / "jobs", held=held)
    result = drsolve.run(drsolve.folder / "jobs/held.ini", overrides=REFERENCE | {"time.steps": 5})
    assert result.report["resumed_from_step"] == 3
    assert (result.fields("out.h5")["u"] == 20).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("include = one.ini", "two.ini:1: the includes form a circle"),
        ("include = ./run.ini", "the includes form a circle"),
        ("include = absent.ini", "run.ini:1: cannot read absent.ini"),
        ("include = one", "the library has no 'one', and a file of your own needs its suffix"),
        ("include =", "name the files"),
        ("include = plain.ini\ninclude = plain.ini", "'include' is repeated"),
        ("include = plain.ini\n[field u]\nfile = u.npy\ninitial = 1", "not both"),
        ("include = plain.ini\n[time]\nsteps = 1\nsteps = 2", "'steps' is repeated"),
        (
            "include = sized.ini\n[indices]\na = axes\n[parameters]\ncount{a} = 5",
            "have already read 'countx' as it is at sized.ini:",
        ),
    ],
)
def test_mistakes_with_includes(drsolve, text, message):
    save(drsolve.folder, one="include = two.ini\n", two="include = one.ini\n", plain=FRAME)
    save(drsolve.folder, sized=f"{FRAME}[indices]\nm = 0:countx\n[parameters]\ncountx = 3\n")
    assert message in drsolve.run(f"{text}\n", status=2).stderr


def test_a_folder_called_library_is_not_the_library(drsolve):
    save(drsolve.folder / "library", own="[field u]\n[equations]\nu' = viscosity * u\n")
    assert "unknown name 'viscosity'\n" in drsolve.run(f"include = library/own.ini\n{FRAME}", status=2).stderr


def test_only_an_override_replaces_a_name_that_an_included_file_keeps_to_itself(drsolve):
    save(drsolve.folder, one="[equations]\n_half(e) = e / 2\n", two="[equations]\n_half(e) = e[1,0,0]\n")
    result = drsolve.run(f"include = one.ini two.ini\n{FRAME}", status=2)
    assert "'_half' is already defined at one.ini:" in result.stderr
    sections = expanded(drsolve, f"include = one.ini\n{FRAME}", **{"equations._half(e)": "e"})
    assert sections["[equations]"] == ["_half(e) = e"]


def test_an_including_file_may_have_spare_names_and_periodic_axes(drsolve):
    save(drsolve.folder, walls="[field u]\nboundary.x = odd\n[equations]\nu' = u[1,0,0] + heat0 + speed1\n")
    own = "[parameters]\nspeed1 = 1\nspeed2 = 2\nheat{q} = 3 + q\n"
    text = f"include = walls.ini\n{FRAME}{INDICES}{own}"
    assert expanded(drsolve, text)["[field u]"] == []
    result = drsolve.run(text, overrides=REFERENCE)
    assert (result.fields("out.h5")["u"] == 12).all()
    assert [line.split(": ")[-1] for line in result.stderr.splitlines()] == ["nothing uses 'speed2'"]
