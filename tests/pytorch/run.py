"""Runs the cases of rcoll_torch whose names match, and reports them as Google Test does: run.py [REGEX]

./dev pytorch starts this through tools/with-pytorch.
"""

import re
import shutil
import sys
import tempfile
import time
import traceback
import warnings

import harness
import test_collectives  # noqa: F401
import test_failures  # noqa: F401
import test_training  # noqa: F401
import test_work  # noqa: F401


def passes(name, case):
    print(f"[ RUN      ] {name}", flush=True)
    start = time.monotonic()
    verdict = "       OK "
    try:
        case()
    except Exception:
        traceback.print_exc(file=sys.stdout)
        verdict = "  FAILED  "
    print(f"[{verdict}] {name} ({1000 * (time.monotonic() - start):.0f} ms)", flush=True)
    return "OK" in verdict


def main():
    warnings.simplefilter("ignore", FutureWarning)  # The coalesced forms are deprecated, and still used.
    tempfile.tempdir = tempfile.mkdtemp(prefix="rcoll-pytorch-")
    named = {f"{case.__module__.removeprefix('test_')}.{case.__name__}": case for case in harness.cases}
    pattern = sys.argv[1] if len(sys.argv) > 1 else ""
    verdicts = [passes(name, case) for name, case in named.items() if re.search(pattern, name)]
    shutil.rmtree(tempfile.tempdir)
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except harness.InRank as rank:
        run_rank = rank.run
    run_rank()
