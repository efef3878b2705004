"""Making the static table, from a tiny teacher in a local folder."""

import string
from pathlib import Path

import numpy as np
import pytest
import torch

from oat_embed import ContextualEncoder, EncoderError, _distil, default_encoder
from oat_embed._teacher import Teacher

TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase, "order", "refund", "card", "##s"]


def make_teacher(folder, lower_case=True):
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = BertModel(BertConfig(vocab_size=len(TOKENS), **sizes))
    for weight in model.parameters():  # As they start, the layers do next to nothing.
        weight.data += 0.3 * torch.randn_like(weight)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(TOKENS))
    BertTokenizer.from_pretrained(folder, do_lower_case=lower_case).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    return make_teacher(tmp_path_factory.mktemp("teacher"))


@pytest.mark.parametrize(("in_half", "tolerance"), [(False, 1e-5), (True, 0.03)])
def test_the_teacher_gives_the_vectors_that_sentence_transformers_does(teacher, monkeypatch, in_half, tolerance):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: in_half, raising=False)
    full = ContextualEncoder(teacher).encode(TOKENS[5:-1])
    expected = full / np.linalg.norm(full, axis=1, keepdims=True)
    np.testing.assert_allclose(Teacher(Path(teacher)).vectors(TOKENS[5:-1]), expected, atol=tolerance)


def test_a_local_folder_gives_a_table_with_the_teachers_angles(teacher, monkeypatch):
    monkeypatch.setenv("OAT_TEACHER", teacher)
    words = TOKENS[5:-1]
    table, full = default_encoder().encode(words), Teacher(Path(teacher)).vectors(words)
    # The table is centred on the whole vocabulary, and these words are all of it but one.
    centred = full - full.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    np.testing.assert_allclose(table @ table.T, centred @ centred.T, atol=0.15)


def test_the_table_is_cached_and_a_damaged_cache_is_made_again(teacher, monkeypatch, tmp_path):
    monkeypatch.delenv("OAT_TEACHER", raising=False)
    monkeypatch.setenv("OAT_CACHE", str(tmp_path))
    monkeypatch.setattr(_distil, "DEFAULT_TEACHER", teacher)
    expected = default_encoder().encode(["refund orders"])
    (cached,) = tmp_path.glob("*.safetensors")
    cached.write_bytes(cached.read_bytes()[:100])
    np.testing.assert_array_equal(default_encoder().encode(["refund orders"]), expected)
    monkeypatch.setattr(_distil, "DEFAULT_TEACHER", str(tmp_path / "gone"))
    np.testing.assert_array_equal(default_encoder().encode(["refund orders"]), expected)


@pytest.mark.parametrize(
    ("name", "words"), [("empty", "cannot load"), ("file", "cannot load"), ("absent", "neither"), ("cased", "uncased")]
)
def test_an_unfit_teacher_is_refused(monkeypatch, tmp_path, name, words):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    make_teacher(tmp_path / "cased", lower_case=False)
    monkeypatch.setenv("OAT_TEACHER", str(tmp_path / name))
    with pytest.raises(EncoderError, match=words):
        default_encoder()
