"""An exception for each exit status of the command."""


class Error(Exception):
    """Has the message that the command would print, and its exit status."""

    status: int


class RunFailed(Error, RuntimeError):
    """A disk, a GPU or MPI failed. The run can only be closed."""

    status = 1


class InputError(Error, ValueError):
    """A mistake in the input, or a job that cannot fit."""

    status = 2


class NotFinite(Error, FloatingPointError):
    """A field became NaN, infinite or unstable. The records so far can be read, and the run can be reset."""

    status = 3


class NeverMet(Error):
    """The last step came before `stop_when` held, or a stage's last iteration before its `until`."""

    status = 4


class Stopped(Error):
    """The run stopped early with a checkpoint, from which a new `Run` goes on."""

    status = 75


class RunWarning(UserWarning):
    """What the command would print as a warning."""


BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}
