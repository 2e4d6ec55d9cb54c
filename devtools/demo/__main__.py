import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from devtools import toolchain
from devtools.demo import (
    node_groups,
    overrides,
    provider,
    roll,
    shift,
    stage,
    upgrade,
    workloads,
    zones,
)

CHAPTERS = (provider, overrides, shift, roll, upgrade, zones, workloads, node_groups)
STORIES = {title: story for chapter in CHAPTERS for title, story in chapter.STORIES.items()}
STORIES_AT_ONCE = 3


def main() -> int:
    # The workspace is built from nothing; this keeps the user's profile from our own clients too.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    cli = _cli()
    home = toolchain.ROOT / ".cache" / "demo"
    shutil.rmtree(home, ignore_errors=True)
    print(f"Running {cli.name} against a local stand-in for AWS. The files stay in .cache/demo.")
    started, failed = time.monotonic(), 0
    # A story spends much of its time waiting, so the next ones are played meanwhile.
    with ProcessPoolExecutor(STORIES_AT_ONCE) as pool:
        plays = {
            f"{number}. {title}": pool.submit(stage.play, story, home / str(number), cli)
            for number, (title, story) in enumerate(STORIES.items(), 1)
        }
        try:
            for title, play in plays.items():
                print(f"\n{'=' * 80}\n{title}\n{'=' * 80}", flush=True)
                held, lines = play.result()
                failed += not held
                print(*lines, sep="\n", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    seconds = time.monotonic() - started
    print(f"\n{len(STORIES) - failed} of {len(STORIES)} stories held, in {seconds:.0f} s.")
    return 1 if failed else 0


def _cli() -> Path:
    """DEMO_CLI names a program of the toolchain. Otherwise the user's own saves a download."""
    if pinned := os.environ.get("DEMO_CLI"):
        return toolchain.program(pinned)
    names = (os.environ.get("FLEETKEEL_CLI"), "tofu", "terraform")
    found = next(filter(None, (shutil.which(name) for name in names if name)), None)
    return Path(found).absolute() if found else toolchain.program("tofu")


sys.exit(main())
