"""What shells and launchers do to a command line."""

import pytest

from command_cases import CHECKPOINT, RESIDENT, WAVE, step_of


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-c", ""], "--config is empty"),
        (["-c", "run.ini", "--restart", ""], "--restart is empty"),
        (["-c", "run.ini", "--tune="], "--tune is empty"),
        (["-c", "run.ini", "--plan", "--cluster", ""], "--cluster is empty"),
        (["-c", "run.ini", "--report", "-q"], "a value is missing before -q"),
    ],
)
def test_a_variable_that_was_not_set_is_noticed(drsolve, arguments, message):
    assert message in drsolve.run(None, *arguments, status=2).stderr


def test_the_compiler_is_found_although_the_parent_ignores_its_children(drsolve):
    drsolve.run(WAVE, overrides=RESIDENT, prefix=["env", "--ignore-signal=CHLD"])
    assert step_of(drsolve.folder / CHECKPOINT) == 24
