import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent


def test_everything_runs_on_a_pretend_gpu_with_no_network(tmp_path):
    checks = ["pytest", "-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path}", TESTS / "gpu_checks.py"]
    done = subprocess.run([sys.executable, TESTS / "pretend_gpu.py", "-m", *checks], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
