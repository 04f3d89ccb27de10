"""convert.py MODEL FILE: fetches a SmolLM2 model, and writes it as an 8-bit GGUF file.

conda-forge's llama.cpp has no converter, and llama.cpp's own needs PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy bfloat16)
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
Q8 = gguf.GGMLQuantizationType.Q8_0


def add_shape(out, config):
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_vocabulary(out, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    types = dict.fromkeys(sorted(ids, key=ids.get), gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        types[added["content"]] = gguf.TokenType.CONTROL
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(list(types))
    out.add_token_types(list(types.values()))
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)
    out.add_add_bos_token(False)


def add_weights(out, config, file):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for theirs, stored in load_file(file).items():
        name = names.get_name(theirs, try_suffixes=[".weight"])
        weights = stored.astype("float32")
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            # llama.cpp rotates neighbouring rows, and not the two halves of a head.
            halves = weights.reshape(-1, 2, half_head, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            out.add_tensor(name, weights)
        else:
            out.add_tensor(name, gguf.quantize(weights, Q8), raw_dtype=Q8)


def main(model, target):
    paths = {name: Path(hf_hub_download(model, name)) for name in FILES}
    config = json.loads(paths["config.json"].read_bytes())
    draft = Path(f"{target}.part")
    out = gguf.GGUFWriter(draft, "llama")
    add_shape(out, config)
    add_vocabulary(out, paths["tokenizer.json"].parent)
    add_weights(out, config, paths["model.safetensors"])
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    draft.replace(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
