"""Runs examples/python-client against the sbt server in the build that BANK_BUILD names."""

import os
import subprocess
import sys
from pathlib import Path

CLIENT = Path(__file__).parents[3] / "examples/python-client/sbt_client.py"


def run(command: str, build: Path | None = None) -> subprocess.CompletedProcess[str]:
    line = [sys.executable, str(CLIENT), str(build or os.environ["BANK_BUILD"]), command]
    return subprocess.run(line, capture_output=True, encoding="utf-8", timeout=120, check=False)


def test_prints_all_that_a_task_writes() -> None:
    done = run("chatty")
    assert done.returncode == 0, done.stderr
    for line in ["via task logger", "via state logger", "via stdout: größe 値 ✓", "via stderr"]:
        assert line in done.stdout


def test_a_failure_keeps_its_last_lines() -> None:
    done = run("lastWords")
    assert done.returncode == 1, done.stderr
    assert "the last words" in done.stdout
    assert "it broke" in done.stdout


def test_a_command_that_asks_for_input_is_cancelled() -> None:
    done = run("ask")
    assert done.returncode == 1, done.stderr
    assert "What is your name?" in done.stdout
    assert run("nothing").returncode == 0


def test_a_failed_reload_fails_and_leaves_sbt_usable() -> None:
    broken = Path(os.environ["BANK_BUILD"]) / "broken.sbt"
    broken.write_text("unclosed(")
    try:
        assert run("reload").returncode == 1
    finally:
        broken.unlink()
    assert run("reload").returncode == 0


def test_a_build_with_no_server_is_named(tmp_path: Path) -> None:
    done = run("compile", build=tmp_path)
    assert done.returncode == 2
    assert f"Cannot talk to sbt in {tmp_path}" in done.stderr
