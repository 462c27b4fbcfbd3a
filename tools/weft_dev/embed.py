"""./dev embed: ranks sentences against a query with the MiniLM example."""

import argparse
import subprocess

from weft_dev import build, deps, models, shell

# The model was published with a limit of 256 tokens; its tokenizer.json would pad and cut to 128.
_TOKENIZE = """
import sys, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
tokenizer.no_padding()
tokenizer.enable_truncation(256)
for sentence in sys.argv[2:]:
    print(*tokenizer.encode(sentence).ids)
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("sentences", nargs="+", metavar="SENTENCE", help="only its first 256 tokens count")


def run(args: argparse.Namespace) -> int:
    sentences = [args.query, *args.sentences]
    python = deps.venv("tokenizers", [deps.TOKENIZERS]) / "bin/python"
    ids = shell.output(python, "-c", _TOKENIZE, models.minilm_tokenizer(), *sentences)
    command = [build.example("embed"), "--weights", models.minilm_weights()]
    ranking = subprocess.run(list(map(str, command)), input=ids, check=True, stdout=subprocess.PIPE, text=True).stdout
    for cosine, number in map(str.split, ranking.splitlines()):
        print(f"{cosine:>7}  {sentences[int(number)]}")
    return 0
