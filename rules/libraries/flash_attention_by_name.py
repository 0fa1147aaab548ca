from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import is_constant, last_name, string
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC830",
    "flash-attention-by-name",
    nodes=[cst.SimpleString, cst.Arg],
    triggers=[r"flash_attention_\d", "kernels-community/"],
    targets=frozenset({"mps", "cpu"}),
    unless=Model.is_backend_file,
    examples=[
        Example(
            """
            from transformers import AutoModel

            def load(name):
                return AutoModel.from_pretrained(name, attn_implementation="flash_attention_2")
            """,
            """
            from transformers import AutoModel
            from transformers.utils import is_flash_attn_2_available

            def load(name):
                return AutoModel.from_pretrained(name, attn_implementation="flash_attention_2" if is_flash_attn_2_available() else "sdpa")
            """,  # noqa: E501
            fixed=True,
        )
    ],
)
def flash_attention_by_name(node: cst.SimpleString | cst.Arg, model: Model) -> Iterator[Hazard]:
    """`attn_implementation="flash_attention_2"` with no probe, switch or retry.

    Loading the model then raises wherever the `flash_attn` package cannot run. The name is followed through variables,
    defaults, options and dictionaries. The unsafe fix asks transformers whether the kernel is there. It is held back
    in a project that packs sequences, since other kernels may attend across their borders.
    """
    if isinstance(node, cst.Arg):
        call = model.tree.parent(node)
        is_switch = last_name(node.keyword) == "use_flash_attention_2" and last_name(call) == "from_pretrained"
        value = node.value if is_switch and is_constant(node.value, "True") else None
    else:
        value = node if says("flash-attention", string(node) or "") else None
    if value and model.insists_on_flash_attention(value) and (targets := model.broken_on(value) & {"mps", "cpu"}):
        message = 'This asks for FlashAttention whether or not it can run; test for it, and else use "sdpa"'
        yield Hazard(value, message, targets)
