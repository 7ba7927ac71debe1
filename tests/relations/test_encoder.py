import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import MetalError
from metal.backends.encoder import MemoisedEncoder, load_encoder
from metal.backends.encoder.networks import open_network
from metal.backends.hf.hub import ModelFiles


class Lengths:
    def __init__(self):
        self.seen = []

    def __call__(self, texts):
        self.seen += texts
        return [[len(text), 4] for text in texts]


def test_each_distinct_text_is_embedded_once_as_a_unit_vector():
    function = Lengths()
    encoder = load_encoder(function)
    assert encoder(["abc", "", "abc"]) == pytest.approx(np.array([[0.6, 0.8], [0, 1], [0.6, 0.8]]))
    encoder(["abc"])[:] = 0
    assert encoder(["x", "abc"])[1] == pytest.approx([0.6, 0.8])
    assert function.seen == ["abc", "", "x"]
    assert encoder([]).shape == (0, 2)


def test_the_memo_forgets_the_least_recently_used_but_answers_a_larger_call_whole():
    function = Lengths()
    encoder = MemoisedEncoder(function, memo_bytes=600)
    assert len(encoder(list("abcde"))) == 5
    function.seen.clear()
    for text in "dade":
        encoder([text])
    assert function.seen == ["a", "e"]


def test_a_function_can_be_named(tmp_path):
    (tmp_path / "my_encoder.py").write_text("def embed(texts):\n    return [[0, 2]] * len(texts)\n")
    assert load_encoder("python:my_encoder:embed")(["a"]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda texts: [1.0, 2.0], "one vector a text"),
        (lambda texts: [[1.0]], "one vector a text"),
        (lambda texts: [[float("nan")]] * 2, "NaN"),
        (lambda texts: 1 / 0, "ZeroDivisionError"),
        ("python:absent_module:embed", "Cannot import"),
        ("./absent", "neither a folder"),
        (".", "no tokenizer.json"),
    ],
)
def test_a_bad_encoder_is_explained_when_it_is_first_needed(source, message):
    encoder = load_encoder(source)
    with pytest.raises(MetalError, match=message):
        encoder(["a", "b"])


@pytest.mark.parametrize("pooling", ["mean_tokens", "cls_token", "max_tokens", "lasttoken"])
def test_a_model_without_onnx_runs_through_transformers_with_its_own_pooling(pooling, tmp_path):
    import torch
    import transformers
    from safetensors.torch import save_file

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "cold", "soup"]
    tokenizer = transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    torch.manual_seed(0)
    model, dense = (
        transformers.BertModel(transformers.BertConfig(vocab_size=8, **sizes)).eval(),
        torch.randn(5, 8),
    )
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    modules = {"1_Pooling": {f"pooling_mode_{pooling}": True}, "2_Dense": {"activation_function": "nn.Tanh"}}
    for name, config in modules.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text(json.dumps(config))
    save_file({"linear.weight": dense}, tmp_path / "2_Dense" / "model.safetensors")
    (tmp_path / "modules.json").write_text(json.dumps([{"path": name, "type": name} for name in modules]))

    states = model(**tokenizer("cold soup", return_tensors="pt")).last_hidden_state[0].detach()
    pooled = {
        "mean_tokens": states.mean(0),
        "cls_token": states[0],
        "max_tokens": states.amax(0),
        "lasttoken": states[-1],
    }
    expected = (dense @ pooled[pooling]).tanh()
    found = load_encoder(str(tmp_path))(["a cold cold cold soup", "cold soup"])[1]
    assert found == pytest.approx((expected / expected.norm()).numpy(), abs=1e-5)


@pytest.fixture(scope="module")
def real():
    return load_encoder()


def similarity(encoder, first, second):
    return float(np.dot(*encoder([first, second])))


@pytest.mark.model
class TestDefaultModel:
    def test_it_gives_the_published_similarity(self, real):
        assert similarity(real, "The weather is lovely today.", "It's so sunny outside!") == pytest.approx(
            0.666, abs=2e-3
        )

    def test_the_end_of_a_long_text_counts(self, real):
        opening = "The council met on Tuesday to discuss the new library. " * 60
        first, second = opening + "Whales sing in the ocean. " * 80, opening + "Tax rates rose again. " * 80
        assert 0.4 < similarity(real, first, second) < 0.85

    @pytest.mark.parametrize(
        ("text", "near", "far"),
        [
            ("这家店的面很好吃", "这家店的面非常好吃", "昨晚航班被取消啦"),
            ("यह फिल्म बहुत अच्छी थी", "यह फिल्म अच्छी थी", "कल बारिश के कारण सड़क बंद रही"),
            ("Поезд опоздал на час", "Поезд опоздал на целый час", "Суп был слишком солёным"),
            ("👍🎉", "👍🎉🎉", "👎💔"),
        ],
    )
    def test_texts_that_it_cannot_read_are_told_apart_by_spelling(self, real, text, near, far):
        assert similarity(real, text, far) < 0.25
        assert similarity(real, text, near) > 0.6

    @settings(derandomize=True, deadline=None, max_examples=40)
    @given(st.text(st.characters(), max_size=20))
    def test_any_text_has_a_unit_vector_whatever_its_batch(self, real, text):
        [alone] = real._embed([text])
        assert np.linalg.norm(alone) == pytest.approx(1, abs=1e-5)
        assert real._embed(["a much longer neighbour " * 5, text])[1] == pytest.approx(alone, abs=1e-4)

    def test_a_folder_works_without_torch_or_noise(self, real, tmp_path):
        expected = real(["soup"])[0, 0]
        shutil.copytree(ModelFiles("Xenova/all-MiniLM-L6-v2").fetch(["config.json"]), tmp_path / "encoder")
        code = (
            "import sys; from metal.backends.encoder import load_encoder;"
            "print(load_encoder('encoder')(['soup'])[0, 0], 'torch' in sys.modules)"
        )
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        value, torch_loaded = done.stdout.split()
        assert (float(value), torch_loaded, done.stderr) == (pytest.approx(expected, abs=1e-5), "False", "")


def test_an_export_runs_with_positions_and_with_weights_that_the_hub_links_elsewhere(tmp_path):
    import onnx
    from onnx import helper

    table = np.arange(4000, dtype=np.float32).reshape(-1, 4)
    graph = helper.make_graph(
        [
            helper.make_node("Add", ["input_ids", "position_ids"], ["rows"]),
            helper.make_node("Gather", ["table", "rows"], ["vectors"]),
        ],
        "lookup",
        [
            helper.make_tensor_value_info(name, onnx.TensorProto.INT64, None)
            for name in ("input_ids", "position_ids")
        ],
        [helper.make_tensor_value_info("vectors", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    folder = tmp_path / "snapshot"
    folder.mkdir()
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    for name in ("model.onnx", "model.onnx_data"):
        (tmp_path / name).mkdir()
        (folder / name).symlink_to((folder / name).rename(tmp_path / name / "blob"))

    tokens = np.array([[3, 3]])
    vectors = open_network(ModelFiles(str(folder)))(tokens, tokens * 0 + 1, tokens * 0)
    assert vectors[0].tolist() == table[3:5].tolist()


@pytest.mark.parametrize("length", [3, 40, 300, 512])
def test_deberta_in_numpy_gives_the_scores_of_transformers(length):
    import torch
    import transformers

    from metal.backends.encoder.deberta import Deberta, is_deberta_v3

    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.DebertaV2Config(
        vocab_size=9,
        pooler_hidden_size=8,
        initializer_range=0.5,
        relative_attention=True,
        position_buckets=256,
        position_biased_input=False,
        norm_rel_ebd="layer_norm",
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        **sizes,
    )
    torch.manual_seed(0)
    model = transformers.DebertaV2ForSequenceClassification(config).eval().requires_grad_(False)
    model.save_pretrained("model")
    tokens, mask = torch.randint(1, 9, (2, length)), torch.ones(2, length, dtype=torch.int64)
    mask[1, -1] = 0
    network = Deberta(Path("model/model.safetensors"), config.to_dict())
    expected = model(tokens, mask).logits.numpy()
    assert network(tokens.numpy(), mask.numpy(), None) == pytest.approx(expected, abs=2e-3)
    assert is_deberta_v3(config.to_dict())
    assert not is_deberta_v3(config.to_dict() | {"conv_kernel_size": 3})
