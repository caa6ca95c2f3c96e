"""The `tweedie` command, which here also knows the `python` model."""

import os
import signal
import sys


def main() -> int:
    from tweedie_diffusion._bench import Bench
    from tweedie_diffusion._factories import Loader
    from tweedie_diffusion._identity import Witness
    from tweedie_diffusion._sources import FactoryError

    # As the Rust binary does, it ends at once and leaves a sweep that can resume.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # What a factory prints must come before the run's folder, which is the last line.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        return Bench(loader=Loader(Witness())).native({}).command(sys.argv[1:])
    except FactoryError:
        # The command has printed it, and it has no traceback of the user's.
        return 1


if __name__ == "__main__":
    if not __package__:
        # Slurm jobs and xtask run a copy of this folder, which must win over an installed one.
        sys.path[0] = os.path.dirname(sys.path[0])
    sys.exit(main())
