"""The causal language model as an encoder, on a tiny model with random weights."""

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

import oat
from oat_embed import CausalEncoder, EncoderError

WORDS = ["<s>", "?", "order", "refund", "cancel", "the", "my"]
WINDOW = 16


def save(model, folder):
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>").save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def language_model():
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=len(WORDS), n_positions=WINDOW, n_embd=8, n_layer=1, n_head=2)
    return transformers.GPT2LMHeadModel(config).eval()


@pytest.fixture(scope="module")
def encoder(language_model, tmp_path_factory):
    return CausalEncoder(save(language_model, tmp_path_factory.mktemp("tiny")))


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
