import subprocess
import sys

from harness.isolation import ROOT


def test_a_short_soak():
    command = [sys.executable, "-m", "faults.soak", "--minutes", "0.3", "--seed", "1"]
    subprocess.run(command, cwd=ROOT / "test", check=True, timeout=300)
