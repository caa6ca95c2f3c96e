"""Shows Rust's notes and progress on standard error."""

import sys

BAR = 24
_shown = 0


def note(text: str) -> None:
    clear()
    print(f"note: {text}", file=sys.stderr)


def show(label: str, done: int, total: int) -> None:
    # A log would keep every version of the line.
    if sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        share = min(done / total, 1) if total else None
        _write(f"{label}..." if share is None else f"{label} [{'=' * int(BAR * share):{BAR}}] {share:4.0%}")


def clear() -> None:
    if _shown:
        _write("", end="\r")


def _write(line: str, end: str = "") -> None:
    global _shown
    print(f"\r{line:{max(_shown, 1)}}", end=end, file=sys.stderr, flush=True)
    _shown = len(line)
