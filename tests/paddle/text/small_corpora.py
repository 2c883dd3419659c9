"""Small files in the published formats. Run this with real Paddle to record what its datasets make of them."""

import gzip
import io
import json
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import paddle

RECORD = Path(__file__).with_suffix(".json")
PAIRS = b"a cat\teine Katze\nthe cat sat\tdie Katze sitzt\nno tab\n"
MARKS = b"<s>\n<e>\n<unk>\n"
FILES = {
    "aclImdb/train/pos/0.txt": b"Good, good film!",
    "aclImdb/train/neg/1.txt": b"A bad film.",
    "aclImdb/test/neg/2.txt": b"Bad bad",
    "./simple-examples/data/ptb.train.txt": b" a b a a a\n c b b\n",
    "./simple-examples/data/ptb.valid.txt": b" a b\n",
    "./simple-examples/data/ptb.test.txt": b" a d b\n",
    "wmt14/src.dict": MARKS + b"cat\nthe\n",
    "wmt14/trg.dict": MARKS + b"die\nKatze\n",
    "wmt14/train/train": PAIRS,
    "wmt16/train": PAIRS,
    "conll05st-release/test.wsj/words/test.wsj.words.gz": gzip.compress(b"the\ncat\nsat\ndown\n\nrun\n\n"),
    "conll05st-release/test.wsj/props/test.wsj.props.gz": gzip.compress(b"- (A0*\n- *)\nsit (V*)\n- *\n\nrun (V*)\n\n"),
}


def observe(folder):
    corpus, text = str(folder / "all.tgz"), paddle.text
    with tarfile.open(corpus, "w:gz") as archive:
        for name, data in FILES.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    with zipfile.ZipFile(folder / "films.zip", "w") as archive:
        archive.writestr("ml-1m/movies.dat", "7::Misérables (1995)::Drama\n".encode("latin-1"))
        archive.writestr("ml-1m/users.dat", "1::F::25::10::48067\n2::M::56::16::70072\n")
        archive.writestr("ml-1m/ratings.dat", "1::7::5::0\n2::7::1::0\n1::7::3::0\n")
    np.savetxt(folder / "housing", np.arange(70).reshape(5, 14) ** 2)
    for name, lines in {"words": "<unk>\ncat\nsat\neos\n", "verbs": "run\nsit\n", "tags": "B-V\nB-A0\nO\n"}.items():
        (folder / name).write_text(lines)
    roles = text.Conll05st(corpus, *[str(folder / name) for name in ("words", "verbs", "tags", "tags")])
    names = {number: tag for tag, number in roles.get_dict()[2].items()}  # Paddle numbers them in no fixed order
    datasets = {
        "Imdb": text.Imdb(corpus, cutoff=1),
        "Imikolov": text.Imikolov(corpus, "NGRAM", 3, "test", 3),
        "Imikolov SEQ": text.Imikolov(corpus, "SEQ", 5, "train", 2),
        "Movielens": text.Movielens(str(folder / "films.zip"), "train", 0.6),
        "UCIHousing": text.UCIHousing(str(folder / "housing"), "test"),
        "WMT14": text.WMT14(corpus, dict_size=5),
        "WMT16": [item[:1] for item in text.WMT16(corpus, "train", 5, 6, "de")],  # Paddle's targets are unknown words
        "Conll05st": [(*item[:-1], np.array([names[tag] for tag in item[-1]])) for item in roles],
    }
    return {name: [[field.tolist() for field in item] for item in data] for name, data in datasets.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seen = observe(Path(scratch))
    RECORD.write_text("{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(seen[key])}" for key in seen) + "\n}\n")
