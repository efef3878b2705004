"""The causal language model as an encoder, on a tiny model with random weights."""

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

import oat
from oat_embed import CausalEncoder, ContextualEncoder, EncoderError, _causal, _contextual

WORDS = ["<s>", "?", "order", "refund", "cancel", "the", "my"]
WINDOW = 16


def save(model, folder):
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", pad_token="<s>").save_pretrained(
        folder
    )
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def language_model():
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=len(WORDS), n_positions=WINDOW, n_embd=8, n_layer=1, n_head=2)
    return transformers.GPT2LMHeadModel(config).eval()


@pytest.fixture(scope="module")
def encoder(language_model, tmp_path_factory):
    encoder = CausalEncoder(save(language_model, tmp_path_factory.mktemp("tiny")))
    encoder.encode_in_context([])  # Loads it, before any test patches the loader.
    return encoder


def test_a_vector_is_the_mean_state_of_its_tokens_in_context(language_model, encoder):
    states = language_model.transformer(torch.tensor([[0, 4, 6, 2, 3]])).last_hidden_state[0].detach().numpy()
    expected = [states[1:4].mean(axis=0), np.zeros(8), states[4]]
    np.testing.assert_allclose(encoder.encode_in_context(["cancel my order", "", "refund"]), expected, atol=1e-5)


def test_past_the_window_a_text_still_sees_earlier_ones_and_no_later(encoder):
    texts = ["cancel my order"] * WINDOW
    before = encoder.encode_in_context(texts)
    after = encoder.encode_in_context([*texts[:9], "refund the ?", *texts[10:]])
    moved = np.abs(after - before).max(axis=1) > 1e-5
    assert moved[9:11].all()
    assert not moved[:9].any()
    np.testing.assert_allclose(encoder.encode_in_context(texts[:7]), before[:7], atol=1e-5)


@pytest.mark.parametrize("batch_tokens", [0, 40, 1000])
def test_documents_in_batches_give_the_vectors_of_each_alone(encoder, monkeypatch, batch_tokens):
    documents = [["refund"], ["cancel my order", "", "the refund"] * 7, [""], [], ["my order", "cancel"] * 3]
    alone = np.concatenate([encoder.encode_in_context(texts) for texts in documents])
    sizes, hidden_states = [], _causal._hidden_states
    monkeypatch.setitem(_causal._BATCH_TOKENS, "cpu", batch_tokens)
    monkeypatch.setattr(_causal, "_hidden_states", lambda m, batch: sizes.append(len(batch)) or hidden_states(m, batch))
    np.testing.assert_allclose(encoder.encode_documents(documents), alone, atol=1e-5 if batch_tokens else 0)
    assert sizes == {0: [1] * 6, 40: [2, 2, 2], 1000: [6]}[batch_tokens]


@pytest.mark.parametrize(
    ("release", "keyword"), [("4.47.0", "torch_dtype"), ("4.56.1", "dtype"), ("5.0.0rc1", "dtype")]
)
def test_the_precision_goes_by_the_name_that_transformers_knows(encoder, monkeypatch, release, keyword):
    given = {}
    monkeypatch.setattr(_causal, "version", lambda _: release)
    monkeypatch.setattr(
        transformers.AutoModel, "from_pretrained", lambda _, **options: given.update(options) or encoder._loaded[1]
    )
    CausalEncoder(encoder.name).encode_in_context(["order"])
    assert {name: value for name, value in given.items() if "dtype" in name} == {keyword: torch.float32}


def test_the_contextual_encoders_gpu_path_gives_like_vectors_and_shrinks_its_batch(tmp_path, monkeypatch):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    folder = save(transformers.BertModel(transformers.BertConfig(vocab_size=len(WORDS), **sizes)), tmp_path)
    texts = ["refund", "cancel my order the order", "my refund"]
    monkeypatch.setenv("OAT_VECTOR_CACHE_MB", "0")
    expected = ContextualEncoder(folder).encode(texts)
    monkeypatch.setattr(_contextual, "has_gpu", lambda: True)
    monkeypatch.setattr(_contextual, "half_precision", lambda: torch.bfloat16)
    halved, tried = ContextualEncoder(folder), []
    encode = halved._model.encode

    def in_little_memory(texts, batch_size, **options):
        tried.append(batch_size)
        if batch_size > 128:
            raise torch.cuda.OutOfMemoryError
        return encode(texts, batch_size=batch_size, **options)

    monkeypatch.setattr(halved._model, "encode", in_little_memory)
    assert 0 < np.abs(halved.encode(texts) - expected).max() < 0.05
    assert tried == [512, 256, 128]


def test_odd_texts(encoder):
    assert encoder.encode_in_context(["", "\ud800", " "]).any(axis=1).tolist() == [False, True, False]


def test_a_model_that_reads_ahead_or_is_missing_is_refused(tmp_path):
    with pytest.raises(EncoderError, match="cannot load the encoder"):
        CausalEncoder(str(tmp_path)).encode_in_context(["order"])
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    torch.manual_seed(0)
    bert = transformers.BertModel(transformers.BertConfig(vocab_size=len(WORDS), initializer_range=0.5, **sizes))
    with pytest.raises(EncoderError, match="not causal"):
        CausalEncoder(save(bert, tmp_path)).encode_in_context(["order"])


def test_a_model_remembers_its_encoder(encoder, simulated, tmp_path):
    model = oat.fit(simulated.successes[:10], method="paper", encoder=f"causal:{encoder.name}")
    model.save(tmp_path / "model.oat")
    assert oat.load(tmp_path / "model.oat").score(simulated.failures[:2]) == model.score(simulated.failures[:2])
