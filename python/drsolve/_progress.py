"""The progress bar of a long advance."""

import contextlib
import time
import warnings
from collections.abc import Iterator
from typing import Any

from ._handle import Handle
from ._library import Progress

DELAY_S = 1.0


def open_bar(step: int, target: int) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a notebook without ipywidgets gets a bar of text
        from tqdm.auto import tqdm
    return tqdm(initial=step, total=target, unit="step")


@contextlib.contextmanager
def progress_bar(handle: Handle, target: int, is_wanted: bool) -> Iterator[None]:
    due_s, bar = time.monotonic() + DELAY_S, None

    def show(progress: Progress) -> None:
        nonlocal bar
        if time.monotonic() < due_s:
            return
        step = progress.step + max(progress.case_number - 1, 0) * target  # cases count as equally long
        if bar is None:
            bar = open_bar(step, target * max(progress.case_count, 1))
        bar.set_postfix_str(f"{progress.gcells_per_second:.4g} GCell/s", refresh=False)
        bar.update(max(step - bar.n, 0))

    handle.show_progress = show if is_wanted else None
    try:
        yield
    finally:
        handle.show_progress = None
        if bar is not None:
            bar.update(max(handle.ask("step") - bar.n, 0))
            bar.close()
