"""Starting without mpirun."""

from command_cases import WAVE


def test_a_lone_process_needs_neither_ssh_nor_a_session_folder(drsolve):
    bare = {
        "PATH": drsolve.folder,
        "OMPI_MCA_orte_tmpdir_base": "/dev/null/nowhere",
        "OMPI_MCA_pml": None,
        "OMPI_MCA_btl": None,
    }
    result = drsolve.run(WAVE, env=bare)
    assert (result.report["steps"], result.stderr) == (24, "")


def test_the_cpu_backend_says_that_it_needs_a_compiler(drsolve):
    result = drsolve.run(WAVE, overrides={"machine.backend": "cpu"}, env={"DRSOLVE_CC": "absent-cc"}, status=None)
    assert result.status in (1, 2)
    assert "install gcc" in result.stderr and "absent-cc" in result.stderr
