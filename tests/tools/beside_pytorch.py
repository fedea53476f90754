"""Runs examples/decoder and bf16 products beside PyTorch, on a machine with a GPU.

    python3 tests/tools/beside_pytorch.py PATH-OF-THE-DECODER

It needs torch and transformers. The model has the sizes of SmolLM2-135M, and seeded weights.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]

PROMPT = list(range(1000, 1128))
STEPS = 128
F = torch.nn.functional


def seeded_model() -> Any:
    torch.manual_seed(1)
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        rms_norm_eps=1e-5,
        initializer_range=576**-0.5,
        tie_word_embeddings=False,
    )
    model = transformers.LlamaForCausalLM(config)
    for weight in model.parameters():
        if weight.dim() == 1:
            weight.uniform_(0.5, 1.5)
    return model.bfloat16()


def load(folder: str, dtype: Any) -> Any:
    """Unlike a cast of the whole model, this leaves the rotary frequencies in f32."""
    return transformers.LlamaForCausalLM.from_pretrained(folder, dtype=dtype).cuda()


def microseconds(step: Callable[[], object], count: int) -> float:
    """The median time of a call and the wait for it."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def transformers_step(model: Any) -> Callable[[], None]:
    output = model(torch.tensor([PROMPT], device="cuda"))

    def step() -> None:
        nonlocal output
        token = output.logits[:, -1:].argmax(-1)
        output = model(token, past_key_values=output.past_key_values)

    return step


def lean_step(model: Any) -> Callable[[], Any]:
    """A step in as few of PyTorch's operations as it takes, with no state on the host."""
    config, capacity = model.config, len(PROMPT) + STEPS + 8
    output = model(torch.tensor([PROMPT], device="cuda"))
    token = output.logits[0, -1:].argmax(-1)
    position = torch.tensor([len(PROMPT)], device="cuda")
    positions = torch.arange(capacity, device="cuda")
    cosines, sines = (
        it[0] for it in model.model.rotary_emb(output.logits, positions[None])
    )
    sines[:, : config.head_dim // 2] *= -1
    room = (0, 0, 0, capacity - len(PROMPT))
    caches = [
        (F.pad(it.keys, room), F.pad(it.values, room))
        for it in output.past_key_values.layers
    ]
    weights = [
        [it.detach() for it in layer.parameters()] for layer in model.model.layers
    ]
    shape = (1, -1, 1, config.head_dim)

    def norm(x: Any, weight: Any) -> Any:
        return F.rms_norm(x, weight.shape, weight, config.rms_norm_eps)

    def step() -> Any:
        x = model.model.embed_tokens(token)
        cosine, sine = cosines[position], sines[position]
        mask = (positions <= position).view(1, 1, 1, -1)
        for (wq, wk, wv, wo, gate, up, down, first, second), (keys, values) in zip(
            weights, caches, strict=True
        ):
            y = norm(x, first)
            q, k, v = (F.linear(y, it).view(shape) for it in (wq, wk, wv))
            q, k = (
                torch.addcmul(it * cosine, it.roll(config.head_dim // 2, -1), sine)
                for it in (q, k)
            )
            keys.index_copy_(2, position, k)
            values.index_copy_(2, position, v)
            y = F.scaled_dot_product_attention(q, keys, values, mask, enable_gqa=True)
            x = torch.addmm(x, y.view(1, -1), wo.T)
            y = norm(x, second)
            x = torch.addmm(x, F.silu(F.linear(y, gate)) * F.linear(y, up), down.T)
        logits = model.lm_head(norm(x, model.model.norm.weight))
        token.copy_(logits.argmax(-1))
        position.add_(1)
        return logits

    return step


def as_graph(step: Callable[[], object]) -> Any:
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph


def report_errors(folder: str, tokens: list[int], ours: Any) -> None:
    inputs = torch.tensor([tokens[:-1]], device="cuda")
    exact, theirs = (
        load(folder, dtype)(inputs).logits[0, len(PROMPT) - 1 :].float().cpu()
        for dtype in (torch.float32, torch.bfloat16)
    )
    print(
        f"logits of {len(exact)} steps, less those of f32 (rms {exact.square().mean().sqrt():.3f}):"
    )
    for name, logits in (
        ("decoder", ours.view(exact.shape)),
        ("PyTorch in bf16", theirs),
    ):
        error = logits - exact
        print(
            f"  {name:<24} rms {error.square().mean().sqrt():.4f}, most {error.abs().max():.4f}"
        )


def report_times(folder: str, ours: float) -> None:
    model = load(folder, torch.bfloat16)
    first = model(torch.tensor([PROMPT], device="cuda"))
    second = model(
        first.logits[:, -1:].argmax(-1), past_key_values=first.past_key_values
    )
    assert (lean_step(model)() - second.logits[0]).square().mean().sqrt() < 0.1

    recorded = lean_step(model)
    graph = as_graph(recorded)
    print(f"a token:\n  {'decoder':<24} {ours:8.0f} us")
    for name, step in [
        ("transformers, eager", transformers_step(model)),
        ("lean PyTorch, eager", lean_step(model)),
        ("lean PyTorch, graph", graph.replay),
    ]:
        took = microseconds(step, STEPS)
        print(f"  {name:<24} {took:8.0f} us, {took / ours:.2f} times as long")


def report_product(rows: int, calls: int) -> None:
    x, weights = (
        torch.rand(it, 4096, device="cuda").mul(2).sub(1).bfloat16()
        for it in (rows, 4096)
    )
    y = x @ weights.T

    def products() -> None:
        for _ in range(calls):
            torch.mm(x, weights.T, out=y)

    print(
        f"PyTorch's bf16 product, {rows} by 4096 square: {microseconds(products, 200) / calls:.2f} us"
    )


def main() -> None:
    torch.set_grad_enabled(False)
    print(
        f"{torch.cuda.get_device_name()}; torch {torch.__version__}, transformers {transformers.__version__}"
    )
    report_product(4096, 5)
    report_product(1, 100)
    with tempfile.TemporaryDirectory() as folder:
        seeded_model().save_pretrained(folder)
        file = Path(folder, "logits")
        command = [
            sys.argv[1],
            "--model",
            folder,
            "--steps",
            str(STEPS),
            "--logits",
            str(file),
        ]
        lines = subprocess.check_output(
            [*command, *map(str, PROMPT)], text=True
        ).splitlines()
        tokens, took = (json.loads(line.split(": ")[1]) for line in lines)
        logits = torch.frombuffer(bytearray(file.read_bytes()), dtype=torch.float32)
        report_errors(folder, tokens, logits)
        report_times(folder, took)


if __name__ == "__main__":
    main()
