"""Runs examples/mpi on this machine, and compares its result with NumPy's."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

# These keep MPICH to shared memory.
SETTINGS = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm"}


class Covariance(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.batch = Path(folder.name) / "batch.npy"
        self.result = Path(folder.name) / "result.npy"

    def launch(self, ranks: int) -> subprocess.CompletedProcess[str]:
        self.result.unlink(missing_ok=True)
        command = [os.environ["MPIEXEC"], "-n", str(ranks), os.environ["PROGRAM"], str(self.batch), str(self.result)]
        return subprocess.run(command, env=os.environ | SETTINGS, capture_output=True, text=True, timeout=60)

    def test_even_uneven_and_empty_shards(self) -> None:
        for ranks, rows in [(1, 101), (2, 64), (2, 101), (2, 3), (2, 1)]:
            with self.subTest(ranks=ranks, rows=rows):
                # The mean drifts, so that a shard which is lost or wrongly weighted shows.
                drift = np.linspace(0, 4, rows)[:, None]
                batch = (np.random.default_rng(rows).normal(size=(rows, 7)) + drift).astype("float32")
                np.save(self.batch, batch)
                run = self.launch(ranks)
                self.assertEqual(run.returncode, 0, run.stderr)
                centred = batch.astype("float64") - batch.mean(0, dtype="float64")
                np.testing.assert_allclose(np.load(self.result), centred.T @ centred / rows, rtol=1e-5, atol=1e-5)

    def test_an_error_on_one_rank_ends_all(self) -> None:
        np.save(self.batch, np.zeros(3, "float32"))
        run = self.launch(2)
        self.assertNotEqual(run.returncode, 0)
        self.assertIn("of rank 1", run.stderr)
        self.assertFalse(self.result.exists())


if __name__ == "__main__":
    unittest.main()
