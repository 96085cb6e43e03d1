"""The local judge: its speed and scores beside PyTorch's, and what remembered answers save. Needs `make meaning`."""

import json
import os
import random
import sqlite3
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.harness import ROOT, connect, once, report, scaled

MODELS = ("sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/nli-deberta-v3-xsmall")
LOCAL = json.dumps({"embed": "tidy_embed", "judge": "tidy_judge"})
NAMES = ["Ana", "Bo", "Cyrus", "Dagny", "Emeka", "Farah", "Goran", "Hiro", "Ines", "Jonas", "Kavya", "Lior"]
DOINGS = ["repairs", "collects", "paints", "sells", "photographs", "writes about", "rents out", "restores"]
THINGS = ["bicycles", "clocks", "canoes", "radios", "violins", "tractors", "lamps", "kites", "maps", "stoves"]
WHENS = ["at the weekend", "in the old mill", "with a cousin", "for a living", "when the shop is quiet"]
Pairs = list[tuple[str, str]]
# CPU seconds, and each pair's chances of contradiction, entailment and neither, one way and then the other.
Scores = tuple[float, list[list[float]]]


def facts(count: int) -> list[str]:
    everything = [f"{a} {b} {c} {d}." for a in NAMES for b in DOINGS for c in THINGS for d in WHENS]
    return random.Random(1).sample(everything, count)


def with_models(path: Path | str) -> sqlite3.Connection:
    db = connect(path)
    db.load_extension(str(ROOT / "dist" / "tidy_meaning0"))
    return db


def is_ready() -> bool:
    if not any((ROOT / "dist").glob("tidy_meaning0.*")):
        report("skipped", "run make meaning first")
        return False
    for model in MODELS:
        files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
        import_module("huggingface_hub").snapshot_download(model, allow_patterns=files)
    return True


def after_warming(score: Callable[[Pairs], list[list[float]]], pairs: Pairs) -> Scores:
    score(pairs[:2])
    start = time.process_time()
    scores = score(pairs)
    return time.process_time() - start, scores


def ours(pairs: Pairs) -> Scores:
    os.environ["RAYON_NUM_THREADS"] = "1"
    db = with_models(":memory:")

    def score(pairs: Pairs) -> list[list[float]]:
        ways = [
            way for pair in pairs for way in json.loads(db.execute("SELECT tidy_inference(?, ?)", pair).fetchone()[0])
        ]
        return [[way["contradiction"], way["entailment"], way["neutral"]] for way in ways]

    return after_warming(score, pairs)


def pytorch(pairs: Pairs, batch: int) -> Scores:
    torch, transformers = import_module("torch"), import_module("transformers")
    torch.set_num_threads(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS[1])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODELS[1]).eval()

    def score(pairs: Pairs) -> list[list[float]]:
        ways, scores = [way for a, b in pairs for way in ((a, b), (b, a))], []
        with torch.inference_mode():
            for start in range(0, len(ways), 2 * batch):
                tokens = tokenizer(ways[start : start + 2 * batch], padding=True, return_tensors="pt")
                scores += model(**tokens).logits.softmax(-1).tolist()
        return scores

    return after_warming(score, pairs)


def against_pytorch() -> None:
    """pairs of sentences judged both ways on one core, by CPU time, against PyTorch with the same model"""
    if not (find_spec("torch") and find_spec("transformers")):
        return report("skipped", "pip install torch transformers")
    if not is_ready():
        return
    texts = facts(2 * scaled(160))
    short = list(zip(texts[::2], texts[1::2], strict=True))
    long = [(" ".join(texts[at:][:15]), " ".join(texts[at + 1 :][:15])) for at in range(scaled(8))]
    for name, pairs, batches in (("short", short, (1, 16)), ("long", long, (1,))):
        seconds, scores = once(ours, pairs).result
        report(f"{len(pairs)} {name} pairs, ours", f"{len(pairs) / seconds:.1f} a second")
        for batch in batches:
            theirs, expected = once(pytorch, pairs, batch).result
            gap = max(abs(a - b) for x, y in zip(scores, expected, strict=True) for a, b in zip(x, y, strict=True))
            figures = f"{len(pairs) / theirs:.1f} a second", f"ours is {theirs / seconds:.1f} times as fast"
            report(f"  PyTorch, {batch} at a time", *figures, f"scores differ by at most {gap:.0e}")


def findings(path: Path) -> float:
    start = time.process_time()
    with_models(path).execute("SELECT * FROM tidy_findings(?)", [LOCAL]).fetchall()
    return time.process_time() - start


def second_run() -> None:
    """findings with the local judge after 1% more rows, against the first run, by CPU time with loading"""
    if not is_ready():
        return
    count = scaled(1_000)
    texts = [(text,) for text in facts(count + count // 100)]
    with TemporaryDirectory() as folder:
        path, seconds = Path(folder) / "memory.db", []
        db = connect(path)
        db.execute("CREATE TABLE memories (id INTEGER PRIMARY KEY, content TEXT)")
        for rows in (texts[:count], texts[count:]):
            db.executemany("INSERT INTO memories (content) VALUES (?)", rows)
            seconds.append(once(findings, path).result)
        first, second = seconds
        report(
            f"{count:,} rows", f"first {first:.1f} s", f"second {second:.1f} s", f"{second / first:.1%} of the first"
        )
