"""Runs examples/embed.cpp and transformers on one padded batch: compare_with_transformers.py PROGRAM MODEL_FOLDER."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

TOLERANCE = 1e-4
QUERY = "How do I bake bread at home?"
ANSWER = "Knead the dough, let it rise for an hour, and put the loaf in a hot oven."
SENTENCES = [
    QUERY,
    "The central bank raised interest rates by a quarter of a point.",
    ANSWER,
    "Yes.",
    "",
    "Zürich's naïve café owners charge 4.50 for an espresso!",
    "The river rose all night, and by morning the lower fields lay under a metre of brown water. " * 14,
]


def run_weft(program: str, folder: str, ids: list[list[int]]) -> tuple[torch.Tensor, int]:
    """The embeddings, and the number of the sentence that the example ranks first."""
    lines = "\n".join(" ".join(map(str, sentence)) for sentence in ids)
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "embeddings.npy")
        command = [program, "--weights", str(Path(folder, "model.safetensors")), "--save-embeddings", str(saved)]
        ranking = subprocess.run(command, input=lines, check=True, stdout=subprocess.PIPE, text=True).stdout
        return torch.from_numpy(np.load(saved)), int(ranking.split()[1])


def main(program: str, folder: str) -> int:
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    mask = batch["attention_mask"][..., None]
    hidden = transformers.AutoModel.from_pretrained(folder).eval()(**batch).last_hidden_state
    expected = torch.nn.functional.normalize((hidden * mask).sum(1) / mask.sum(1))

    ids = tokenizer(SENTENCES)["input_ids"]
    embeddings, best = run_weft(program, folder, ids)
    errors = (embeddings - expected).abs().amax(1).tolist()
    print(f"{'tokens':<8}{'error':<9}sentence")
    for sentence, tokens, error in zip(SENTENCES, ids, errors, strict=True):
        print(f"{len(tokens):<8}{error:<9.1e}{sentence[:80]}")

    if not all(error <= TOLERANCE for error in errors):  # Written so that NaN fails.
        print(f"FAILED: the embeddings differ by more than {TOLERANCE}")
        return 1
    if SENTENCES[best] != ANSWER:
        print(f"FAILED: the best answer to the first sentence is not {SENTENCES[best]!r}")
        return 1
    print(f"{len(SENTENCES)} passed")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
